package events_test

import (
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
