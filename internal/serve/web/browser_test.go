package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

var shows = browser.Shows

// serve returns the site's address. It has a prefix, as behind a proxy.
func (s *site) serve() string {
	server := httptest.NewServer(http.StripPrefix("/edge", s))
	s.t.Cleanup(server.Close)
	return server.URL + "/edge/"
}

// One browser runs all the subtests, since starting one is the costly part.
func TestThePageInChromium(t *testing.T) {
	t.Parallel()
	tab := browser.Start(t)
	tab.Run(t, "a tour without a mouse", testTour)
	tab.Run(t, "every view has the daemon's warnings", testWarnings)
	tab.Run(t, "an open tab tells of news and of silence", testOldTab)
	tab.Run(t, "trouble comes first", testTroubleFirst)
	tab.Run(t, "a pool has one state", testPoolStates)
	tab.Run(t, "one box finds everything", testSearch)
	tab.Run(t, "an object has its whole history", testObjects)
	tab.Run(t, "the log turns both ways", testLogPages)
	tab.Run(t, "a row leads to its diff", testRowsLeadToDiffs)
	tab.Run(t, "sentences are whole", testSentences)
	tab.Run(t, "views fit a phone", testPhone)
	tab.Run(t, "two moments are compared", testChanges)
	tab.Run(t, "nothing of a large change is out of reach", testLargeChange)
	tab.Run(t, "routes are filtered and downloaded", testRoutes)
	tab.Run(t, "routes say what the commands say", testRouteDetails)
	tab.Run(t, "the strip picks a moment or a span", testStrip)
	tab.Run(t, "links keep their moment", testFixedLinks)
	tab.Run(t, "what is shown can be typed as a moment", testTypedMoments)
	tab.Run(t, "the past looks like the past", testPast)
	tab.Run(t, "routes and changes fit a phone", testRoutesOnAPhone)
}

func testTour(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	base := s.serve()
	tabTo := func(text string) {
		t.Helper()
		for range 40 {
			tab.Press("Tab")
			if strings.Contains(tab.Eval("document.activeElement.innerText"), text) {
				return
			}
		}
		t.Fatalf("Tab never reaches %q", text)
	}

	t.Log("from the pools into one")
	tab.Open(base)
	tabTo("Skip to the content")
	tab.Press("Enter")
	tabTo("web")
	tab.Press("Enter")
	tab.Wait(shows(".timeline [aria-current]", "changed by someone else") + " && " + shows(".route.unmanaged", "legacy"))

	t.Log("along the timeline")
	for _, move := range []struct {
		key, service string
		write        int
	}{{"[", "c", 2}, {"[", "b", 1}, {"[", "a", 0}, {"]", "b", 1}} {
		tab.Press(move.key)
		tab.Wait(fmt.Sprintf(`location.search.includes("at=%d&")`, s.writes[move.write]))
		tab.Wait(fmt.Sprintf(`[...document.querySelectorAll(".route")].some((e) => /cart[^]*ns\/%s:80/.test(e.innerText))`, move.service))
		tab.Wait(shows(".diff li", "c:ns:front:"+move.service+":80") + " && !" + shows(".diff", "legacy"))
	}
	tab.Press("f")
	tab.Type("cart")
	tab.Press("Enter")
	tab.Wait(`document.querySelectorAll(".route").length === 1 && ` + shows(".route", "ns/b:80"))

	t.Log("why, at the moment on show and then now")
	tab.Press("/")
	tab.Type("shop.example/cart")
	tab.Press("Enter")
	tab.Wait(shows(".answer h2", "went to Service/ns/b"))
	tabTo("Ingress/ns/front changed")
	tab.Press("Enter")
	tab.Wait(shows("pre", `"service": "b"`))
	tab.Press("/")
	tab.Type("shop.example/cart")
	tab.Press("Enter")
	tab.Wait(shows(".answer h2", "goes to Service/ns/c"))

	t.Log("markup in a path")
	for _, view := range []string{"pool?pool=web", "changes?pool=web", "why?url=" + url.QueryEscape("odd.example"+markup), "event?seq=5"} {
		tab.Open(base + view)
		tab.Wait(shows("main", markup))
		if got := tab.Eval(`[window.owned, document.querySelectorAll("main img, main script").length]`); got != ",0" {
			t.Errorf("on %s the markup became part of the page: %s", view, got)
		}
	}

	t.Log("the live log")
	tab.Open(base + "log?object=ingress/ns/late")
	late := scene.Ingress("late", "late.example / a")
	late.Manager = markup
	s.Apply(scene.NodePort("unrelated", 30020), late)
	tab.Wait(shows(".fresh", markup) + ` && !window.owned && document.querySelectorAll("#events tr").length === 1`)

	t.Log("light and dark")
	grounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		tab.Prefer(scheme)
		grounds[tab.Eval("getComputedStyle(document.body).backgroundColor")] = true
	}
	if len(grounds) != 2 || len(tab.Complaints) > 0 {
		t.Errorf("the backgrounds are %v, and the browser complains of %q", grounds, tab.Complaints)
	}

	t.Log("the policy stops a script that did get in")
	tab.Eval(`document.body.setAttribute("onclick", "window.owned = 1"), document.body.click()`)
	if tab.Eval("window.owned") != "undefined" {
		t.Error("an inline handler has run")
	}
}
