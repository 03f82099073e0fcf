package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
)

func TestEdgeLBThatRespacesCommentsGetsNoFurtherWrites(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	e.EdgeLB.SetRespacing(true)
	web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
	store := secured(site("store", "edge", web), secret)
	store.config = "frontends: {http: {mode: redirect}}"
	blog := site("blog", "edge", web)
	e.apply(web, secret, store, blog)
	e.run(quickResync)
	e.waitCertificate("edge", "store.test", secret, web)
	e.waitRedirect("edge", "http://store.test/", "https://store.test/")
	e.says(0, waitFor(blog.ref()), "in-sync")
	check := e.noWrites()
	e.waitResyncs()
	check("once the pool is in step")

	e.remove(store)
	e.eventually("the lines to go", func(context.Context) error {
		if pool := e.pool("edge"); strings.Contains(pool, ":store:Ingress") {
			return errors.New(pool)
		}
		return nil
	})
	e.says(0, waitFor(blog.ref()), "in-sync")
	for _, event := range e.log() {
		if event.Type == events.PoolObserved {
			t.Errorf("event %d takes our own write for somebody else's", event.Seq)
		}
	}
}
