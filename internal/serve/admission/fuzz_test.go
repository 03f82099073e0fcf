package admission

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/source/kube"
)

func post(body string) *httptest.ResponseRecorder {
	out := httptest.NewRecorder()
	newWebhook().Handler().ServeHTTP(out, httptest.NewRequest(http.MethodPost, reviewPath, strings.NewReader(body)))
	return out
}

// FuzzReview requires an answer that an API server can use, whatever is sent.
func FuzzReview(f *testing.F) {
	for _, object := range []string{service("size: 2"), ingress(kube.NetworkingV1, "name: web", "shop.test", "/a(")} {
		f.Add(fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","request":{"uid":"u","operation":"UPDATE","object":%s,"oldObject":%s}}`, object, service("")))
	}
	f.Fuzz(func(t *testing.T, body string) {
		out := post(body)
		if out.Code == http.StatusBadRequest || out.Code == http.StatusRequestEntityTooLarge {
			return
		}
		var asked, answer admissionv1.AdmissionReview
		if json.Unmarshal([]byte(body), &asked) != nil || json.Unmarshal(out.Body.Bytes(), &answer) != nil ||
			answer.APIVersion != asked.APIVersion || answer.Response.UID != asked.Request.UID ||
			!answer.Response.Allowed && (answer.Response.Result.Message == "" || answer.Response.Patch != nil) {
			t.Errorf("the answer is %d %s", out.Code, out.Body)
		}
	})
}

// FuzzPatch requires that the webhook changes nothing but the pool's name, once.
func FuzzPatch(f *testing.F) {
	for _, config := range []string{"", "size: 2 # name: a\r\n", `{"name": "", "role": "*"}`, "  ---\n  null"} {
		f.Add(config)
	}
	f.Fuzz(func(t *testing.T, config string) {
		if !utf8.ValidString(config) {
			return
		}
		meaning := func(config string) (annotation.Config, error) {
			obj, _ := kube.Decode([]byte(service(config))) // review has decoded it
			c, err := annotation.Parse(&obj)
			c.Pool, c.Warnings = "", nil
			return c, err
		}
		response, stored := review(t, newWebhook(), "v1", "", service(config))
		want, err := meaning(config)
		if response.Allowed && err != nil {
			t.Fatalf("%q is admitted: %v", config, err)
		}
		if response.Patch == nil {
			return
		}
		if got, err := meaning(stored); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is stored as %q: %v", config, stored, err)
		}
		if again, _ := review(t, newWebhook(), "v1", service(stored), service(stored)); !again.Allowed || again.Patch != nil {
			t.Errorf("%q is stored as %q, which is then answered with %+v", config, stored, again)
		}
	})
}
