package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// worldFlags returns the settings that lead a command to this world's stand-ins.
func (e *env) worldFlags() []string {
	flags := []string{
		"--kubernetes-cluster-framework-name", world.DefaultFramework,
		"--edgelb-host", strings.TrimPrefix(e.EdgeLB.URL(), "http://"), "--dcos-url", e.EdgeLB.URL(),
	}
	if e.DCOS != nil {
		flags = append(flags, "--dcos-url", e.DCOS.URL(), "--dcos-ca-file", e.Path("dcos-ca.pem"), "--service-account-file", e.Path("service-account.json"))
	}
	return flags
}

// installation returns the manifests for this world, whose server says its version.
func (e *env) installation(flags ...string) string {
	e.t.Helper()
	return e.output(slices.Concat([]string{"manifests", "--image", "edgesync:test", "--kubeconfig", e.Cluster.Kubeconfig()}, e.worldFlags(), flags)...)
}

// warnings collects those of an API server.
type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// lacks returns a place at which got does not have what want has, or "".
func lacks(got, want any, at string) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range want {
			if fault := lacks(fields[key], value, at+"."+key); fault != "" {
				return fault
			}
		}
		return ""
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			return at
		}
		for i := range want {
			if fault := lacks(items[i], want[i], fmt.Sprintf("%s[%d]", at, i)); fault != "" {
				return fault
			}
		}
		return ""
	}
	if got != want {
		return at
	}
	return ""
}

// tryCreate has the server check a document. An old one knows no strict mode and
// drops what it does not know, so its answer must hold every field.
func (e *env) tryCreate(document []byte) {
	e.t.Helper()
	var obj unstructured.Unstructured
	body := orFatal(yaml.YAMLToJSONStrict(document))(e.t)
	if err := obj.UnmarshalJSON(body); err != nil {
		e.t.Fatal(err)
	}
	path := "/apis/" + obj.GetAPIVersion()
	if obj.GetAPIVersion() == "v1" {
		path = "/api/v1"
	}
	if obj.GetNamespace() != "" {
		path += "/namespaces/" + obj.GetNamespace()
	}
	resource := strings.ToLower(obj.GetKind()) + "s"
	if obj.GetKind() == "IngressClass" {
		resource = "ingressclasses"
	}
	var warned warnings
	config := e.Cluster.RESTConfig()
	config.WarningHandler = &warned
	result := typedcorev1.NewForConfigOrDie(config).RESTClient().Post().AbsPath(path, resource).
		Param("dryRun", "All").Param("fieldValidation", "Strict").
		SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json").Body(body).Do(e.t.Context())
	answer, _ := result.Raw()
	if err := result.Error(); err != nil || len(warned) > 0 {
		e.t.Errorf("%s %s: error %v, warnings %q", obj.GetKind(), obj.GetName(), err, warned)
		return
	}
	var sent, stored any
	_, _ = json.Unmarshal(body, &sent), json.Unmarshal(answer, &stored)
	if at := lacks(stored, sent, obj.GetKind()); at != "" {
		e.t.Errorf("the server has dropped or changed %s", at)
	}
}

func TestPrintedManifestsAreAccepted(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		// From 1.23 on, this draws a warning for a workload that is not hardened.
		e.apply(rawManifest(`{apiVersion: v1, kind: Namespace, metadata: {name: hardened, labels: {pod-security.kubernetes.io/warn: restricted}}}`))
		hook, _ := e.webhookFlags()
		everything := append(slices.Clip(hook), "--admission-listen=:8443", "--admission-failure-policy=fail", "--finalizers", companionsFlag,
			"--service-account-file=account.json", "--default-backend-service", "--storage-class=fast", "--replicas=3")
		manifests := []string{
			e.installation("--name=plain", "-n", "hardened"),
			e.installation(append(everything, "--name=full", "-n", "hardened")...),
			e.output("manifests", "--rbac-only", "--name=master"),
		}
		if e.Cluster.Version() == tools.OldKubernetes {
			// It still serves all that 1.15 does.
			manifests = append(manifests, e.installation(append(everything, "--name=oldest", "--kubernetes-version=1.15")...))
		}
		var kinds []string
		for document := range strings.SplitSeq(strings.Join(manifests, "---\n"), "\n---\n") {
			e.tryCreate([]byte(document))
			var meta metav1.TypeMeta
			_ = yaml.Unmarshal([]byte(document), &meta)
			kinds = append(kinds, meta.Kind)
		}
		slices.Sort(kinds)
		want := "ClusterRole ClusterRoleBinding IngressClass MutatingWebhookConfiguration PodDisruptionBudget Role RoleBinding Secret Service ServiceAccount StatefulSet"
		if e.Cluster.Version() == tools.OldKubernetes {
			want = strings.Replace(want, " IngressClass", "", 1)
		}
		if got := strings.Join(slices.Compact(kinds), " "); got != want {
			t.Errorf("the kinds are %s, want %s", got, want)
		}
	})
}

// asKubelet returns the variables of a pod's container, with each volume laid out
// below root. files holds the source of each key of a Secret.
func asKubelet(t *testing.T, pod corev1.PodSpec, root string, files map[string]string) (variables []string) {
	t.Helper()
	container := pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		dir := filepath.Join(root, mount.MountPath)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		for _, volume := range pod.Volumes {
			if volume.Name != mount.Name || volume.Secret == nil {
				continue
			}
			for _, item := range volume.Secret.Items {
				if err := os.Symlink(files[volume.Secret.SecretName+"/"+item.Key], filepath.Join(dir, item.Path)); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	for _, v := range container.Env {
		value := strings.ReplaceAll(v.Value, "$$", "$")
		switch {
		case v.ValueFrom != nil && v.ValueFrom.FieldRef.FieldPath == "metadata.name":
			value = "pod-0"
		case slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(value, m.MountPath) }):
			value = filepath.Join(root, value)
		case slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return value == fmt.Sprint(":", p.ContainerPort) }):
			value = "127.0.0.1:0" // in place of a network of the pod's own
		}
		variables = append(variables, v.Name+"="+value)
	}
	return variables
}

func TestPrintedContainerRunsUnderItsServiceAccount(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, dcos: true})
	hook, _ := e.webhookFlags()
	printed := e.installation(append(hook, "--name=pods", "--admission-listen=:8443", "--default-backend-service", "--log-format=json",
		"--feature-gates=RegisterAdmissionWebhook=false", "--min-write-interval=50ms", "--min-relaunch-interval=50ms")...)
	const user = "system:serviceaccount:kube-system:pods"
	e.applyRights(user, printed)
	defer e.remove(rawManifest(printed))
	var set *appsv1.StatefulSet
	e.must(func(ctx context.Context) (err error) {
		set, err = e.Cluster.Client().AppsV1().StatefulSets("kube-system").Get(ctx, "pods", metav1.GetOptions{})
		return err
	})

	// A kubeconfig stands in for the token that a kubelet would mount.
	pod, container := set.Spec.Template.Spec, set.Spec.Template.Spec.Containers[0]
	variables := append(asKubelet(t, pod, e.Path("pod"), map[string]string{
		"pods/service-account-file": e.Path("service-account.json"), "pods/dcos-ca-file": e.Path("dcos-ca.pem"),
		"pods-webhook/tls.crt": e.Path("hook.crt"), "pods-webhook/tls.key": e.Path("hook.key"),
	}), "EDGESYNC_LISTEN=127.0.0.1:0", "EDGESYNC_KUBECONFIG="+orFatal(e.Cluster.UserKubeconfig(user))(t), "GORACE=atexit_sleep_ms=0")
	if !slices.Contains(variables, "EDGESYNC_DCOS_URL="+e.DCOS.URL()) || !slices.Contains(variables, "EDGESYNC_EDGELB_HOST="+strings.TrimPrefix(e.EdgeLB.URL(), "http://")) {
		t.Fatalf("the container would leave loopback: %q", variables)
	}
	e.daemon = orFatal(e.StartDaemonAs(func(cmd *exec.Cmd) { cmd.Args, cmd.Env = append(cmd.Args[:1], container.Args...), variables }))(t)
	e.must(e.daemon.WaitReady)

	web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
	e.apply(web, secret, secured(site("store", "edge", web), secret))
	e.waitCertificate("edge", "store.test", secret, web)
	e.waitAnswer("edge", "http://other.test/", world.Label("kube-system", "pods-default-backend", 80))
	for _, name := range []string{"metrics", "default-backend", "admission"} {
		if e.listenerAddress(name) == "" {
			t.Errorf("nothing listens for %s", name)
		}
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		answer := orFatal(http.Get("http://" + e.listenerAddress(probe.HTTPGet.Port.StrVal) + probe.HTTPGet.Path))(t) //nolint:bodyclose // it is closed below
		answer.Body.Close()
		if answer.StatusCode != http.StatusOK {
			t.Errorf("%s answers %s", probe.HTTPGet.Path, answer.Status)
		}
	}

	// As under "kubectl exec".
	doctor := exec.CommandContext(t.Context(), binary, "doctor", "--timeout", patience.String())
	doctor.Env = variables
	if out, _ := doctor.CombinedOutput(); !containsAll(string(out), "that these settings need are granted", "a daemon is running on it", "created a test secret") {
		t.Errorf("doctor says:\n%s", out)
	}
	e.stop()
}
