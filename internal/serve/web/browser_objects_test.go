package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/bench/logbench"
	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// pass logs that many events that are about no object.
func (s *site) pass(n int) {
	s.Add(slices.Repeat([]events.Event{{Type: events.ViewSynced}}, n)...)
}

// secured returns an Ingress with a certificate, and its Secret.
func secured(name, host string) (ingress, secret scene.Object) {
	ingress = scene.Ingress(name, host+" / a")
	ingress.Ingress.TLS = []events.TLS{{Hosts: []string{host}, Secret: "pair"}}
	secret.Ref = events.Ref{Kind: events.KindSecret, Namespace: ingress.Namespace, Name: "pair"}
	secret.Secret = &events.Secret{Digest: "0123456789abcdef0123456789abcdef", DNSNames: []string{host}, Issuer: "Test CA", NotAfter: time.Now().AddDate(1, 0, 0)}
	return ingress, secret
}

func testSearch(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	gone := scene.Ingress("gone", "gone.example / a")
	s.Apply(scene.Ingress("shop/till", "*.till.example / a"), gone)
	s.Delete(gone)
	tab.Open(s.serve())
	for query, want := range map[string]string{
		"front":             shows("h1", "Ingress ns/front"),
		"ns/front":          shows("h1", "Ingress ns/front"),
		"svc/ns/a":          shows("h1", "Service ns/a"),
		"gone":              shows("h1", "Ingress ns/gone"),
		"shop":              shows(".matches", "Ingress/ns/front") + " && " + shows(".matches", "Ingress/shop/till"),
		"SHOP.example":      shows(".matches", "Ingress/ns/front") + " && " + shows("main a", "Where its requests go"),
		"x.till.example":    shows(".matches", "Ingress/shop/till"),
		"web":               shows("main", "Pools: web"),
		"shop.example/cart": shows(".answer h2", "goes to Service/ns/c"),
		"other.example":     shows("h1", "Why"),
		":5432":             shows("h1", "Why"),
		"<b>":               shows("h1", "0 objects for <b>"),
	} {
		submit(tab, "#query", query)
		tab.Wait(want)
	}
}

func testObjects(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	safe, pair := secured("safe", "safe.example")
	safe.Manager = "helm"
	invalid, gone := scene.Ingress("invalid", "invalid.example / a").Config("name: [what"), scene.Ingress("gone", "gone.example / a")
	s.Apply(pair, safe, invalid, gone)
	s.Sync()
	s.Add(events.Event{Type: events.ObjectAttributed, Object: &events.Object{Ref: gone.Ref}, Attribution: &events.Attribution{
		Seq: s.Delete(gone), Requests: []events.Request{{User: "carol", Match: events.MatchExact}},
	}})
	s.Sync()
	s.Check("web", events.InSync, "")
	s.pass(maxSearched + 1)
	base := s.serve()
	for object, parts := range map[string][]string{
		"ingress/ns/front":   {"up to date", "pool\nweb", "ns/c:80", "-\nshop.example/cart (Prefix) to b:80\n+\nshop.example/cart (Prefix) to c:80", "added", "applied in pool web"},
		"ingress/ns/safe":    {"a certificate for safe.example, issued by Test CA", `added by a client that calls itself "helm"`},
		"ingress/ns/invalid": {"not served", "TranslationError", "dklb-config: name: [what"},
		"ingress/ns/gone":    {"ns/gone\ndeleted", "deleted by user carol", "-\ngone.example/ (Prefix) to a:80"},
		"service/ns/c":       {"in use", "used by\nIngress/ns/front", "1 route", "node port 30003"},
		"secret/ns/pair":     {"used by\nIngress/ns/safe", "valid until"},
	} {
		tab.Open(base + "objects/" + object)
		for _, part := range parts {
			tab.Wait(shows("main", part))
		}
	}
	tab.Open(base + "objects/ingress/ns/invalid")
	tab.Wait(`!document.querySelector("main a[href^=pool]")`)
	tab.Open(base + "objects/ingress/ns/front?at=" + sequence(s.writes[0]))
	tab.Wait(shows(".route", "ns/a:80") + " && !" + shows("main", "b:80"))
	tab.Open(base + "log?object=ingress/ns/front")
	tab.Wait(shows("#events", "object.added") + " && " + shows("#events", "write.settled"))
	s.expect("objects/ingress/ns/never", http.StatusNotFound, "check the name")
	s.expect("objects/pod/ns/x", http.StatusBadRequest, "KIND/NAMESPACE/NAME")
}

func TestAnObjectsHistoryComesInPages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expect("objects/ingress/ns/front", http.StatusOK) // the index has to go on from here
	var versions []scene.Object
	for i := range entriesPerPage + 2 {
		versions = append(versions, scene.NodePort("busy", 31000+i))
	}
	s.Apply(versions...)
	s.expect("objects/service/ns/busy", http.StatusOK, "1–50 of 52", "node port 31051", "node port 31001", `href="objects/service/ns/busy?page=2#history"`)
	s.expect("objects/service/ns/busy?page=2", http.StatusOK, "51–52 of 52", "node port 31000")
}

func testLogPages(t *testing.T, tab *browser.Tab) {
	s := newSite(t)
	s.pass(2 * eventsPerPage)
	head := int(s.Sync())
	base := s.serve()
	tab.Open(base + "log")
	for _, turn := range []struct {
		button string
		top    int
	}{{"Older", head - eventsPerPage}, {"Older", head - 2*eventsPerPage}, {"Newer", head - eventsPerPage}, {"Newer", head}} {
		tab.Follow(".pager a", turn.button)
		if got := tab.Eval(`document.querySelector("#events .number").innerText`); got != fmt.Sprint(turn.top) {
			t.Fatalf("%s leads to a page that starts with %s, want %d", turn.button, got, turn.top)
		}
	}
	tab.Open(base + "log?object=ingress/ns/late")
	tab.Wait(shows("main", "No such event"))
	s.Apply(scene.Ingress("late", "late.example / a"))
	tab.Wait(shows("#events", "Ingress/ns/late") + " && !" + shows("main", "No such event"))
	tab.Follow("#events a", "Ingress/ns/late")
	tab.Wait(shows("h1", "Ingress ns/late"))
}

func testRowsLeadToDiffs(t *testing.T, tab *browser.Tab) {
	s := healthy(t)
	first := s.Apply(scene.Ingress("blog", "draft.example / a"))
	changed := s.Apply(scene.Ingress("blog", "blog.example / a"))
	settled := s.Sync()
	checked := s.Check("web", events.InSync, "")
	idle := s.Apply(scene.NodePort("unused", 30050))
	moved := s.Apply(scene.NodePort("a", 30051))
	s.Sync()
	base := s.serve()
	tab.Open(base + "log")
	links := strings.Split(tab.Eval(`[...document.querySelectorAll("#events .type a")].map((a) => a.getAttribute("href"))`), ",")
	blog := shows(".diff .added", "blog.example") + " && !" + shows(".diff", "30051")
	for seq, want := range map[events.Seq]string{
		first:       blog + " && " + shows("main", "a later change"),
		changed:     blog + " && !" + shows("main", "a later change"),
		settled - 1: blog + fmt.Sprintf(` && !!document.querySelector("dl a[href$='at=%d']")`, settled),
		settled:     blog,
		checked:     blog,
		idle:        shows("dl", "none found") + ` && !document.querySelector(".diff")`,
		moved:       shows(".diff", "30051"),
	} {
		link := "event?seq=" + sequence(seq)
		if !slices.Contains(links, link) {
			t.Errorf("no row of the log leads to %s", link)
		}
		tab.Open(base + link)
		tab.Wait(want)
	}
}

func testSentences(t *testing.T, tab *browser.Tab) {
	s := healthy(t)
	front := scene.Ingress("front")
	// An unacknowledged write lies between two times, here within a second or two.
	settle := s.Send("web", s.Pool("web"), events.Intent{Causes: []events.Cause{{Owner: front.Ref, Seq: s.writes[2] - 2, BackedOut: true}}})
	tab.Open(s.serve() + "event?seq=" + sequence(settle(events.Outcome{Result: events.Applied})))
	tab.Wait(shows(".remarks", "Ingress/ns/front backed out; its change was made at") + " && " + shows(".remarks", "the write was not acknowledged"))
	tab.Wait(`!/between (.+) and \1/.test(document.body.innerText)`)
}

func TestAnObjectOutlastsTheCompactionOfItsEvents(t *testing.T) {
	t.Parallel()
	s := healthy(t)
	s.expect("objects/ingress/ns/front", http.StatusOK, "added")
	first := s.Apply(scene.Ingress("blog", "blog.example / a"))
	s.Sync()
	cut, err := journal.Cut(t.Context(), s.Reader, first)
	if err == nil {
		_, err = s.Compact(t.Context(), cut)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.expect("objects/ingress/ns/front", http.StatusOK, "ns/c:80", "The log keeps nothing from before")
	s.expect("search?q=ns/", http.StatusOK, "Ingress/ns/front", "Ingress/ns/blog")
	s.expect("event?seq="+sequence(first), http.StatusOK, "rule blog.example")
}

// BenchmarkFirstSearch times the reading of a log of 100,000 events, which the first
// search or object's view needs.
func BenchmarkFirstSearch(b *testing.B) {
	dir := b.TempDir()
	if _, err := logbench.Write(b.Context(), dir, 100, 100_000); err != nil {
		b.Fatal(err)
	}
	log := diary.Journal(b, dir).Reader
	for b.Loop() {
		if err := history.NewIndex(log).Update(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
