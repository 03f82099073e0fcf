package kinds

import (
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

func TestOldestDefaultClassKeepsTheIngressesThatNameNone(t *testing.T) {
	classless := &events.Object{Ref: events.Ref{Kind: events.KindIngress}, Ingress: new(events.Ingress)}
	for theirAge, want := range map[int64]bool{1: false, 2: false, 3: true} {
		c := Classes{
			"ours":   {events.IngressClass{Controller: events.Controller, Default: true}, time.Unix(2, 0)},
			"theirs": {events.IngressClass{Controller: "other", Default: true}, time.Unix(theirAge, 0)},
			"older":  {events.IngressClass{Controller: "other"}, time.Unix(0, 0)},
		}
		if c.Ours(events.Scope{}, classless) != want {
			t.Errorf("with ours made at 2 and theirs at %d, the Ingress is ours: %t", theirAge, !want)
		}
	}
}
