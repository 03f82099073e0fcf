package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/preview"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

// previewed runs "plan" on the world, and requires that exit code.
func (e *env) previewed(code int, args ...string) (out world.Output) {
	e.t.Helper()
	flags := []string{
		"plan", "--kubernetes-cluster-framework-name", world.DefaultFramework,
		"--edgelb-host", strings.TrimPrefix(e.EdgeLB.URL(), "http://"), "--dcos-url", e.EdgeLB.URL(), "--manifests", e.Manifests(),
	}
	if e.Cluster != nil {
		flags = append(flags, "--kubeconfig", e.Cluster.Kubeconfig())
	}
	if e.DCOS != nil {
		flags = append(flags, "--dcos-url", e.DCOS.URL(), "--dcos-ca-file", e.Path("dcos-ca.pem"), "--service-account-file", e.Path("service-account.json"))
	}
	e.must(func(ctx context.Context) (err error) {
		out, err = e.Command(ctx, append(flags, args...)...)
		return err
	})
	if out.Code != code {
		e.t.Fatalf("plan %q ended with code %d, want %d:\n%s%s", args, out.Code, code, out.Stdout, out.Stderr)
	}
	return out
}

// proposal writes objects to a file for -f.
func (e *env) proposal(objects ...object) string {
	e.t.Helper()
	path := e.Path("proposal.yaml")
	if err := os.WriteFile(path, []byte(manifestOf(objects...)), 0o600); err != nil {
		e.t.Fatal(err)
	}
	return path
}

// checkPlanComesTrue plans with no daemon running, calls then, lets a daemon
// work, and compares what it did with the plan.
func (e *env) checkPlanComesTrue(then func(), args ...string) (result preview.Result) {
	e.t.Helper()
	if err := json.Unmarshal([]byte(e.previewed(2, append(args, "-o", "json")...).Stdout), &result); err != nil {
		e.t.Fatal(err)
	}
	before, relaunches := map[string][]byte{}, map[string]int{}
	for _, name := range e.EdgeLB.PoolNames() {
		before[name], _ = e.EdgeLB.Pool(name)
		relaunches[name] = e.EdgeLB.Relaunches(name)
	}
	writes := len(e.EdgeLB.Writes())
	then()
	e.run("--move-drain=0")
	for _, pool := range result.Pools {
		e.eventually("pool "+pool.Name+" to be as planned", func(context.Context) error {
			now, _ := e.EdgeLB.Pool(pool.Name)
			return sameChanges(pool.Changes, before[pool.Name], now)
		})
	}
	e.waitIdle()
	e.stop()
	for _, pool := range result.Pools {
		if did := e.EdgeLB.Relaunches(pool.Name) > relaunches[pool.Name]; did != pool.Relaunch {
			e.t.Errorf("pool %q: relaunched is %v, and the plan said %v", pool.Name, did, pool.Relaunch)
		}
	}
	for _, w := range e.EdgeLB.Writes()[writes:] {
		if !slices.ContainsFunc(result.Pools, func(p preview.Pool) bool { return p.Name == w.Pool }) {
			e.t.Errorf("the plan did not show the %s of pool %q", w.Method, w.Pool)
		}
	}
	e.previewed(0)
	return result
}

func sameChanges(want []diff.Change, before, after []byte) error {
	was, errWas := redact.Parse(string(before))
	is, errIs := redact.Parse(string(after))
	if err := errors.Join(errWas, errIs); err != nil {
		return err
	}
	if d := cmp.Diff(want, diff.Pools(was, is)); d != "" {
		return fmt.Errorf("(-planned +done):\n%s", d)
	}
	return nil
}

func TestPlanAgreesWithWhatTheDaemonThenDoes(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	app, db := service{name: "app"}, service{name: "db", port: 5432, pool: "data"}
	blog, shop := site("blog", "web", app), site("shop", "web", app)
	e.apply(app, db, blog, shop)
	e.checkPlanComesTrue(func() {})

	// A certificate, a move between pools, and a balancer that stops being one.
	crt, key := keypairtest.New(t, "shop.test")
	secret := typed(&corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Namespace: testNamespace, Name: "cert"},
		StringData: map[string]string{"tls.crt": crt, "tls.key": key},
	})
	shop.tls, blog.pool, db.pool = []networkingv1.IngressTLS{{SecretName: "cert"}}, "other", ""
	file := e.proposal(secret, shop, blog, db)
	text := e.previewed(2, "-f", file).Stdout
	if !containsAll(text, "Pool data: delete", "Pool other: create", "Pool web: update and RELAUNCH", "+ upload Secret/shop/cert",
		"Ingress/shop/blog leaves only when", "- rule blog.test / (prefix)") || strings.Contains(text, "PRIVATE KEY") {
		t.Errorf("the plan reads:\n%s", text)
	}
	result := e.checkPlanComesTrue(func() {
		if paths := e.DCOS.SecretPaths(); len(paths) > 0 {
			t.Errorf("the plan uploaded %q", paths)
		}
		e.apply(secret, shop, blog, db)
	}, "-f", file)
	if uploads := result.Pools[2].Uploads; len(uploads) != 1 || !slices.Equal(e.DCOS.SecretPaths(), []string{uploads[0].Path}) {
		t.Errorf("the plan had the uploads %v, and the store has %q", uploads, e.DCOS.SecretPaths())
	}
}

func TestPlanComparesDklbsSecretsWithoutWriting(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	const folder, uid = "testdata/dklb/ingress-tls-redirect/", "973442b0-ef6f-4a4d-becd-818b97c4ad91"
	secret := func(name string) (object, string) {
		crt, key := keypairtest.New(t, name+".example.org")
		return typed(&corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Namespace: "portal", Name: name + "-tls"},
			StringData: map[string]string{"tls.crt": crt, "tls.key": key},
		}), crt + key
	}
	objects, errObjects := os.ReadFile(folder + "objects.yaml")
	pool, errPool := os.ReadFile(folder + "pool.json")
	www, wwwPair := secret("www")
	login, loginPair := secret("login")
	if err := errors.Join(errObjects, errPool, e.DCOS.SetSecret(uid+"__www-tls", []byte(wwwPair)), e.DCOS.SetSecret(uid+"__login-tls", []byte(loginPair)),
		os.WriteFile(e.Manifests()+"/all.yaml", []byte(manifestOf(rawManifest(objects), www, login)), 0o600)); err != nil {
		t.Fatal(err)
	}
	e.putPool(string(pool))

	takeover := e.previewed(2).Stdout
	t.Logf("the plan reads:\n%s", takeover)
	if !containsAll(takeover, "(same route, respelt)", "(0 with a relaunch)") || strings.Contains(takeover, "upload") {
		t.Error("taking over should respell rules, and neither upload nor relaunch")
	}
	renewed, _ := secret("www")
	if out := e.previewed(2, "-f", e.proposal(renewed)).Stdout; !containsAll(out, "RELAUNCH", "+ upload Secret/portal/www-tls") || strings.Count(out, "upload") != 1 {
		t.Errorf("for one renewed Secret, the plan reads:\n%s", out)
	}
	for _, call := range e.DCOS.SecretCalls() {
		if call.Method != http.MethodGet {
			t.Errorf("the plan sent %s to secret %s", call.Method, call.Path)
		}
	}
	e.checkPlanComesTrue(func() {})
}

func TestPlanLaysFilesOverAClusterAndWritesNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	app, db := service{name: "app"}, service{name: "db", port: 5432, pool: "data"}
	web, broken := site("web", "web", app), ingress{name: "broken", config: "sise: 2", defaultBackend: "app"}
	e.apply(app, db, web, broken)
	e.checkPlanComesTrue(func() {})
	if err := os.RemoveAll(e.DataDir()); err != nil {
		t.Fatal(err)
	}
	restricted := e.identityFor("--companion-services=false")
	calls, versions := len(e.EdgeLB.Requests()), e.kubeVersions()

	// The files have no node ports, and an invalid object elsewhere is no error.
	if out := e.previewed(0, "-f", e.proposal(app, db, web)).Stdout; !containsAll(out, "Ingress/shop/broken: TranslationError", "2 pools in step") {
		t.Errorf("for what is applied already, the plan reads:\n%s", out)
	}
	if out := e.previewed(0, "--kubeconfig", restricted, "--decisions-configmap=default/other"); !strings.Contains(out.Stderr, "may not list ConfigMap default/other") {
		t.Errorf("without the right to read decisions, the plan says %q", out.Stderr)
	}
	cache, rival := service{name: "cache", port: 6379, pool: "data"}, site("a-rival", "web", app)
	rival.routes = web.routes
	if out := e.previewed(1, "-f", e.proposal(cache, rival)).Stdout; !containsAll(out,
		"TCP on port 6379 [relaunch]", "TCP to port "+preview.Placeholder, "Ingress/shop/a-rival: RouteConflict") {
		t.Errorf("for new objects, the plan reads:\n%s", out)
	}
	for _, args := range [][]string{{"-f", e.proposal(broken)}, {"--offline", "-f", e.proposal(broken)}} {
		if out := e.previewed(1, args...); !containsAll(out.Stdout, `did you mean "size"`) || !containsAll(out.Stderr, "1 invalid object: Ingress/shop/broken") {
			t.Errorf("for an invalid file, the plan reads:\n%s%s", out.Stdout, out.Stderr)
		}
	}

	for _, r := range e.EdgeLB.Requests()[calls:] {
		if r.Method != http.MethodGet {
			t.Errorf("the plan sent %s %s", r.Method, r.Path)
		}
	}
	if d := cmp.Diff(versions, e.kubeVersions()); d != "" {
		t.Errorf("the plan changed the cluster:\n%s", d)
	}
	if _, err := os.Stat(e.DataDir()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the plan made a data folder (%v)", err)
	}

	e.EdgeLB.SetOutage(true)
	if out := e.previewed(1); out.Stdout != "" || !strings.Contains(out.Stderr, "list Edge-LB's pools") {
		t.Errorf("without Edge-LB, the plan reads:\n%s%s", out.Stdout, out.Stderr)
	}
	e.previewed(0, "--offline", "--kubernetes-cluster-framework-name=", "--kubeconfig=/no/such/file", "-f", e.proposal(web))
}

// kubeVersions returns the resource version of each object that a daemon could
// write in the tests' namespace.
func (e *env) kubeVersions() map[string]string {
	e.t.Helper()
	versions := map[string]string{}
	for _, kind := range []events.Kind{events.KindIngress, events.KindService, events.KindSecret, "Event"} {
		list, err := resource(e.Cluster, kind).Namespace(testNamespace).List(e.t.Context(), metav1.ListOptions{})
		if err != nil {
			e.t.Fatal(err)
		}
		for _, obj := range list.Items {
			versions[string(kind)+"/"+obj.GetName()] = obj.GetResourceVersion()
		}
	}
	return versions
}
