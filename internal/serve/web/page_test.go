package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const markup = `/<img/src=x/onerror=window.owned=1></code><script>window.owned=1</script>`

// site is the page over a log in which shop.example/cart goes to a, b and c in
// turn, and an operator then adds a rule.
type site struct {
	*diary.Diary
	http.Handler
	t      testing.TB
	writes []events.Seq
	// These are what the daemon says of itself. Each holds a string, or nothing.
	notReady, held, shortage atomic.Value
}

func (s *site) newHandler() http.Handler {
	read := func(value *atomic.Value) string {
		text, _ := value.Load().(string)
		return text
	}
	return Handler(Config{
		NotReady: func() string { return read(&s.notReady) },
		Held:     func() string { return read(&s.held) },
		Warnings: func() []string {
			return slices.DeleteFunc([]string{read(&s.shortage)}, func(w string) bool { return w == "" })
		},
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { text(w, http.StatusOK, "up 1") }),
		Log:     s.Reader, Hosts: []string{"edge.example"},
	})
}

func newSite(t testing.TB) *site {
	s := &site{Diary: diary.New(t, t.TempDir()), t: t}
	s.Handler = s.newHandler()
	for i, name := range []string{"a", "b", "c"} {
		s.Apply(scene.NodePort(name, 30001+i), scene.Ingress("front", "shop.example /cart "+name, "odd.example ="+markup+" a"))
		s.writes = append(s.writes, s.Sync())
	}
	s.Edit("web", func(p *edgelbclient.Pool) {
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append(link.Map, edgelbclient.Rule{Backend: "legacy", PathBeg: markup + "\u202e"}, edgelbclient.Rule{Backend: "legacy", PathBeg: "/old"})
		p.HAProxy.Backends = append(p.HAProxy.Backends, edgelbclient.Backend{Name: "legacy", Services: []edgelbclient.Service{{}}})
	})
	return s
}

func (s *site) get(url string) *httptest.ResponseRecorder {
	if !strings.HasPrefix(url, "http") {
		url = "http://localhost/" + url
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
	return w
}

func (s *site) expect(url string, status int, parts ...string) string {
	s.t.Helper()
	w := s.get(url)
	body := strings.ReplaceAll(w.Body.String(), "<wbr>", "")
	for _, part := range parts {
		if !strings.Contains(body, part) {
			s.t.Errorf("%s lacks %q:\n%.3000s", url, part, body)
		}
	}
	if w.Code != status {
		s.t.Errorf("%s gives %d, want %d:\n%.3000s", url, w.Code, status, body)
	}
	return body
}

func TestOnlyProbesAnswerToForeignHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, host := range []string{"localhost:9747", "127.0.0.1", "[::1]:9747", "EDGE.example.:8443"} {
		s.expect("http://"+host+"/", http.StatusOK, "web")
	}
	for _, host := range []string{"evil.example", "localhost.evil.example", "127.0.0.1.evil.example:9747", "x.edge.example"} {
		for _, path := range []string{"/", "/pool?pool=web", "/log.json", "/static/page.js"} {
			s.expect("http://"+host+path, http.StatusForbidden, "--page-hosts")
		}
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			s.expect("http://"+host+path, http.StatusOK)
		}
	}
	if hosts, err := Hosts("Master.Mesos:9747", []string{" edge.example:443"}); fmt.Sprint(hosts, err) != "[master.mesos edge.example] <nil>" {
		t.Errorf("got %q, %v", hosts, err)
	}
	for _, name := range []string{"https://edge.example", "*.example", ""} {
		if _, err := Hosts(":9747", []string{name}); err == nil {
			t.Errorf("%q is taken for a host name", name)
		}
	}
}

func TestEveryLinkWorksAndIsRelative(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Delete(scene.Ingress("front"))
	s.Apply(scene.Balancer("db", 5432, 30009).Config("name: brief"))
	s.Sync()
	s.Delete(scene.Balancer("db", 0, 0))
	s.Sync()

	links := regexp.MustCompile(`(?:(?:<a|<link) [^>]*href|src|data-feed)="([^"#]+)"`)
	seen := map[string]bool{}
	// Moments combine without end, so a few links of each shape stand for the rest.
	values, shapes := regexp.MustCompile(`=[^&]*`), map[string]int{}
	for queue := []string{"./", "why?url=shop.example/cart", "why?url=:5432", "why", "changes?pool=web"}; len(queue) > 0; queue = queue[1:] {
		url := strings.TrimPrefix(queue[0], "./")
		shape := values.ReplaceAllString(url, "")
		if seen[url] || shapes[shape] == 6 {
			continue
		}
		seen[url] = true
		shapes[shape]++
		body := s.expect(url, http.StatusOK)
		isHTML := !strings.HasPrefix(url, "log.json") && !strings.HasPrefix(url, "routes.csv")
		if isHTML && (strings.Contains(body, "<img/") || strings.Contains(body, "\u202e")) {
			t.Errorf("%s has users' text as it came", url)
		}
		for _, link := range links.FindAllStringSubmatch(body, -1) {
			if strings.HasPrefix(link[1], "/") || strings.Contains(link[1], "//") {
				t.Fatalf("%s links to %s", url, link[1])
			}
			queue = append(queue, strings.ReplaceAll(link[1], "&amp;", "&"))
		}
	}
	if got := s.get("").Header().Get("Content-Security-Policy"); len(seen) < 50 || !strings.HasPrefix(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
		t.Errorf("followed %d links, under the policy %q", len(seen), got)
	}
	s.expect("", http.StatusOK, "Deleted lately", "brief")
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expect("pool?pool=nope", http.StatusNotFound, "only web")
	s.expect("pool?pool=web&at=1999-01-01", http.StatusBadRequest, "the log runs from sequence 1")
	s.expect("pool?pool=web&page=-1", http.StatusBadRequest, "must be a number")
	s.expect("pool?pool=web&page=99999999999999", http.StatusOK, "shop.")
	s.expect("why?url=ftp://x", http.StatusBadRequest, "none of http")
	s.expect("log?object=x", http.StatusBadRequest, "KIND/NAMESPACE/NAME")
	s.expect("event?seq=999", http.StatusNotFound, "no event 999")
	s.expect("changes?pool=nope", http.StatusNotFound)
	s.expect("elsewhere", http.StatusNotFound, "no such page")
	s.expect("why?url="+strings.Repeat("x", maxQuery), http.StatusRequestURITooLong)

	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "http://localhost/", nil))
	if w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST gives %d", w.Code)
	}
}

// stalled is a client that reads nothing until it is released.
type stalled struct {
	http.ResponseWriter
	began, release chan struct{}
}

func (w stalled) Write(p []byte) (int, error) {
	close(w.began)
	<-w.release
	return len(p), nil
}

func TestASlowClientHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	slow := stalled{httptest.NewRecorder(), make(chan struct{}), make(chan struct{})}
	go s.ServeHTTP(slow, httptest.NewRequest(http.MethodGet, "http://localhost/pool?pool=web", nil))
	defer close(slow.release)
	<-slow.began
	s.grow(10) // enough for the file to be mapped anew, which waits for every reader
	s.expect("pool?pool=web&filter=h9.example", http.StatusOK, "h9.example")
}

// grow adds that many Ingresses of 100 routes, each with a host of its own.
func (s *site) grow(ingresses int) {
	var objects []scene.Object
	for i := range ingresses {
		var routes []string
		for j := range 100 {
			routes = append(routes, fmt.Sprintf("h%d.example /p%d/q a", i, j))
		}
		objects = append(objects, scene.Ingress(fmt.Sprint("big", i), routes...))
	}
	s.Apply(objects...)
	s.Sync()
}

func TestLongListsComeInPages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.grow(3)
	last := s.Sync()
	rows := func(body string) int {
		routes, _, _ := strings.Cut(body, `id="idle"`)
		return strings.Count(routes, `<li class="route`)
	}
	for url, want := range map[string]int{
		"pool?pool=web": routesPerPage, "pool?pool=web&page=4": 3, "pool?pool=web&filter=H2.example+/p7": 11, "pool?pool=web&filter=unmanaged": 1,
	} {
		if got := rows(s.expect(url, http.StatusOK)); got != want {
			t.Errorf("%s has %d routes, want %d", url, got, want)
		}
	}
	s.expect("pool?pool=web&page=2", http.StatusOK, "101–200 of 303", "See the other")
	s.expect("changes?pool=web&lines=2&seq="+sequence(last), http.StatusOK, "201–309 of 309")
}

// BenchmarkTenThousandRoutes times first visits, and visits that find the moment
// at hand. The request has gone where it goes for 100 revisions.
func BenchmarkTenThousandRoutes(b *testing.B) {
	s := newSite(b)
	s.grow(100)
	for i := range 100 {
		s.Apply(scene.NodePort("b", 31000+i), scene.Ingress("busy", "busy.example / b"))
		s.Sync()
	}
	for name, url := range map[string]string{
		"pools": "", "pool": "pool?pool=web", "filter": "pool?pool=web&filter=h42.example", "why": "why?url=h42.example/p7/q", "log": "log?pool=web",
		"routes": "routes", "changes": "changes", "all-changes": "changes?from=3",
		"object": "objects/ingress/ns/busy", "search": "search?q=big",
	} {
		for _, visit := range []string{"first", "again", "after an event"} {
			b.Run(name+"/"+visit, func(b *testing.B) {
				s.expect(url, http.StatusOK)
				for b.Loop() {
					switch visit {
					case "first":
						s.Handler = s.newHandler()
					case "after an event":
						s.Add(events.Event{Type: events.ViewSynced})
					}
					s.expect(url, http.StatusOK)
				}
			})
		}
	}
}

func TestOthersPoolsAreListedApart(t *testing.T) {
	s := newSite(t)
	version := &events.Version{Document: events.Whole(`{"name":"marathon-apps","haproxy":{}}`), Revision: "0123456789ab"}
	s.Add(events.Event{Type: events.PoolRecorded, Pool: "marathon-apps", Live: version})
	ours, others, _ := strings.Cut(s.expect("", http.StatusOK), "Others' pools")
	if strings.Contains(ours, "marathon-apps") || !strings.Contains(others, "marathon-apps") {
		t.Errorf("the page lists\n%s\nand apart\n%s", ours, others)
	}
	s.expect("pool?pool=marathon-apps", http.StatusOK, "only recorded", "0123456789ab")
}

func TestPageShowsACanaryAsText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(scene.NodePort("next", 30099), scene.Ingress("app", "app.example / a"),
		scene.Ingress("app-next", "app.example / next").Canary("by-header", "X-Next", "by-header-value", "<b>x"))
	s.Sync()
	body := s.expect("pool?pool=web", http.StatusOK, "canary app-next sends to next if header X-Next is")
	routes, _, _ := strings.Cut(body, `class="diff"`)
	if strings.Contains(body, "<b>x") || strings.Contains(routes, "edgesync_canary") {
		t.Errorf("the page has markup, or HAProxy's lines as routes:\n%s", body)
	}
}
