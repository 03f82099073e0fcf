package web

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

// dayBegins is when the log of [eventfulDay] does.
var dayBegins = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// eventfulDay returns a site on which something happens every hour. shop.example/cart
// goes to a, b and c from the first, second and third on.
func eventfulDay(t *testing.T) *site {
	s := &site{t: t}
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := diary.New(t, dir)
		d.Add(events.Event{Type: events.LeadTaken, Leader: "master-1"})
		time.Sleep(300 * time.Millisecond)
		for i, name := range []string{"a", "b", "c"} {
			time.Sleep(time.Hour)
			d.Apply(scene.NodePort(name, 30001+i), scene.Ingress("front", "shop.example /cart "+name))
			s.writes = append(s.writes, d.Sync())
		}
		pin := d.Pin("web")
		for _, happen := range []func(){
			func() { d.Decide(events.Decision{Verb: events.Rollback, Pool: "web", By: "alice", Pin: pin}) },
			func() { d.Decide(events.Decision{Verb: events.Resume, Pool: "web", By: "alice"}) },
			func() { d.Add(events.Event{Type: events.LeadLeft, Leader: "master-2", Reason: `"master-2" leads`}) },
			func() { d.Add(events.Event{Type: events.DaemonStarted}, events.Event{Type: events.ViewSynced}) },
			func() { d.Taint("web", scene.Ingress("front").Ref, pin.Revision, "HAProxy refuses it") },
		} {
			time.Sleep(time.Hour)
			happen()
		}
	})
	var err error
	s.Diary = new(diary.Diary)
	if s.Store, err = store.Open(dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	s.Handler = s.newHandler()
	return s
}

func hour(n float64) time.Time { return dayBegins.Add(time.Duration(n * float64(time.Hour))) }

func testStrip(t *testing.T, tab *browser.Tab) {
	s := eventfulDay(t)
	base := s.serve()
	day := "zoom=1d&at=" + url.QueryEscape(fixedTime(hour(9)))
	slide := func(id string, to time.Time) {
		tab.Eval(fmt.Sprintf(`((slider) => { slider.value = %d; slider.dispatchEvent(new Event("input", { bubbles: true })); })(document.getElementById(%q))`, to.UnixMilli(), id))
		tab.Wait(shows("output[for="+id+"]", to.Local().Format(time.TimeOnly)))
	}

	for _, view := range []string{"?", "routes?", "pool?pool=web&"} {
		tab.Open(base + view + day)
		for lane, want := range map[string]int{"revision": 3, "taint": 1, "pin": 2, "failover": 1, "blind": 1} {
			tab.Wait(counts(".lane."+lane+" a", want))
		}
	}
	// The strip runs for 21 hours, and the daemon was down from the sixth to the seventh.
	want := fmt.Sprintf("28.57%%,4.76%%,from %s until %s: the daemon was not running", clock(hour(6)), clock(hour(7)))
	if got := tab.Eval(`((e) => [e.getAttribute("x"), e.getAttribute("width"), e.parentNode.textContent])(document.querySelector(".blind a rect"))`); got != want {
		t.Errorf("the blind span is %s, want %s", got, want)
	}

	tab.Eval(`document.querySelectorAll(".lane.revision a")[1].dispatchEvent(new MouseEvent("click"))`)
	tab.Wait(shows(".route", "ns/b:80"))

	tab.Open(base + "pool?pool=web&" + day)
	slide("slider-to", hour(1.5))
	tab.Follow("button", "Show the moment")
	tab.Wait(shows(".past-banner", clock(hour(1.5))) + " && " + shows(".route", "ns/a:80"))

	slide("slider-from", hour(1.5))
	slide("slider-to", hour(6.5))
	tab.Follow("button", "Compare the two")
	tab.Wait(counts("#revisions article", 2) + " && " + shows(".moved", "sent elsewhere") + " && " + shows(".banner", "not watched"))
}

func testChanges(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	from := s.Sync()
	byAlice := scene.Ingress("blog", "blog.example / a")
	byAlice.Manager = "alice"
	s.Apply(byAlice)
	s.Sync()
	s.Apply(scene.Ingress("front", "shop.example /cart b"))
	s.Sync()
	s.Apply(scene.Balancer("db", 5432, 30009).Config("name: second"))
	s.Sync()
	s.Apply(scene.NodePort("b", 31002))
	newPort := s.Sync()
	base := s.serve()

	tab.Open(base)
	tab.Follow("header a", "Changes")
	submit(tab, "[name=from]", sequence(from))
	tab.Wait(counts("#revisions article", 4) + " && " + shows("#revisions", `Ingress/ns/blog added by a client that calls itself "alice"`))
	for _, moved := range []string{"http://blog.example/ newly served", "http://shop.example/cart sent elsewhere", ":5432 newly served in pool second", "no longer served"} {
		tab.Wait(shows(".moved h3", moved))
	}
	tab.Wait(shows(".moved dd", "Ingress/ns/blog added") + " && " + counts("#diff .diff", 2))

	submit(tab, ".span-form [name=pool]", "second")
	tab.Wait(counts("#revisions article", 1) + " && " + counts(".moved", 1) + " && " + counts("#diff .diff", 1))

	t.Log("a new node port names its URL")
	tab.Open(base + "changes?pool=web&seq=" + sequence(newPort))
	tab.Wait(shows(".diff li", "31002"))
	tab.Follow(".diff p a", "shop.example/cart")
	tab.Wait(counts(".route", 1) + " && " + shows(".route", "node port 31002"))

	s.expect("changes?pool=web&seq=99999", http.StatusNotFound, "there is no event 99999")
	s.expect("changes?from=9&to=5", http.StatusBadRequest, "swap the two moments")
}

func testLargeChange(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	from := s.Sync()
	var objects []scene.Object
	for i := range causesPerPage + 1 {
		objects = append(objects, scene.Ingress(fmt.Sprint("app", i), fmt.Sprintf("app%d.example / a", i)))
	}
	s.Apply(objects...)
	s.Sync()
	for i := range revisionsPerPage {
		s.Apply(scene.NodePort("c", 31000+i))
		s.Sync()
	}
	tab.Open(s.serve() + "changes?from=" + sequence(from))
	tab.Follow("#requests .pager a", "Next")
	tab.Wait(shows("#requests .pager", "26–50 of 51") + " && " + shows(".moved dd", "added"))
	tab.Follow("#revisions .pager a", "Older")
	tab.Follow("#revisions a", "and 46 more")
	tab.Follow("#revisions .pager a", "Next")
	tab.Wait(shows("#revisions", "Ingress/ns/app50 added"))
}

func testFixedLinks(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	base := s.serve()
	var links []string
	tab.Open(base + "why?url=shop.example/cart&at=" + url.QueryEscape("1ms ago"))
	links = append(links, tab.Eval("location.href"))
	tab.Open(base + "why?url=shop.example/cart")
	links = append(links, tab.Eval(`document.querySelector("#permalink").href`))

	s.Apply(scene.Ingress("front", "shop.example /cart a"))
	s.Sync()
	for _, link := range links {
		tab.Open(link)
		tab.Wait(shows(".answer h2", "went to Service/ns/c"))
	}

	t.Log("no link of a past view leads to the present unasked")
	const toThePresent = `[...document.querySelectorAll("main a[href], header nav a")].filter((a) => a.id !== "now")
		.map((a) => a.getAttribute("href")).filter((href) => !/[?&](at|seq|from|to)=/.test(href))`
	for _, view := range []string{"?", "pool?pool=web&", "routes?", "why?url=shop.example/cart&", "objects/ingress/ns/front?", "problems?", "search?q=e&"} {
		tab.Open(base + view + "at=" + sequence(s.writes[1]))
		if found := tab.Eval(toThePresent); found != "" {
			t.Errorf("%s links to %s", view, found)
		}
	}
}

func testTypedMoments(t *testing.T, tab *browser.Tab) {
	s := eventfulDay(t)
	base := s.serve()
	for _, part := range []string{".time", "code"} {
		tab.Open(base + "pool?pool=web")
		shown := tab.Eval(fmt.Sprintf(`document.querySelector(".timeline li:nth-child(2) %s").innerText`, part))
		submit(tab, "main [name=at]", shown)
		tab.Wait(shows(".timeline [aria-current]", shown) + " && " + shows(".route", "ns/b:80"))
	}
}

func testPast(t *testing.T, tab *browser.Tab) {
	s := eventfulDay(t)
	base := s.serve()
	const ground = "getComputedStyle(document.body).backgroundColor"
	tab.Open(base)
	present := tab.Eval(ground)
	for _, view := range []string{"?", "why?url=shop.example/cart&", "objects/ingress/ns/front?", "pool?pool=web&"} {
		tab.Open(base + view + "at=" + url.QueryEscape(fixedTime(hour(4.5))))
		tab.Wait(shows(".past-banner", clock(hour(4.5))) + " && " + shows("main", "was pinned") + " && !" + shows("main", "is pinned"))
		if tab.Eval(ground) == present {
			t.Errorf("%s has the present's colour", view)
		}
	}
	tab.Follow("#now", "Back to now")
	tab.Wait(counts(".past-banner", 0) + " && " + shows("h1", "web") + " && !" + shows(".banner", "pinned"))
}
