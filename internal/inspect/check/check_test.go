package check

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
	"github.com/edgesync/edgesync/internal/text/yamldoc"
)

// shop is a log with the Services a, b and c.
type shop struct {
	*diary.Diary
	t *testing.T
}

func newShop(t *testing.T) shop {
	s := shop{diary.New(t, t.TempDir()), t}
	s.Apply(traffic.Services()...)
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// parse returns the check "it" with these further keys.
func parse(t testing.TB, keys string) []policy.Check {
	t.Helper()
	root, err := yamldoc.One([]byte("checks: [{name: it, " + keys + "}]"))
	must(t, err)
	checks, err := policy.ParseChecks(root)
	must(t, err)
	return checks
}

// check is of the present if since is empty.
func (s shop) check(keys, since string) *Report {
	s.t.Helper()
	logs, err := moment.Join(s.t.Context(), moment.Replica{Log: s.Reader})
	must(s.t, err)
	now, err := logs.Now(time.Now())
	must(s.t, err)
	span := logs.Instant(now)
	if since != "" {
		span, err = logs.Since(since, now, time.Now())
		must(s.t, err)
	}
	r, err := Over(s.t.Context(), span, parse(s.t, keys))
	must(s.t, err)
	return r
}

func (s shop) want(r *Report, verdict Verdict, parts ...string) {
	s.t.Helper()
	var text strings.Builder
	r.Write(&text, true)
	if r.Verdict != verdict {
		s.t.Errorf("the verdict is %s, want %s:\n%s", r.Verdict, verdict, &text)
	}
	for _, part := range parts {
		if !strings.Contains(text.String(), part) {
			s.t.Errorf("%q is not in:\n%s", part, &text)
		}
	}
}

const internal = "requests: admin.test, onlyFrom: [10.0.0.0/8]"

func admin(ranges string) scene.Object {
	o := scene.Ingress("admin", "admin.test / a")
	if ranges == "" {
		return o
	}
	return o.Annotate(annotation.SourceRangesKey, ranges)
}

func TestVerdicts(t *testing.T) {
	type objects = []scene.Object
	closed := admin("10.1.0.0/16")
	elsewhere := func(to string) scene.Object { return scene.Ingress("site").Default(to).Config("name: other") }
	backendLine := func(line string) func(*edgelbclient.Pool) {
		return func(p *edgelbclient.Pool) {
			b := &p.HAProxy.Backends[0]
			b.MiscStrs = append(b.MiscStrs, line)
		}
	}
	respelt := func(old, now string) func(*edgelbclient.Pool) {
		return func(p *edgelbclient.Pool) {
			for _, b := range p.HAProxy.Backends {
				for i, line := range b.MiscStrs {
					b.MiscStrs[i] = strings.Replace(line, old, now, 1)
				}
			}
		}
	}
	sibling := scene.Ingress("any", "- / a")
	restricted := scene.Ingress("admin", "admin.test /x a").Annotate(annotation.SourceRangesKey, "10.1.0.0/16")
	const respeltPath = "requests: admin.test/%78, pools: web, onlyFrom: 10.0.0.0/8"
	redirect := func(p *edgelbclient.Pool) {
		p.HAProxy.Frontends[0].RedirectToHTTPS = &edgelbclient.Redirect{Except: []edgelbclient.RedirectException{{PathBeg: "/.well-known/acme-challenge/"}}}
	}
	canary := scene.Ingress("canary", "admin.test / b").
		Annotate("nginx.ingress.kubernetes.io/canary", "true").Annotate("nginx.ingress.kubernetes.io/canary-by-header", "X-Try")
	solver := scene.Ingress("solver", "admin.test =/.well-known/acme-challenge/token b")
	for name, c := range map[string]struct {
		objects objects
		edit    func(*edgelbclient.Pool)
		keys    string
		verdict Verdict
		says    string
	}{
		"a narrower list holds": {objects{closed}, nil, internal, Holds, ""},
		"a wider list does not": {objects{admin("10.0.0.0/7")}, nil, internal, Breached, "11.0.0.0, for one"},
		"one open pattern is found": {
			objects{closed, scene.Ingress("api", "admin.test ~/v[2-4]/x b")}, nil, internal, Breached, "http://admin.test/v2/x in pool web goes to Service/ns/b",
		},
		"a prefix leaves other paths out":    {objects{closed, scene.Ingress("api", "admin.test /apix b")}, nil, "requests: admin.test/api, onlyFrom: 10.0.0.0/8", Holds, ""},
		"a wildcard covers its hosts":        {objects{closed, scene.Ingress("x", "x.test / b")}, nil, `requests: "*.test", onlyFrom: 10.0.0.0/8`, Breached, "http://x.test/"},
		"a slip in the host is told":         {objects{closed}, nil, "requests: admni.test, onlyFrom: 10.0.0.0/8", Unmatched, "matches no request"},
		"a slip in the pool is told":         {objects{closed}, nil, "requests: admin.test, pools: wbe, unreachable: true", Unmatched, ""},
		"a challenge's solver is no breach":  {objects{closed, solver}, nil, internal + ", goesTo: Service/ns/a", Holds, ""},
		"unless the check is of challenges":  {objects{closed, solver}, nil, "requests: admin.test/.well-known/acme-challenge, onlyFrom: 10.0.0.0/8", Breached, "/token"},
		"or nothing is to be reached":        {objects{solver}, nil, "requests: admin.test, unreachable: true", Breached, "/token"},
		"another pool's default is no alarm": {objects{closed, elsewhere("b")}, nil, internal, Holds, ""},
		"unless it is a way round":           {objects{admin(""), elsewhere("a")}, nil, internal, Breached, "in pool other goes to Service/ns/a"},
		"or the check names that pool":       {objects{closed, elsewhere("b")}, nil, internal + ", pools: [web, other]", Breached, "in pool other"},
		"a host with no rule is up to DNS":   {objects{elsewhere("b")}, nil, "requests: old.test, unreachable: true", CannotTell, "if DNS leads there"},
		"a host that nothing takes":          {objects{closed}, nil, "requests: old.test, unreachable: true", Holds, ""},
		"the default of the host's own pool": {
			objects{scene.Ingress("cart", "s.test /cart a"), scene.Ingress("site").Default("b")}, nil, "requests: s.test, goesTo: Service/ns/a", Breached, "goes to Service/ns/b",
		},
		"a canary that has to be asked for": {objects{closed, canary}, nil, "requests: admin.test, goesTo: Service/ns/a", Breached, "Service/ns/b if"},
		"a TCP port beside it is no alarm":  {objects{closed, scene.Balancer("db", 5432, 30009)}, nil, internal, Holds, ""},
		"a TCP port can be checked":         {objects{closed, scene.Balancer("db", 5432, 30009)}, nil, `requests: ":5432", onlyFrom: 10.0.0.0/8`, Breached, "tcp://:5432"},
		"but not for TLS":                   {objects{scene.Balancer("db", 5432, 30009)}, nil, `requests: ":5432", httpsOnly: true`, CannotTell, "over TCP"},
		"plain HTTP is a breach":            {objects{closed}, nil, "requests: admin.test, httpsOnly: true", Breached, "without TLS"},
		"a redirect is none":                {objects{closed}, redirect, "requests: admin.test, httpsOnly: true", Holds, ""},
		"a hand-made line is a doubt":       {objects{admin("")}, backendLine("http-request deny unless { src 10.0.0.0/8 }"), internal, CannotTell, "may be routed by line"},
		"a range that is added by hand":     {objects{closed}, backendLine("acl edgesync_allowed src 8.8.8.8"), internal, Breached, "someone else changed the pool"},
		"a list that turns nobody away":     {objects{closed}, respelt("deny unless", "set-header X-Outside 1 unless"), internal, Breached, "from anywhere"},
		"a sibling's list holds":            {objects{restricted, sibling}, nil, respeltPath, Holds, ""},
		"an address that is added to it":    {objects{restricted, sibling}, respelt(" src 10.1.", " src 8.8.8.8 10.1."), respeltPath, Breached, "8.8.8.8"},
		"anything else on a sibling's list": {objects{restricted, sibling}, respelt(" src 10.1.", " src vpn.test 10.1."), respeltPath, CannotTell, "vpn.test"},
		"anything else on the list":         {objects{closed}, backendLine("acl edgesync_allowed always_true"), internal, CannotTell, "always_true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			s.Apply(c.objects...)
			s.Sync()
			if c.edit != nil {
				s.Edit("web", c.edit)
			}
			s.want(s.check(c.keys, ""), c.verdict, c.says)
		})
	}
}

// serve applies objects a second from now, and has the instances run the result.
func (s shop) serve(objects ...scene.Object) (applied events.Seq) {
	time.Sleep(time.Second)
	applied = s.Apply(objects...)
	s.Sync()
	s.Check("web", events.InSync, "")
	return applied
}

func TestABreachThatGrowsIsLaidOnTheChangeThatMadeItGrow(t *testing.T) {
	to := func(service string) scene.Object { return scene.Ingress("admin", "admin.test / "+service) }
	for keys, versions := range map[string][2]scene.Object{
		internal: {admin("10.0.0.0/8, 192.0.2.7"), admin("")},
		"requests: admin.test, goesTo: Service/ns/a": {to("b"), to("c")},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newShop(t)
			want := []events.Seq{s.serve(versions[0]), s.serve(versions[1])}
			var got []events.Seq
			for _, f := range s.check(keys, "1").Checks[0].Findings {
				got = append(got, f.Since.Cause.Seq)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", keys, diff)
			}
		})
	}
}

func TestABreachThatIsOverHasItsTimesAndItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.serve(admin("10.0.0.0/8"))
		s.want(s.check(internal, "1"), Holds)
		cause := s.serve(admin(""))
		from := time.Now()
		s.serve(scene.Ingress("blog", "blog.test / b"))
		during := s.serve(scene.NodePort("a", 30007))
		s.serve(admin("10.0.0.0/8"))
		until := time.Now()
		after := s.serve(scene.Ingress("blog", "blog.test / c"))

		s.want(s.check(internal, ""), Holds)
		s.want(s.check(internal, fmt.Sprint(after)), Holds)
		for since, from := range map[events.Seq]time.Time{1: from, during: from.Add(2 * time.Second)} {
			var got []string
			for _, f := range s.check(internal, fmt.Sprint(since)).Checks[0].Findings {
				got = append(got, fmt.Sprint(f.Verdict, f.From.Unix(), f.Until.Unix(), f.Since.Cause.Seq))
			}
			if diff := cmp.Diff([]string{fmt.Sprint(Breached, from.Unix(), until.Unix(), cause)}, got); diff != "" {
				t.Errorf("since %d (-want +got):\n%s", since, diff)
			}
		}
	})
}

func TestABreachIsCertainOnlyIfAnInstanceRanIt(t *testing.T) {
	for state, want := range map[events.RolloutState]Verdict{
		events.Tainted: Holds, events.Published: CannotTell, events.Unreachable: CannotTell, events.Partial: Breached,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newShop(t)
			s.serve(admin("10.0.0.0/8"))
			s.Apply(admin(""))
			s.Sync()
			if state != events.Published {
				s.Check("web", state, "")
			}
			s.want(s.check(internal, ""), want)
			s.want(s.check(internal, "1"), want)
		})
	}
}

func TestARepairThatTheInstancesRefuseEndsNoBreach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.serve(admin(""))
		s.Apply(admin("10.0.0.0/8"))
		s.Sync()
		s.Check("web", events.Tainted, "")
		s.want(s.check(internal, ""), Breached)
		s.want(s.check(internal, "1"), Breached, "until the end")
	})
}

func TestANodePortThatAnotherServiceTakesIsABreach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.serve(admin(""))
		s.Apply(scene.NodePort("a", 30007), scene.NodePort("squatter", 30001))
		s.serve(admin(""))
		s.want(s.check("requests: admin.test, goesTo: Service/ns/a", ""), Holds)
		s.want(s.check("requests: admin.test, goesTo: Service/ns/a", "1"), Breached, "goes to Service/ns/squatter")
	})
}

func TestWhatTheLogDidNotSeeCannotBeTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.serve(admin("10.0.0.0/8"))
		s.want(s.check(internal, "1999-12-01T00:00:00Z"), CannotTell, "the log has nothing from before")

		time.Sleep(time.Hour)
		s.Add(events.Event{Type: events.DaemonStarted})
		s.want(s.check(internal, ""), CannotTell, "not watched")
		synced := s.Add(events.Event{Type: events.ViewSynced})
		s.want(s.check(internal, fmt.Sprint(synced)), Holds)
		s.want(s.check(internal, "1"), CannotTell, "nothing was watched from "+moment.LocalClock(time.Now().Add(-time.Hour)))

		s.serve(admin(""))
		s.want(s.check(internal, "1"), Breached)
	})
}

func TestAHandEditMayHaveBeenLiveBeforeItWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.serve(admin("10.0.0.0/8"))
		time.Sleep(time.Minute)
		s.Edit("web", func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].MiscStrs = nil })

		logs, err := moment.Join(t.Context(), moment.Replica{Log: s.Reader})
		must(t, err)
		at, err := logs.Resolve("30s ago", time.Now())
		must(t, err)
		r, err := Over(t.Context(), logs.Instant(at), parse(t, internal))
		must(t, err)
		s.want(r, CannotTell, "may already have had a later version")
	})
}

func TestAPoolMayHaveBeenThereBeforeItWasRecorded(t *testing.T) {
	for name, c := range map[string]struct {
		// absent is how long before it was recorded a listing lacked it, or 0 if none did.
		absent time.Duration
		host   string
		want   Verdict
	}{
		"it came after the moment":  {10 * time.Second, "old.test", Holds},
		"it may have come before":   {50 * time.Second, "old.test", CannotTell},
		"it came for another host":  {50 * time.Second, "new.test", Holds},
		"nothing is known up to it": {0, "new.test", CannotTell},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newShop(t)
				s.serve(admin(""))
				time.Sleep(time.Minute)
				version := &events.Version{Revision: "1", Document: events.Whole(`{"name":"apps","haproxy":{
				"frontends":[{"bindPort":80,"protocol":"HTTP","linkBackend":{"map":[{"hostEq":"` + c.host + `","backend":"app"}]}}],
				"backends":[{"name":"app","protocol":"HTTP","services":[{"marathon":{"serviceID":"/app"},"endpoint":{"portName":"web"}}]}]}}`)}
				if c.absent != 0 {
					version.Unchanged = time.Now().Add(-c.absent)
				}
				s.Add(events.Event{Type: events.PoolRecorded, Pool: "apps", Live: version})

				logs, err := moment.Join(t.Context(), moment.Replica{Log: s.Reader})
				must(t, err)
				at, err := logs.Resolve("30s ago", time.Now())
				must(t, err)
				r, err := Over(t.Context(), logs.Instant(at), parse(t, "requests: old.test, unreachable: true"))
				must(t, err)
				s.want(r, c.want)
			})
		})
	}
}

func TestPoolsOfOneListingAreJudgedTogether(t *testing.T) {
	recorded := func(name, link string) events.Event {
		return events.Event{Type: events.PoolRecorded, Pool: name, Live: &events.Version{Revision: name, Document: events.Whole(`{"name":"` + name + `","haproxy":{
		"frontends":[{"bindPort":443,"protocol":"HTTP","linkBackend":` + link + `}],
		"backends":[{"name":"` + name + `","protocol":"HTTP","services":[{"marathon":{"serviceID":"/app"},"endpoint":{"portName":"web"}}]}]}}`)}}
	}
	s := newShop(t)
	s.Add(recorded("any", `{"defaultBackend":"any"}`), recorded("named", `{"map":[{"hostEq":"a.test","backend":"named"}]}`))
	s.want(s.check("requests: a.test, goesTo: backend/named", "1"), Holds)
}
