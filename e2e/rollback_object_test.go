package e2e

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestOneTeamRollsBackWhileAnotherReleasesAndAThirdDeletes(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	v1, v2 := service{name: "v1", nodePort: 30011}, service{name: "v2", nodePort: 30012}
	blue, green := service{namespace: "news", name: "blue"}, service{namespace: "news", name: "green"}
	lab := service{namespace: "lab", name: "lab"}
	demo, trial := site("demo", "edge", lab), site("trial", "edge", lab)
	e.apply(v1, v2, blue, green, lab, site("store", "edge", v1), site("paper", "edge", blue), demo, trial)
	e.run(quickResync)
	e.says(0, "status edge --wait", "pool edge is in-sync")
	good := e.revision("edge").Revision

	store := site("store", "edge", v2)
	e.apply(store)
	e.waitAnswer("edge", "http://store.test/", v2.label())
	v1.nodePort = 30013
	e.apply(v1)
	stopStore := e.underTraffic("edge", "http://store.test/", v1.label(), v2.label())
	stopPaper := e.underTraffic("edge", "http://paper.test/", blue.label(), green.label())

	const resume = "resume edge --object ingress/shop/store"
	e.says(1, "rollback edge --yes --object ingress/shop/stroe --to "+good, "does not exist")
	e.says(0, "rollback edge --yes --reason checkout-is-down --object ingress/shop/store --to "+good, "store.test", "30013", resume)
	paper := site("paper", "edge", green)
	e.apply(paper)
	e.remove(demo)
	e.says(0, waitFor(paper.ref()), "in-sync")
	e.says(0, waitFor(demo.ref()))
	e.says(0, "status edge --wait", "pool edge is in-sync")
	e.checkAnswer("edge", "http://store.test/", v1.label())
	e.checkAnswer("edge", "http://paper.test/", green.label())
	e.checkAnswer("edge", "http://demo.test/", "503")

	e.says(1, waitFor(store.ref()), "is pinned to revision "+good)
	e.says(0, "status", "Ingress/shop/store: PINNED to revision "+good, "checkout-is-down", resume)
	e.says(0, "why http://store.test/", "Ingress/shop/store is pinned to revision "+good)
	e.says(0, "history edge", "rollback of Ingress/shop/store to revision "+good)
	e.waitSeries(`edgesync_pool_pinned{pool="edge"}`, func(v float64) bool { return v == 1 })
	e.says(1, "resume edge", "not pinned as a whole", resume)
	e.waitEvent(store.ref(), "RolledBack", "checkout-is-down")
	if text := e.output("why", "http://paper.test/"); strings.Contains(text, "pinned") {
		t.Errorf("a neighbour's route is called pinned:\n%s", text)
	}

	check := e.noWrites()
	e.dieWithStore()
	e.run(quickResync)
	e.waitResyncs()
	e.says(0, "status", "Ingress/shop/store: PINNED to revision "+good)
	check("pinned, without its store")

	// The whole pool's pin says whom it affects, and holds up no deletion.
	before := e.revision("edge").Revision
	e.apply(site("paper", "edge", blue))
	e.waitAnswer("edge", "http://paper.test/", blue.label())
	e.says(0, "rollback edge --yes --to "+before, "entries change: news\n", "releases wait: lab, news, shop\n")
	e.remove(trial)
	e.says(0, waitFor(trial.ref()))
	e.waitAnswer("edge", "http://trial.test/", "503")
	e.checkAnswer("edge", "http://paper.test/", green.label())
	e.says(0, "resume edge", "Recorded")
	e.waitAnswer("edge", "http://paper.test/", blue.label())
	e.checkAnswer("edge", "http://store.test/", v1.label())

	e.says(0, resume, "Recorded")
	e.says(0, waitFor(store.ref()), "in-sync")
	e.checkAnswer("edge", "http://store.test/", v2.label())
	stopStore()
	stopPaper()
}
