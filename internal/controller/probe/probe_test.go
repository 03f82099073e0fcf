package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// rig plays the log.
type rig struct {
	mu       sync.Mutex
	last     map[string]*bool
	recorded map[string]bool
}

func (r *rig) prober(dial func(context.Context, string, string) (net.Conn, error)) *Prober {
	r.recorded = map[string]bool{}
	return newProber(parts{
		Dial: dial, Resync: time.Hour,
		Targets: func() (targets []projector.ProbeTarget) {
			r.mu.Lock()
			defer r.mu.Unlock()
			for name, last := range r.last {
				targets = append(targets, projector.ProbeTarget{Service: events.Ref{Namespace: "shop", Name: name}, Port: 443, Last: last})
			}
			return targets
		},
		Record: func(e events.Event) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.recorded[e.Object.Name], r.last[e.Object.Name] = e.Probe.TLS, &e.Probe.TLS
			return nil
		},
	})
}

func serve(t *testing.T, config *tls.Config) string {
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = config
	if config != nil {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

func TestOnlyADefiniteAnswerThatDiffersIsRecorded(t *testing.T) {
	secure, plain := serve(t, &tls.Config{}), serve(t, nil)
	addresses := map[string]string{
		"secure.shop:443": secure, "unchanged.shop:443": secure, "plain.shop:443": plain, "downgraded.shop:443": plain,
		"mutual.shop:443": serve(t, &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}),
	}
	r := &rig{last: map[string]*bool{
		"secure": nil, "mutual": nil, "plain": nil,
		"unchanged": new(true), "downgraded": new(true), "down": new(true), "hangs-up": new(true),
	}}
	r.prober(func(ctx context.Context, network, address string) (net.Conn, error) {
		if to, up := addresses[address]; up {
			return new(net.Dialer).DialContext(ctx, network, to)
		}
		if address == "hangs-up.shop:443" {
			ours, theirs := net.Pipe()
			return ours, theirs.Close()
		}
		return nil, errors.New("connection refused")
	}).round(t.Context(), true, nil)

	want := map[string]bool{"secure": true, "mutual": true, "plain": false, "downgraded": false}
	if diff := cmp.Diff(want, r.recorded); diff != "" {
		t.Errorf("recorded (-want +got):\n%s", diff)
	}
}

func TestSilentBackendsAreGivenUpOnAndTriedAgainAtTheResync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{last: map[string]*bool{}}
		for i := range parallel + 2 {
			r.last[fmt.Sprint("mute", i)] = nil
		}
		dials := make(chan string, 100)
		p := r.prober(func(_ context.Context, _, address string) (net.Conn, error) {
			dials <- address
			ours, _ := net.Pipe()
			return ours, nil
		})
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = p.Run(ctx) })
		defer running.Wait()
		defer cancel()
		expect := func(after time.Duration, want int, when string) {
			t.Helper()
			time.Sleep(after) // the bubble's clock
			synctest.Wait()
			if len(dials) != want {
				t.Errorf("%s there were %d dials, want %d", when, len(dials), want)
			}
		}

		expect(0, parallel, "at first")
		expect(3*timeout, parallel+2, "after the deadlines")
		r.mu.Lock()
		r.last["new"] = nil
		r.mu.Unlock()
		wait.Signal(p.wake)
		expect(3*timeout, parallel+3, "with one new target")
		expect(time.Hour, 2*(parallel+3), "after a resync")
		if len(r.recorded) > 0 {
			t.Errorf("silence was recorded: %v", r.recorded)
		}
	})
}
