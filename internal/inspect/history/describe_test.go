package history

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
)

// eventTypes reads them from the source, so that a new one cannot be left out.
func eventTypes(t *testing.T) (types []events.Type) {
	paths, err := filepath.Glob("../../../events/*.go")
	must(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		must(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				if name, ok := spec.Type.(*ast.Ident); ok && name.Name == "Type" {
					types = append(types, events.Type(strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`)))
				}
			}
		}
	}
	return types
}

func TestEveryEventTypeIsDescribed(t *testing.T) {
	t.Parallel()
	types := eventTypes(t)
	if len(types) < 28 {
		t.Fatalf("found only %q", types)
	}
	// It has no Reason, which is all that is told of an unknown type.
	e := events.Event{
		Pool: "web", Via: events.ViaList, Object: &front.Object, Owners: []events.Ref{front.Ref},
		Settings: new(events.Settings), Intent: &events.Intent{Action: events.Update}, Outcome: new(events.Outcome),
		Live: new(events.Version), Addresses: new(events.Addresses), Findings: new(events.Findings),
		Stored: &events.StoredSecret{Path: "a/b"}, Probe: new(events.Probe), Rollout: new(events.Rollout),
		Taint: new(events.Taint), Decision: new(events.Decision), Checkpoint: new(events.Checkpoint),
		Attribution: new(events.Attribution), Health: make([]events.BackendHealth, 1),
	}
	for _, e.Type = range append(types, "of.the.future") {
		if text := Describe(&e, Actor{}); (text == "") != (e.Type == "of.the.future") {
			t.Errorf("%s is described as %q", e.Type, text)
		}
	}
}

func TestDescribeTellsSafeguards(t *testing.T) {
	t.Parallel()
	owners := []events.Ref{front.Ref, front.Ref, front.Ref, front.Ref}
	for want, e := range map[string]events.Event{
		`rollback to revision abc by root ("503s")`: {Type: events.OperatorDecided, Decision: &events.Decision{
			Verb: events.Rollback, By: "root", Reason: "503s", Pin: &events.Pin{Revision: "abc"},
		}},
		"retry by root, for Ingress/ns/front":  {Type: events.OperatorDecided, Decision: &events.Decision{Verb: events.Retry, By: "root", Owners: owners[:1]}},
		"no cluster, only Edge-LB is recorded": {Type: events.SettingsChanged, Settings: new(events.Settings)},
		"Ingress/ns/front, 1 more":             {Type: events.RemovalsHeld, Owners: owners},
		"update as a trial, backing out Ingress/ns/front": {Type: events.WriteIntended, Intent: &events.Intent{
			Action: events.Update, Probe: true, Causes: []events.Cause{{Owner: front.Ref, BackedOut: true}},
		}},
	} {
		holds(t, Describe(&e, Actor{}), want)
	}
}
