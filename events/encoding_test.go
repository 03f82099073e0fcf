package events_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
)

func TestDecodeSkipsWhatALaterReleaseAdds(t *testing.T) {
	e, err := events.Decode([]byte(`{"seq":3,"time":"2026-03-01T14:05:00Z","type":"pool.painted","pool":"web","colour":{"red":1}}`))
	if err != nil || e.Seq != 3 || e.Type != "pool.painted" || e.Pool != "web" {
		t.Errorf("got %+v (%v)", e, err)
	}
}

func TestDecodeRefusesAnEventThatLacksWhatItsTypePromises(t *testing.T) {
	for _, text := range []string{
		``, `null`, `[]`, `{}`, `{"type":"view.lost"} trailing`, `{"type":"view.lost","seq":-1}`,
		`{"type":"settings.changed"}`,
		`{"type":"object.added","object":{"kind":"Ingress","name":"a","service":{}}}`,
		`{"type":"object.deleted"}`,
		`{"type":"write.intended","intent":{}}`,
		`{"type":"write.settled","pool":"web","outcome":{}}`,
		`{"type":"pool.observed","pool":"web","live":null}`,
		`{"type":"secret.uploading","pool":"web"}`,
	} {
		if e, err := events.Decode([]byte(text)); err == nil {
			t.Errorf("%s is read as %+v", text, e)
		}
	}
}

// An export escapes what does not print, and has to stay the text that was hashed.
func TestEncodeEscapesWhatDoesNotPrint(t *testing.T) {
	const reason = "é \u202e \u009b \x7f \ufffd \U000e0041 \\u202e"
	text, err := events.Encode(&events.Event{Type: events.ViewLost, Reason: reason})
	if want := `"é \u202e \u009b \u007f \ufffd \udb40\udc41 \\u202e"`; err != nil || !strings.Contains(string(text), want) {
		t.Errorf("got %s (%v), want %s in it", text, err, want)
	}
	if e, err := events.Decode(text); err != nil || e.Reason != reason {
		t.Errorf("it is read back as %q (%v)", e.Reason, err)
	}
}
