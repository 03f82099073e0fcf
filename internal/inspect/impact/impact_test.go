package impact

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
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

func (s shop) now() *moment.Moment {
	m, err := moment.Now(s.Reader)
	must(s.t, err)
	return m
}

// version returns a copy of pool "web" as it is now.
func (s shop) version() Version {
	text, err := redact.Text(s.Pool("web"))
	must(s.t, err)
	pool, err := redact.Parse(text)
	must(s.t, err)
	return Version{pool, routes.NewLegend(s.now().State(), "web")}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func spelt(classes ...Class) string {
	var text strings.Builder
	Write(&text, classes, len(classes))
	return text.String()
}

func summary(classes []Class) (lines []string) {
	for _, c := range classes {
		lines = append(lines, fmt.Sprint(c.Example, " ", c.Changes))
	}
	return lines
}

func TestClassesOfAChangeToIngresses(t *testing.T) {
	shopWith := func(routes ...string) scene.Object { return scene.Ingress("shop", routes...) }
	from := func(ranges string) scene.Object {
		return shopWith("a.test / a").Annotate(annotation.SourceRangesKey, ranges)
	}
	for name, c := range map[string]struct {
		before, after scene.Object
		want          []string
	}{
		"an exact path takes one request": {
			shopWith("a.test / a"), shopWith("a.test / a", "a.test =/cart b"),
			[]string{"http://a.test/cart [rerouted]"},
		},
		"a prefix that becomes exact loses what is below it": {
			shopWith("a.test /api a"), shopWith("a.test =/api a"),
			[]string{"http://a.test/api/ [no-longer-served]"},
		},
		"a prefix respelt as a regular expression is the same": {
			shopWith("a.test /api a"), shopWith("a.test ~/api(/.*)? a"), nil,
		},
		"a regular expression that is a little wider": {
			shopWith("a.test ~/v[0-8]/.* a"), shopWith("a.test ~/v[0-9]/.* a"),
			[]string{"http://a.test/v9/ [newly-served]"},
		},
		"a rule that another already covers adds nothing": {
			shopWith("a.test / a"), shopWith("a.test / a", "a.test /x a"), nil,
		},
		"a port by its name is the same port": {
			shopWith("a.test / a"), shopWith("a.test / a:web"), nil,
		},
		"a wildcard leaves the host that had a rule": {
			shopWith("x.a.test / a"), shopWith("*.a.test / a"),
			[]string{"http://a.a.test/ [newly-served]"},
		},
		"a rule with no host is one class for all hosts": {
			shopWith("a.test /a a", "b.test /b a", "- /x a"), shopWith("a.test /a a", "b.test /b a", "- /x b"),
			[]string{"http://other.invalid/x [rerouted]"},
		},
		"ranges that go open a host": {
			from("10.0.0.0/8"), shopWith("a.test / a"),
			[]string{"http://a.test/ [opened]"},
		},
		"other ranges both open and close it": {
			from("10.0.0.0/9"), from("10.64.0.0/10,10.128.0.0/9"),
			[]string{"http://a.test/ [opened closed]"},
		},
		"a range in two halves is the same": {from("10.0.0.0/8"), from("10.0.0.0/9,10.128.0.0/9"), nil},
		"a new split is another destination": {
			shopWith("a.test / a"), shopWith("a.test / a").Annotate(annotation.SplitKey, "a: {a: 90, b: 10}"),
			[]string{"http://a.test/ [rerouted]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.Apply(c.before)
			s.Sync()
			before := s.version()
			s.Apply(c.after)
			s.Sync()
			after := s.version()
			if before.Pool.Equal(after.Pool) {
				t.Fatal("the pool has not changed")
			}
			classes := Of("web", before, after)
			if diff := cmp.Diff(c.want, summary(classes)); diff != "" {
				t.Errorf("(-want +got):\n%s\n%s", diff, spelt(classes...))
			}
		})
	}
}

func TestAChangeOfACanarysHeaderOrCookieReroutes(t *testing.T) {
	s := newShop(t)
	s.Apply(scene.Ingress("shop", "a.test / a", "a.test /x a"))
	s.Sync()
	rerouted := []string{"http://a.test/x [rerouted]"}
	for _, step := range []struct{ keys, want []string }{
		{[]string{"weight", "0"}, nil},
		{[]string{"by-header", "A"}, rerouted},
		{[]string{"by-header", "A", "by-header-value", "v"}, rerouted},
		{[]string{"by-cookie", "a"}, rerouted},
		{[]string{"by-cookie", "b"}, rerouted},
		{[]string{"by-cookie", "b", "weight", "5"}, rerouted},
	} {
		before := s.version()
		s.Apply(scene.Ingress("next", "a.test /x b").Canary(step.keys...))
		s.Sync()
		classes := Of("web", before, s.version())
		if diff := cmp.Diff(step.want, summary(classes)); diff != "" {
			t.Errorf("with %q (-want +got):\n%s\n%s", step.keys, diff, spelt(classes...))
		}
	}
}

func TestClassesOfAHandEdit(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*edgelbclient.Frontend)
		want []string
	}{
		"rules that do not overlap may move": {
			func(f *edgelbclient.Frontend) { slices.Reverse(f.LinkBackend.Map) }, nil,
		},
		"a hostEq is shown by its own host": {
			func(f *edgelbclient.Frontend) {
				f.LinkBackend.Map = append(f.LinkBackend.Map, edgelbclient.Rule{HostEq: "c.test", Backend: f.LinkBackend.Map[0].Backend})
			},
			[]string{"http://c.test/ [newly-served]"},
		},
		"a new line cannot be told where it applies": {
			func(f *edgelbclient.Frontend) {
				f.MiscStrs = append(f.MiscStrs, "http-request deny if { hdr(host) -i b.test } { src 10.0.0.1 }")
			},
			[]string{"http://b.test/ [cannot-tell]"},
		},
		"nor can a line that is edited in its place": {
			func(f *edgelbclient.Frontend) {
				last := &f.MiscStrs[len(f.MiscStrs)-1]
				*last = strings.Replace(*last, "/secret", "/private", 1)
			},
			[]string{"http://a.test/secret [cannot-tell]", "http://a.test/private [cannot-tell]"},
		},
		"nor can a change to the ACL that a line names": {
			func(f *edgelbclient.Frontend) {
				f.MiscStrs[slices.Index(f.MiscStrs, "acl bad src 10.0.0.1")] = "acl bad src 10.0.0.2"
			},
			[]string{"http://a.test/secret [cannot-tell]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.Apply(scene.Ingress("shop", "a.test / a", "b.test / b"))
			s.Sync()
			s.Edit("web", func(p *edgelbclient.Pool) {
				f := &p.HAProxy.Frontends[0]
				f.MiscStrs = append(f.MiscStrs, "acl bad src 10.0.0.1", "http-request deny if bad { hdr(host) -i a.test } { path /secret }")
			})
			before, after := s.version(), s.version()
			c.edit(&after.Pool.HAProxy.Frontends[0])
			classes := Of("web", before, after)
			if diff := cmp.Diff(c.want, summary(classes)); diff != "" {
				t.Errorf("(-want +got):\n%s\n%s", diff, spelt(classes...))
			}
		})
	}
}

func TestANodePortThatPassesToAnotherServiceReroutes(t *testing.T) {
	s := newShop(t)
	s.Apply(scene.Ingress("shop", "a.test / a"), scene.Ingress("blog", "b.test / b"))
	s.Sync()
	before := s.version()
	s.Apply(scene.NodePort("a", 30009), scene.NodePort("b", 30001))
	classes := Of("web", before, s.version())
	if diff := cmp.Diff([]string{"http://a.test/ [rerouted]"}, summary(classes)); diff != "" {
		t.Errorf("before the write (-want +got):\n%s", diff)
	}
	s.Sync()
	classes = Of("web", before, s.version())
	if len(classes) > 0 {
		t.Errorf("after the write:\n%s", spelt(classes...))
	}
}

func TestPatternsThatCombineEndlesslyAreToldAndSpareOtherHosts(t *testing.T) {
	s := newShop(t)
	s.Apply(scene.Ingress("shop", "a.test ~/.*x.{24} a", "b.test / a"))
	s.Sync()
	before := s.version()
	s.Apply(scene.Ingress("shop", "a.test ~/.*y.{24} a", "b.test / b"))
	s.Sync()
	got := summary(Of("web", before, s.version()))
	for _, want := range []string{"http://a.test/ [cannot-tell]", "http://b.test/ [rerouted]"} {
		if !slices.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestAnotherPortWithinASplitReroutes(t *testing.T) {
	twoPorts := func(name string, first, second int) scene.Object {
		o := scene.NodePort(name, first)
		o.Service.Ports = append(o.Service.Ports, events.ServicePort{Name: "admin", Protocol: "TCP", Port: 81, NodePort: second})
		return o
	}
	split := func(to string) scene.Object {
		return scene.Ingress("shop", "a.test / "+to).Annotate(annotation.SplitKey, "a: {a: 90, b: 10}")
	}
	canary := func(to string) scene.Object { return scene.Ingress("next", "a.test / "+to).Canary("weight", "5") }
	rerouted := []string{"http://a.test/ [rerouted]"}
	for name, c := range map[string]struct {
		before, after scene.Object
		want          []string
	}{
		"the split's port":  {split("a"), split("a:81"), rerouted},
		"the canary's port": {canary("b"), canary("b:81"), rerouted},
		"a port's name":     {split("a"), split("a:web"), nil},
		"a new node port":   {split("a"), twoPorts("b", 30009, 30012), nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.Apply(twoPorts("a", 30001, 30011), twoPorts("b", 30002, 30012), scene.Ingress("shop", "a.test / a"))
			s.Apply(c.before)
			s.Sync()
			before := s.version()
			s.Apply(c.after)
			s.Sync()
			if diff := cmp.Diff(c.want, summary(Of("web", before, s.version()))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestClassesOfAMarathonPool(t *testing.T) {
	const (
		blue  = `{"marathon":{"serviceID":"/blue"},"endpoint":{"portName":"web","miscStr":"weight 90"}}`
		green = `{"marathon":{"serviceID":"/green"},"endpoint":{"portName":"web","miscStr":"weight 10"}}`
		doc   = `{"name":"web","haproxy":{"frontends":[{"bindPort":80,"protocol":"HTTP","linkBackend":{"map":[
			{"hostEq":"blog.test","backend":"blog"},{"hostEq":"wiki.test","pathReg":"^/(?!x)","backend":"wiki"}]}}],"backends":[
			{"name":"blog","protocol":"HTTP","services":[` + blue + `,` + green + `]},
			{"name":"wiki","protocol":"HTTP","services":[{"marathon":{"serviceID":"/wiki"},"endpoint":{"portName":"web"}}]}]}}`
	)
	legend := routes.NewLegend(newShop(t).now().State(), "web")
	version := func(text string) Version {
		pool, err := edgelbclient.ParsePool(text)
		must(t, err)
		return Version{pool, legend}
	}
	for name, c := range map[string]struct{ old, now, want, says string }{
		"services in another order": {blue + "," + green, green + "," + blue, "", ""},
		"another weight":            {"weight 10", "weight 200", "http://blog.test/ [rerouted]", "weight 200"},
		"another app":               {"/green", "/red", "http://blog.test/ [rerouted]", "/red"},
		"a rewrite": {
			`"name":"blog",`, `"name":"blog","rewriteHttp":{"path":{"fromPath":"/","toPath":"/old/"}},`, "http://blog.test/ [cannot-tell]", "/old/",
		},
		"an option of the socket":                   {`"bindPort":80,`, `"bindPort":80,"bindModifier":"accept-proxy",`, "http://blog.test/ [cannot-tell]", "accept-proxy"},
		"the backend of a rule that cannot be read": {`"/wiki"`, `"/other"`, "http://wiki.test/ [cannot-tell]", "(?!x)"},
	} {
		t.Run(name, func(t *testing.T) {
			classes := Of("web", version(doc), version(strings.Replace(doc, c.old, c.now, 1)))
			if text := spelt(classes...); strings.Join(summary(classes), ", ") != c.want || !strings.Contains(text, c.says) {
				t.Errorf("want %q with %q, got:\n%s", c.want, c.says, text)
			}
		})
	}
}

func TestRangesOfAFrontendCountAsItsBackendsDo(t *testing.T) {
	s := newShop(t)
	db := scene.Balancer("db", 5432, 30009)
	db.Service.SourceRanges = []string{"10.0.0.0/8"}
	s.Apply(db)
	s.Sync()
	before, after := s.version(), s.version()
	lines := after.Pool.HAProxy.Frontends[0].MiscStrs
	for i := range lines {
		lines[i] = strings.Replace(lines[i], "10.0.0.0/8", "10.0.0.0/9", 1)
	}
	if diff := cmp.Diff([]string{"tcp://:5432 [closed]"}, summary(Of("web", before, after))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestATakeoverTellsOfLookAlikeHostsOnceAndLast(t *testing.T) {
	s := newShop(t)
	s.Apply(scene.Ingress("shop", "a.test - a", "b.test - b", "b.test.org - c").Default("a"), scene.Ingress("blog", "c.test - c"))
	s.Sync()
	after := s.version()
	asDklbs := func(hosts ...string) Version {
		v := s.version()
		link := &v.Pool.HAProxy.Frontends[0].LinkBackend
		for i := range link.Map {
			if host, _ := pattern.ParseHost(link.Map[i].HostReg); slices.Contains(hosts, host) {
				link.Map[i].HostEq, link.Map[i].HostReg = host, ""
			}
		}
		slices.SortStableFunc(link.Map, func(a, b edgelbclient.Rule) int { return len(b.HostEq) - len(a.HostEq) })
		return v
	}
	const lookAlikes = "~ Hosts that only resemble a rule's no longer match it: b.test.other is not b.test. That is so for 2 hosts; -o json has each.\n"
	text := spelt(Of("web", asDklbs("b.test", "c.test"), after)...)
	if !strings.HasPrefix(text, "~ http://b.test.org/ in pool web: sent elsewhere") || !strings.HasSuffix(text, lookAlikes+"1 other class of requests fares differently.\n") {
		t.Errorf("where a hostEq hid another's host, it says:\n%s", text)
	}
	text = spelt(Of("web", asDklbs("c.test"), after)...)
	if strings.Count(text, "\n") != 2 || !strings.HasSuffix(text, "No other request changes its destination.\n") {
		t.Errorf("it says:\n%s", text)
	}
}
