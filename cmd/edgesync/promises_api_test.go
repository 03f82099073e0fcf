package main

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/edgesync/edgesync/"

// goAPI lists what the public packages export, one name a line.
func goAPI(t *testing.T) []string {
	var api apiList
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", openExportData)
	for _, name := range []string{"edgelbclient", "events", "migrations", "store", "sync"} {
		pkg, err := compiled.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range pkg.Scope().Names() {
			if token.IsExported(id) {
				api.addObject(name+"."+id, pkg.Scope().Lookup(id))
			}
		}
	}
	return api
}

// openExportData finds a package in the build cache. It passes on this test's
// own build flags, or the package would be compiled again.
func openExportData(path string) (io.ReadCloser, error) {
	args := []string{"list", "-export", "-f", "{{.Export}}"}
	build, _ := debug.ReadBuildInfo()
	for _, setting := range build.Settings {
		if setting.Key == "-race" || setting.Key == "-trimpath" {
			args = append(args, setting.Key+"="+setting.Value)
		}
	}
	list := exec.Command("go", append(args, path)...)
	list.Stderr = os.Stderr
	file, err := list.Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(file)))
}

type apiList []string

func (l *apiList) add(name, kind string, t types.Type, suffix string) {
	text := types.TypeString(unnamed(t), func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
	*l = append(*l, strings.TrimSpace(name+" "+kind+" "+text+" "+suffix))
}

func (l *apiList) addObject(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		l.add(name, "const", object.Type(), "= "+object.Val().ExactString())
	case *types.Var:
		l.add(name, "var", object.Type(), "")
	case *types.Func:
		l.add(name, "is", object.Type(), "")
	case *types.TypeName:
		l.addType(name, object.Type())
	}
}

func (l *apiList) addType(name string, t types.Type) {
	fields, isStruct := t.Underlying().(*types.Struct)
	switch {
	case isStruct:
		*l = append(*l, name+" type struct")
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() {
				l.add(name+"."+f.Name(), "field", f.Type(), fields.Tag(i))
			}
		}
	case isSealed(t):
		*l = append(*l, name+" type sealed interface")
	default:
		// An interface is one line: a new method breaks its implementations.
		l.add(name, "type", t.Underlying(), "")
	}
	for kind, receiver := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			m := method.Obj()
			inherited := receiver != t && types.NewMethodSet(t).Lookup(m.Pkg(), m.Name()) != nil
			if m.Exported() && !inherited {
				l.add(name+"."+m.Name(), kind, m.Type(), "")
			}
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
		return types.NewSignatureType(nil, nil, nil, tuple(t.Params()), tuple(t.Results()), t.Variadic())
	case *types.Interface:
		var methods []*types.Func
		for m := range t.Methods() {
			methods = append(methods, types.NewFunc(0, m.Pkg(), m.Name(), unnamed(m.Type()).(*types.Signature)))
		}
		return types.NewInterfaceType(methods, nil)
	}
	return t
}
