package e2e

import (
	"syscall"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestGuarantee13ThePageIsNeverFalselyGreen(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	app := service{name: "app"}
	e.apply(app, site("web", "edge", app))
	e.run()
	e.waitAnswer("edge", "http://web.test/", app.label())
	e.waitIdle()
	e.waitVerdicts()
	base, tab := orFatal(e.daemon.URL())(t), browser.Start(t)
	tab.Open(base + "/search?q=ingress/" + testNamespace + "/web")
	tab.Wait(browser.Shows(".badge", "up to date") + " && " + browser.Shows("dl", e.poolAddresses("edge")[0]) + ` && !document.querySelector(".banner")`)

	t.Log("the store fails")
	e.refuseWrites(true)
	e.apply(site("blog", "edge", app))
	failing := browser.Shows("#alerts", "the store cannot be written")
	tab.Wait(failing)
	for _, view := range []string{"/", "/pool?pool=edge", "/why?url=web.test", "/log"} {
		tab.Open(base + view)
		tab.Wait(failing)
	}
	tab.Wait(browser.Shows("#feed-state", "not recording"))
	e.refuseWrites(false)
	tab.Wait(browser.Shows("#events", "/blog") + " && " + browser.Shows("#feed-state", "live") + " && !" + failing)
	e.waitIdle()

	t.Log("Edge-LB hangs")
	lift := e.EdgeLB.Inject(standin.Fault{Hang: true, Times: -1})
	tab.Wait(browser.Shows("#alerts", "Edge-LB cannot be reached"))
	lift()

	t.Log("the daemon freezes")
	e.daemon.Signal(syscall.SIGSTOP)
	tab.Wait(browser.Shows("#age", "The daemon does not answer") + " && " + browser.Shows("#feed-state", "no answer"))
	e.daemon.Signal(syscall.SIGCONT)
	tab.Wait(browser.Shows("#feed-state", "live"))
}
