package promises

import (
	"fmt"
	"go/ast"
)

// keywords lists the words that annotations take: as a whole, as the value of a
// key in their documents, or as part of a text.
func (s *Source) keywords() (lines []string, err error) {
	u := s.units["internal/core/annotation"]
	add := func(at ast.Node, of string, words []string) {
		if of == "" || len(words) == 0 {
			err = fmt.Errorf("%s: cannot tell these keywords, or what they are of; write them like the others", s.fset.Position(at.Pos()))
		}
		for _, word := range words {
			lines = append(lines, fmt.Sprintf("value %s = %q", of, word))
		}
	}
	for f := range below[*ast.FuncDecl](u.files...) {
		for choice := range below[*ast.SwitchStmt](f) {
			if comparesKeyword(choice) {
				add(choice, u.annotationIn(f), u.cases(choice))
			}
		}
		for call := range below[*ast.CallExpr](f) {
			switch name := lastName(call.Fun); {
			case name == "oneOf" && f.Name.Name == "boolean":
				add(call, "any boolean key", u.texts(call.Args...))
			case name == "oneOf":
				add(call, u.keyOf(f, call.Fun), u.texts(call.Args...))
			}
		}
	}
	add(u.files[0], "constraints operator", u.texts(u.variable("operators")))
	add(u.files[0], "import kind", u.texts(u.variable("importKinds")))
	return lines, err
}

func comparesKeyword(choice *ast.SwitchStmt) bool {
	for call := range below[*ast.CallExpr](choice) {
		if call.Pos() < choice.Body.Pos() && lastName(call.Fun) == "keyword" {
			return true
		}
	}
	return false
}

// cases returns the constant strings that a switch compares with.
func (u *unit) cases(choice *ast.SwitchStmt) (words []string) {
	for _, clause := range choice.Body.List {
		for _, e := range clause.(*ast.CaseClause).List {
			if comparison, ok := e.(*ast.BinaryExpr); ok && lastName(comparison.X) == "word" {
				e = comparison.Y
			}
			words = append(words, u.texts(e)...)
		}
	}
	return words
}

// annotationIn returns the first annotation that a function names.
func (u *unit) annotationIn(f *ast.FuncDecl) string {
	for id := range below[*ast.Ident](f) {
		if name := u.text(id); ourName.MatchString(name) {
			return name
		}
	}
	return ""
}

// keyOf returns the key that an expression gets from a mapping, itself or through
// a variable of the function.
func (u *unit) keyOf(f *ast.FuncDecl, e ast.Expr) string {
	for call := range below[*ast.CallExpr](e) {
		if lastName(call.Fun) == "get" {
			return u.text(call.Args[0])
		}
	}
	for id := range below[*ast.Ident](e) {
		for assignment := range below[*ast.AssignStmt](f) {
			if left, ok := assignment.Lhs[0].(*ast.Ident); ok && u.info.Defs[left] != nil && u.info.Defs[left] == u.info.Uses[id] {
				return u.keyOf(f, assignment.Rhs[0])
			}
		}
	}
	return ""
}
