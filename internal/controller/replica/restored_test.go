package replica

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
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

func TestObjectPinIsSharedUnderAKeyOfItsOwnUntilTheObjectIsDeleted(t *testing.T) {
	object := &events.Object{Ref: shop[0], UID: "u", Ingress: &events.Ingress{}}
	pin := rollback("1", "web", time.Now(), "")
	pin.Verb = events.RollbackObject
	pin.Owners = shop
	pin.Pin.Objects = []events.PinnedObject{{Ref: object.Ref, UID: object.UID}}
	shared := &memoryConfigMap{data: map[string]string{}}
	b := newTestFeed(t, shared)
	after := func(batch ...events.Event) (inForce, inDoubt bool) {
		t.Helper()
		if _, err := b.config.Journal.Append(nil, batch...); err != nil {
			t.Fatal(err)
		}
		if err := b.see(t.Context(), shared.data); err != nil {
			t.Fatal(err)
		}
		b.config.Journal.Read(func(s *projector.State) { inForce, inDoubt = s.ObjectPin(object.Ref) != nil, s.InDoubt(pin) })
		return inForce, inDoubt
	}

	if err := put(shared.data, pin, time.Now()); err != nil {
		t.Fatal(err)
	}
	for key := range shared.data {
		if strings.HasPrefix(key, poolKey) || strings.HasPrefix(key, onceKey) {
			t.Errorf("a release that pins no objects would read the key %q", key)
		}
	}
	if inForce, _ := after(events.Event{Type: events.ObjectAdded, Object: object}); !inForce || b.pin("web") != nil {
		t.Fatalf("the object is pinned: %v; the pool has the pin %v", inForce, b.pin("web"))
	}
	if _, inDoubt := after(events.Event{Type: events.StoreRestored}); inDoubt {
		t.Errorf("the ConfigMap has not confirmed the pin")
	}
	clear(shared.data)
	if _, inDoubt := after(events.Event{Type: events.StoreRestored}); !inDoubt || len(shared.data) > 0 {
		t.Errorf("a pin from a backup is in doubt: %v; the ConfigMap has %q", inDoubt, shared.data)
	}

	if err := put(shared.data, pin, time.Now()); err != nil {
		t.Fatal(err)
	}
	after(events.Event{Type: events.ObjectDeleted, Object: object, Via: events.ViaWatch})
	if left, _ := DecodeDecisions(shared.data); len(left) != 1 || left[0].Verb != events.ResumeObject {
		t.Errorf("a deleted object leaves %q", shared.data)
	}
}
