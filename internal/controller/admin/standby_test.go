package admin

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/certs"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/ingest"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
)

// secretStore answers a read as the secret's name says.
type secretStore struct{ t *testing.T }

func (s secretStore) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		s.t.Errorf("a standby sent %s %s", req.Method, req.URL)
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(map[string]int{"there": http.StatusOK, "deleted": http.StatusNotFound, "unreadable": http.StatusForbidden}[path.Base(req.URL.Path)])
	_, _ = w.WriteString(`{"value":"x"}`)
	return w.Result(), nil
}

type noHolders struct{ ingest.Source }

func (noHolders) ServicesWithNodePorts(context.Context, []int, ...events.Ref) ([]events.Object, error) {
	return nil, nil
}

// standbyWithUnusedSecrets returns one whose log has just seen their last use.
func standbyWithUnusedSecrets(t *testing.T) *Service {
	d := standbyIn(t, t.TempDir())
	d.config.Gate.SetListed(true)
	recordUnusedSecrets(t, d)
	return d
}

func standbyIn(t *testing.T, dir string) *Service {
	secrets, err := edgelbclient.NewSecrets(edgelbclient.Config{BaseURL: "http://127.0.0.1:1", HTTPClient: &http.Client{Transport: secretStore{t}}})
	if err != nil {
		t.Fatal(err)
	}
	j := diary.Journal(t, dir)
	g := gate.New(j, zerolog.Nop())
	g.Elect(func() bool { return true })
	return NewService(Config{Journal: j, Gate: g, Source: noHolders{}, Secrets: secrets, SecretGrace: 10 * time.Minute, Resync: 2 * time.Minute})
}

func recordUnusedSecrets(t *testing.T, d *Service) {
	for _, name := range []string{"deleted", "there", "unreadable"} {
		if _, err := d.config.Journal.Append(nil, events.Event{Type: events.SecretUploading, Pool: "web", Stored: &events.StoredSecret{Path: name}}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestStandbyDoesNotVouchForASecretThatTheLeaderMayHaveDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := standbyWithUnusedSecrets(t)
		examine := func() error {
			_, err := d.Examine(t.Context(), Needs{Secrets: []string{"unreadable"}})
			return err
		}
		if err := examine(); err != nil {
			t.Errorf("within the grace: %v", err)
		}
		time.Sleep(9 * time.Minute)
		if examine() == nil {
			t.Error("a rollback is accepted although the leader's grace may be over")
		}
		d.config.Gate.Lead(t.Context())
		if err := examine(); err != nil {
			t.Errorf("on the leader: %v", err)
		}
	})
}

func TestStandbyForgetsTheSecretsThatTheLeaderHasDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := standbyWithUnusedSecrets(t)
		keeper := certs.New(certs.Config{Journal: d.config.Journal, Gate: d.config.Gate, Secrets: d.config.Secrets, Grace: d.config.SecretGrace})
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { _ = keeper.Follow(ctx) })
		after := func(wait time.Duration, want ...string) {
			time.Sleep(wait)
			synctest.Wait()
			var got []string
			for _, s := range journal.Ask(d.config.Journal, (*projector.State).UnusedSecrets) {
				got = append(got, s.Path)
			}
			if !slices.Equal(got, want) {
				t.Errorf("after %s more it remembers %q, want %q", wait, got, want)
			}
		}
		after(2*time.Hour, "there", "unreadable")
		after(8*24*time.Hour, "there")
	})
}

func TestStandbyDoesNotVouchForLongerAfterAStepBackOfTheClock(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		d := standbyIn(t, dir)
		d.config.Gate.SetListed(true)
		recordUnusedSecrets(t, d)
	})
	synctest.Test(t, func(t *testing.T) { // whose clock starts where the other's did
		d := standbyIn(t, dir)
		time.Sleep(9 * time.Minute)
		if _, err := d.Examine(t.Context(), Needs{Secrets: []string{"unreadable"}}); err == nil {
			t.Error("a rollback is accepted although the leader's grace may be over")
		}
	})
}

func TestAgeIsNotTakenFromTheLoggedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a ages
		ahead := time.Now().Add(time.Hour)
		a.note(ahead, time.Hour)
		time.Sleep(time.Minute)
		if !a.under(ahead, 2*time.Minute) || a.under(ahead, time.Minute) {
			t.Error("it is not a minute old")
		}
		time.Sleep(time.Hour)
		a.note(time.Now(), time.Hour)
		if len(a.stamps) != 1 {
			t.Errorf("%d times are remembered, want the last", len(a.stamps))
		}
	})
}

func TestStandbyDoesNotVouchForASecretWhoseUseEndedWhileItWasDown(t *testing.T) {
	d := standbyIn(t, t.TempDir())
	recordUnusedSecrets(t, d)
	d.config.Gate.SetListed(true)
	if _, err := d.Examine(t.Context(), Needs{Secrets: []string{"unreadable"}}); err == nil {
		t.Error("a rollback is accepted although the leader's grace may be over")
	}
}
