package projector_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

// ruled returns settings with a policy. Each rule is the inside of a YAML mapping.
func ruled(t scene.T, rules ...string) *events.Settings {
	t.Helper()
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte("rules: [{"+strings.Join(rules, "}, {")+"}]"), &doc); err != nil {
		t.Fatalf("%v", err)
	}
	settings := scene.Settings
	settings.SecretStore, settings.AllowImport, settings.CompanionServices = true, true, true
	var err error
	if settings.Policy, err = policy.Parse(doc.Content[0]); err != nil {
		t.Fatalf("%v", err)
	}
	return &settings
}

func govern(t *testing.T, s *scene.Scene, rules ...string) {
	t.Helper()
	s.Record(events.Event{Type: events.SettingsChanged, Settings: ruled(t, rules...)})
}

// checkBreach requires a breach with that text or, for "", none.
func checkBreach(t *testing.T, s *scene.Scene, o scene.Object, want string) {
	t.Helper()
	reasons, text := s.Problems(o)
	if slices.Contains(reasons, string(model.PolicyBreach)) != (want != "") || !strings.Contains(text, want) {
		t.Errorf("%s has %v: %s\nwant a breach with %q", o.Ref, reasons, text, want)
	}
}

func TestPolicyGrantsOnlyWhatItNames(t *testing.T) {
	const (
		inWeb     = "namespaces: n*, pools: web, create: true, "
		under     = inWeb + `hosts: ["*.example.com"]`
		neighbour = `namespaces: other, pools: web, hosts: [shop.example.com, "*.blog.example.com"]`
		cloudy    = `cloudProviderConfiguration: '{"aws":{"elbs":[{"name":"e","type":"NLB","listeners":[{"port":80,"linkFrontend":"c:ns:x:80"}]}]}}'`
	)
	host := func(host string) scene.Object { return scene.Ingress("x", host+" / app") }
	tcp := func(port int, config ...string) scene.Object {
		return scene.Balancer("x", port, 30100).Config(append(config, "name: web")...)
	}
	secured := host("a.example.com")
	secured.Ingress.TLS = []events.TLS{{Secret: "tls"}}
	twoPorts := tcp(80)
	twoPorts.Service.Ports = append(twoPorts.Service.Ports, events.ServicePort{Protocol: "TCP", Port: 81, NodePort: 30101})
	type names = []string

	for _, tt := range []struct {
		name   string
		rules  names
		object scene.Object
		secret events.Secret
		want   string
	}{
		{name: "a granted host", rules: names{inWeb + "hosts: a.test"}, object: host("a.test")},
		{name: "a namespace with no rule", rules: names{neighbour}, object: host("a.test"), want: `no rule of the tenant policy names namespace "ns"`},
		{name: "another pool", rules: names{under}, object: host("a.example.com").Config("name: db"), want: "name one of these pools: web"},
		{name: "no pool", rules: names{under}, object: host("a.example.com").Config(), want: "name one of these pools: web"},
		{name: "a generated pool", rules: names{under + ", generatedPools: true"}, object: host("a.example.com").Config()},
		{name: "only the first rule counts", rules: names{inWeb + "hosts: b.test", inWeb + "hosts: a.test"}, object: host("a.test"), want: "rule 1"},
		{name: "a host deep below a domain", rules: names{under}, object: host("a.b.example.com")},
		{name: "the domain itself", rules: names{under}, object: host("example.com"), want: "these hosts"},
		{name: "a host that only ends alike", rules: names{under}, object: host("badexample.com"), want: "these hosts"},
		{name: "a neighbour's host", rules: names{under, neighbour}, object: host("shop.example.com"), want: "these hosts"},
		{name: "a host in a neighbour's domain", rules: names{under, neighbour}, object: host("a.blog.example.com"), want: "these hosts"},
		{name: "a host that both are given", rules: names{inWeb + "hosts: shop.example.com", neighbour}, object: host("shop.example.com")},
		{name: "a wildcard", rules: names{under}, object: host("*.example.com")},
		{name: "a wildcard over a neighbour", rules: names{under, neighbour}, object: host("*.example.com"), want: "these hosts"},
		{name: "a wildcard beside a neighbour", rules: names{under, neighbour}, object: host("*.a.example.com")},
		{name: "a rule with no host", rules: names{under}, object: host("-"), want: "every host"},
		{name: "only a default backend", rules: names{under}, object: scene.Ingress("x").Default("app"), want: "every host"},
		{name: "no host under a star", rules: names{inWeb + `hosts: "*"`, neighbour}, object: host("-")},
		{name: "its own certificate", rules: names{under}, object: secured, secret: events.Secret{DNSNames: names{"A.example.com"}, CommonNames: names{"Shop Ltd"}}},
		{name: "a neighbour's name in a certificate", rules: names{under, neighbour}, object: secured,
			secret: events.Secret{DNSNames: names{"a.example.com", "Shop.example.com"}}, want: "also for: shop.example.com"},
		{name: "a common name", rules: names{under}, object: secured, secret: events.Secret{CommonNames: names{"bank.test"}}, want: "also for: bank.test"},
		{name: "a wildcard certificate", rules: names{under, neighbour}, object: secured, secret: events.Secret{DNSNames: names{"*.example.com"}}, want: "also for"},
		{name: "a shared certificate", rules: names{under + `, certificateNames: "*.example.com"`, neighbour}, object: secured,
			secret: events.Secret{DNSNames: names{"*.example.com"}}},
		{name: "a granted port", rules: names{inWeb + "ports: 5000-5001"}, object: tcp(5001)},
		{name: "another port", rules: names{inWeb + "ports: 5000-5001"}, object: tcp(5002), want: `pool "web": 5002`},
		{name: "TCP on the shared port", rules: names{under}, object: tcp(443), want: `pool "web": 443`},
		{name: "HTTP on the port of HTTPS", rules: names{under}, object: host("a.example.com").Config("name: web", "frontends: {http: {port: 443}}"), want: `"web": 443`},
		{name: "a cloud load balancer", rules: names{"namespaces: ns, generatedPools: true, create: true"}, object: tcp(80).Config(cloudy), want: "cloud load balancer"},
		{name: "a granted cloud load balancer", rules: names{"namespaces: ns, generatedPools: true, create: true, cloud: true"}, object: tcp(80).Config(cloudy)},
		{name: "dynamic ports beyond the quota", rules: names{"namespaces: ns, generatedPools: true, create: true, cloud: true, quota: {ports: 1}"},
			object: twoPorts.Config(cloudy), want: "more than 1 ports"},
		{name: "an import", rules: names{under}, object: host("a.example.com").Annotate(annotation.ImportKey, "backend/old"), want: "import entries"},
		{name: "a new pool", rules: names{"namespaces: ns, pools: web, ports: 80"}, object: tcp(80), want: `create pool "web"`},
		{name: "a role", rules: names{inWeb + "ports: 80"}, object: tcp(80, `role: "*"`), want: `with role "*"`},
		{name: "a network", rules: names{`namespaces: ns, pools: web, ports: 80, create: {roles: "*"}`}, object: tcp(80, `role: "*"`, "network: pci"), want: `network "pci"`},
		{name: "constraints", rules: names{inWeb + "ports: 80"}, object: tcp(80, `constraints: '[["hostname", "UNIQUE"]]'`), want: "with constraints"},
		{name: "a granted size", rules: names{inWeb + "ports: 80, resize: {size: 2}"}, object: tcp(80, "size: 2")},
		{name: "a larger size", rules: names{inWeb + "ports: 80, resize: {size: 2}"}, object: tcp(80, "size: 3"), want: "size 3; state 2 or less"},
		{name: "memory with no grant", rules: names{inWeb + "ports: 80"}, object: tcp(80, "memory: 64"), want: "change the memory"},
		{name: "a zero that stands for more", rules: names{inWeb + "ports: 80, resize: {cpus: 0.5}"}, object: tcp(80, "cpus: 0"), want: "cpus 0.9"},
		{name: "dklb's defaults", rules: names{inWeb + "ports: 80"}, object: tcp(80, "cpus: 0.1", "memory: 128", "size: 1", "role: slave_public")},
		{name: "too many routes", rules: names{under + ", quota: {routes: 1}"}, object: host("a.example.com").Default("app"), want: "more than 1 routes"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := scene.New(t)
			govern(t, s, tt.rules...)
			tt.secret.Digest = "d1"
			s.Apply(scene.NodePort("app", 30001), tt.object,
				scene.Object{Object: events.Object{Ref: events.Ref{Kind: events.KindSecret, Namespace: "ns", Name: "tls"}, Secret: &tt.secret}})
			writes := s.Sync()
			checkBreach(t, s, tt.object, tt.want)
			if reasons, text := s.Problems(tt.object); (writes > 0) != (tt.want == "") || slices.Contains(reasons, string(model.TranslationError)) {
				t.Errorf("there are %d writes, and these problems: %s", writes, text)
			}
		})
	}
}

func TestTighterPolicyChangesNoPool(t *testing.T) {
	for _, rule := range []string{
		"namespaces: typo, pools: web",
		"namespaces: ns, pools: typo",
		"namespaces: ns, pools: web",
		"namespaces: ns, pools: web, hosts: a.test, ports: 5432",
		`namespaces: ns, pools: web, hosts: "*", ports: 5432, quota: {objects: 1}`,
	} {
		s := scene.New(t)
		site, db := scene.Ingress("site", "a.test / app").Default("app"), scene.Balancer("db", 5432, 30002).Config("name: web", "size: 3")
		s.Apply(scene.NodePort("app", 30001), site, db)
		s.Sync()
		govern(t, s, rule)
		if s.Sync() != 0 {
			t.Errorf("%s changes the pool to %s", rule, s.Text("web"))
		}
		_, siteText := s.Problems(site)
		if _, dbText := s.Problems(db); !strings.Contains(siteText+dbText, "tenant policy") {
			t.Errorf("under %s nobody is told", rule)
		}
		s.Delete(site, db)
		s.Sync()
		if s.Pool("web") != nil {
			t.Errorf("under %s, deleting leaves %s", rule, s.Text("web"))
		}
	}
}

func TestTenantInASharedPool(t *testing.T) {
	s := scene.New(t)
	govern(t, s, `namespaces: ops, pools: web, hosts: "*", create: true, resize: {size: 5}`, "namespaces: ns, pools: web, hosts: a.test")
	site := scene.Ingress("site", "a.test /x app").Default("app")
	s.Apply(scene.NodePort("app", 30001), site)
	s.Sync()
	checkBreach(t, s, site, `create pool "web"`)

	s.Apply(scene.NodePort("ops/app", 30002), scene.Ingress("ops/home", "ops.test /x app").Config("name: web", "size: 3"))
	s.Sync()
	checkBreach(t, s, site, "")
	if own, others := s.Route(80, "a.test/y"), s.Route(80, "ops.test/y"); own != "site:app" || others != "" {
		t.Errorf("its own host's other paths go to %q, and a neighbour's to %q", own, others)
	}

	// Stating what the pool has is no resize, and a breach lets no other change by.
	s.Apply(site.Config("name: web", "size: 3"))
	s.Sync()
	checkBreach(t, s, site, "")
	s.Apply(scene.Ingress("site", "a.test /z app").Config("name: web", "size: 1"))
	if s.Sync() != 0 {
		t.Errorf("a resize changes the pool to %s", s.Text("web"))
	}
	checkBreach(t, s, site, "change the size")

	// A move to a pool that is not granted ends nothing.
	s.Apply(site.Config("name: db"))
	if s.Sync() != 0 || len(s.State.Moves()) > 0 {
		t.Errorf("a forbidden move leads to pools %v", s.EdgeLB.PoolNames())
	}
	checkBreach(t, s, site, `use pool "db"`)
}

func TestStrangerCannotBlockAResize(t *testing.T) {
	s := scene.New(t)
	govern(t, s, "namespaces: ns, pools: web, ports: 80, create: true, resize: {size: 5}")
	db := scene.Balancer("db", 80, 30001)
	s.Apply(db, scene.Balancer("other/x", 81, 30002).Config("name: web", "size: 1"))
	s.Sync()
	s.Apply(db.Config("name: web", "size: 3"))
	s.Sync()
	if *s.Pool("web").Count != 3 {
		t.Errorf("the size is %d, want 3", *s.Pool("web").Count)
	}
}

func TestGeneratedPoolIsOneNamespaces(t *testing.T) {
	s := scene.New(t)
	govern(t, s, `namespaces: "*", generatedPools: true, create: true, ports: 1-9000`)
	first := scene.Balancer("first", 80, 30001).Config()
	name := "name: " + model.GeneratePoolName(scene.Settings, first.Ref, false)
	sibling, stranger := scene.Balancer("second", 81, 30002).Config(name), scene.Balancer("other/x", 82, 30003).Config(name)
	s.Apply(stranger, sibling)
	if s.Sync() != 0 {
		t.Fatal("a pool is created under another object's generated name")
	}
	s.Apply(first)
	s.Sync()
	checkBreach(t, s, first, "")
	checkBreach(t, s, sibling, "")
	checkBreach(t, s, stranger, "use pool")
}

func TestRetainedEntriesCountAgainstTheQuota(t *testing.T) {
	s := scene.New(t)
	govern(t, s, "namespaces: ns, pools: web, create: true, ports: 1-9000, quota: {ports: 2}")
	retained, second, third := scene.Balancer("a", 81, 30001).Annotate(annotation.ReclaimPolicyKey, "Retain"), scene.Balancer("b", 82, 30002), scene.Balancer("c", 83, 30003)
	s.Apply(retained, second, third)
	s.Sync()
	s.Delete(retained)
	s.Sync()
	checkBreach(t, s, third, "more than 2 ports")

	s.State.TakeChanges()
	s.Delete(second)
	if changes := s.State.TakeChanges(); !slices.Contains(changes.Owners, third.Ref) {
		t.Errorf("the owner that now fits is not among the changes: %v", changes)
	}
	s.Sync()
	checkBreach(t, s, third, "")
	if s.Frontend(83) == nil {
		t.Error("the owner that now fits is not published")
	}
}

// What is pushed out keeps its entries, so a tenant could fill the pool by mending
// its invalid objects, the youngest first.
func TestOlderObjectPushesNoServedOneOutOfTheQuota(t *testing.T) {
	s := scene.New(t)
	govern(t, s, "namespaces: ns, pools: web, create: true, ports: 1-9000, quota: {objects: 1}")
	older, younger := scene.Balancer("a", 81, 30001), scene.Balancer("b", 82, 30002)
	older.Created, younger.Created = time.Unix(1, 0).UTC(), time.Unix(2, 0).UTC()
	paused := scene.Balancer("a", 81, 30001).Annotate(annotation.PausedKey, "true")
	paused.Created = older.Created
	s.Apply(paused, younger)
	s.Sync()
	s.Apply(older)
	s.Sync()
	if s.Frontend(81) != nil || s.Frontend(82) == nil {
		t.Error("the pool serves others than the one object that it had room for")
	}
	checkBreach(t, s, older, "more than 1 objects")
	checkBreach(t, s, younger, "")

	s.Delete(younger)
	s.Sync()
	checkBreach(t, s, older, "")
}

func TestQuotaGoesByAgeNotByArrival(t *testing.T) {
	settings := ruled(t, `namespaces: "*", pools: web, hosts: "*", quota: {objects: 3, routes: 5}`)
	var objects []events.Object
	for i, routes := range []int{2, 4, 1, 2, 1} {
		for _, namespace := range []string{"a", "b"} {
			o := scene.Ingress(fmt.Sprintf("%s/n%d", namespace, 9-i), slices.Repeat([]string{"x.test / app"}, routes)...)
			o.Created = time.Unix(int64(i), 0).UTC()
			objects = append(objects, o.Object)
		}
	}
	want := []string{"a/n9", "b/n9", "a/n7", "b/n7", "a/n6", "b/n6"}
	seeded.Check(t, func(t *rapid.T) {
		s := projector.New()
		s.Apply(&events.Event{Seq: 1, Type: events.SettingsChanged, Settings: settings})
		for _, o := range rapid.Permutation(objects).Draw(t, "order") {
			s.Apply(&events.Event{Seq: s.Seq() + 1, Type: events.ObjectAdded, Object: &o})
			if rapid.Bool().Draw(t, "ask") {
				s.Desired("web")
			}
		}
		var active []string
		for _, o := range s.Desired("web").Owners {
			if o.State == model.Active {
				active = append(active, o.Namespace+"/"+o.Name)
			}
		}
		if diff := cmp.Diff(want, active); diff != "" {
			t.Fatalf("active owners (-want +got):\n%s", diff)
		}
	})
}

func TestBreachMakesNoCompanions(t *testing.T) {
	pods := &events.Pods{Selector: map[string]string{"app": "db"}}
	inner := scene.NodePort("db", 0)
	inner.Service.Type, inner.Service.Pods = "ClusterIP", pods
	set := func(replicas int) scene.Object {
		return scene.Object{Object: events.Object{Ref: events.Ref{Kind: events.KindStatefulSet, Namespace: "ns", Name: "db"},
			StatefulSet: &events.StatefulSet{Replicas: replicas, Labels: pods.Selector, Selector: pods.Selector}}}
	}
	perPod := inner.Config("name: web").Annotate(annotation.PerPodPortsKey, "{80: 7000}")

	for name, tt := range map[string]struct {
		objects []scene.Object
		want    int
	}{
		"a twin":                 {[]scene.Object{inner, scene.Ingress("x", "a.test / db")}, 1},
		"a twin for a breach":    {[]scene.Object{inner, scene.Ingress("x", "b.test / db")}, 0},
		"pods":                   {[]scene.Object{perPod, set(2)}, 2},
		"pods beyond the quota":  {[]scene.Object{perPod, set(3)}, 0},
		"pods beyond their port": {[]scene.Object{perPod.Annotate(annotation.PerPodPortsKey, "{80: 7009}"), set(2)}, 0},
	} {
		s := scene.New(t)
		govern(t, s, "namespaces: ns, pools: web, create: true, hosts: a.test, ports: 7000-7009, quota: {ports: 2}")
		s.Apply(tt.objects...)
		if len(s.State.Companions().Services) != tt.want {
			t.Errorf("%s: there are %d companions, want %d", name, len(s.State.Companions().Services), tt.want)
		}
	}
}

func TestBreachesJudgesAnObjectBeforeItIsStored(t *testing.T) {
	s := scene.New(t)
	govern(t, s, `namespaces: ns, pools: [web, hand], generatedPools: true, hosts: "*", quota: {objects: 2, routes: 3}`)
	s.Put(`{"apiVersion":"V2","name":"web","haproxy":{}}`)
	old := scene.Ingress("old", "a.test / app").Config("name: web", "size: 1")
	s.Apply(scene.NodePort("app", 30001), old, scene.Ingress("young", "b.test / app"))
	s.Sync()

	for name, tt := range map[string]struct {
		object         scene.Object
		fault, warning string
	}{
		"no change":             {object: old},
		"growth that fits":      {object: scene.Ingress("old", "a.test / app", "a.test /x app")},
		"growth that evicts":    {object: scene.Ingress("old", "a.test / app", "a.test /x app", "a.test /y app"), fault: "more than 3 routes"},
		"one object too many":   {object: scene.Ingress("new", "c.test / app"), fault: "more than 2 objects"},
		"another size":          {object: old.Config("name: web", "size: 2"), fault: "change the size"},
		"a pool to generate":    {object: scene.Ingress("new", "c.test / app").Config(), fault: "create pool"},
		"a pool that may exist": {object: scene.Ingress("new", "c.test / app").Config("name: hand"), warning: "only if its pool exists"},
	} {
		faults, warnings := s.State.Breaches(tt.object.Object)
		says := func(got []string, want string) bool {
			return len(got) == 0 && want == "" || len(got) == 1 && want != "" && strings.Contains(got[0], want)
		}
		if !says(faults, tt.fault) || !says(warnings, tt.warning) {
			t.Errorf("%s: faults are %q and warnings %q, want %q and %q", name, faults, warnings, tt.fault, tt.warning)
		}
	}
}
