package main

import (
	"encoding/base64"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

var installArgs = []string{
	"manifests", "--image=edgesync:test", "--kubernetes-version=1.19", "--kubernetes-cluster-framework-name=dev/k8s",
	"--edgelb-host=127.0.0.1:1", "--dcos-url=http://127.0.0.1:1",
}

func printManifests(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := execute(t.Context(), slices.Concat(installArgs, args), &stdout, &stderr); code != 0 {
		t.Fatalf("manifests %q: %s", args, &stderr)
	}
	return stdout.String()
}

// podVariables returns them as the process gets them.
func podVariables(t *testing.T, manifests string) map[string]string {
	t.Helper()
	variables := map[string]string{}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if !strings.HasPrefix(document, "kind: StatefulSet") {
			continue
		}
		var set appsv1.StatefulSet
		if err := yaml.UnmarshalStrict([]byte(document), &set); err != nil {
			t.Fatal(err)
		}
		for _, v := range set.Spec.Template.Spec.Containers[0].Env {
			variables[v.Name] = strings.NewReplacer("$$", "$", "$(", "<expanded>").Replace(v.Value)
		}
	}
	return variables
}

// caWithKey returns a value for --admission-tls-ca-bundle, and what of it is public.
func caWithKey() (both, public string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("s3cret")})
	return base64.StdEncoding.EncodeToString(slices.Concat(key, certificate)), base64.StdEncoding.EncodeToString(certificate)
}

func TestManifestsKeepUsersTextAsText(t *testing.T) {
	for _, text := range []string{
		"yes", "No", "n", "null", "~", "1.20", "0x10", "1:30", "<<", "a: b # c", "- [x]", `"'\`, " lead\n---\nkind: Pod\n", "tab\there",
		"$(EDGESYNC_POD_NAME) $$ $", "é\u0085\u2028\ufeff\x7f\x1b[2J😀", strings.Repeat("long words ", 40),
	} {
		printed := printManifests(t, "--edgelb-path="+text)
		if got := podVariables(t, printed)["EDGESYNC_EDGELB_PATH"]; got != text {
			t.Errorf("the pod gets %q for %q", got, text)
		}
		if strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && r < ' ' || r >= 0x7f && r < 0xa0 }) {
			t.Errorf("with %q, a control character is printed", text)
		}
	}
}

func TestManifestsHandOnEverySetting(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.yaml")
	const settings = "retention: 90d\npage-hosts: a.test,b.test\nfinalizers: yes\nresync-period: 30s\nhold-removals-count: 3\ndefault-backend: ''\n" +
		"namespaces: shop,team-*\npolicy: {rules: [{namespaces: [shop], pools: [edge], hosts: ['*.shop.test']}]}\n"
	if err := os.WriteFile(config, []byte(settings+"kubeconfig: /etc/master.conf\ndata-dir: /srv/master\npod-name: master-1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	values := func(args ...string) map[string]string {
		flags := newRun().Flags()
		if err := flags.Parse(args); err != nil {
			t.Fatal(err)
		}
		if err := fillFlags(flags, flags); err != nil {
			t.Fatal(err)
		}
		all := map[string]string{}
		flags.VisitAll(func(f *pflag.Flag) { all[f.Name] = f.Value.String() })
		return all
	}
	want := values(append(installArgs[3:], "--config", config)...)
	want["config"], want["kubeconfig"], want["data-dir"], want["pod-name"], want["metrics-listen"] = "", "", defaultDataDir, "", ":10250"

	for name, value := range podVariables(t, printManifests(t, "--config", config)) {
		t.Setenv(name, value)
	}
	if diff := cmp.Diff(want, values()); diff != "" {
		t.Errorf("the pod's settings (-want +got):\n%s", diff)
	}
}

func TestManifestsCarryAPolicyFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(file, []byte("rules:\n  - namespaces: [shop] # ours\n    pools: [edge]\n    hosts: ['*.shop.test']\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	inPod := podVariables(t, printManifests(t, "--policy", file))["EDGESYNC_POLICY"]
	want, _, errFile := readPolicy(file)
	got, _, errPod := readPolicy(inPod)
	if diff := cmp.Diff(want, got); diff != "" || errFile != nil || errPod != nil || inPod == file {
		t.Errorf("the pod has %q: %v, %v (-want +got):\n%s", inPod, errFile, errPod, diff)
	}
}

func TestManifestsPrintNoCredential(t *testing.T) {
	both, public := caWithKey()
	t.Setenv("EDGESYNC_EDGELB_BEARER_TOKEN", "s3cret")
	printed := printManifests(t, "--service-account-file=/s3cret.json", "--dcos-ca-file=/s3cret.pem", "--webhook", "--admission-tls-ca-bundle="+both, "-n", "lb")
	if strings.Contains(printed, "s3cret") || strings.Contains(printed, both) {
		t.Errorf("a credential is printed:\n%s", printed)
	}
	for _, want := range []string{
		public, "kubectl create namespace lb", "must be for edgesync-webhook.lb.svc",
		"-n lb create secret generic edgesync --from-file=dcos-ca-file=FILE --from-file=edgelb-bearer-token-file=FILE --from-file=service-account-file=FILE",
		"-n lb create secret generic edgesync-webhook --from-file=tls.crt=FILE --from-file=tls.key=FILE",
	} {
		if !strings.Contains(printed, want) {
			t.Errorf("%q is not in:\n%s", want, printed)
		}
	}
	if strings.Contains(printed, "[mutatingwebhookconfigurations]") {
		t.Error("the pods may write webhooks, although theirs is among the manifests")
	}
}

func TestManifestsLetThePodsReachAnArchiveInS3(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "s3cret-id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s3cret")
	if printed := printManifests(t); strings.Contains(printed, "AWS_") {
		t.Errorf("pods with no archive get settings for S3:\n%s", printed)
	}

	printed := printManifests(t, "--archive=s3://audit/prod")
	if strings.Contains(printed, "s3cret") || !strings.Contains(printed, "create secret generic edgesync --from-file=aws-credentials=FILE") {
		t.Errorf("a credential is printed, or none is asked for:\n%s", printed)
	}
	inPod := podVariables(t, printed)
	for name, want := range map[string]string{
		"AWS_ENDPOINT_URL":            "http://127.0.0.1:1",
		"AWS_REGION":                  "eu-west-1",
		"AWS_SHARED_CREDENTIALS_FILE": "/etc/edgesync/secrets/edgesync/aws-credentials",
	} {
		if inPod[name] != want {
			t.Errorf("%s is %q in the pod, want %q", name, inPod[name], want)
		}
	}

	for _, endpoint := range []string{"http://me:s3cret@127.0.0.1:1", "http://127.0.0.1:1?key=s3cret"} {
		t.Setenv("AWS_ENDPOINT_URL", endpoint)
		var out strings.Builder
		code := execute(t.Context(), slices.Concat(installArgs, []string{"--archive=s3://audit/prod"}), &out, &out)
		if code != 1 || strings.Contains(out.String(), "s3cret") || !strings.Contains(out.String(), "AWS_ENDPOINT_URL") {
			t.Errorf("%s gives code %d and:\n%s", endpoint, code, &out)
		}
	}
}

func TestManifestsFollowTheClustersVersion(t *testing.T) {
	ca, _ := caWithKey()
	since := map[string]string{
		"apiVersion: admissionregistration.k8s.io/v1\n": "1.16", "startupProbe:": "1.18", "seccompProfile:": "1.19",
		"apiVersion: policy/v1\n": "1.21", "unhealthyPodEvictionPolicy:": "1.27",
		"kind: IngressClass\n": "1.18", "apiVersion: networking.k8s.io/v1\n": "1.19",
	}
	for _, version := range []string{"1.15", "1.16", "1.17", "1.18", "1.19", "1.20", "1.21", "1.26", "1.27", "1.34"} {
		printed := printManifests(t, "--kubernetes-version=v"+version+".2-mke", "--webhook", "--admission-tls-ca-bundle="+ca, "--pod-monitor")
		for text, first := range since {
			if has := strings.Contains(printed, text); has != (version >= first) {
				t.Errorf("for %s, having %q is %v", version, text, has)
			}
		}
		if !strings.Contains(printed, "kind: PodMonitor") || !strings.Contains(printed, "jobLabel: app.kubernetes.io/instance\n") {
			t.Errorf("for %s there is no PodMonitor that makes each installation a job", version)
		}
	}
}

func TestManifestsPrintTheClassAndTheRightsOfCompanions(t *testing.T) {
	const class, sets, services = "kind: IngressClass", "[statefulsets]", "[create, update, delete]"
	for flag, want := range map[string]map[string]bool{
		"--name=edgesync":            {"name: edgelb\n": true, "controller: edgesync.dcos.io/controller\n": true, "is-default-class": false, sets: true, services: true},
		"--companion-services=false": {class: true, sets: false, services: false},
		"--ingress-class=inner":      {"name: inner\n": true, "controller: edgesync.dcos.io/controller/inner\n": true, sets: false, services: true},
		"--dry-run":                  {class: false, sets: true, services: false},
	} {
		printed := printManifests(t, flag)
		for text, wanted := range want {
			if strings.Contains(printed, text) != wanted {
				t.Errorf("with %s, having %q is %v", flag, text, !wanted)
			}
		}
	}
}

func TestRBACOnlyPrintsTheClassForAKnownVersion(t *testing.T) {
	for version, want := range map[string]bool{"": false, "1.17": false, "1.34": true} {
		var stdout, stderr strings.Builder
		args := slices.Concat([]string{"manifests", "--rbac-only", "--kubernetes-version=" + version}, installArgs[3:])
		if code := execute(t.Context(), args, &stdout, &stderr); code != 0 || strings.Contains(stdout.String(), "kind: IngressClass") != want {
			t.Errorf("for version %q: code %d, and\n%s%s", version, code, &stdout, &stderr)
		}
	}
}

func TestManifestsExplainBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"--image=":                  "--image is required",
		"--image=https://x/y":       "no scheme",
		"--kubernetes-version=":     "give --kubernetes-version",
		"--kubernetes-version=new":  "such as 1.19",
		"--kubernetes-version=1.14": "needs Kubernetes 1.15",
		"--name=Edge":               `--name "Edge"`,
		"--namespace=a/b":           `--namespace "a/b"`,
		"--user=admin":              "goes with --rbac-only",
		"--rbac-only":               "--image is about pods",
		"--replicas=0":              "at least 1",
		"--storage-size=5":          "such as 5Gi",
		"--manifests=routes":        "needs nothing in a cluster",
		"--webhook":                 "needs --admission-tls-ca-bundle",
		"--resync-period=1ms":       "--resync-period",
		"--edgelb-path=\xff":        "UTF-8",
		"--metrics-listen=:80":      "a port from 1024",
		"--metrics-listen=:9747":    "both have port 9747",
		"--listen=192.0.2.1:9747":   "a pod has no such address",

		"--dcos-url=https://me:s3cret@127.0.0.1:1":                "no user, password",
		"--default-backend-service --default-backend=shop/web:80": "a Service of its own in kube-system",
		"--leader-elect=false --replicas=2":                       "all would write",
		"--webhook --feature-gates=ServeAdmissionWebhook=false":   "switches it off",
	} {
		var stdout, stderr strings.Builder
		code := execute(t.Context(), slices.Concat(installArgs, strings.Fields(args)), &stdout, &stderr)
		if said := stderr.String(); code != 1 || stdout.Len() > 0 || !strings.Contains(said, want) || strings.Contains(said, "s3cret") {
			t.Errorf("%q: code %d, %d bytes of output and %q; want 1, none and %q", args, code, stdout.Len(), said, want)
		}
	}
}
