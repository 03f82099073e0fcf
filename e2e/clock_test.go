package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// stepClockBack writes the stopped daemon's log again under a clock that is
// ahead. To the next daemon, the clock has then stepped back by that much.
func (e *env) stepClockBack(step time.Duration) {
	e.t.Helper()
	log := e.log()
	if err := os.RemoveAll(e.DataDir()); err != nil {
		e.t.Fatal(err)
	}
	synctest.Test(e.t, func(t *testing.T) {
		s := orFatal(store.Open(e.DataDir()))(t)
		defer s.Close()
		for _, event := range log {
			time.Sleep(time.Until(event.Time.Add(step)))
			orFatal(s.Append(nil, event))(t)
		}
	})
}

func TestClockThatStepsBackHoldsNothingUp(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true, allowConfigErrors: true})
	e.putSharedPool(1)
	web, tracked, cert := service{name: "web"}, service{name: "tracked", nodePort: 31001}, newSecret(t, "cert", "store.test")
	guilty := site("guilty", "edge", tracked)
	e.apply(web, tracked, cert, guilty, secured(site("store", "edge", web), cert), site("mover", "old", web))
	e.run(quickResync, "--move-drain=1h", "--secret-grace=1h")
	e.waitCertificate("edge", "store.test", cert, web)
	e.waitAnswer("old", "http://mover.test/", web.label())

	// A move drains, a certificate has lost its use, and a pool was just relaunched.
	e.apply(site("mover", "edge", web), site("store", "edge", web))
	e.waitLogged(0, events.MoveArrived, events.Ref{})
	e.waitIdle()
	backends := e.livePool("edge").HAProxy.Backends
	backend := backends[slices.IndexFunc(backends, func(b edgelbclient.Backend) bool { return b.Services[0].Endpoint.Port == tracked.nodePort })]
	head := e.head()
	e.setWikiLines(fmt.Sprintf("server shadow 127.0.0.1:1 track %s/containerip_%s_%d", backend.Name, e.Node.IP(), tracked.nodePort))
	e.waitRollout(head, events.InSync)
	e.stop()
	e.waitCopies(cert, 1)
	e.stepClockBack(24 * time.Hour)

	e.run(shortGrace, quickResync, "--move-drain=1s", "--secret-grace=1s")
	e.waitPools("edge")
	e.waitCopies(cert, 0)
	tracked.nodePort++ // which HAProxy refuses
	e.apply(tracked)
	e.waitTold(guilty.ref(), "Tainted", "every instance")
	e.apply(site("later", "edge", web))
	e.waitLive("later", web)
	e.checkAnswer("edge", "http://mover.test/", web.label())
	e.ends(0, []string{"later"}, "show", "edge", "--applied", "--at", "now")
	e.verifiedHead()
}
