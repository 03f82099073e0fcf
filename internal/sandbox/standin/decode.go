package standin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// go-swagger puts these in the body of a 422, in place of the status.
const (
	codeRequired = 602
	codePattern  = 605
	codeEnum     = 606
	codeMinimum  = 609
	codeMaxItems = 611
	codeMinItems = 612
)

// An apiError is an answer other than success. Status 0 is a crash.
type apiError struct {
	status  int
	code    int
	message string
}

func (e *apiError) Error() string { return e.message }

func errorf(status int, format string, args ...any) *apiError {
	return &apiError{status: status, code: status, message: fmt.Sprintf(format, args...)}
}

func schemaErrorf(code int, format string, args ...any) *apiError {
	return &apiError{status: http.StatusUnprocessableEntity, code: code, message: fmt.Sprintf(format, args...)}
}

// A submission is a pool as someone sent it, found to fit the schema.
type submission struct {
	tree map[string]any
	// nulls are the paths of objects and scalars that were sent as null.
	nulls []string
	// sent is what Edge-LB validates: defaults for what is absent, but zero
	// values still as they came.
	sent *document
}

func decode(body []byte) (*submission, *apiError) {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, schemaErrorf(codeRequired, "pool: a body is required")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	sub := &submission{}
	if err := decoder.Decode(&sub.tree); err != nil {
		return nil, errorf(http.StatusBadRequest, "parse pool: %v", err)
	}
	if err := sub.check(poolSchema, sub.tree, "pool"); err != nil {
		return nil, err
	}
	sub.sent = parseDocument(form{defaults: true, zeros: true}.encode(sub.tree))
	return sub, nil
}

func (sub *submission) check(s schema, value any, path string) *apiError {
	switch v := value.(type) {
	case nil:
		if s.kind != kindArray {
			sub.nulls = append(sub.nulls, path)
		}
		return nil
	case bool:
		if s.kind == kindBool {
			return nil
		}
	case string:
		if s.kind == kindString {
			return checkString(s, v, path)
		}
	case json.Number:
		if s.kind == kindInt || s.kind == kindFloat {
			return checkNumber(s, v, path)
		}
	case []any:
		if s.kind == kindArray {
			return sub.checkArray(s, v, path)
		}
	case map[string]any:
		if s.kind == kindObject || s.kind == kindMap {
			return sub.checkObject(s, v, path)
		}
	}
	return errorf(http.StatusBadRequest, "parse %s: wrong JSON type", path)
}

func checkString(s schema, v, path string) *apiError {
	switch {
	case v == "":
	case s.enum != nil && !slices.Contains(s.enum, v):
		return schemaErrorf(codeEnum, "%s: %q is not one of %v", path, v, s.enum)
	case s.pattern != nil && !s.pattern.MatchString(v):
		return schemaErrorf(codePattern, "%s: %q does not match %s", path, v, s.pattern)
	}
	return nil
}

func checkNumber(s schema, v json.Number, path string) *apiError {
	if s.kind == kindFloat {
		if _, err := v.Float64(); err != nil {
			return errorf(http.StatusBadRequest, "parse %s: %s is out of range", path, v)
		}
		return nil
	}
	n, err := strconv.ParseInt(v.String(), 10, 32)
	if err != nil {
		return errorf(http.StatusBadRequest, "parse %s: %s is not a 32-bit integer", path, v)
	}
	// Zero reads as absent, so no minimum applies to it.
	if s.least != 0 && n != 0 && n < int64(s.least) {
		return schemaErrorf(codeMinimum, "%s: %d is less than %d", path, n, s.least)
	}
	return nil
}

func (sub *submission) checkArray(s schema, items []any, path string) *apiError {
	if len(items) < s.least {
		return schemaErrorf(codeMinItems, "%s: needs %d or more items", path, s.least)
	}
	if s.most != 0 && len(items) > s.most {
		return schemaErrorf(codeMaxItems, "%s: takes %d items at most", path, s.most)
	}
	for i, item := range items {
		if err := sub.check(*s.item, item, path+"."+strconv.Itoa(i)); err != nil {
			return err
		}
	}
	return nil
}

func (sub *submission) checkObject(s schema, members map[string]any, path string) *apiError {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member, known := s.fields[name]
		if s.kind == kindMap {
			member, known = *s.item, true
		}
		if !known {
			continue
		}
		if err := sub.check(member, members[name], path+"."+name); err != nil {
			return err
		}
	}
	for name, member := range s.fields {
		if member.needed && (members[name] == nil || members[name] == "") {
			return schemaErrorf(codeRequired, "%s.%s: required", path, name)
		}
	}
	return nil
}

// A form is one way to write a checked pool out again.
type form struct {
	defaults bool // fill in what is absent
	zeros    bool // keep zero values even in fields that are not nullable
	unknown  bool // keep fields that the schema lacks
}

func (f form) encode(tree map[string]any) []byte {
	pool := f.object(poolSchema, tree)
	if f.defaults {
		nameFrontends(pool)
	}
	return mustMarshal(pool)
}

func (f form) object(s schema, in map[string]any) map[string]any {
	out := make(map[string]any, len(in))
	if f.unknown {
		for name, value := range in {
			if _, known := s.fields[name]; !known {
				out[name] = value
			}
		}
	}
	for name, member := range s.fields {
		value, present := in[name]
		switch {
		case present && value == nil && member.kind == kindArray:
			out[name] = nil
		case value != nil && (f.zeros || member.keepsZero || !isZero(member, value)):
			out[name] = f.value(member, value)
		case f.defaults && member.fallback != nil:
			out[name] = f.value(member, member.fallback)
		}
	}
	return out
}

func (f form) value(s schema, value any) any {
	switch v := value.(type) {
	case map[string]any:
		if s.kind == kindObject {
			return f.object(s, v)
		}
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = f.value(*s.item, item)
		}
		return items
	case json.Number:
		if s.kind == kindFloat {
			n, _ := v.Float64()
			return n
		}
	}
	return value
}

func isZero(s schema, value any) bool {
	switch v := value.(type) {
	case string:
		return v == ""
	case bool:
		return !v
	case json.Number:
		n, _ := v.Float64()
		return n == 0
	case map[string]any:
		return s.kind == kindMap && len(v) == 0
	}
	return false
}

// nameFrontends fills in the one default that depends on other fields.
func nameFrontends(pool map[string]any) {
	haproxy, _ := pool["haproxy"].(map[string]any)
	frontends, _ := haproxy["frontends"].([]any)
	for _, item := range frontends {
		if f, ok := item.(map[string]any); ok && (f["name"] == nil || f["name"] == "") {
			f["name"] = fmt.Sprintf("frontend_%v_%v", f["bindAddress"], f["bindPort"])
		}
	}
}

// mustMarshal encodes values of this package's own making.
func mustMarshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("standin: encode %T: %v", v, err))
	}
	return data
}
