package admission

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/source/kube"
)

func quoted(text string) []byte {
	data, _ := json.Marshal(text)
	return data
}

func service(config string) string {
	annotations := ""
	if config != "" {
		annotations = fmt.Sprintf(`,"annotations":{%q:%s}`, annotation.ConfigKey, quoted(config))
	}
	return `{"apiVersion":"v1","kind":"Service","metadata":{"name":"db"` + annotations + `},"spec":{"type":"LoadBalancer","ports":[{"port":5432}]}}`
}

func ingress(api, config, host, path string) string {
	backend := `{"serviceName":"web","servicePort":80}`
	if api == kube.NetworkingV1 {
		backend = `{"service":{"name":"web","port":{"number":80}}}`
	}
	return fmt.Sprintf(`{"apiVersion":%q,"kind":"Ingress","metadata":{"name":"web","annotations":{%q:"edgelb",%q:%s}},
		"spec":{"rules":[{"host":%q,"http":{"paths":[{"path":%q,"backend":%s}]}}]}}`,
		api, annotation.ClassKey, annotation.ConfigKey, quoted(config), host, path, backend)
}

// newWebhook returns one beside which dklb runs.
func newWebhook() *Webhook {
	return &Webhook{
		Ours: func(obj events.Object) bool {
			return len(kinds.Select([]events.Object{obj}, events.Settings{}, nil)) > 0
		},
		PoolFor:  func(obj events.Object) (string, bool) { return "cloud--" + obj.Name, true },
		DklbRuns: func() bool { return true },
	}
}

// review returns the response, and dklb-config as it would be stored.
func review(t *testing.T, w *Webhook, version, old, next string) (*admissionv1.AdmissionResponse, string) {
	t.Helper()
	operation := "UPDATE"
	if old == "" {
		operation = "CREATE"
	}
	body := fmt.Sprintf(`{"apiVersion":"admission.k8s.io/%s","kind":"AdmissionReview",
		"request":{"uid":"u1","namespace":"shop","operation":%q,"object":%s,"oldObject":%s}}`, version, operation, next, cmp.Or(old, "null"))
	out := httptest.NewRecorder()
	w.Handler().ServeHTTP(out, httptest.NewRequest(http.MethodPost, reviewPath, strings.NewReader(body)))
	var answer admissionv1.AdmissionReview
	if err := json.Unmarshal(out.Body.Bytes(), &answer); err != nil || answer.APIVersion != "admission.k8s.io/"+version || answer.Response.UID != "u1" {
		t.Fatalf("the answer is %d %s", out.Code, out.Body)
	}
	stored := []byte(next)
	if answer.Response.Patch != nil {
		p, err := jsonpatch.DecodePatch(answer.Response.Patch)
		if err == nil {
			stored, err = p.Apply(stored)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	obj, err := kube.Decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	return answer.Response, obj.Annotations[annotation.ConfigKey]
}

const cloud = `cloudProviderConfiguration: '{"aws":{"elbs":[{"name":"n","type":"NLB","listeners":[{"port":80,"linkFrontend":"f"}]}]}}'` + "\n"

func TestNameIsRecordedAndAllElseKept(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "name: cloud--db\n",
		"# mine\nsize: 2 # two":            "# mine\nsize: 2 # two\nname: cloud--db\n",
		"# name: old\n":                    "# name: old\nname: cloud--db\n",
		"  Size: '2'\r\n":                  "  Size: '2'\r\n  name: cloud--db\r\n",
		"---\nsize: 2\n...\n":              "---\nname: cloud--db\nsize: 2\n...\n",
		"name: null # later\nsize: 2\n":    "name: cloud--db # later\nsize: 2\n",
		"NAME:\nsize: 2\n":                 "NAME: cloud--db\nsize: 2\n",
		`{"size": 2}`:                      `{"name": "cloud--db","size": 2}`,
		`{"name": "", "size": 2}`:          `{"name": "cloud--db", "size": 2}`,
		"{}":                               `{"name": "cloud--db"}`,
		"null":                             "name: cloud--db",
		"strategies: {}\n":                 "strategies: {}\nname: cloud--db\n",
		"name: mine\n":                     "name: mine\n",
		cloud + "name: not-for-a-balancer": cloud + "name: cloud--db",
	} {
		if response, got := review(t, newWebhook(), "v1", "", service(text)); !response.Allowed || got != want {
			t.Errorf("%q became %q, want %q; the answer is %+v", text, got, want, response)
		}
	}
}

func TestEveryIngressAPIIsCheckedInBothReviewVersions(t *testing.T) {
	for _, version := range []string{"v1", "v1beta1"} {
		for _, api := range []string{kube.NetworkingV1, kube.NetworkingV1beta1, kube.ExtensionsV1beta1} {
			response, got := review(t, newWebhook(), version, "", ingress(api, "contraints: hostname:UNIQUE\nfrontends: {https: {}}\n", "a.test", "/a"))
			if !response.Allowed || !strings.HasSuffix(got, "name: cloud--web\n") || !strings.Contains(fmt.Sprint(response.Warnings), "correct the spelling") {
				t.Errorf("%s in %s: stored %q after %+v", api, version, got, response)
			}
			for want, object := range map[string]string{
				`did you mean "size"`:        ingress(api, "count: 2", "a.test", "/"),
				`host "a.test:80" is refuse`: ingress(api, "", "a.test:80", "/"),
				`path "/a b" is refused`:     ingress(api, "", "a.test", "/a b"),
			} {
				if response, _ := review(t, newWebhook(), version, "", object); response.Allowed || !strings.Contains(response.Result.Message, want) {
					t.Errorf("%s in %s: got %+v, want a refusal with %q", api, version, response, want)
				}
			}
		}
	}
}

func TestUpdatesWhileDklbRuns(t *testing.T) {
	const private = "name: a\nrole: '*'\n"
	deleting := func(object string) string {
		return strings.Replace(object, `"name"`, `"deletionTimestamp":"2020-01-01T00:00:00Z","name"`, 1)
	}
	nodePort := func(object string) string { return strings.Replace(object, "LoadBalancer", "NodePort", 1) }
	for _, tt := range []struct{ name, old, next, stored, refusal string }{
		{"sizes may change", service("name: a"), service("name: a\nsize: 3"), "name: a\nsize: 3", ""},
		{"the name may not", service("name: a"), service("name: b"), "", `name cannot change from "a" to "b"`},
		{"nor the role, by being left out", service(private), service("name: a"), "", `role cannot change from "*" to "slave_public"`},
		{"nor the network", service(private), service(private + "network: other"), "", `network cannot change from "dcos" to "other"`},
		{"dklb's defaults may be left out", service(private + "network: dcos\ncpus: 0.1"), service(private), private, ""},
		{"a dropped name comes back", service("name: '007'\nsize: 2"), service("size: 3\n"), "size: 3\nname: \"007\"\n", ""},
		{"so it does without the annotation", service("name: k--abcde"), service(""), "name: k--abcde\n", ""},
		{"a first cloud configuration moves it", service(private), service(cloud + "name: a"), cloud + "name: cloud--db", ""},
		{"and its name comes back too", service(cloud + "name: cloud--x"), service(cloud + "name: a"), cloud + "name: cloud--x", ""},
		{"a cloud configuration stays", service(cloud + "name: cloud--x"), service("name: cloud--x"), "", "cannot be removed"},
		{"an invalid object may get a label", service("sise: 2"), service("sise: 2"), "sise: 2", ""},
		{"or be mended", service("name: a\nrol: '*'"), service(private), private, ""},
		{"or be deleted", deleting(service("name: a")), deleting(service("sise: 2")), "sise: 2", ""},
		{"anything may leave", service("name: a"), nodePort(service("sise: 2")), "", ""},
		{"what joins has no past", nodePort(service("name: a")), service("name: b"), "name: b", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			response, stored := review(t, newWebhook(), "v1beta1", tt.old, tt.next)
			if response.Allowed != (tt.refusal == "") || response.Allowed && stored != tt.stored ||
				!response.Allowed && !strings.Contains(response.Result.Message, tt.refusal) {
				t.Errorf("stored %q after %+v, want %q", stored, response, tt.stored+tt.refusal)
			}
		})
	}
}

func TestWithoutDklbNothingIsAddedAndObjectsMayMove(t *testing.T) {
	const private = "name: a\nrole: '*'\n"
	w := newWebhook()
	w.DklbRuns = func() bool { return false }
	for _, tt := range []struct{ name, old, config, refusal string }{
		{"a new object gets no name", "", "", ""},
		{"a dropped name stays dropped", service("name: a"), "size: 2", ""},
		{"the name may change", service("name: a"), "name: b", ""},
		{"and the role with it", service(private), "name: b", ""},
		{"and the cloud configuration", service(cloud + "name: cloud--x"), "name: b", ""},
		{"also from a pool that was never named", service(""), private, ""},
		{"the role may not change within a pool", service(private), "name: a", "name another pool"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			response, stored := review(t, w, "v1", tt.old, service(tt.config))
			if response.Allowed != (tt.refusal == "") || stored != tt.config {
				t.Fatalf("stored %q after %+v", stored, response)
			}
			if !response.Allowed && !strings.Contains(response.Result.Message, tt.refusal) {
				t.Errorf("the refusal is %q, want %q", response.Result.Message, tt.refusal)
			}
		})
	}
}

func TestDklbIsToldThePoolOfOurAnnotation(t *testing.T) {
	named := strings.Replace(service("size: 2\n"), `"annotations":{`, `"annotations":{"`+annotation.PoolKey+`":"my-pool",`, 1)
	if response, stored := review(t, newWebhook(), "v1", "", named); stored != "size: 2\nname: my-pool\n" {
		t.Errorf("stored %q after %+v", stored, response)
	}
}

func TestNoGuessIsRecordedForAnObjectThatMayBeServed(t *testing.T) {
	w := newWebhook()
	w.PoolFor = func(events.Object) (string, bool) { return "a-guess", false }
	if response, stored := review(t, w, "v1", service(""), service("size: 2")); !response.Allowed || stored != "size: 2" {
		t.Errorf("stored %q after %+v", stored, response)
	}
}

func TestDryRunOnlyWarns(t *testing.T) {
	w := newWebhook()
	w.DryRun = true
	if response, _ := review(t, w, "v1", "", service("sise: 2")); !response.Allowed || len(response.Warnings) != 1 {
		t.Errorf("an invalid object got %+v", response)
	}
	if _, stored := review(t, w, "v1", "", service("")); stored != "" {
		t.Errorf("recorded %q", stored)
	}
}

func TestWhatIsNoReviewGetsAnExplanation(t *testing.T) {
	for _, body := range []string{"", "[", `{"apiVersion":"admission.k8s.io/v1"}`, `{"apiVersion":"v2","request":{}}`} {
		out := httptest.NewRecorder()
		newWebhook().Handler().ServeHTTP(out, httptest.NewRequest(http.MethodPost, reviewPath, strings.NewReader(body)))
		if out.Code != http.StatusBadRequest || !bytes.Contains(out.Body.Bytes(), []byte("AdmissionReview")) {
			t.Errorf("%q got %d %s", body, out.Code, out.Body)
		}
	}
}
