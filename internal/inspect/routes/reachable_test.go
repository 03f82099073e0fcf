package routes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
)

// rowsOf returns the routes from one moment to another.
func rowsOf(t *testing.T, d *diary.Diary, since, until string, onlyPublic bool) []*Row {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	logs, err := moment.Join(t.Context(), moment.Replica{Log: d.Reader})
	must(err)
	end, err := logs.Resolve(until, time.Now())
	must(err)
	span, err := logs.Since(since, end, time.Now())
	must(err)
	r, err := Reachable(t.Context(), span, "", onlyPublic)
	must(err)
	return r.Routes
}

func brief(rows []*Row) (lines []string) {
	for _, r := range rows {
		line := fmt.Sprintln(r.Pool, r.Ports, r.Host, r.Path, "->", r.To, r.Sources, strings.Join(r.Certificates, " or "))
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestRoutesAreWhatCanBeReached(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(traffic.Services()...)
	d.Apply(
		scene.Ingress("shop", "shop.test / a", "shop.test /hidden/x b", "shop.test =/gone missing", "*.shop.test ~/v[0-9] c"),
		scene.Ingress("admin", "admin.test / c").Annotate(annotation.SourceRangesKey, "10.0.0.0/8"),
		scene.Balancer("db", 5432, 30009).Config("name: private", `role: "*"`),
	)
	d.Sync()
	d.Edit("web", func(p *edgelbclient.Pool) {
		p.HAProxy.Backends = append(p.HAProxy.Backends, traffic.NodeBackend("old", edgelbclient.HTTP, 30011, "disabled"))
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = slices.Insert(link.Map, 0, edgelbclient.Rule{PathBeg: "/hidden", Backend: "old"})
	})
	public := []string{
		"web [80] *.shop.test /v[0-9] (pattern) -> Service/ns/c port 80",
		"web [80] shop.test / (prefix) -> Service/ns/a port 80",
	}
	all := []string{"private [5432] -> Service/ns/db port 5432", public[0], "web [80] admin.test / (prefix) -> Service/ns/c port 80 10.0.0.0/8", public[1]}
	for onlyPublic, want := range map[bool][]string{true: public, false: all} {
		if diff := cmp.Diff(want, brief(rowsOf(t, d, "now", "now", onlyPublic))); diff != "" {
			t.Errorf("only public: %t (-want +got):\n%s", onlyPublic, diff)
		}
	}
}

func TestRoutesWithTLSHaveTheirCertificatesAndRedirects(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(traffic.Services()...)
	settings := scene.Settings
	settings.SecretStore = true
	d.Add(events.Event{Type: events.SettingsChanged, Settings: &settings})
	for i, name := range []string{"blog", "shop"} {
		secret := events.Object{Ref: events.Ref{Kind: events.KindSecret, Namespace: "ns", Name: name}}
		secret.Secret = &events.Secret{Digest: strings.Repeat(fmt.Sprint(i), 64), DNSNames: []string{name + ".test"}}
		o := scene.Ingress(name, name+".test / a").Config("name: web", "frontends: {http: {mode: redirect}}")
		o.Ingress.TLS = []events.TLS{{Secret: name}}
		d.Apply(scene.Object{Object: secret}, o)
	}
	d.Sync()
	want := []string{
		"web [80] blog.test / (prefix) -> redirected to HTTPS",
		"web [80] blog.test ACME challenges -> Service/ns/a port 80",
		"web [80] shop.test / (prefix) -> redirected to HTTPS",
		"web [80] shop.test ACME challenges -> Service/ns/a port 80",
		"web [443] blog.test / (prefix) -> Service/ns/a port 80 Secret/ns/blog",
		"web [443] shop.test / (prefix) -> Service/ns/a port 80 Secret/ns/shop",
	}
	if diff := cmp.Diff(want, brief(rowsOf(t, d, "now", "now", false))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// A span looks only at the hosts that each version changes.
func TestASpanHasTheRoutesOfEachOfItsMoments(t *testing.T) {
	for seed := range uint64(2) {
		synctest.Test(t, func(t *testing.T) {
			dice, d := traffic.NewDice(seed), diary.New(t, t.TempDir())
			d.Apply(append(traffic.Services(), scene.Balancer("db", 5432, 30009))...)
			times := map[events.Seq]time.Time{}
			for range 10 {
				time.Sleep(time.Second)
				o := dice.Restricted(fmt.Sprint("i", dice.IntN(3)))
				if dice.IntN(2) == 0 {
					o = scene.Ingress(o.Name, fmt.Sprintf("h%d.a.test /x a", dice.IntN(3)))
				}
				d.Apply(o)
				d.Sync()
				times[d.Check("web", events.InSync, "")] = time.Now()
			}
			span := rowsOf(t, d, "1", "now", false)
			for seq, at := range times {
				want := brief(rowsOf(t, d, fmt.Sprint(seq), fmt.Sprint(seq), false))
				got := brief(slices.DeleteFunc(slices.Clone(span), func(r *Row) bool {
					return r.From.After(at) || !r.Until.IsZero() && !r.Until.After(at)
				}))
				slices.Sort(want)
				slices.Sort(got)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Fatalf("seed %d, sequence %d (-at that moment +by the span):\n%s", seed, seq, diff)
				}
			}
		})
	}
}

func TestASpanHasAPoolThatWasPublicForAWhile(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(scene.Balancer("db", 5432, 30009).Config("name: web", `role: "*"`))
	d.Sync()
	for _, role := range []string{"slave_public", "*"} {
		d.Edit("web", func(p *edgelbclient.Pool) { p.Role = role })
	}
	if diff := cmp.Diff([]string{"web [5432] -> Service/ns/db port 5432"}, brief(rowsOf(t, d, "1", "now", true))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestARedirectIsOneRoute(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(traffic.Services()...)
	moved := scene.Ingress("shop", "shop.test / a")
	moved.Annotations = map[string]string{annotation.PoolKey: "web", "nginx.ingress.kubernetes.io/permanent-redirect": "https://new.test$request_uri"}
	d.Apply(moved)
	d.Sync()
	want := []string{
		"web [80] shop.test / (prefix) -> redirected to https://new.test/... with 301",
		"web [80] shop.test ACME challenges -> Service/ns/a port 80",
	}
	if diff := cmp.Diff(want, brief(rowsOf(t, d, "now", "now", false))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
