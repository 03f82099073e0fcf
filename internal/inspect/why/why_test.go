package why

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// shop is a log with the Services a, b and c, on node ports 30001 to 30003.
type shop struct {
	*diary.Diary
	t *testing.T
}

func newShop(t *testing.T) shop {
	s := shop{diary.New(t, t.TempDir()), t}
	s.Apply(scene.NodePort("a", 30001), scene.NodePort("b", 30002), scene.NodePort("c", 30003))
	return s
}

func (s shop) now() *moment.Moment {
	s.t.Helper()
	m, err := moment.Now(s.Reader)
	must(s.t, err)
	return m
}

func (s shop) ask(m *moment.Moment, url string, q Question) *Explanation {
	s.t.Helper()
	var err error
	q.URL, err = routing.ParseURL(url)
	must(s.t, err)
	x, err := Explain(s.t.Context(), m, q)
	must(s.t, err)
	return x
}

func spelt(x *Explanation) string {
	text := x.Note() + "\n"
	for _, a := range x.Answers {
		text += a.URL + " " + a.Verdict() + "\n"
		for _, fact := range a.Facts() {
			text += fact.Label + ": " + fact.Text + "\n"
		}
	}
	return text + fmt.Sprint(x.Unplaced)
}

func (s shop) history(q history.Query) (text string) {
	s.t.Helper()
	revisions, err := history.Revisions(s.t.Context(), s.Reader, q)
	must(s.t, err)
	for _, r := range revisions {
		text += fmt.Sprintln(r.Action, r.Outcome, r.Causes, r.Remarks())
	}
	return text
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holds requires each part in the text, or its absence if it starts with "!".
func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if rest, absent := strings.CutPrefix(part, "!"); strings.Contains(text, rest) == absent {
			t.Errorf("%q does not hold for:\n%s", part, text)
		}
	}
}

func (s shop) expect(url string, parts ...string) {
	s.t.Helper()
	holds(s.t, spelt(s.ask(s.now(), url, Question{})), parts...)
}

func (s shop) expectChange(url string, cause, write events.Seq) {
	s.t.Helper()
	x := s.ask(s.now(), url, Question{})
	if c := x.Answers[0].Since; c == nil || c.Cause == nil || c.Cause.Seq != cause || c.Seq != write {
		s.t.Errorf("want cause %d and write %d in:\n%s", cause, write, spelt(x))
	}
}

// byHand puts a rule to an unmanaged backend first on the pool's first frontend.
func byHand(rule edgelbclient.Rule) func(*edgelbclient.Pool) {
	return func(p *edgelbclient.Pool) {
		rule.Backend = "legacy"
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append([]edgelbclient.Rule{rule}, link.Map...)
		p.HAProxy.Backends = append(p.HAProxy.Backends, edgelbclient.Backend{Name: "legacy", Protocol: edgelbclient.HTTP, Services: []edgelbclient.Service{{
			Marathon: edgelbclient.MarathonSelector{ServiceID: "/old"}, Endpoint: edgelbclient.Endpoint{PortName: "web"},
		}}})
	}
}

const cart = "shop.example/cart"

var front = scene.Ingress("front", "shop.example /cart a")

func TestWhyNamesTheWriteThatLastMovedTheRequest(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(front)
	s.Sync()
	moved := scene.Ingress("front", "shop.example /cart b")
	moved.Manager = "argocd"
	cause, write := s.Apply(moved), s.Sync()
	// Later writes touch other owners, and this one, but leave the request alone.
	for i := range 20 {
		s.Apply(scene.Ingress("front", "shop.example /cart b", fmt.Sprintf("shop.example /%d c", i)), scene.Ingress(fmt.Sprint("n", i), fmt.Sprintf("n%d.example / c", i)))
		s.Sync()
	}
	s.Apply(scene.Ingress("front", "shop.example =/cart b"))
	s.Sync()
	s.expectChange(cart, cause, write)
	s.expect(cart, "http://shop.example/cart goes to Service/ns/b port 80", "frontend: c:ns:front:http", "owner: Ingress/ns/front",
		"node port 30002", `Ingress/ns/front changed by a client that calls itself "argocd" at`, "before: goes to Service/ns/a", "!lost", "!https://")
	holds(t, spelt(s.ask(s.now(), cart, Question{Timeout: time.Nanosecond})), "at least since", "the search ended", "!cause")

	s.Apply(front)
	s.Sync()
	cause, write = s.Apply(moved), s.Sync()
	s.expectChange(cart, cause, write)
}

func TestWhyPicksTheCauseOutOfABurst(t *testing.T) {
	t.Parallel()
	noise := func(s shop, n int) {
		for i := range n {
			s.Apply(scene.Ingress("front", "shop.example /cart b", fmt.Sprintf("shop.example /%d c", i)))
		}
	}
	moveAmid := func(n int) func(shop) events.Seq {
		return func(s shop) events.Seq {
			defer noise(s, n)
			return s.Apply(scene.Ingress("front", "shop.example /cart b"))
		}
	}
	for name, burst := range map[string]func(shop) events.Seq{
		"followed by other edits of the owner": moveAmid(2),
		"followed by very many":                moveAmid(3 * maxSuspects),
		"a Service's new node port":            func(s shop) events.Seq { return s.Apply(scene.NodePort("a", 30009)) },
		"the deletion of a rival":              func(s shop) events.Seq { return s.Delete(front) },
		"a longer path of another owner": func(s shop) events.Seq {
			defer s.Apply(scene.Ingress("front", "shop.example /cart a", "shop.example /more c"))
			return s.Apply(scene.Ingress("exact", "shop.example =/cart c"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.Apply(front, scene.Ingress("rival", "shop.example /cart c"))
			s.Sync()
			cause := burst(s)
			s.Apply(scene.Ingress("bystander", "other.example / c"))
			s.expectChange(cart, cause, s.Sync())
		})
	}
	t.Run("the default backend's Service, which is no owner's cause", func(t *testing.T) {
		s := newShop(t)
		s.Apply(scene.Ingress("front", "shop.example /cart missing"))
		s.Sync()
		s.expect(cart, "gets 503: Service/ns/missing port 80 has no server enabled", "the Service does not exist")
		cause := s.Apply(scene.NodePort("kube-system/dklb", 30100))
		s.Apply(scene.NodePort("unrelated", 30101))
		s.expectChange(cart, cause, s.Sync())
		s.expect(cart, "goes to Service/kube-system/dklb", "in place of: Service/ns/missing")
	})
}

func TestWhyExplains(t *testing.T) {
	t.Parallel()
	redirecting := []string{"name: web", "frontends: {http: {mode: redirect}}"}
	line := func(text string) func(*edgelbclient.Pool) {
		return func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].MiscStrs = []string{text} }
	}
	for name, c := range map[string]struct {
		synced, unsynced []scene.Object
		edit             func(*edgelbclient.Pool)
		url              string
		want             []string
	}{
		"no rule":       {url: "shop.example/carts", want: []string{"gets 503: no rule matches"}},
		"no frontend":   {url: "tcp://:5432", want: []string{"reaches no frontend", "none that edgesync follows"}},
		"another port":  {url: "https://" + cart, want: []string{"reaches no frontend", "other-port: it asks for HTTP on port 80"}},
		"wrong scheme":  {url: "https://shop.example:80/cart", want: []string{"reaches a frontend that speaks HTTP"}},
		"a default":     {synced: []scene.Object{scene.Ingress("rest").Default("c")}, url: "x.example", want: []string{"goes to Service/ns/c", "the frontend's default backend"}},
		"a longer path": {synced: []scene.Object{scene.Ingress("wide", "shop.example / b")}, want: []string{"Ingress/ns/wide, shop.example / to b: outranked: rule 1 has the longer path"}},
		"an Exact path": {synced: []scene.Object{scene.Ingress("exact", "shop.example =/cart b")}, want: []string{"goes to Service/ns/b", "to a: outranked: rule 1 has an Exact path"}},
		"a wildcard":    {synced: []scene.Object{scene.Ingress("wild", "*.example =/cart b")}, want: []string{"to b: outranked: rule 1 has the more precise host"}},
		"an older rival": {
			synced: []scene.Object{scene.Ingress("rival", "shop.example /cart b")},
			want:   []string{"goes to Service/ns/a", "Ingress/ns/rival, shop.example /cart to b: conflict: Ingress/ns/front has the same route"},
		},
		"a paused edit": {synced: []scene.Object{scene.Ingress("front", "shop.example /cart b").Paused()}, want: []string{"goes to Service/ns/a", "to b: paused"}},
		"an invalid edit": {
			synced: []scene.Object{scene.Ingress("front", "shop.example /cart b", "shop.example ~/( b")},
			want:   []string{"goes to Service/ns/a", "to b: invalid", `path "/(" is refused`},
		},
		"an object that never got a pool": {
			synced: []scene.Object{scene.Ingress("bad", "new.example / b").Config("size: many")}, url: "new.example",
			want: []string{"gets 503", "[Ingress/ns/bad, new.example / to b: invalid"},
		},
		"a change that is not live": {
			unsynced: []scene.Object{scene.Ingress("front", "shop.example /cart b")},
			want:     []string{"cart goes to Service/ns/a", "not yet live: as desired it goes to Service/ns/b", "not-yet-live: the write is due"},
		},
		"an unmanaged rule": {
			edit: byHand(edgelbclient.Rule{PathBeg: "/c"}),
			want: []string{`goes to backend "legacy"`, "Marathon app /old, port web", "someone else changed", "(Edge-LB does not tell when), with revision", "hidden: unmanaged rule 1", "!owner:"},
		},
		"a pattern that only PCRE reads": {edit: byHand(edgelbclient.Rule{PathReg: "^/(?!api)"}), want: []string{"cannot be told for sure", "pathReg ^/(?!api)"}},
		"a line that may route":          {edit: line("use_backend x if { src 10.0.0.0/8 }"), want: []string{"by the rules alone it goes to Service/ns/a", "cannot tell: line"}},
		"a line for other paths":         {edit: line("use_backend x if { path_beg /admin } { src 10.0.0.0/8 }"), want: []string{"!cannot"}},
		"a line that cannot route":       {edit: line("http-request set-header X-Edge 1"), want: []string{"!cannot"}},
		"a redirect of the frontend": {
			edit: func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].RedirectToHTTPS = new(edgelbclient.Redirect) },
			want: []string{"is redirected to HTTPS", "the whole frontend's", "hidden: the frontend redirects"},
		},
		"a redirect of the host": {synced: []scene.Object{front.Config(redirecting...)}, want: []string{"is redirected", "the frontend's line", "owner: Ingress/ns/front", "!lost"}},
		"a redirect on the backend": {
			synced: []scene.Object{front.Config(redirecting...), scene.Ingress("plain", "shop.example /plain b")},
			want:   []string{"is redirected", "which has a line that redirects"},
		},
		"a TCP port and its loser": {
			synced: []scene.Object{scene.Balancer("db", 5432, 30010), scene.Balancer("db2", 5432, 30011)}, url: "db.example:5432",
			want: []string{"tcp://db.example:5432 goes to Service/ns/db port 5432", "Service/ns/db2, port 5432: conflict", "!http"},
		},
		"a node port that passed to another Service": {
			synced: []scene.Object{front.Paused(), scene.NodePort("a", 30009), scene.NodePort("thief", 30001)},
			want:   []string{"gets 503", "NodePortReused"},
		},
		"the same before the write": {
			unsynced: []scene.Object{scene.NodePort("a", 30009), scene.NodePort("thief", 30001)},
			want:     []string{"cart goes to Service/ns/thief", "in place of: Service/ns/a"},
		},
		"two pools": {
			synced: []scene.Object{scene.Ingress("twin", "shop.example / b").Config("name: two"), scene.Ingress("far", "far.example / c").Config("name: far")},
			want:   []string{"2 pools could get", "pool: web", "pool: two", "!pool: far", "also listening on that port: far"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.Apply(front)
			s.Sync()
			s.Apply(c.synced...)
			s.Sync()
			s.Apply(c.unsynced...)
			if c.edit != nil {
				s.Edit("web", c.edit)
			}
			if c.url == "" {
				c.url = cart
			}
			s.expect(c.url, c.want...)
		})
	}
}

func TestWhyFindsThePoolThatWasDeleted(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(front)
	s.Sync()
	cause, write := s.Delete(front), s.Sync()
	s.expectChange(cart, cause, write)
	s.expect(cart, "reaches no frontend", "pool: web, which is not in Edge-LB", "Ingress/ns/front deleted", "before: goes to Service/ns/a")
}

func TestWhyTellsARepairFromItsFirstCause(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	cause := s.Apply(front)
	s.Sync()
	edit := s.Edit("web", func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].Services[0].Endpoint.Port = 30002 })
	s.expectChange(cart, cause, s.Sync())
	s.expect(cart, fmt.Sprintf("repair: of someone else's change, observed at sequence %d", edit))
}

func TestWhyAfterCompaction(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	old := s.Apply(front)
	s.Sync()
	cause := s.Apply(scene.Ingress("blog", "blog.example / b"))
	write := s.Sync()
	cut, err := journal.Cut(t.Context(), s.Reader, cause+1)
	must(t, err)
	_, err = s.Compact(t.Context(), cut)
	must(t, err)
	s.expect(cart, "goes to Service/ns/a", "at least since", "compacted", "cause: Ingress/ns/front added", fmt.Sprint("sequence ", old, ";"))
	s.expectChange("blog.example", cause, write)
	s.expect("blog.example", "cause: Ingress/ns/blog added")
	holds(t, s.history(history.Query{Pool: "web"}), "update applied", "Ingress/ns/blog added", "!create")
}

func TestAnswersOwnUpToBlindSpots(t *testing.T) {
	between := func(from, to string) string { return "between " + from + " and " + to }
	moved := scene.Ingress("front", "shop.example /cart b")
	for name, story := range map[string]func(s shop){
		"a kill, and a run that never saw the cluster": func(s shop) {
			lastSign, before := atHour(1), s.now()
			atHour(2)
			s.Add(events.Event{Type: events.DaemonStarted})
			atHour(3)
			s.Add(events.Event{Type: events.DaemonStarted})
			s.Via = events.ViaList
			back := atHour(4)
			s.Apply(moved)
			s.Add(events.Event{Type: events.ViewSynced})
			s.Sync()
			s.expect(cart, "changed "+between(lastSign, back)+" (the daemon was not running)", "live: at "+back)

			warning, err := before.Blind(before.Time.Add(time.Minute))
			must(s.t, err)
			holds(s.t, warning, "not watched from "+lastSign+" until "+back)
			warning, err = before.Blind(time.Time{})
			must(s.t, err)
			holds(s.t, warning, "!watched")
		},
		"a lost watch": func(s shop) {
			heard := atHour(1)
			atHour(2)
			s.Add(events.Event{Type: events.ViewLost, Reason: "timeout"})
			s.Via = events.ViaReplay
			back := atHour(3)
			s.Apply(moved)
			s.expect(cart, "nothing is written: timeout")
			s.Add(events.Event{Type: events.ViewSynced})
			s.Sync()
			s.expect(cart, between(heard, back)+" (the watch was lost)")
		},
		"a write without an answer": func(s shop) {
			sent := atHour(2)
			s.Apply(moved)
			settle, open := s.Intend("web"), s.now()
			read := atHour(3)
			settle(events.Outcome{Result: events.Applied})
			s.expect(cart, "live: "+between(sent, read)+" (the write was not acknowledged)")
			holds(s.t, spelt(s.ask(open, cart, Question{Asked: open.Time.Add(time.Minute)})), "cart goes to Service/ns/a", "unsure", "may or may not")
		},
		"a change by hand": func(s shop) {
			written, before := atHour(1), s.now()
			read := atHour(5)
			s.Edit("web", byHand(edgelbclient.Rule{PathBeg: "/cart"}))
			s.expect(cart, "live: "+between(written, read))
			later := Question{Asked: before.Time.Add(time.Hour)}
			holds(s.t, spelt(s.ask(before, cart, later)), "unsure: the pool changed "+between(written, read), `after that it goes to backend "legacy"`)
			holds(s.t, spelt(s.ask(before, "shop.example/other", later)), "!unsure")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newShop(t)
				atHour(1)
				s.Apply(front)
				s.Sync()
				story(s)
			})
		})
	}
}
