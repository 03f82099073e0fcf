package replica

import (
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
	if lost := b.lostPins(nil); len(lost) != 0 {
		t.Errorf("the backup's pin would be put into the ConfigMap")
	}
	data := map[string]string{}
	if err := put(data, pin, time.Now()); err != nil {
		t.Fatal(err)
	}
	if err := b.see(t.Context(), data); err != nil || len(b.lostPins(nil)) != 1 {
		t.Errorf("the ConfigMap has not confirmed the pin (error %v)", err)
	}
}
