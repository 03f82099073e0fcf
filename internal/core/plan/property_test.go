package plan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

var (
	someHosts = []string{"-", "a.test", "b.test", "x.a.test", "*.test", "*.a.test"}
	somePaths = []string{"-", "/", "/a", "/a/", "/a/b", "=/a", "=/a/", "~/a/.*", "~/(a|b)/b", "~/a.b"}
	somePorts = []int{80, 81, 82, 9090}
)

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "") }

func drawIngress(t *rapid.T) scene.Object {
	var routes []string
	for range rapid.IntRange(0, 3).Draw(t, "") {
		routes = append(routes, pick(t, someHosts...)+" "+pick(t, somePaths...)+" "+pick(t, "a", "b", "c", "missing"))
	}
	o := scene.Ingress(pick(t, "i", "j", "k", "l"), routes...)
	if pick(t, false, false, true) {
		o = o.Default(pick(t, "a", "b"))
	}
	return o
}

// drawOwner returns any owner of pool "web", valid or not.
func drawOwner(t *rapid.T) scene.Object {
	var o scene.Object
	if n := pick(t, 0, 0, 0, 1, 2); n == 0 {
		o = drawIngress(t).Config("name: web",
			fmt.Sprintf("frontends: {http: {port: %d, mode: %s}}", pick(t, somePorts...), pick(t, "enabled", "enabled", "redirect", "disabled")))
	} else {
		o = scene.Balancer(pick(t, "i", "s")+fmt.Sprint(n), 1000, 31000+n).Config("name: web",
			fmt.Sprintf("frontends: [{servicePort: 1000, port: %d}]", pick(t, somePorts...)))
	}
	if pick(t, true, false) {
		o = drawTraffic(t, o)
	}
	switch pick(t, 0, 0, 0, 0, 1, 2) {
	case 1:
		return o.Paused()
	case 2:
		return o.Config("{")
	}
	return o
}

// drawPool returns a hand-made pool with members that no type of ours has.
func drawPool(t *rapid.T) string {
	const later = `"later":{"n":18446744073709551617,"f":1.10,"s":"<\u00e9>","l":[null,{}]}`
	var frontends, backends []string
	backend := func(protocol string) string {
		name := fmt.Sprintf("z%d", 9-len(backends))
		backends = append(backends, fmt.Sprintf(`{%s,"name":%q,"protocol":%q,"miscStrs":%s,"services":[{"marathon":{"serviceID":"/x"},"endpoint":{%s,"portName":"p"}}]}`,
			later, name, protocol, pick(t, "null", "[]", `["retries 2"]`), later))
		return name
	}
	for _, port := range rapid.SliceOfNDistinct(rapid.SampledFrom([]int{82, 81, 80, 8000}), 0, 3, rapid.ID).Draw(t, "") {
		protocol, link := pick(t, "HTTP", "HTTP", "TCP"), []string{later}
		if pick(t, true, false) {
			link = append(link, fmt.Sprintf(`"defaultBackend":%q`, backend(protocol)))
		}
		var rules []string
		for range pick(t, 0, 1, 3) {
			rules = append(rules, fmt.Sprintf(`{%s,"backend":%q,%s}`, later, backend(protocol),
				pick(t, `"hostEq":"a.test"`, `"pathBeg":"/"`, `"hostReg":"test","pathEnd":"b"`, `"hostEq":"b.test","pathReg":"^.*$"`)))
		}
		extra := pick(t, "", `"name":"f`+fmt.Sprint(port)+`",`, `"miscStrs":["timeout client 5s"],`)
		if protocol == "HTTP" && pick(t, false, false, true) {
			extra += `"redirectToHttps":{},`
		}
		frontends = append(frontends, fmt.Sprintf(`{%s,%s"bindPort":%d,"protocol":%q,"linkBackend":{%s,"map":[%s]}}`,
			later, extra, port, protocol, strings.Join(link, ","), strings.Join(rules, ",")))
	}
	return fmt.Sprintf(`{%s,"name":"web","environmentVariables":{"A":"b"},"haproxy":{%s,"frontends":[%s],"backends":[%s]}}`,
		later, later, strings.Join(frontends, ","), strings.Join(backends, ","))
}

// withoutOurs strikes from a document whatever mentions the cluster.
func withoutOurs(t *rapid.T, doc string) any {
	decoder := json.NewDecoder(strings.NewReader(doc))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		t.Fatalf("%v in %q", err, doc)
	}
	ours := func(v any) bool {
		s, _ := v.(string)
		isCanaryLine := model.IsCanaryLine(s) && strings.HasSuffix(s, "# edgesync c:frontend")
		return isCanaryLine || strings.Contains(s, "c:ns:")
	}
	var strike func(any) any
	strike = func(v any) any {
		switch v := v.(type) {
		case map[string]any:
			for key, member := range v {
				v[key] = strike(member)
				if ours(member) {
					delete(v, key)
				}
			}
		case []any:
			v = slices.DeleteFunc(v, func(item any) bool {
				object, _ := item.(map[string]any)
				return ours(item) || ours(object["name"]) || ours(object["backend"])
			})
			for i := range v {
				v[i] = strike(v[i])
			}
			return v
		}
		return v
	}
	return strike(tree)
}

// churn applies and deletes owners, and calls check after each sync.
func churn(t *rapid.T, s *scene.Scene, check func()) (present map[events.Ref]scene.Object) {
	present = map[events.Ref]scene.Object{}
	s.Apply(services...)
	if pick(t, true, false) {
		s.Apply(scene.NodePort("kube-system/dklb", 30080))
	}
	for range rapid.IntRange(1, 10).Draw(t, "") {
		o := drawOwner(t)
		if _, exists := present[o.Ref]; exists && pick(t, false, false, true) {
			s.Delete(o)
			delete(present, o.Ref)
		} else {
			if o.Service != nil { // a node port is one Service's
				o.Service.Ports[0].NodePort += 10 * int(o.Name[0]-'a')
			}
			s.Apply(o)
			present[o.Ref] = o
			if o.Ingress != nil && pick(t, false, false, true) {
				canary := drawCanary(t, o)
				s.Apply(canary)
				present[canary.Ref] = canary
			}
		}
		if pick(t, true, true, false) {
			s.Sync()
			check()
		}
	}
	s.Sync()
	check()
	return present
}

func TestGuarantee4UnmanagedObjectsAreUntouched(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		s.Put(drawPool(t))
		before := s.Text("web")
		present := churn(t, s, func() {
			if diff := gocmp.Diff(withoutOurs(t, before), withoutOurs(t, s.Text("web"))); diff != "" {
				t.Fatalf("what is not ours has changed (-before +now):\n%s", diff)
			}
		})
		for _, o := range present {
			s.Delete(o)
		}
		s.Sync()
		if s.Text("web") != before {
			t.Fatalf("after leaving, the pool is\n%s\nwant\n%s", s.Text("web"), before)
		}
	})
}

func TestGuarantee8NoNeedlessWriteOrRelaunch(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		if pick(t, true, false) {
			s.Put(drawPool(t))
		}
		ports, relaunches := portsOf(s.Pool("web")), 0
		churn(t, s, func() {
			now := portsOf(s.Pool("web"))
			gone := func(from []int) func(int) bool { return func(port int) bool { return !slices.Contains(from, port) } }
			if len(now) == len(ports) && !slices.ContainsFunc(now, gone(ports)) && s.EdgeLB.Relaunches("web") != relaunches {
				t.Fatalf("the ports went from %v to %v, and the pool was relaunched", ports, now)
			}
			ports, relaunches = now, s.EdgeLB.Relaunches("web")
		})

		// Neither losing the store nor pausing an object is a reason to write.
		objects := s.State.Objects()
		s.LoseStore()
		for _, o := range objects {
			s.Apply(scene.Object{Object: o})
		}
		if before := s.Text("web"); s.Sync() > 0 {
			t.Fatalf("with a new store, the pool went from\n%s\nto\n%s", before, s.Text("web"))
		}
		for _, o := range rapid.Permutation(objects).Draw(t, "") {
			if slices.ContainsFunc(s.State.Findings("web"), func(p events.Problem) bool { return p.Reason == "PortConflict" }) {
				return // an owner that has a port but no route gives it up
			}
			s.Apply(scene.Object{Object: o}.Paused())
			if before := s.Text("web"); s.Sync() > 0 {
				t.Fatalf("pausing %s took the pool from\n%s\nto\n%s", o.Ref, before, s.Text("web"))
			}
		}
	})
}

func portsOf(pool *edgelbclient.Pool) (ports []int) {
	if pool != nil {
		for _, f := range pool.HAProxy.Frontends {
			ports = append(ports, f.Port())
		}
	}
	return ports
}

func TestEveryOwnerLeavesWithoutATrace(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		for _, o := range churn(t, s, func() {}) {
			s.Delete(o)
		}
		s.Sync()
		if s.Pool("web") != nil && len(portsOf(s.Pool("web"))) > 0 || len(s.State.Desired("web").Owners) > 0 {
			t.Fatalf("the pool is still %s", s.Text("web"))
		}
	})
}

// specRoute is the Ingress specification and our rules of precedence, written
// for one request at a time. The Ingresses come oldest first.
func specRoute(ingresses []events.Object, host, path string) string {
	hostClass := func(rule string) int {
		_, parent, _ := strings.Cut(host, ".")
		return slices.Index([]string{host, "*." + parent, ""}, rule)
	}
	type match struct {
		class, length, loose, age int
		route, backend            string
	}
	var matches []match
	for age, o := range ingresses {
		for _, rule := range o.Ingress.Rules {
			p, class := rule.Paths[0], hostClass(rule.Host)
			if class < 0 {
				continue
			}
			if o.Ingress.Default != nil && rule.Host != "" {
				matches = append(matches, match{class: 3 + class, age: age, route: "rest", backend: o.Name + ":" + o.Ingress.Default.Service})
			}
			m := match{class, len(p.Path), 1, age, string(p.Type) + p.Path, o.Name + ":" + p.Backend.Service}
			var takes bool
			switch p.Type {
			case events.Exact:
				takes, m.loose = path == p.Path, 0
			case events.Prefix:
				prefix := strings.TrimSuffix(p.Path, "/")
				takes, m.length, m.route = strings.HasPrefix(path+"/", prefix+"/"), max(1, len(prefix)), prefix
			default:
				takes, m.route = p.Path == "" || regexp.MustCompile("^(?:"+p.Path+")$").MatchString(path), strings.Replace(m.route, "ImplementationSpecific", "", 1)
			}
			if takes {
				matches = append(matches, m)
			}
		}
		if o.Ingress.Default != nil {
			matches = append(matches, match{class: 9, age: age, backend: o.Name + ":" + o.Ingress.Default.Service})
		}
	}
	all := slices.Clone(matches)
	matches = slices.DeleteFunc(matches, func(m match) bool {
		return slices.ContainsFunc(all, func(o match) bool { return o.class == m.class && o.route == m.route && o.age < m.age })
	})
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(a.class-b.class, b.length-a.length, a.loose-b.loose, a.age-b.age)
	})
	if len(matches) == 0 {
		return ""
	}
	return matches[0].backend
}

func TestRoutingFollowsTheSpecificationWhateverTheHistory(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		s.Apply(services...)
		for range rapid.IntRange(1, 8).Draw(t, "") {
			s.Apply(drawIngress(t))
			s.Sync()
		}
		ingresses := slices.DeleteFunc(s.State.Objects(), func(o events.Object) bool { return o.Ingress == nil })
		slices.SortFunc(ingresses, func(a, b events.Object) int { return a.Created.Compare(b.Created) })
		for range 12 {
			host := pick(t, "a.test", "b.test", "c.test", "x.a.test", "y.a.test", "y.x.a.test", "test")
			path := pick(t, "/", "/a", "/a/", "/ab", "/a/b", "/a/b/c", "/b/b", "/a.b", "/A")
			if got, want := s.Route(80, host+path), specRoute(ingresses, host, path); got != want {
				t.Fatalf("%s%s goes to %q, want %q in %s", host, path, got, want, s.Text("web"))
			}
		}
	})
}
