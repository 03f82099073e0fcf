package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/browser"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// auditedEnv has an API server with the audit policy of the auditors' guide.
func auditedEnv(t *testing.T, version string) (e *env, auditLog string) {
	guide := orFatal(os.ReadFile("../docs/auditors/history.md"))(t)
	policy := regexp.MustCompile("(?s)```yaml\n(apiVersion: audit.*?)```").FindSubmatch(guide)
	if policy == nil {
		t.Fatal("the guide has no audit policy")
	}
	dir := t.TempDir()
	policyFile, auditLog := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	if err := os.WriteFile(policyFile, policy[1], 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--audit-policy-file=" + policyFile, "--audit-log-path=" + auditLog}
	return newEnv(t, setup{kubernetes: version, ownCluster: true, apiServerFlags: flags}), auditLog
}

// clientOf returns the client of an administrator, who may act as another one.
func (e *env) clientOf(user, impersonated string) *dynamic.DynamicClient {
	kubeconfig := orFatal(e.Cluster.UserKubeconfig(user, "system:masters"))(e.t)
	config := orFatal(clientcmd.BuildConfigFromFlags("", kubeconfig))(e.t)
	config.WarningHandler = rest.NoWarnings{}
	if impersonated != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: impersonated, Groups: []string{"system:masters"}}
	}
	return dynamic.NewForConfigOrDie(config)
}

func TestGuarantee13AuditLogNamesTheUserBehindEachChange(t *testing.T) {
	t.Parallel()
	for _, version := range tools.KubernetesVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			testAttribution(t, version)
		})
	}
}

func testAttribution(t *testing.T, version string) {
	e, auditLog := auditedEnv(t, version)
	red, green := service{name: "red"}, service{name: "green"}
	e.apply(red, green)
	e.run()

	ingresses := schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"}
	backend := "{service: {name: %s, port: {number: 80}}}"
	if version == tools.OldKubernetes {
		ingresses.Version = "v1beta1"
		backend = "{serviceName: %s, servicePort: 80}"
	}
	as := func(user, impersonated string) dynamic.ResourceInterface {
		return e.clientOf(user, impersonated).Resource(ingresses).Namespace(testNamespace)
	}
	text := func(metadata, host, to string) []byte {
		return orFatal(yaml.YAMLToJSON(fmt.Appendf(nil, `{apiVersion: %s, kind: Ingress,
			metadata: {%s, annotations: {%s: edgelb, %s: "name: web"}},
			spec: {rules: [{host: %s, http: {paths: [{path: /cart, pathType: Prefix, backend: %s}]}}]}}`,
			ingresses.GroupVersion(), metadata, classAnnotation, configAnnotation, host, fmt.Sprintf(backend, to))))(t)
	}
	create := func(user, metadata, host string) events.Ref {
		object := new(unstructured.Unstructured)
		e.must(func(context.Context) error { return object.UnmarshalJSON(text(metadata, host, "red")) })
		created := orFatal(as(user, "").Create(t.Context(), object, metav1.CreateOptions{}))(t)
		return events.Ref{Kind: events.KindIngress, Namespace: testNamespace, Name: created.GetName()}
	}
	patch := func(user string, body []byte, options metav1.PatchOptions) error {
		_, err := as(user, "").Patch(t.Context(), "storefront", types.MergePatchType, body, options)
		return err
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The server writes a request's line after it has answered.
	waitAudited := func(user string) {
		e.eventually(user+" in the audit log", func(context.Context) error {
			if !strings.Contains(string(orFatal(os.ReadFile(auditLog))(t)), `"username":"`+user+`"`) {
				return os.ErrNotExist
			}
			return nil
		})
	}
	dryRun := []string{metav1.DryRunAll}

	front := create("alice", "name: storefront, finalizers: [example.com/hold]", "shop.example")
	added := e.waitLogged(0, events.ObjectAdded, front)
	e.waitAnswer("web", cartURL, red.label())

	// Mallory changes nothing: a dry run, a refused request, and a repeat.
	toGreen := text("name: storefront", "shop.example", "green")
	must(patch("mallory", toGreen, metav1.PatchOptions{DryRun: dryRun}))
	if patch("mallory", text("name: storefront", "no_host", "green"), metav1.PatchOptions{}) == nil {
		t.Fatal("the server took an invalid host")
	}
	must(patch("bob", toGreen, metav1.PatchOptions{FieldManager: "alice"}))
	waitAudited("bob")
	must(patch("mallory", toGreen, metav1.PatchOptions{}))
	edited := e.waitLogged(added.Seq, events.ObjectChanged, front)
	e.waitAnswer("web", cartURL, green.label())
	e.waitIdle()
	e.waitVerdicts()
	served := fmt.Sprint(e.head())

	must(as("mallory", "").Delete(t.Context(), front.Name, metav1.DeleteOptions{DryRun: dryRun}))
	must(as("carol", "deployer").Delete(t.Context(), front.Name, metav1.DeleteOptions{}))
	waitAudited("carol")
	must(as("mallory", "").Delete(t.Context(), front.Name, metav1.DeleteOptions{}))
	must(patch("mallory", []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}))
	deleted := e.waitLogged(edited.Seq, events.ObjectDeleted, front)

	// The sandbox has no controller to empty a namespace, so the test does.
	generated := create("dave", "generateName: promo-", "promo.example")
	addedGenerated := e.waitLogged(deleted.Seq, events.ObjectAdded, generated)
	namespaces := e.clientOf("erin", "").Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})
	must(namespaces.Delete(t.Context(), testNamespace, metav1.DeleteOptions{}))
	must(as("namespace-controller", "").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	swept := e.waitLogged(addedGenerated.Seq, events.ObjectDeleted, generated)
	waitAudited("namespace-controller")

	// One version shows it beside the daemon, and the other with none.
	if version == tools.OldKubernetes {
		e.stop()
	}
	e.output("attribute", auditLog)
	holds := func(want string, args ...string) {
		t.Helper()
		if got := e.output(args...); !strings.Contains(got, want) || strings.Contains(got, "mallory") {
			t.Errorf("edgesync %q lacks %q, or names mallory:\n%s", args, want, got)
		}
	}
	holds("appended 0 attributions", "attribute", auditLog, auditLog)
	for seq, want := range map[events.Seq]string{
		added.Seq:          "  by user alice",
		edited.Seq:         "  by user bob",
		deleted.Seq:        "  by user carol impersonating deployer",
		addedGenerated.Seq: "  by user dave",
		swept.Seq:          "  by user namespace-controller (erin had deleted the namespace)",
	} {
		holds(want, "log", "--since", fmt.Sprint(seq), "--until", fmt.Sprint(seq))
	}
	holds("storefront changed by user bob", "why", cartURL, "--at", served)
	holds("storefront added by user alice", "history", "web")
	holds(`"user":"bob"`, "log", "--until", served, "-o", "json")
	holds("by user bob", "export", "--until", served, "-o", "csv")
	holds(`"user":"carol"`, "export")
	e.output("verify")
	if version == tools.NewKubernetes {
		holds(`by user bob (the client calls itself "alice")`, "why", cartURL, "--at", served)
		for _, page := range []string{"/event?seq=" + fmt.Sprint(edited.Seq), "/log?at=" + served, "/pool?pool=web"} {
			_, body, err := e.daemon.Get(t.Context(), page)
			if err != nil || !strings.Contains(body, "by user bob") {
				t.Errorf("%s does not name bob (%v):\n%s", page, err, body)
			}
		}
		tab := browser.Start(t)
		tab.Open(orFatal(e.daemon.URL())(t) + "/search?q=storefront")
		tab.Wait(browser.Shows(".history", "deleted by user carol impersonating deployer") + " && " + browser.Shows(".history", "changed by user bob"))
	}
}
