package admission

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/text/display"
)

const (
	reviewPath = "/admissionrequests"
	// maxReview has room for two objects of the largest size that a server takes.
	maxReview = 8 << 20
	// maxValues bounds what it decodes to: "{}," can stand for hundreds of bytes.
	maxValues = 250_000
)

// Webhook answers from memory, so it works while Edge-LB is down. Its functions
// are called concurrently.
type Webhook struct {
	// Ours reports whether an object is edgesync's to serve.
	Ours func(events.Object) bool
	// PoolFor returns the pool of an object that names none, and whether the
	// live pools were known for that.
	PoolFor func(events.Object) (name string, certain bool)
	// DklbRuns reports whether dklb is the one that serves the objects.
	DklbRuns func() bool
	// Breaches, if set, returns what the tenant policy refuses, and may refuse.
	Breaches func(events.Object) (faults, warnings []string)
	// DryRun turns refusals into warnings, and records nothing.
	DryRun bool
	Log    zerolog.Logger
}

// Handler returns the routes that dklb's registration and health checks call.
func (w *Webhook) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	mux.HandleFunc("POST "+reviewPath, w.serve)
	return mux
}

func (w *Webhook) serve(out http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(out, r.Body, maxReview))
	if _, large := errors.AsType[*http.MaxBytesError](err); large || bytes.Count(body, []byte(",")) >= maxValues {
		http.Error(out, fmt.Sprintf("the review is larger than the limit of %d MiB or %d values; make the object smaller", maxReview>>20, maxValues),
			http.StatusRequestEntityTooLarge)
		return
	}
	// The two versions differ in nothing but their name.
	var review admissionv1.AdmissionReview
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	knownVersion := review.APIVersion == "admission.k8s.io/v1" || review.APIVersion == "admission.k8s.io/v1beta1"
	if err != nil || review.Request == nil || !knownVersion {
		http.Error(out, "send the JSON of an AdmissionReview request, in admission.k8s.io/v1 or v1beta1", http.StatusBadRequest)
		return
	}
	out.Header().Set("Content-Type", "application/json")
	answer := admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: w.answer(review.Request)}
	_ = json.NewEncoder(out).Encode(answer) // only a caller that has gone makes it fail
}

func (w *Webhook) answer(req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: req.UID, Allowed: true}
	obj, old, concerned := w.objects(req)
	if !concerned {
		return response
	}
	v := w.judge(obj, old)
	if w.Breaches != nil && len(v.faults) == 0 {
		v = w.applyPolicy(v, obj, old, gjson.GetBytes(req.Object.Raw, "metadata.name").Str != "")
	}
	if w.DryRun {
		v = verdict{warnings: append(v.warnings, v.faults...)}
	}
	for _, warning := range v.warnings {
		response.Warnings = append(response.Warnings, display.Text(warning))
	}
	switch {
	case len(v.faults) > 0:
		const most = 10
		if len(v.faults) > most {
			v.faults = append(v.faults[:most], fmt.Sprintf("There are %d more", len(v.faults)-most))
		}
		message := display.Text(strings.Join(v.faults, ". "))
		response.Allowed = false
		response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: message}
		w.Log.Info().Stringer("object", obj.Ref).Str("reason", message).Msg("admission refused")
	case v.config != "":
		response.Patch, response.PatchType = patch(req.Object.Raw, v.config), new(admissionv1.PatchTypeJSONPatch)
	}
	return response
}

// objects returns a request's object and, if that was ours too, its last
// version. What is not ours, is being deleted or cannot be read is let through.
func (w *Webhook) objects(req *admissionv1.AdmissionRequest) (obj events.Object, old *events.Object, concerned bool) {
	isWrite := req.Operation == admissionv1.Create || req.Operation == admissionv1.Update
	terminating := req.Operation == admissionv1.Update && gjson.GetBytes(req.OldObject.Raw, "metadata.deletionTimestamp").Str != ""
	if !isWrite || req.SubResource != "" || terminating {
		return obj, nil, false
	}
	obj, err := kube.Decode(req.Object.Raw)
	obj.Namespace = cmp.Or(obj.Namespace, req.Namespace)
	if err != nil || !w.Ours(obj) {
		return obj, nil, false
	}
	if obj.Name == "" {
		// The server makes a name up later. Two such objects need two pools.
		obj.Name = gjson.GetBytes(req.Object.Raw, "metadata.generateName").Str + string(req.UID)
	}
	if before, err := kube.Decode(req.OldObject.Raw); err == nil && w.Ours(before) {
		old = &before
	}
	return obj, old, true
}

// patch returns the JSON patch that sets dklb-config in an object.
func patch(object []byte, config string) []byte {
	var path, value = "/metadata/annotations", any(map[string]string{annotation.ConfigKey: config})
	if gjson.GetBytes(object, "metadata.annotations").IsObject() {
		path = path + "/" + strings.ReplaceAll(annotation.ConfigKey, "/", "~1")
		value = config
	}
	data, _ := json.Marshal([]map[string]any{{"op": "add", "path": path, "value": value}}) // strings always encode
	return data
}
