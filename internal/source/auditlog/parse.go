package auditlog

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	fastjson "github.com/go-json-experiment/json/v1"
	"github.com/tidwall/gjson"

	"github.com/edgesync/edgesync/events"
)

// KindNamespace is the kind of a [Write] that deletes a namespace.
const KindNamespace events.Kind = "Namespace"

// maxName bounds what the log takes of a user's name, and of an audit ID, which a
// client can choose.
const maxName = 1024

// Write is a request that may have changed an object. Its Match is not set.
type Write struct {
	events.Request
	// Object has no name where the audit log tells none: for the deletion of a
	// collection, or a creation with generateName.
	Object events.Ref
	// UID and ResourceVersion are the response's, if the audit policy keeps that.
	UID, ResourceVersion string
	// Advanced says that the request named another version than it returned, which
	// proves that it changed the object.
	Advanced bool
	// Status says that it went to the status, through which annotations can change too.
	Status bool
}

// Deletes reports whether the request asked for a deletion.
func (w *Write) Deletes() bool { return w.Verb == "delete" || w.Verb == "deletecollection" }

// Creates reports whether the request made the object, as a patch can too.
func (w *Write) Creates() bool { return w.Code == http.StatusCreated }

var kinds = map[[2]string]events.Kind{
	{"networking.k8s.io", "ingresses"}:      events.KindIngress,
	{"extensions", "ingresses"}:             events.KindIngress,
	{"networking.k8s.io", "ingressclasses"}: events.KindIngressClass,
	{"apps", "statefulsets"}:                events.KindStatefulSet,
	{"", "services"}:                        events.KindService,
	{"", "secrets"}:                         events.KindSecret,
	{"", "namespaces"}:                      KindNamespace,
}

// auditEvent is the part of an Event of audit.k8s.io that is read, bodies aside.
type auditEvent struct {
	AuditID, Verb, RequestURI string
	User, ImpersonatedUser    struct{ Username string }
	ObjectRef                 struct{ Namespace, Name, Subresource, ResourceVersion string }
	ResponseStatus            struct{ Code int }

	RequestReceivedTimestamp, StageTimestamp time.Time
}

var errNotJSON = errors.New("is not one JSON value; give the file as the API server wrote it with --audit-log-format=json, less any damaged line")

// parse returns the writes in one line. Its errors follow the line's number.
func parse(line []byte) ([]Write, error) {
	if !fastjson.Valid(line) {
		return nil, errNotJSON
	}
	root := gjson.ParseBytes(line)
	stage := root.Get("stage").Str
	if stage == "" {
		return nil, errors.New("is not a Kubernetes audit event; give the file that the API server's --audit-log-path names")
	}
	switch root.Get("verb").Str {
	case "create", "update", "patch", "delete", "deletecollection":
	default:
		return nil, nil
	}
	kind, known := kinds[[2]string{root.Get("objectRef.apiGroup").Str, root.Get("objectRef.resource").Str}]
	if !known || stage != "ResponseComplete" {
		return nil, nil
	}

	var e auditEvent
	err := fastjson.Unmarshal(line, &e)
	if err != nil || e.RequestReceivedTimestamp.IsZero() || e.StageTimestamp.IsZero() {
		return nil, errors.New("lacks a time in RFC 3339, or has a field of the wrong type; give the file as the API server wrote it")
	}
	succeeded := e.ResponseStatus.Code/100 == 2
	subresource := e.ObjectRef.Subresource
	onObject := subresource == "" || subresource == "status" || subresource == "scale"
	if !succeeded || !onObject {
		return nil, nil
	}
	if max(len(e.User.Username), len(e.ImpersonatedUser.Username)) > maxName {
		return nil, fmt.Errorf("has a user name that is longer than the limit of %d bytes; remove it from a copy of the file", maxName)
	}
	write := e.write(kind)
	editsNamespace := kind == KindNamespace && !write.Deletes()
	if editsNamespace || isDryRun(&write, e.RequestURI, root.Get("requestObject")) {
		return nil, nil
	}
	return withResponse(write, e.ObjectRef.ResourceVersion, root.Get("responseObject")), nil
}

func (e *auditEvent) write(kind events.Kind) Write {
	w := Write{
		Request: events.Request{
			AuditID:      strings.ToValidUTF8(e.AuditID[:min(len(e.AuditID), maxName)], ""),
			User:         cmp.Or(e.User.Username, "(no name)"),
			Impersonated: e.ImpersonatedUser.Username,
			Verb:         e.Verb,
			Code:         e.ResponseStatus.Code,
			Received:     e.RequestReceivedTimestamp.UTC(),
			Completed:    e.StageTimestamp.UTC(),
		},
		Object: events.Ref{Kind: kind, Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name},
		Status: e.ObjectRef.Subresource == "status",
	}
	if kind == KindNamespace {
		w.Object.Namespace = ""
	}
	return w
}

// isDryRun reads the options where the server does: a deletion that has a body
// takes them from there alone.
func isDryRun(w *Write, uri string, body gjson.Result) bool {
	if w.Deletes() && body.IsObject() {
		return body.Get("dryRun.#").Int() > 0
	}
	_, rawQuery, _ := strings.Cut(uri, "?")
	query, _ := url.ParseQuery(rawQuery) // the server, too, goes on with the rest
	return query.Has("dryRun")
}

// withResponse returns a write for each object in a response, less those that the
// request provably left alone. asked is the version that the request named.
func withResponse(w Write, asked string, response gjson.Result) (writes []Write) {
	objects := []gjson.Result{response}
	if strings.HasSuffix(response.Get("kind").Str, "List") {
		objects = response.Get("items").Array()
	}
	for _, object := range objects {
		meta := object.Get("metadata")
		next := w
		next.Object.Name = cmp.Or(w.Object.Name, meta.Get("name").Str)
		// A deletion may answer with a Status.
		next.UID = cmp.Or(meta.Get("uid").Str, object.Get("details.uid").Str)
		next.ResourceVersion = meta.Get("resourceVersion").Str
		compared := w.Verb == "update" && asked != "" && next.ResourceVersion != ""
		next.Advanced = compared && asked != next.ResourceVersion

		deleted := meta.Get("deletionTimestamp").Time()
		deletedAlready := w.Deletes() && !deleted.IsZero() && deleted.Before(w.Received.Truncate(time.Second))
		unchanged := compared && !next.Advanced
		if !deletedAlready && !unchanged {
			writes = append(writes, next)
		}
	}
	return writes
}
