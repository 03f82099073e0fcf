package replica

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

func TestPinFromABackupIsNotPublishedUntilTheConfigMapConfirmsIt(t *testing.T) {
	b, pin := newTestFeed(t, nil), rollback("1", "web", time.Now(), "")
	if err := b.Submit(t.Context(), pin); err != nil {
		t.Fatal(err)
	}
	if _, err := b.config.Journal.Append(nil, events.Event{Type: events.StoreRestored}); err != nil {
		t.Fatal(err)
	}
	if lost := b.lost(nil); len(lost) != 0 {
		t.Errorf("the backup's pin would be put into the ConfigMap")
	}
	data := map[string]string{}
	if err := put(data, pin, time.Now()); err != nil {
		t.Fatal(err)
	}
	if err := b.see(t.Context(), data); err != nil || len(b.lost(nil)) != 1 {
		t.Errorf("the ConfigMap has not confirmed the pin (error %v)", err)
	}
}

// memoryConfigMap is a ConfigMap that is only edited.
type memoryConfigMap struct {
	ConfigMap
	data map[string]string
}

func (m *memoryConfigMap) Edit(_ context.Context, change func(map[string]string) error) error {
	return change(m.data)
}

func TestResumeThatEtcdLostIsPutBack(t *testing.T) {
	for name, leads := range map[string]bool{"by the leader": true, "by a standby": false} {
		t.Run(name, func(t *testing.T) {
			pin := rollback("1", "web", time.Now(), "")
			resume := &events.Decision{ID: "2", Verb: events.Resume, Pool: "web", Made: pin.Made.Add(time.Second)}
			restored := &memoryConfigMap{data: map[string]string{}}
			witness := newTestFeed(t, restored)
			witness.config.Leads = func() bool { return leads }
			err := errors.Join(
				witness.enter(t.Context(), pin, resume),
				put(restored.data, pin, time.Now()),
				witness.see(t.Context(), restored.data),
			)
			if err != nil {
				t.Fatal(err)
			}
			newcomer := newTestFeed(t, restored)
			if err := newcomer.see(t.Context(), restored.data); err != nil || newcomer.pin("web") != nil {
				t.Errorf("a replica with an empty log has the pin %v (error %v)", newcomer.pin("web"), err)
			}
		})
	}
}
