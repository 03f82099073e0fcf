package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func capturedCases(t *testing.T) []string {
	t.Helper()
	files := orFatal(filepath.Glob("testdata/dklb/*/pool.json"))(t)
	if len(files) != 8 {
		t.Fatalf("found %d captured cases, want 8", len(files))
	}
	for i := range files {
		files[i] = filepath.Base(filepath.Dir(files[i]))
	}
	return files
}

// inherit sets up what dklb left in a captured case. It returns the pool's name
// and the objects as they were captured.
func (e *env) inherit(name string) (pool string, objects []*unstructured.Unstructured) {
	e.t.Helper()
	manifest := string(orFatal(os.ReadFile(filepath.Join("testdata/dklb", name, "objects.yaml")))(e.t))
	doc := string(orFatal(os.ReadFile(filepath.Join("testdata/dklb", name, "pool.json")))(e.t))
	e.apply(rawManifest(manifest))
	for text := range strings.SplitSeq(manifest, "\n---\n") {
		obj := new(unstructured.Unstructured)
		if err := yaml.Unmarshal([]byte(text), obj); err != nil {
			e.t.Fatal(err)
		}
		objects = append(objects, obj)

		uid := string(obj.GetUID())
		if e.Cluster != nil {
			uid = string(e.current(obj).GetUID())
			doc = strings.ReplaceAll(doc, string(obj.GetUID()), uid)
		}
		entries, _, _ := unstructured.NestedSlice(obj.Object, "spec", "tls")
		for _, entry := range entries {
			tls := entry.(map[string]any)
			secret := newSecret(e.t, tls["secretName"].(string), tls["hosts"].([]any)[0].(string))
			secret.namespace = obj.GetNamespace()
			secret, _ = e.uploadAsDklb(uid, secret)
			e.apply(secret)
		}
	}
	e.putPool(doc)
	var named struct{ Name string }
	if err := json.Unmarshal([]byte(doc), &named); err != nil {
		e.t.Fatal(err)
	}
	return named.Name, objects
}

func (e *env) current(obj *unstructured.Unstructured) *unstructured.Unstructured {
	e.t.Helper()
	client := resource(e.Cluster, events.Kind(obj.GetKind())).Namespace(obj.GetNamespace())
	return orFatal(client.Get(e.t.Context(), obj.GetName(), metav1.GetOptions{}))(e.t)
}

// startMarathonApps gives the hand-made pool's own backends something to reach.
func (e *env) startMarathonApps() {
	e.t.Helper()
	tasks := []standin.Task{e.NodeTask()}
	for i, id := range []string{"/homepage", "/sales/crm"} {
		app := service{namespace: "marathon", name: filepath.Base(id), nodePort: 30901 + i}
		e.apply(app)
		tasks = append(tasks, standin.Task{ServiceID: id, IP: e.Node.IP(), Ports: map[string]int{"web": app.nodePort}})
	}
	if err := e.EdgeLB.SetTasks(tasks); err != nil {
		e.t.Fatal(err)
	}
}

// urlsAround returns requests that hit and that just miss each rule of a pool,
// on each of its HTTP frontends.
func urlsAround(pool *edgelbclient.Pool) (urls []string) {
	hosts, paths := []string{"unknown.example.net", "192.0.2.1"}, []string{"/", "/index.html", "/a/b/?c=d", "//"}
	for _, f := range pool.HAProxy.Frontends {
		for _, rule := range f.LinkBackend.Map {
			if host := rule.HostEq; host != "" {
				_, parent, _ := strings.Cut(host, ".")
				hosts = append(hosts, host, host+".", strings.ToUpper(host), "a."+host, "a"+host, parent)
			}
			if stem := strings.TrimRight(strings.TrimPrefix(rule.PathReg, "^"), ".*$"); stem != "" {
				paths = append(paths, stem, stem+"/", stem+"x", stem+"/x/y", stem+"?q=1", stem[:len(stem)-1], "/x"+stem, strings.ToUpper(stem))
			}
		}
	}
	for _, f := range pool.HAProxy.Frontends {
		for _, host := range hosts {
			// dklb's rules missed an SNI in upper case; see the test of differences.
			if f.Protocol == edgelbclient.TCP || f.Protocol == edgelbclient.HTTPS && host != strings.ToLower(host) {
				continue
			}
			for _, path := range paths {
				url := fmt.Sprintf("%s://%s:%d%s", strings.ToLower(string(f.Protocol)), host, f.Port(), path)
				urls = append(urls, url, defaultPort.ReplaceAllString(url, "/"))
			}
		}
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

var (
	defaultPort      = regexp.MustCompile(`:(80|443)/`)
	redirectToPort80 = regexp.MustCompile(`(Location:\[https://[^/]+):80/`)
)

// dialFrontend connects to a TCP frontend by name, which also finds one with a
// dynamic port. Each call of ask sends a line, and returns who answered.
func (e *env) dialFrontend(pool, frontend string) (ask func() string) {
	e.t.Helper()
	addr, open := e.EdgeLB.FrontendAddr(pool, frontend)
	if !open {
		e.t.Fatalf("pool %q has no frontend %q", pool, frontend)
	}
	conn := orFatal(net.Dial("tcp", addr))(e.t)
	e.t.Cleanup(func() { conn.Close() })
	answers := bufio.NewReader(conn)
	return func() string {
		e.t.Helper()
		_ = conn.SetDeadline(time.Now().Add(patience))
		orFatal(io.WriteString(conn, "hello\n"))(e.t)
		return strings.TrimSuffix(orFatal(answers.ReadString('\n'))(e.t), " hello\n")
	}
}

// recordAnswers sends a generous set of requests through a pool, and returns a
// check that each is still answered alike and that no open connection dropped.
func (e *env) recordAnswers(name string) (check func()) {
	e.t.Helper()
	pool := e.livePool(name)
	urls, held := urlsAround(pool), map[string]func() string{}
	ask := func() map[string]string {
		e.must(e.EdgeLB.Settle)
		answers := map[string]string{}
		for _, url := range urls {
			got := orFatal(e.Request(e.t.Context(), name, url))(e.t)
			if got.ServedBy == "" && got.Status != http.StatusTemporaryRedirect {
				e.t.Fatalf("%s reaches nobody, so it would show no change: %s", url, got)
			}
			// dklb's pools leave this header out over HTTP.
			if strings.HasPrefix(url, "http:") && got.Header.Get("X-Forwarded-Proto") == "http" {
				got.Header.Del("X-Forwarded-Proto")
			}
			answers[url] = fmt.Sprint(got.Status, got.Header, got.Body)
			if got.Certificate != nil {
				answers[url] += got.Certificate.SerialNumber.String()
			}
		}
		for _, f := range pool.HAProxy.Frontends {
			if f.Protocol != edgelbclient.TCP {
				continue
			}
			if held[f.Name] == nil {
				held[f.Name] = e.dialFrontend(name, f.Name)
			}
			answers["held "+f.Name], answers["new "+f.Name] = held[f.Name](), e.dialFrontend(name, f.Name)()
		}
		return answers
	}
	before := ask()
	for url, answer := range before {
		// dklb's redirect keeps the request's port, where nothing speaks TLS.
		before[url] = redirectToPort80.ReplaceAllString(answer, "$1/")
	}
	e.t.Logf("pool %q: %d requests", name, len(before))
	return func() {
		e.t.Helper()
		if diff := cmp.Diff(before, ask()); diff != "" {
			e.t.Errorf("pool %q answers otherwise (-dklb +edgesync):\n%s", name, diff)
		}
	}
}

func TestCapturedPoolsAreTakenOverUnnoticed(t *testing.T) {
	t.Parallel()
	for _, name := range capturedCases(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{dcos: name == "ingress-tls-redirect"})
			e.startMarathonApps()
			pool, _ := e.inherit(name)
			checkAnswers := e.recordAnswers(pool)
			e.run()
			e.waitLogged(0, events.PoolObserved, events.Ref{})
			e.waitIdle()
			checkAnswers()
			e.waitPools(pool)
			e.checkRelaunches(pool, 0)
			// Rules are spelt anew, and a cloud load balancer gets a note of its owner.
			// Any other pool of Services is left as it is.
			most := 1
			if strings.HasPrefix(name, "service") && name != "service-cloud-nlb" {
				most = 0
			}
			if n := len(e.EdgeLB.Writes()); n > most {
				t.Errorf("the takeover took %d writes", n)
			}

			e.stop()
			check := e.noWrites()
			e.run(quickResync)
			e.waitResyncs()
			check("at the second start")
		})
	}
}

func TestClusterIPServiceThatDklbMissedIsServedAsThePlanSays(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	pool, _ := e.inherit("ingress-paths")
	const url = "http://shop.example.com:8080/search"
	e.waitAnswer(pool, url, "kube-system/dklb:80")
	if out := e.previewed(2).Stdout; !containsAll(out, "+ Service/shop/search-twin", "~ backend dev.kubernetes01:shop:", "<new node port>") {
		t.Errorf("the plan reads:\n%s", out)
	}
	e.run()
	e.waitAnswer(pool, url, twinLabel("shop", "search"))
	e.checkRelaunches(pool, 0)
}

func TestHostsThatDklbMatchedByAccidentAreNotMatched(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	blog, _ := e.inherit("ingress-all-defaults")
	portal, _ := e.inherit("ingress-tls-redirect")
	const fallback = "kube-system/dklb:80"
	changes := []struct{ pool, url, before, after string }{
		{blog, "http://blog.example.com.example.net/", "blog/site:80", fallback},
		{blog, "http://blog-example.com/", "blog/site:80", fallback},
		{portal, "https://WWW.example.org/", fallback, "portal/ui:80"},
	}
	for _, c := range changes {
		e.checkAnswer(c.pool, c.url, c.before)
	}
	e.run()
	for _, c := range changes {
		e.waitAnswer(c.pool, c.url, c.after)
	}
}

// answerWithCapturedAddresses has a pool's metadata give the addresses of the
// captured statuses, in another order and letter case.
func (e *env) answerWithCapturedAddresses(pool *edgelbclient.Pool) {
	var frontends, balancers []string
	for _, f := range pool.HAProxy.Frontends {
		frontends = append(frontends, fmt.Sprintf(`{"name":%q,"endpoints":[
			{"port":1,"private":["198.51.100.9"],"public":["192.0.2.7"]},{"port":1,"private":["198.51.100.10"],"public":["192.0.2.7"]}]}`, f.Name))
	}
	for _, b := range pool.CloudProvider.AWS.ELBs {
		balancers = append(balancers, fmt.Sprintf(`{"dns":"%s.ELB.example","listeners":[{"linkFrontend":%q}]}`, b.Name, b.Listeners[0].LinkFrontend))
	}
	e.EdgeLB.Inject(standin.Fault{
		Path: "/v2/pools/" + pool.Name + "/metadata", Times: -1, Status: http.StatusOK, ContentType: "application/json",
		Body: fmt.Sprintf(`{"name":%q,"frontends":[%s],"aws":{"elbs":[%s]}}`, pool.Name, strings.Join(frontends, ","), strings.Join(balancers, ",")),
	})
}

func TestTakeoverOnARealServerLeavesStatusesAsDklbWroteThem(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, dcos: true})
	setStatus := func(obj *unstructured.Unstructured, status any) *unstructured.Unstructured {
		t.Helper()
		patch := orFatal(json.Marshal(map[string]any{"status": status}))(t)
		client := resource(e.Cluster, events.Kind(obj.GetKind())).Namespace(obj.GetNamespace())
		return orFatal(client.Patch(t.Context(), obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status"))(t)
	}
	var pools []string
	var owners []*unstructured.Unstructured
	for _, name := range capturedCases(t) {
		pool, objects := e.inherit(name)
		pools = append(pools, pool)
		e.answerWithCapturedAddresses(e.livePool(pool))
		for _, obj := range objects {
			if obj.GetAnnotations()[configAnnotation] != "" {
				owners = append(owners, setStatus(obj, obj.Object["status"]))
			}
		}
	}
	e.waitAnswer("portal", "https://login.example.org/", "portal/sso:8080")
	checkTools, checkPortal := e.recordAnswers("tools"), e.recordAnswers("portal")

	e.run(quickResync, "--status-addresses=all")
	e.waitResyncs()
	checkTools()
	checkPortal()
	e.waitPools(pools...)
	for _, pool := range pools {
		e.checkRelaunches(pool, 0)
	}
	for _, was := range owners {
		if is := e.current(was); is.GetResourceVersion() != was.GetResourceVersion() {
			t.Errorf("%s %s was written to:\n%s", was.GetKind(), was.GetName(), cmp.Diff(was, is))
		}
		setStatus(was, map[string]any{"loadBalancer": map[string]any{"ingress": nil}})
	}
	// That nothing was written does not yet show that it would be written alike.
	for _, was := range owners {
		e.eventually("dklb's status on "+was.GetName(), func(context.Context) error {
			if diff := cmp.Diff(was.Object["status"], e.current(was).Object["status"]); diff != "" {
				return fmt.Errorf("(-dklb +edgesync):\n%s", diff)
			}
			return nil
		})
	}
}
