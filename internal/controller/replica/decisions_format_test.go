package replica

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// FuzzDecode requires that whatever is taken from the ConfigMap can be logged,
// folded and written there again.
func FuzzDecode(f *testing.F) {
	made := time.Date(2026, 3, 1, 14, 5, 0, 0, time.UTC)
	for _, d := range []*events.Decision{rollback("a", "web", made, ""), {ID: "b", Verb: events.Approve, Made: made, Owners: shop}} {
		value, err := encode(d)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(keyOf(d), value)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		d, err := decode(key, value)
		if err != nil {
			return
		}
		event := events.Event{Seq: 1, Time: made, Type: events.OperatorDecided, Pool: d.Pool, Decision: d}
		if err := event.Validate(); err != nil {
			t.Fatalf("the log would refuse it: %v", err)
		}
		projector.New().Apply(&event)
		first, err := encode(d)
		if err != nil {
			t.Fatal(err)
		}
		back, err := decode(key, first)
		if err != nil {
			t.Fatalf("%s is not read back: %v", first, err)
		}
		if second, _ := encode(back); second != first {
			t.Errorf("%s is read back as %s", first, second)
		}
	})
}

func TestPinThatCouldNotBeUnpackedIsNotPacked(t *testing.T) {
	d := rollback("a", "web", time.Now(), "")
	d.Pin.Entries = strings.Repeat(" ", maxEntries+1)
	if _, err := encode(d); !errors.Is(err, errPinTooLarge) {
		t.Errorf("got %v", err)
	}
}
