package e2e

import (
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

func TestBothPoolsFollowAnObjectUntilTheDrainEnds(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	v1, v2 := service{name: "v1"}, service{name: "v2"}
	e.apply(v1, v2, site("store", "old", v1))
	e.run(quickResync, "--move-drain=48h")
	e.waitAnswer("old", "http://store.test/", v1.label())

	store := site("store", "new", v2)
	e.apply(store)
	e.waitAnswer("new", "http://store.test/", v2.label())
	e.waitAnswer("old", "http://store.test/", v2.label())
	arrived := e.waitLogged(0, events.MoveArrived, store.ref())
	e.says(0, "status", "leaves pool old at "+arrived.Time.Add(48*time.Hour).Local().Format(time.DateTime))

	store.annotations = policy("allow-source-ranges", "10.0.0.0/8")
	e.apply(store)
	e.waitAnswer("old", "http://store.test/", "403")
}
