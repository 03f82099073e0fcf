package promises

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// commands yields, for each command, the declarations of cmd/edgesync that its
// constructor can reach. That of "edgesync status" is newStatus.
func (s *Source) commands() map[string][]ast.Node {
	u := s.units[program]
	declarations := map[types.Object]ast.Node{}
	for f := range below[*ast.FuncDecl](u.files...) {
		declarations[u.info.Defs[f.Name]] = f
	}
	for spec := range below[*ast.ValueSpec](u.files...) {
		if object := u.info.Defs[spec.Names[0]]; object.Parent() == u.pkg.Scope() {
			declarations[object] = spec
		}
	}
	commands := map[string][]ast.Node{}
	for add := range u.calls("AddCommand") {
		for constructor := range below[*ast.CallExpr](add.Args...) {
			reached := []ast.Node{constructor}
			for i := 0; i < len(reached); i++ {
				for id := range below[*ast.Ident](reached[i]) {
					// Some commands borrow the flags of run.
					if next := declarations[u.info.Uses[id]]; next != nil && !slices.Contains(reached, next) && (i == 0 || id.Name != "newRun") {
						reached = append(reached, next)
					}
				}
			}
			commands[strings.ToLower(strings.TrimPrefix(lastName(constructor.Fun), "new"))] = reached
		}
	}
	return commands
}

// output lists the fields of whatever a command hands to display.JSON.
func (s *Source) output() ([]string, error) {
	u := s.units[program]
	w := s.newShapeWriter()
	for name, reached := range s.commands() {
		for call := range below[*ast.CallExpr](reached...) {
			if lastName(call.Fun) == "JSON" && len(call.Args) == 2 {
				w.value(name+" ", u.info.TypeOf(call.Args[1]), "")
			}
		}
	}
	return w.lines, errors.Join(w.faults...)
}

// log lists the fields of an event, which is a line of log and of export.
func (s *Source) log() ([]string, error) {
	w := s.newShapeWriter()
	w.fields("event ", s.units["events"].pkg.Scope().Lookup("Event").Type().Underlying().(*types.Struct), "")
	return w.lines, errors.Join(w.faults...)
}

// shapeWriter lists JSON by its paths, so that Go's names are free to change.
type shapeWriter struct {
	values map[string][]string
	inside []types.Type
	lines  []string
	faults []error
}

func (s *Source) newShapeWriter() *shapeWriter {
	w := &shapeWriter{values: map[string][]string{}}
	for value, typ := range s.constants() {
		if strings.HasPrefix(typ, module) {
			w.values[typ] = append(w.values[typ], value)
		}
	}
	return w
}

// elsewhere names the types that another list, or another project, describes.
var elsewhere = map[string]string{
	module + "events.Event": "event", module + "edgelbclient.Pool": "pool document",
	"time.Time": "time", "encoding/json.RawMessage": "any", "[]byte": "base64",
}

func hasMethod(t types.Type, name string) bool {
	return types.NewMethodSet(types.NewPointer(t)).Lookup(nil, name) != nil
}

func (w *shapeWriter) value(path string, t types.Type, note string) {
	add := func(kind string) { w.lines = append(w.lines, strings.TrimSpace(path)+" "+kind+note) }
	t = types.Unalias(t)
	switch known := elsewhere[t.String()]; {
	case known != "":
		add(known)
		return
	case hasMethod(t, "MarshalText"):
		add("string")
		return
	case hasMethod(t, "MarshalJSON"):
		w.faults = append(w.faults, fmt.Errorf("%s: %s encodes itself, so its fields cannot be recorded", path, t))
		return
	case slices.Contains(w.inside, t):
		add("as above")
		return
	}
	w.inside = append(w.inside, t)
	defer func() { w.inside = w.inside[:len(w.inside)-1] }()
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		w.value(path, u.Elem(), note)
	case *types.Struct:
		add("object")
		w.fields(path, u, "")
	case *types.Map:
		add("object")
		w.value(path+".*", u.Elem(), "")
	case interface{ Elem() types.Type }:
		add("array")
		w.value(path+"[]", u.Elem(), "")
	case *types.Basic:
		add(basicKind(u))
		for _, value := range w.values[t.String()] {
			w.lines = append(w.lines, fmt.Sprintf("%s = %q", path, value))
		}
	default:
		w.faults = append(w.faults, fmt.Errorf("%s: the fields of %s cannot be recorded; give it a concrete type", path, t))
	}
}

func basicKind(t *types.Basic) string {
	switch {
	case t.Info()&types.IsInteger != 0:
		return "integer"
	case t.Info()&types.IsFloat != 0:
		return "number"
	}
	return t.Name()
}

var lowerCamelCase = regexp.MustCompile(`^[a-z][a-zA-Z0-9]*$`)

func (w *shapeWriter) fields(path string, fields *types.Struct, inherited string) {
	for i := range fields.NumFields() {
		f := fields.Field(i)
		note := inherited
		name, options, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
		if strings.Contains(options, "omit") {
			note = " optional"
		}
		t := f.Type()
		pointer, isPointer := t.(*types.Pointer)
		if isPointer {
			t = pointer.Elem()
		}
		embedded, isStruct := t.Underlying().(*types.Struct)
		switch {
		case name == "-":
		case name == "" && f.Embedded() && isStruct && isPointer:
			w.fields(path, embedded, " optional")
		case name == "" && f.Embedded() && isStruct:
			w.fields(path, embedded, note)
		case f.Exported():
			name = cmp.Or(name, f.Name())
			if !lowerCamelCase.MatchString(name) {
				w.faults = append(w.faults, fmt.Errorf("%s.%s: write JSON names in lowerCamelCase", path, name))
			}
			if isPointer {
				note = cmp.Or(note, " nullable")
			}
			w.value(path+"."+name, t, note)
		}
	}
}
