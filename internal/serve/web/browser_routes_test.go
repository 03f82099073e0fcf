package web

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// counts returns the condition that a selector has n elements.
func counts(selector string, n int) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, n)
}

// submit types into a field, and waits for the page that Enter leads to.
func submit(tab *browser.Tab, selector, text string) {
	tab.Eval(fmt.Sprintf(`(window.stale = true, document.querySelector(%q).select())`, selector))
	tab.Do("Input.insertText", map[string]any{"text": text})
	tab.Press("Enter")
	tab.Wait("!window.stale")
}

// addHandMadePool records someone else's pool, with one route.
func (s *site) addHandMadePool() {
	const doc = `{"name":"marathon-apps","haproxy":{"frontends":[{"bindPort":8080,"protocol":"HTTP","linkBackend":{"defaultBackend":"wiki"}}],` +
		`"backends":[{"name":"wiki","protocol":"HTTP","services":[{"marathon":{"serviceID":"/wiki"},"endpoint":{"portName":"web"}}]}]}}`
	s.Add(events.Event{Type: events.PoolRecorded, Pool: "marathon-apps", Live: &events.Version{Document: events.Whole(doc), Revision: "0123456789ab"}})
}

func testRoutes(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	s.addHandMadePool()
	s.Apply(scene.NodePort("default/api", 30010), scene.Ingress("default/shop", "shop.example.com /v3 api:web"),
		scene.Balancer("db", 5432, 30009).Config("name: private", `role: "*"`))
	s.grow(3)
	base := s.serve()

	tab.Open(base)
	tab.Follow("header a", "Routes")
	tab.Wait(shows("#routes h2", "306 routes") + " && " + counts("#routes .route", routesPerPage))
	tab.Wait(shows(".pool-name", "marathon-apps someone else's pool") + " && " + shows(".route.unmanaged", "Marathon app /wiki"))
	tab.Follow(".pager a", "Next")
	tab.Wait(shows(".pager", "101–200 of 306"))

	for _, view := range []string{"routes", "pool?pool=web"} {
		tab.Open(base + view)
		for _, shown := range []string{"default/api:web", "shop.example.com/v3", "http://SHOP.example.com/v3 30010"} {
			submit(tab, "#filter", shown)
			tab.Wait(counts(".route", 1) + " && " + shows(".route", "shop.example.com/v3") + " && " + shows(".route", "default/api:web"))
		}
	}

	download := tab.Eval(`document.querySelector("#download").getAttribute("href")`)
	if !strings.Contains(download, "at=") {
		t.Errorf("the download at %s is not fixed to its moment", download)
	}
	rows, err := csv.NewReader(strings.NewReader(s.expect(download, http.StatusOK))).ReadAll()
	if err != nil || len(rows) != 2 || rows[0][4] != "host" || rows[1][4] != "shop.example.com" {
		t.Errorf("the download of one route is %q, %v", rows, err)
	}

	tab.Open(base + "routes?filter=5432")
	tab.Wait(counts(".route", 1))
	tab.Follow("#public", "Only public")
	tab.Wait(shows("#routes", "No route fits the filter"))

	s.Apply(scene.Ingress("lame", "lame.example / nowhere"))
	s.Sync()
	tab.Open(base + "pool?pool=web&filter=lame.example")
	tab.Wait(shows("#routes a", "1 unserved rule"))
	tab.Follow("#idle .rule a", "lame.example")
	tab.Wait(shows(".answer h2", "gets 503"))
}

// detailed returns a site with most of what can be said of a route.
func detailed(t *testing.T) *site {
	const nginx = "nginx.ingress.kubernetes.io/"
	s := newSite(t)
	s.Apply(
		scene.NodePort("next", 30099),
		scene.Ingress("api", "api.example ~/api/(.*) a").Annotate(annotation.PathsKey, "regex").Annotate(nginx+"rewrite-target", "/v2/$1"),
		scene.Ingress("old", "old.example / a").Annotate(annotation.PathsKey, "prefix").Annotate(nginx+"permanent-redirect", "https://new.example/"),
		scene.Ingress("app", "app.example / a"), scene.Ingress("app-next", "app.example / next").Canary("by-header", "X-Next"),
		scene.Ingress("open", "cors.example / b").Annotate(annotation.PathsKey, "prefix").Annotate(nginx+"enable-cors", "true").Annotate(nginx+"limit-rps", "5"),
		scene.Ingress("sick", "sick.example / b"),
	)
	s.Sync()
	s.Check("web", events.InSync, "")
	s.Add(events.Event{Type: events.HealthChanged, Pool: "web", Health: []events.BackendHealth{
		{Backend: "c:ns:sick:b:80", Owner: scene.Ingress("sick").Ref, Service: scene.NodePort("b", 0).Ref, State: events.Unhealthy, Since: time.Now().UTC()},
	}})
	app := scene.Ingress("app").Ref
	pin := s.Pin("web")
	pin.Objects = []events.PinnedObject{{Ref: app}}
	s.Decide(events.Decision{Verb: events.RollbackObject, Pool: "web", By: "root", Owners: []events.Ref{app}, Pin: pin})
	return s
}

func testRouteDetails(t *testing.T, tab *browser.Tab) {
	s := detailed(t)
	base := s.serve()
	for host, says := range map[string][]string{
		"api.example":  {"rewrites paths to /v2/$1"},
		"old.example":  {"to https://new.example/ with 301"},
		"app.example":  {"canary app-next sends to next if header X-Next", "pinned to revision"},
		"cors.example": {"CORS", "5 a second"},
		"sick.example": {"no healthy server"},
	} {
		tab.Open(base + "pool?pool=web&filter=" + host)
		for _, text := range says {
			tab.Wait(shows(".route", text))
		}
		tab.Follow(".rule a", host)
		for _, text := range says {
			tab.Wait(shows(".answer", text))
		}
	}

	s.expect("why?url=api.example/api/x", http.StatusOK, "as /v2/x")

	t.Log("a revision that the instances refuse is not shown as served")
	s.Apply(scene.Ingress("front", "shop.example /cart next"))
	s.Sync()
	tab.Open(base + "pool?pool=web&filter=shop.example/cart")
	tab.Wait(shows("#lag", "not certain") + " && " + counts(".route", 2) + " && " + shows(".route", "unsure: the instances have not been seen"))
	s.Check("web", events.Tainted, "HAProxy refuses it")
	tab.Open(base + "pool?pool=web&filter=shop.example/cart")
	tab.Wait(shows("#lag", "the instances served revision") + " && " + counts(".route", 1) + " && " + shows(".route", "ns/c:80"))

	t.Log("a line by hand may act first")
	s.Edit("web", func(p *edgelbclient.Pool) {
		p.HAProxy.Frontends[0].MiscStrs = append(p.HAProxy.Frontends[0].MiscStrs, "use_backend legacy if { hdr(X-Old) -m found }")
	})
	s.Check("web", events.InSync, "")
	tab.Open(base + "routes?filter=shop.example/cart")
	tab.Wait(shows(".route", "is unmanaged, and may act first"))
}

func testRoutesOnAPhone(t *testing.T, tab *browser.Tab) {
	s := detailed(t)
	s.Apply(scene.NodePort("payments/"+longName, 30050), scene.Ingress("payments/"+longName, "checkout.storefront.europe.example.com /basket/confirmation "+longName))
	s.Sync()
	last := sequence(s.Check("web", events.InSync, ""))
	base := s.serve()
	tab.Resize(390, 700)
	for _, view := range []string{"routes", "pool?pool=web", "pool?pool=web&at=" + last, "changes", "changes?pool=web&seq=" + last, "why?url=checkout.storefront.europe.example.com/basket/confirmation"} {
		tab.Open(base + view)
		checkFit(t, tab, view)
	}
	for view, result := range map[string]string{"routes": ".route", "pool?pool=web": ".route", "changes": ".moved h3"} {
		tab.Open(base + view)
		submit(tab, "[type=search][name=filter]", "checkout")
		tab.Wait(counts(result, 1) + " && " + inSight(result))
	}
}
