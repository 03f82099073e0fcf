package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

// served returns a client of a daemon that has the service's store.
func served(t *testing.T, dir string, s *Service, d Daemon) Client {
	done := make(chan error)
	go func() { done <- Serve(t.Context(), dir, d) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return Client{Log: s.config.Journal.Reader}
}

type echo struct{ Daemon }

func (echo) Decide(_ context.Context, d events.Decision) (events.Decision, error) { return d, nil }

func TestDecisionBearsTheNameOfTheSocketsPeer(t *testing.T) {
	t.Setenv("SUDO_USER", "somebody-else")
	dir := t.TempDir()
	client := served(t, dir, standbyIn(t, dir), echo{})
	want := fmt.Sprint("uid ", os.Geteuid())
	if u, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		want = u.Username
	}
	d, err := client.Decide(t.Context(), events.Decision{By: "somebody-else"})
	if err != nil || !strings.Contains(d.By, want) || strings.Contains(d.By, "somebody-else") {
		t.Errorf("it is by %q (%v), want %s", d.By, err, want)
	}
}

func TestAttributionsAreMergedWithTheLogsAndAppendedOnce(t *testing.T) {
	dir := t.TempDir()
	s := standbyIn(t, dir)
	client := served(t, dir, s, s)
	object := &events.Object{Ref: events.Ref{Kind: events.KindIngress, Name: "front"}}
	seq, err := s.config.Journal.Append(nil, events.Event{Type: events.ObjectDeleted, Object: object})
	if err != nil {
		t.Fatal(err)
	}
	send := func(t events.Type, object *events.Object, user string) (int, error) {
		requests := []events.Request{{User: user, Match: events.MatchTime, Received: time.Unix(1, 0).UTC()}}
		return client.Attribute(context.Background(), []events.Event{{Type: t, Object: object, Attribution: &events.Attribution{Seq: seq, Requests: requests}}})
	}
	for _, step := range []struct {
		user string
		want int
	}{{"alice", 1}, {"alice", 0}, {"bob", 1}, {"alice", 0}} {
		if got, err := send(events.ObjectAttributed, object, step.user); got != step.want || err != nil {
			t.Errorf("%s: appended %d (%v), want %d", step.user, got, err, step.want)
		}
	}
	_, otherType := send(events.ObjectDeleted, object, "carol")
	_, otherObject := send(events.ObjectAttributed, &events.Object{Ref: object.Ref, UID: "other"}, "carol")
	if otherType == nil || otherObject == nil {
		t.Errorf("of two wrong events, it refuses only: %v", errors.Join(otherType, otherObject))
	}
}
