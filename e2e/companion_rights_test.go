package e2e

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/doctor"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const noCompanions = companionsFlag + "=false"

// grantRights gives a user just the rights that are printed for the flags, in
// place of those that it had.
func (e *env) grantRights(user string, flags ...string) {
	e.t.Helper()
	e.applyRights(user, strings.ReplaceAll(e.rbacFor(flags...), anyName, user))
}

func TestCompanionsFollowTheirRightsWithoutARestart(t *testing.T) {
	t.Parallel()
	// A request can be under way when its right is taken.
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, allowForbidden: true})
	e.removeBooksAtEnd()
	const user, lacking = "changing-rights", "create, update, delete services"
	e.grantRights(user, noCompanions)
	kubeconfig := "--kubeconfig=" + orFatal(e.Cluster.UserKubeconfig(user))(t)
	web, plain := inside(service{name: "web"}, nil), service{name: "plain"}
	db := inside(service{name: "db", port: 5432, pool: "data", annotations: map[string]string{"edgesync.dcos.io/per-pod-ports": "main: 15432"}}, nil)
	store := site("store", "edge", web)
	e.apply(web, plain, store, site("shop", "edge", plain), db, statefulSet("db", 1))

	e.run(kubeconfig, quickResync)
	e.waitAnswer("edge", "http://shop.test/", plain.label())
	e.waitEvent(store.ref(), "InvalidBackendService", lacking, "edgesync manifests")
	e.waitEvent(db.ref(), "TranslationError", "list, watch statefulsets")
	e.waitIdle()
	e.checkRightsWereRespected()
	e.doctor(kubeconfig).finds("rights", doctor.Warning, lacking, "ClusterIP backends are not served")
	e.doctor(kubeconfig, companionsFlag).finds("rights", doctor.Failed, lacking)
	e.doctor(kubeconfig, noCompanions).finds("rights", doctor.OK)
	if out := e.previewed(0, "--manifests=", kubeconfig); !strings.Contains(out.Stderr, lacking) {
		t.Errorf("plan does not name the rights:\n%s%s", out.Stdout, out.Stderr)
	}

	e.grantRights(user)
	e.waitAnswer("edge", "http://store.test/", twinLabel(testNamespace, "web"))
	e.waitPods("data", "db", "db", 5432, 15432, 1, "web-twin")
	e.waitIdle()
	e.previewed(0, "--manifests=", kubeconfig)

	unwritten := e.noWrites()
	e.grantRights(user, noCompanions)
	e.waitOutput(2, "companion Services are off")
	e.waitResyncs()
	e.stop()
	e.run(kubeconfig, quickResync)
	e.waitResyncs()
	unwritten("without the rights")
	e.checkAnswer("edge", "http://store.test/", twinLabel(testNamespace, "web"))

	e.grantRights(user)
	e.waitOutput(1, "companion Services are on")
	e.waitResyncs()
	unwritten("when the rights came back")
	e.apply(statefulSet("db", 2))
	e.waitPods("data", "db", "db", 5432, 15432, 2, "web-twin")
}

// checkRightsWereRespected requires that RBAC has refused the daemon nothing so far.
func (e *env) checkRightsWereRespected() {
	e.t.Helper()
	if lines := e.forbidden(e.daemon); len(lines) > 0 {
		e.t.Errorf("the daemon tried what it may not: %s", lines[0])
	}
}

func TestAFirstStartServesClusterIPBackendsWithoutADetour(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	names := []string{"one", "two", "three"}
	for _, name := range names {
		app := inside(service{name: name}, nil)
		chart := site(name, "edge", app)
		chart.className = "edgelb"
		e.apply(app, chart)
	}
	e.run()
	for _, name := range names {
		e.waitAnswer("edge", "http://"+name+".test/", twinLabel(testNamespace, name))
	}
	e.waitIdle()
	if writes := e.EdgeLB.Writes(); len(writes) != 1 {
		t.Errorf("the pool took %d writes, want 1", len(writes))
	}
	settings := 0
	for _, event := range e.log() {
		if event.Type == events.SettingsChanged {
			settings++
		}
	}
	if settings != 1 {
		t.Errorf("the settings were logged %d times, want once", settings)
	}
}

func TestPlanShowsTheTwinsThatTheDaemonWouldMake(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := inside(service{name: "web"}, nil)
	private := site("private", "inner", web)
	private.className = "inner"
	e.apply(web, private)
	const class = "--ingress-class=inner"
	for rights, want := range map[string]bool{companionsFlag: true, noCompanions: false, "--dry-run": true} {
		out := e.previewed(2, "--manifests=", class, "--kubeconfig", e.identityFor(class, rights))
		if strings.Contains(out.Stdout, "+ Service/shop/web-twin-inner") != want {
			t.Errorf("with the rights for %s, plan says:\n%s%s", rights, out.Stdout, out.Stderr)
		}
	}
}

func TestEachClassHasItsOwnTwins(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := inside(service{name: "web"}, nil)
	public, private := site("public", "edge", web), site("private", "inner", web)
	private.className = "inner"
	e.apply(web, public, private)
	e.run()
	e.run("--ingress-class=inner", "--data-dir", e.Path("inner"), "--decisions-configmap=kube-system/inner-twins", "--lease=kube-system/inner-twins")
	e.waitAnswer("edge", "http://public.test/", twinLabel(testNamespace, "web"))
	e.waitAnswer("inner", "http://private.test/", world.Label(testNamespace, "web-twin-inner", 80))
	before := e.waitCompanions("web-twin", "web-twin-inner")

	e.remove(public)
	after := e.waitCompanions("web-twin-inner")
	if was, is := before["web-twin-inner"].ResourceVersion, after["web-twin-inner"].ResourceVersion; was != is {
		t.Errorf("the other class's twin went from version %s to %s", was, is)
	}
	e.remove(private)
	e.waitCompanions()
}
