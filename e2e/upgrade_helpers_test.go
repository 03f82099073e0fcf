package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/preview"
)

// releasedCommit is the last release.
const releasedCommit = "a834ea6"

// buildRelease has the flags of [compile], so that the two share their dependencies
// in the build cache.
var buildRelease = sync.OnceValues(func() (string, error) {
	source, program := filepath.Join(buildDir, "released"), filepath.Join(buildDir, "edgesync-released")
	for _, args := range [][]string{
		{"git", "-C", "..", "archive", "--prefix=released/", "-o", source + ".tar", releasedCommit},
		{"tar", "-xf", source + ".tar", "-C", buildDir},
		{"go", "build", "-C", source, "-trimpath", "-buildvcs=false", "-o", program, "./cmd/edgesync"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the release: %q: %w\n%s", args, err, out)
		}
	}
	return program, nil
})

// requireRelease returns the released program. A copy of the source without the
// history skips the test, except in CI.
func requireRelease(t *testing.T) string {
	t.Helper()
	if err := exec.Command("git", "cat-file", "-e", releasedCommit).Run(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("the repository's history lacks commit %s (%v); run \"git fetch --unshallow\"", releasedCommit, err)
	}
	return orFatal(buildRelease())(t)
}

// runRelease starts the released daemon, and has commands use that program too.
func (e *env) runRelease(flags ...string) {
	e.t.Helper()
	e.program = requireRelease(e.t)
	flags = append([]string{"--min-write-interval", "50ms"}, e.withRights(flags)...)
	e.daemon = orFatal(e.StartDaemonAs(func(cmd *exec.Cmd) { cmd.Path = e.program }, flags...))(e.t)
	e.must(e.daemon.WaitReady)
}

// upgrade stops the daemon, and starts today's on the same store.
func (e *env) upgrade(flags ...string) {
	e.t.Helper()
	e.stop()
	e.program = ""
	e.run(flags...)
}

// installation is what the release has been made to serve.
type installation struct {
	*env
	web, next, db service
	// apiPool is the pool that the release made for an Ingress that names none.
	apiPool string
	// apiAdded and oddTainted are the events that added one Ingress and tainted another.
	apiAdded, oddTainted events.Seq
	relaunches           map[string]int
	// refused is how many writes Edge-LB had refused.
	refused int
}

func untypedSite(name, pool, path string, to service) ingress {
	i := site(name, pool, to)
	i.routes[0].path, i.routes[0].pathType = path, networkingv1.PathTypeImplementationSpecific
	return i
}

func annotatedSite(name string, to service, key, value string) ingress {
	i := site(name, "edge", to)
	i.annotations = map[string]string{key: value}
	return i
}

// install has a running release serve objects whose meaning stays and objects whose
// meaning changes, with a pin, a taint, a retained object and a compaction.
func (e *env) install() *installation {
	e.t.Helper()
	in := &installation{env: e, web: service{name: "web"}, next: service{name: "next"}, db: service{name: "db", port: 5432, pool: "data"}}
	inner := service{name: "inner", edit: func(s *corev1.Service) {
		s.Spec.Type, s.Spec.Selector = corev1.ServiceTypeClusterIP, map[string]string{"app": "inner"}
	}}
	secret := newSecret(e.t, "tls", "store.test")
	kept := annotatedSite("kept", in.web, reclaimAnnotation, "retain")
	e.refuseWord("shop:odd")
	e.apply(in.web, in.next, in.db, inner, secret, secured(site("store", "edge", in.web), secret), kept, site("frozen", "pinned", in.web),
		untypedSite("root", "edge", "/", in.web), site("inner", "edge", inner),
		annotatedSite("sticky", in.web, "edgesync.dcos.io/sticky-cookie", "node"),
		annotatedSite("office", in.web, "nginx.ingress.kubernetes.io/whitelist-source-range", "192.0.2.0/24"),
		annotatedSite("forced", in.web, "nginx.ingress.kubernetes.io/force-ssl-redirect", "true"))
	e.waitAnswer("edge", "http://forced.test/", in.web.label())
	e.waitAnswer("edge", "https://store.test/", in.web.label())
	e.waitAnswer("pinned", "http://frozen.test/", in.web.label())
	e.says(0, "status pinned --wait", "in-sync")
	good := e.revision("pinned").Revision

	e.apply(site("frozen", "pinned", in.next))
	e.waitAnswer("pinned", "http://frozen.test/", in.next.label())
	e.says(0, "rollback pinned --yes --reason broken --to "+good, "Recorded")
	e.waitAnswer("pinned", "http://frozen.test/", in.web.label())
	e.remove(kept)
	e.waitSays("Ingress/shop/kept", "edgesync prune")
	e.waitIdle()
	e.waitVerdicts()
	cut := e.head()

	api, odd := untypedSite("api", "", "/api", in.web), untypedSite("odd", "edge", "/", in.web)
	odd.annotations = map[string]string{"nginx.ingress.kubernetes.io/proxy-body-size": "1m"}
	e.apply(api)
	in.apiAdded = e.waitLogged(cut, events.ObjectAdded, api.ref()).Seq
	in.apiPool = e.waitUnnamedPool("edge", "pinned", "data")
	e.waitAnswer(in.apiPool, "http://api.test/api", in.web.label())
	e.apply(odd)
	in.oddTainted = e.waitLogged(cut, events.OwnerTainted, odd.ref()).Seq
	e.waitIdle()
	e.waitVerdicts()
	e.output("compact", "--before", fmt.Sprint(cut))

	in.relaunches, in.refused = in.countRelaunches(), len(e.EdgeLB.Refused())
	e.underTraffic("edge", "https://store.test/", in.web.label())
	e.underTraffic("edge", "http://kept.test/", in.web.label())
	e.underTraffic("pinned", "http://frozen.test/", in.web.label())
	e.underTraffic(in.apiPool, "http://api.test/api", in.web.label())
	e.underTraffic("data", "tcp://:5432", in.db.label())
	return in
}

func (in *installation) countRelaunches() map[string]int {
	counts := map[string]int{}
	for _, pool := range in.EdgeLB.PoolNames() {
		counts[pool] = in.EdgeLB.Relaunches(pool)
	}
	return counts
}

// checkUndisturbed requires that no pool has come, gone or been relaunched, and that
// the safeguards hold in a replica's view.
func (in *installation) checkUndisturbed(when string, replica *env) {
	in.t.Helper()
	replica.waitSays("PINNED to revision", "Ingress/shop/odd: Tainted", "Ingress/shop/kept")
	if diff := cmp.Diff(in.relaunches, in.countRelaunches()); diff != "" {
		in.t.Errorf("%s, the pools and their relaunches (-before +after):\n%s", when, diff)
	}
	if again := len(in.EdgeLB.Refused()) - in.refused; again > 0 {
		in.t.Errorf("%s, the tainted Ingress has been sent %d more times", when, again)
	}
	for _, pool := range in.EdgeLB.PoolNames() {
		if has := strings.Contains(in.pool(pool), "shop:api"); has != (pool == in.apiPool) {
			in.t.Errorf("%s, pool %q has the Ingress that names none: %t", when, pool, has)
		}
	}
}

// probe is a request to a pool.
type probe struct{ Pool, URL string }

// fates returns how HAProxy answers some requests for every host, and further ones.
func (in *installation) fates(further ...probe) map[probe]string {
	in.t.Helper()
	probes := slices.Clone(further)
	for _, host := range strings.Fields("store kept frozen root inner sticky office forced api odd unknown") {
		for _, path := range []string{"/", "/api", "/api/x", "/apix"} {
			for _, pool := range []string{"edge", "pinned", in.apiPool} {
				probes = append(probes, probe{pool, "http://" + host + ".test" + path})
			}
		}
		probes = append(probes, probe{"edge", "https://" + host + ".test/"})
	}
	in.must(in.EdgeLB.Settle)
	fates := map[probe]string{}
	for _, p := range probes {
		in.must(func(ctx context.Context) error {
			answer, err := in.Request(ctx, p.Pool, p.URL)
			fates[p] = answer.String()
			return err
		})
	}
	return fates
}

// planUpgrade runs today's plan. Its result requires that just the requests which the
// plan has shown fare differently by then.
func (in *installation) planUpgrade() (check func()) {
	in.t.Helper()
	var planned preview.Result
	if err := json.Unmarshal([]byte(in.previewed(2, "-o", "json").Stdout), &planned); err != nil {
		in.t.Fatal(err)
	}
	var examples []probe
	for _, class := range planned.Impact {
		if !slices.Equal(class.Changes, []impact.Change{impact.HeadersOrLimits}) {
			examples = append(examples, probe{class.Pool, class.Example})
		}
	}
	documents := map[string]string{}
	for _, pool := range planned.Pools {
		documents[pool.Name] = in.pool(pool.Name)
		if pool.Action != events.Update || pool.Relaunch || len(pool.Leaving) > 0 {
			in.t.Errorf("the plan for pool %q is more than a reload: %+v", pool.Name, pool)
		}
	}
	before := in.fates(examples...)

	return func() {
		in.t.Helper()
		in.waitAnswer("edge", "http://inner.test/", twinLabel(testNamespace, "inner"))
		in.waitAnswer(in.apiPool, "http://api.test/api/x", in.web.label())
		for _, pool := range planned.Pools {
			in.eventually("pool "+pool.Name+" to be written", func(context.Context) error {
				if in.pool(pool.Name) == documents[pool.Name] {
					return errors.New("it is as the release left it")
				}
				return nil
			})
		}
		in.previewed(0)
		after := in.fates(examples...)
		// Requests are of one class if they are for one host and fare alike.
		classes := func(probes []probe) map[string]bool {
			found := map[string]bool{}
			for _, p := range probes {
				u := orFatal(url.Parse(p.URL))(in.t)
				found[fmt.Sprintf("%s %s://%s: %s, then %s", p.Pool, u.Scheme, u.Hostname(), before[p], after[p])] = true
			}
			return found
		}
		changed := slices.DeleteFunc(slices.Collect(maps.Keys(after)), func(p probe) bool { return before[p] == after[p] })
		if diff := cmp.Diff(classes(examples), classes(changed)); diff != "" {
			in.t.Errorf("the requests that fare differently (-planned +seen):\n%s", diff)
		}
		in.t.Logf("these fare differently: %q", slices.Sorted(maps.Keys(classes(changed))))
	}
}
