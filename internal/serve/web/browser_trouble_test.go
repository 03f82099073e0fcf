package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// hasGreen is true if a badge is drawn in the colour of what is well.
const hasGreen = `[...document.querySelectorAll(".badge")].some((e) => {
	const [red, green, blue] = getComputedStyle(e).color.match(/\d+/g).map(Number);
	return green > red + 30 && green > blue + 30;
})`

// inSight is true if an element lies within the window.
func inSight(selector string) string {
	return fmt.Sprintf(`document.querySelector(%q).getBoundingClientRect().bottom <= innerHeight`, selector)
}

// healthy is a site whose instances run what is asked for.
func healthy(t *testing.T) *site {
	s := newSite(t)
	s.Sync()
	s.Check("web", events.InSync, "")
	return s
}

func testWarnings(t *testing.T, tab *browser.Tab) {
	s := healthy(t)
	base := s.serve()
	tab.Open(base)
	tab.Wait(hasGreen + ` && !document.querySelector(".banner, .troubles")`)

	s.held.Store("Edge-LB cannot be reached: " + markup)
	tab.Wait(shows("#alerts", "Edge-LB cannot be reached: "+markup) + " && !" + hasGreen)
	s.held.Store("")
	tab.Wait(hasGreen + ` && !document.querySelector(".banner")`)

	s.notReady.Store("the store cannot be written")
	s.shortage.Store("the disk is nearly full")
	for _, view := range []string{"", "pool?pool=web", "why?url=shop.example/cart", "event?seq=3", "objects/ingress/ns/front", "search?q=ns", "nowhere", "log"} {
		s.expect(view, s.get(view).Code, "the store cannot be written") // without the script too
		tab.Open(base + view)
		tab.Wait(shows("#alerts", "the store cannot be written") + " && " + shows("#alerts", "nearly full") + " && !" + hasGreen)
	}
	tab.Wait(shows("#feed-state", "not recording"))
}

func testOldTab(t *testing.T, tab *browser.Tab) {
	s := healthy(t)
	var frozen atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if frozen.Load() {
			<-r.Context().Done()
			return
		}
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	tab.Open(server.URL)
	s.Decide(events.Decision{Verb: events.Rollback, Pool: "web", By: "root", Pin: s.Pin("web")})
	tab.Wait(shows("#age", " s old") + " && " + shows("#age", "rollback") + " && !" + hasGreen)
	tab.Follow("#age button", "Reload")
	tab.Wait(shows(".pin", "Pool web is pinned") + " && !" + shows("#age", ""))

	tab.Open(server.URL + "/log")
	tab.Wait(shows("#feed-state", "live"))
	frozen.Store(true)
	tab.Wait(shows("#age", "The daemon does not answer") + " && " + inSight("#age") + " && " + shows("#feed-state", "no answer") + " && !" + hasGreen)
	frozen.Store(false)
	tab.Wait(shows("#feed-state", "live") + " && !" + shows("#age", ""))
}

func testTroubleFirst(t *testing.T, tab *browser.Tab) {
	s := healthy(t)
	s.Apply(scene.Ingress("lame", "lame.example / nowhere"))
	s.Sync()
	s.Check("web", events.InSync, "")
	base := s.serve()
	tab.Resize(390, 700)
	for _, view := range []string{"pool?pool=web", ""} {
		tab.Open(base + view)
		tab.Wait(inSight(".troubles li") + " && " + shows(".troubles li", "Ingress/ns/lame") + " && " + shows(".troubles li", "create it, or correct the name"))
	}
	tab.Wait("!" + hasGreen)

	t.Log("objects that are in no pool")
	s.Apply(scene.Ingress("odd", "odd2.example / a").Config("name: [what"), scene.Ingress("stray", "stray.example / a").Canary("weight", "10"))
	s.Sync()
	tab.Open(base)
	tab.Wait(shows(".troubles li", "Ingress/ns/odd TranslationError") + " && " + shows(".troubles li", "Ingress/ns/stray CanaryIgnored"))
	if got := tab.Eval(`[...document.querySelectorAll(".pools tbody th")].map((e) => e.innerText)`); got != "web" {
		t.Errorf("the pools are %s", got)
	}

	t.Log("counts are links")
	tab.Follow(".troubles a", "3 problems")
	tab.Wait(`document.querySelectorAll(".troubles li").length === 3`)
	tab.Open(base)
	tab.Follow(".pools a", "1 problem")
	tab.Wait(`document.querySelectorAll(".troubles li").length === 1`)
	s.expect("problems?pool=nope", http.StatusNotFound, "web")
	tab.Open(base)
	tab.Follow(".pools a", "2 objects")
	tab.Wait(shows(".matches", "Ingress/ns/front") + " && " + shows(".matches", "Ingress/ns/lame"))
}

func testPoolStates(t *testing.T, tab *browser.Tab) {
	s := healthy(t)
	base := s.serve()
	is := func(want string) {
		t.Helper()
		for view, selector := range map[string]string{"": ".pools .badge", "pool?pool=web": "main > .heading .badge"} {
			tab.Open(base + view)
			if got := tab.Eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText)`, selector)); got != want {
				t.Errorf("%q shows the pool as %q, want %q", view, got, want)
			}
		}
	}
	is("up to date")
	s.Apply(scene.Ingress("blog", "blog.example / a"))
	settle := s.Intend("web")
	is("change waiting")
	settle(events.Outcome{Result: events.Applied})
	is("written")
	s.Add(events.Event{Type: events.PoolFailing, Pool: "web", Reason: "Edge-LB answers 500"})
	is("failing")
}

func TestAWriteThatHangsBecomesAProblem(t *testing.T) {
	t.Parallel()
	s := healthy(t)
	s.Apply(scene.Ingress("blog", "blog.example / a"))
	s.Intend("web")
	m, err := moment.Now(s.Reader)
	if err != nil {
		t.Fatal(err)
	}
	for waited, want := range map[time.Duration]string{time.Second: "[]", 50 * time.Second: "[a change has waited for at least 50s to be written]"} {
		_, troubles, err := survey(m, m.Time.Add(waited))
		var got []string
		for _, trouble := range troubles {
			got = append(got, trouble.Message)
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("after %s the troubles are %q (%v), want %s", waited, got, err, want)
		}
	}
}
