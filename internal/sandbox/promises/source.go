package promises

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"iter"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

const (
	module  = "github.com/edgesync/edgesync/"
	program = "cmd/edgesync"
)

// Source is the type-checked code of all our packages that edgesync links.
type Source struct {
	fset     *token.FileSet
	importer types.Importer
	// units has them by their folder in the module.
	units map[string]*unit
}

type unit struct {
	paths []string
	files []*ast.File
	pkg   *types.Package
	info  *types.Info
}

// Load reads the module that holds the working directory. Imports come from the
// build cache, which has them all if the caller is a test of cmd/edgesync.
func Load() (*Source, error) {
	args := []string{"list", "-export", "-deps", "-json=ImportPath,Dir,GoFiles,Export"}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "-race" || setting.Key == "-trimpath" { // or all is compiled again
				args = append(args, setting.Key+"="+setting.Value)
			}
		}
	}
	list := exec.Command("go", append(args, module+program)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	exports := map[string]string{}
	s := &Source{fset: token.NewFileSet(), units: map[string]*unit{}}
	s.importer = importer.ForCompiler(s.fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
		}
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		exports[p.ImportPath] = p.Export
		if name, ours := strings.CutPrefix(p.ImportPath, module); ours {
			for i, file := range p.GoFiles {
				p.GoFiles[i] = filepath.Join(p.Dir, file)
			}
			if s.units[name], err = s.check(name, p.GoFiles, strings.NewReplacer()); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// Edited returns the source as it would be with a text replaced throughout one
// package. The packages that import it do not see the change.
func (s *Source) Edited(name, text, replacement string) (_ *Source, err error) {
	edited := &Source{s.fset, s.importer, maps.Clone(s.units)}
	edited.units[name], err = s.check(name, s.units[name].paths, strings.NewReplacer(text, replacement))
	return edited, err
}

// withBodies are the packages that make promises inside their functions. The
// others are checked without, which is much quicker.
var withBodies = []string{
	program, "internal/serve/admission", "internal/core/annotation", "internal/daemon", "internal/serve/metrics", "internal/core/policy", "internal/controller/status", "internal/serve/web",
}

func (s *Source) check(name string, paths []string, edit *strings.Replacer) (_ *unit, err error) {
	u := &unit{paths: paths, info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{},
	}}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(s.fset, path, edit.Replace(string(text)), parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		u.files = append(u.files, file)
	}
	config := types.Config{Importer: s.importer, IgnoreFuncBodies: !slices.Contains(withBodies, name)}
	u.pkg, err = config.Check(module+name, s.fset, u.files, u.info)
	return u, err
}

// Lists returns every promise that can be read from the source.
func (s *Source) Lists() (Lists, error) {
	api, errAPI := s.api()
	output, errOutput := s.output()
	log, errLog := s.log()
	keywords, errKeywords := s.keywords()
	return Lists{
		"api": api, "output": output, "log": log, "exit-codes": s.exitCodes(), "routes": s.routes(), "metrics": s.metrics(),
		"annotations": append(s.annotations(), keywords...), "policy": s.policy(), "kubernetes": s.kubernetes(), "doctor": s.doctor(),
	}, errors.Join(errAPI, errOutput, errLog, errKeywords)
}

// below yields the nodes of one type in some trees.
func below[N, Root ast.Node](roots ...Root) iter.Seq[N] {
	return func(yield func(N) bool) {
		for _, root := range roots {
			for node := range ast.Preorder(root) {
				if n, ok := node.(N); ok && !yield(n) {
					return
				}
			}
		}
	}
}

// calls yields the calls of the functions and methods that have one of the names.
func (u *unit) calls(names ...string) iter.Seq[*ast.CallExpr] {
	return func(yield func(*ast.CallExpr) bool) {
		for call := range below[*ast.CallExpr](u.files...) {
			if slices.Contains(names, lastName(call.Fun)) && !yield(call) {
				return
			}
		}
	}
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// text returns the value of a constant string, and "" for anything else.
func (u *unit) text(e ast.Expr) string { return textOf(u.info.Types[e].Value) }

func textOf(value constant.Value) string {
	if value == nil || value.Kind() != constant.String {
		return ""
	}
	return constant.StringVal(value)
}

// texts returns the constant strings among some expressions, or in their lists.
func (u *unit) texts(list ...ast.Expr) (all []string) {
	for _, e := range list {
		if literal, ok := e.(*ast.CompositeLit); ok {
			all = append(all, u.texts(literal.Elts...)...)
		} else if pair, ok := e.(*ast.KeyValueExpr); ok {
			all = append(all, u.texts(pair.Value)...)
		} else if text := u.text(e); text != "" {
			all = append(all, text)
		}
	}
	return all
}

// member returns what a keyed literal gives a field, or nil.
func member(literal *ast.CompositeLit, field string) ast.Expr {
	for _, e := range literal.Elts {
		if pair, ok := e.(*ast.KeyValueExpr); ok && lastName(pair.Key) == field {
			return pair.Value
		}
	}
	return nil
}

// variable returns what the package initialises a variable with, or nil.
func (u *unit) variable(name string) ast.Expr {
	for spec := range below[*ast.ValueSpec](u.files...) {
		if spec.Names[0].Name == name && len(spec.Values) > 0 {
			return spec.Values[0]
		}
	}
	return nil
}

// isA reports whether an expression has the type that a package declares under name.
func (u *unit) isA(e ast.Expr, name string) bool {
	named, ok := u.info.TypeOf(e).(*types.Named)
	return ok && named.Obj().Name() == name
}

// constants yields the strings that any package declares, with their types.
func (s *Source) constants() iter.Seq2[string, string] {
	return func(yield func(value, typ string) bool) {
		for _, u := range s.units {
			for _, name := range u.pkg.Scope().Names() {
				if c, ok := u.pkg.Scope().Lookup(name).(*types.Const); ok && textOf(c.Val()) != "" && !yield(textOf(c.Val()), c.Type().String()) {
					return
				}
			}
		}
	}
}
