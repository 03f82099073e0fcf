package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// These are faults of other controllers; test-index.md has the whole list.

func TestEachReportNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	checkNamedTests(t, "## Faults that other controllers had", 14)
}

func TestRefusedObjectCanBeDeletedDespiteItsFinalizer(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, allowRefusedWrites: true})
	e.refuseWord("poison")
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web), site("worked", "edge", web))
	e.run("--finalizers")
	e.waitAnswer("edge", "http://worked.test/", web.label())
	e.waitFinalizers(site("worked", "edge", web).ref(), ourFinalizer)

	refused := []ingress{poisoned(site("worked", "edge", web)), poisoned(site("joins", "edge", web)), poisoned(site("founds", "own", web))}
	for _, i := range refused {
		e.apply(i)
		e.waitEvent(i.ref(), "Tainted")
	}
	for _, i := range refused {
		e.remove(i)
		e.waitVanished(i.ref())
	}
	e.checkAnswer("edge", "http://worked.test/", "503")
	e.checkAnswer("edge", "http://store.test/", web.label())
}

func TestObjectsWithSeveralErrorsAreNotRewrittenEndlessly(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	broken := site("broken", "edge", web)
	for _, name := range []string{"a", "b", "c", "d"} {
		broken.routes = append(broken.routes, route{host: name + ".test", to: "missing-" + name})
	}
	invalid := service{name: "invalid", pool: "edge", port: 5432, config: "sise: 2\ncpus: many\nmemory: -1\nrole: [1]"}
	e.apply(web, broken, invalid)
	e.run(quickResync)
	e.waitAddresses(broken.ref(), e.poolAddresses("edge")...)
	e.waitEvent(invalid.ref(), "TranslationError")

	// The versions of the objects and of their Events.
	versions := func(ctx context.Context) map[string]string {
		all := map[string]string{}
		for _, ref := range []events.Ref{broken.ref(), invalid.ref()} {
			all[ref.String()] = orFatal(resource(e.Cluster, ref.Kind).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}))(t).GetResourceVersion()
			for _, event := range orFatal(e.kubeEvents(ctx, ref))(t) {
				all[event.Name+": "+event.Message] = event.ResourceVersion
			}
		}
		return all
	}
	e.eventually("two resyncs in which nothing is written", func(ctx context.Context) error {
		before := versions(ctx)
		e.waitResyncs()
		e.waitResyncs()
		if diff := cmp.Diff(before, versions(ctx)); diff != "" || !containsAll(fmt.Sprint(before), "missing-a", "missing-d") {
			return fmt.Errorf("there were %q, and then:\n%s", before, diff)
		}
		return nil
	})
}
