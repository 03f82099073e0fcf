package promises

import (
	"errors"
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// comparableTypes are the structs that stay fit for == and for a map's keys. Any
// other may gain a slice.
var comparableTypes = []string{"events.Ref", "store.Head"}

// api lists what the top-level packages export.
func (s *Source) api() ([]string, error) {
	var w apiWriter
	for name, u := range s.units {
		if strings.HasPrefix(name, "internal/") || name == program {
			continue
		}
		for _, id := range u.pkg.Scope().Names() {
			if object := u.pkg.Scope().Lookup(id); object.Exported() {
				w.object(name+"."+id, object)
			}
		}
	}
	return w.lines, errors.Join(w.faults...)
}

type apiWriter struct {
	lines  []string
	faults []error
}

func (w *apiWriter) add(name, kind string, t types.Type, more ...string) {
	text := types.TypeString(unnamed(t), func(p *types.Package) string {
		if strings.HasPrefix(p.Path(), module+"internal/") {
			w.faults = append(w.faults, fmt.Errorf("%s exposes a type of %s, which no user can import", name, p.Path()))
		}
		return strings.TrimPrefix(p.Path(), module)
	})
	w.lines = append(w.lines, strings.TrimSpace(name+" "+kind+" "+text+" "+strings.Join(more, " ")))
}

func (w *apiWriter) object(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		w.add(name, "const", object.Type(), "=", object.Val().ExactString())
	case *types.Var:
		w.add(name, "var", object.Type())
	case *types.Func:
		w.add(name, "is", object.Type())
	case *types.TypeName:
		if object.IsAlias() {
			w.add(name, "alias", types.Unalias(object.Type()))
		}
		w.declared(name, object.Type())
	}
}

func (w *apiWriter) declared(name string, t types.Type) {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		w.lines = append(w.lines, name+" type struct")
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() && f.Embedded() {
				w.add(name+"."+f.Name(), "embedded", f.Type(), fields.Tag(i))
			} else if f.Exported() {
				w.add(name+"."+f.Name(), "field", f.Type(), fields.Tag(i))
			}
		}
	} else if isSealed(t) {
		w.lines = append(w.lines, name+" type sealed interface")
	} else {
		// An interface is one line, since a further method breaks whoever implements it.
		w.add(name, "type", t.Underlying())
	}
	if slices.Contains(comparableTypes, name) && types.Comparable(t) {
		w.lines = append(w.lines, name+" comparable")
	}
	ofValue := types.NewMethodSet(t)
	for _, method := range slices.Concat(slices.Collect(ofValue.Methods()), slices.Collect(types.NewMethodSet(types.NewPointer(t)).Methods())) {
		if m := method.Obj(); m.Exported() && ofValue.Lookup(m.Pkg(), m.Name()) != nil {
			w.add(name+"."+m.Name(), "method", m.Type())
		} else if m.Exported() {
			w.add(name+"."+m.Name(), "pointer method", m.Type())
		}
	}
}

// isSealed reports whether t is an interface that no user can implement.
func isSealed(t types.Type) bool {
	i, ok := t.Underlying().(*types.Interface)
	return ok && slices.ContainsFunc(slices.Collect(i.Methods()), func(m *types.Func) bool { return !m.Exported() })
}

// unnamed drops the names of parameters and results, which are free to change.
func unnamed(t types.Type) types.Type {
	tuple := func(named *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range named.Variables() {
			vars = append(vars, types.NewParam(0, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	switch t := t.(type) {
	case *types.Signature:
		if t.TypeParams().Len() == 0 {
			return types.NewSignatureType(nil, nil, nil, tuple(t.Params()), tuple(t.Results()), t.Variadic())
		}
	case *types.Interface:
		var methods []*types.Func
		for m := range t.Methods() {
			methods = append(methods, types.NewFunc(0, m.Pkg(), m.Name(), unnamed(m.Type()).(*types.Signature)))
		}
		return types.NewInterfaceType(methods, nil)
	}
	return t
}
