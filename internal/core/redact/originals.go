package redact

import (
	"encoding/json"
	"strings"

	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Value is a string in a pool's HAProxy settings.
type Value struct {
	// Owner is that of the backend or rule which has it. It is zero for an
	// unmanaged one, and for the rest of a frontend.
	Owner events.Ref
	Text  string
}

// Originals undoes redaction for values that are still known from elsewhere.
// A value is matched whole, digest included, and only within its owner's
// entries, so that no object can come by another's credential.
type Originals struct {
	names model.Names
	// byRedacted maps a value, as the log has it, to its text.
	byRedacted map[Value]string
}

// OriginalsIn collects the values of some pools that [Text] would redact. A
// pool may be nil. A value that is redacted already stands for itself.
func OriginalsIn(names model.Names, pools ...*edgelbclient.Pool) Originals {
	o := Originals{names: names, byRedacted: map[Value]string{}}
	for _, pool := range pools {
		o.rewrite(pool, func(v Value) string {
			for _, redacted := range redactedForms(v.Text) {
				key := Value{v.Owner, redacted}
				if known, found := o.byRedacted[key]; !found || known == redacted {
					o.byRedacted[key] = v.Text
				}
			}
			return v.Text
		})
	}
	return o
}

// Restore returns a redacted pool, which may be nil, with the known values put
// back. lost holds the others, which keep their markers.
func (o Originals) Restore(pool *edgelbclient.Pool) (restored *edgelbclient.Pool, lost map[Value]bool) {
	lost = map[Value]bool{}
	return o.rewrite(pool, func(v Value) string {
		if text, known := o.byRedacted[v]; known {
			return text
		}
		if strings.Contains(v.Text, Marker) {
			lost[v] = true
		}
		return v.Text
	}), lost
}

// redactedForms returns what the log may have in place of a string, or nothing
// if that is the string itself and has no marker. A marker's digest is of the
// JSON text, in which Edge-LB may or may not have escaped &, < and >.
func redactedForms(text string) (forms []string) {
	if !mayHaveCredential(text) {
		return nil
	}
	for _, escapeHTML := range []bool{false, true} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(text) // a string always encodes
		var form string
		err := json.Unmarshal([]byte(replaceCredentials(quoted.String())), &form)
		if err == nil && strings.Contains(form, Marker) {
			forms = append(forms, form)
		}
	}
	return forms
}

func mayHaveCredential(text string) bool {
	lower := strings.ToLower(text)
	for _, p := range patterns {
		if strings.Contains(lower, p.hint) {
			return true
		}
	}
	return strings.Contains(text, Marker)
}

// rewrite passes each value through replace. It works on the JSON, to reach
// fields that edgelbclient does not know. It returns the pool itself if nothing
// changes.
func (o Originals) rewrite(pool *edgelbclient.Pool, replace func(Value) string) *edgelbclient.Pool {
	if pool == nil {
		return nil
	}
	// No error is possible here: the pool was decoded from JSON, or made by a plan.
	data, _ := pool.MarshalJSON()
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	var doc map[string]any
	_ = decoder.Decode(&doc)

	changed := false
	o.walk(doc["haproxy"], "", events.Ref{}, func(v Value) string {
		text := replace(v)
		changed = changed || text != v.Text
		return text
	})
	if !changed {
		return pool
	}
	data, _ = json.Marshal(doc)
	rewritten, _ := edgelbclient.ParsePool(string(data))
	return rewritten
}

// backendField gives, for a list of backends or of rules, the field in which
// each element names its backend.
var backendField = map[string]string{"backends": "name", "map": "backend"}

// walk replaces the strings under a JSON node, in place. field is the name of
// the node, or of the list that it is in.
func (o Originals) walk(node any, field string, owner events.Ref, replace func(Value) string) any {
	switch node := node.(type) {
	case string:
		return replace(Value{owner, node})
	case []any:
		for i := range node {
			node[i] = o.walk(node[i], field, owner, replace)
		}
	case map[string]any:
		if backend, named := node[backendField[field]].(string); named {
			if ref, _, ours := o.names.BackendOwner(backend); ours {
				owner = ref
			}
		}
		for _, name := range slices.Sorted(maps.Keys(node)) {
			node[name] = o.walk(node[name], name, owner, replace)
		}
	}
	return node
}
