package rollout

import (
	"reflect"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	objects "github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestVersionsAreThoseOfTheLogWhateverIsOfferedOrShared(t *testing.T) {
	d := diary.New(t, t.TempDir())
	var offers []offer
	var want []sketch
	note := func(seq events.Seq) {
		offers, want = append(offers, offer{seq, d.Pool("web")}), append(want, sketchOf(d.Pool("web"), new(sketch)))
	}
	write := func(changed ...objects.Object) { d.Apply(changed...); note(d.Sync()) }
	write(objects.NodePort("app", 30001), objects.Ingress("a", "a.test / app"), objects.Ingress("b", "b.test / app"))
	write(objects.NodePort("app", 30002))
	write(objects.Ingress("a", "a.test /cart app"))
	note(d.Edit("web", func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].MiscStrs = []string{"retries 7"} }))
	live := offers[len(offers)-1].seq
	sync := projector.Sync{Good: offers[0].seq, Rollout: events.Rollout{Version: live}}

	for _, offered := range append(offers, offer{}, offer{live, nil}, offer{live + 1, offers[0].pool}) {
		vs, err := versions(nil).follow(d.Reader, "web", sync, offered)
		if err != nil || len(vs) != len(want) {
			t.Fatalf("with %d on offer there are %d versions, want %d: %v", offered.seq, len(vs), len(want), err)
		}
		for i, v := range vs {
			if v.seq != offers[i].seq || v.observed != (v.seq == live) || !reflect.DeepEqual(v.sketch, want[i]) {
				t.Errorf("with %d on offer, version %d is not what event %d recorded", offered.seq, v.seq, offers[i].seq)
			}
		}
	}
}
