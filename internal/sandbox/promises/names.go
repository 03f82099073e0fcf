package promises

import (
	"fmt"
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// exitCodes lists the commands that can end with errDifferences.
func (s *Source) exitCodes() (lines []string) {
	for name, reached := range s.commands() {
		for id := range below[*ast.Ident](reached...) {
			if id.Name == "errDifferences" {
				lines = append(lines, name+" tells differences from failure")
			}
		}
	}
	u := s.units[program]
	for f := range below[*ast.FuncDecl](u.files...) {
		if f.Name.Name != "execute" {
			continue
		}
		for clause := range below[*ast.CaseClause](f) {
			when := "on success"
			for id := range below[*ast.Ident](clause.List...) {
				if id.Name == "errDifferences" {
					when = "on differences"
				}
			}
			for end := range below[*ast.ReturnStmt](clause) {
				lines = append(lines, fmt.Sprintf("exit %s %s", u.info.Types[end.Results[0]].Value, when))
			}
		}
		if end, ok := f.Body.List[len(f.Body.List)-1].(*ast.ReturnStmt); ok {
			lines = append(lines, fmt.Sprintf("exit %s on an error", u.info.Types[end.Results[0]].Value))
		}
	}
	return lines
}

// routes lists the patterns of each server, and the parameters of the page's
// links. What the page's own script fetches is not promised.
func (s *Source) routes() (lines []string) {
	for server, dir := range map[string]string{"admission": "internal/serve/admission", "daemon": "internal/daemon", "web": "internal/serve/web"} {
		u := s.units[dir]
		for call := range u.calls("Handle", "HandleFunc") {
			if pattern := u.text(call.Args[0]); pattern != "" && !strings.Contains(pattern, "/static/") && !strings.HasSuffix(pattern, ".json") {
				lines = append(lines, server+" "+pattern)
			}
		}
	}
	u := s.units["internal/serve/web"]
	for call := range u.calls("Get", "number") {
		if method, ok := call.Fun.(*ast.SelectorExpr); ok && !u.isA(method.X, "Header") {
			for _, name := range u.texts(call.Args...) {
				lines = append(lines, "web parameter "+name)
			}
		}
	}
	return lines
}

// metrics has all labels of a metric on its line: a further one splits its
// series, which breaks queries.
func (s *Source) metrics() (lines []string) {
	u := s.units["internal/serve/metrics"]
	add := func(name, kind string, labels ...ast.Expr) {
		lines = append(lines, fmt.Sprintf("%s %s {%s}", name, kind, strings.Join(sorted(u.texts(labels...)), ",")))
	}
	for call := range u.calls("gauge", "counter") {
		add(u.text(call.Args[0]), lastName(call.Fun), call.Args[2:]...)
	}
	for call := range u.calls("NewHistogram", "NewHistogramVec", "NewCounter", "NewCounterVec", "NewGauge", "NewGaugeVec") {
		kind := strings.TrimSuffix(strings.TrimPrefix(lastName(call.Fun), "New"), "Vec")
		for options := range below[*ast.CompositeLit](call.Args[0]) {
			if name := u.text(member(options, "Name")); name != "" {
				add(name, strings.ToLower(kind), call.Args[1:]...)
			}
		}
	}
	daemon := s.units["internal/daemon"]
	for _, reason := range daemon.texts(daemon.variable("holdLabels")) {
		lines = append(lines, labelValue("edgesync_writes_held", "reason", reason))
	}
	return lines
}

var ourName = regexp.MustCompile(`^[a-z.]*(edgesync|kubernetes)\.dcos\.io(/[a-z-]+)?$`)

// annotations lists those that are read, and the keys of the documents in them,
// each under the variable that describes its mapping.
func (s *Source) annotations() (lines []string) {
	u := s.units["internal/core/annotation"]
	for spec := range below[*ast.ValueSpec](u.files...) {
		for i, value := range spec.Values {
			if name := u.text(value); ourName.MatchString(name) {
				lines = append(lines, "annotation "+name)
			}
			if literal, ok := value.(*ast.CompositeLit); ok && u.isA(literal, "level") {
				for _, key := range u.texts(member(literal, "keys")) {
					lines = append(lines, "key "+strings.TrimSuffix(spec.Names[i].Name, "Level")+" "+key)
				}
			}
		}
	}
	return lines
}

// policy lists the keys of each mapping of the tenant policy.
func (s *Source) policy() (lines []string) {
	u := s.units["internal/core/policy"]
	var keyOf func(ast.Expr) string
	keyOf = func(field ast.Expr) string {
		switch field := field.(type) {
		case *ast.CompositeLit:
			return u.text(field.Elts[0])
		case *ast.CallExpr:
			if key := u.text(field.Args[0]); key != "" {
				return key
			}
			for f := range below[*ast.FuncDecl](u.files...) {
				if f.Name.Name == lastName(field.Fun) {
					for literal := range below[*ast.CompositeLit](f) {
						return keyOf(literal)
					}
				}
			}
		}
		return ""
	}
	for call := range u.calls("mapping") {
		for _, field := range call.Args[2:] {
			lines = append(lines, u.text(call.Args[1])+": "+keyOf(field))
		}
	}
	for f := range below[*ast.FuncDecl](u.files...) {
		if f.Name.Name != "flag" {
			continue
		}
		for choice := range below[*ast.SwitchStmt](f) {
			for _, word := range u.cases(choice) {
				lines = append(lines, fmt.Sprintf("any boolean key = %q", word))
			}
		}
	}
	return lines
}

// kubernetes lists what edgesync leaves in a cluster: Events, conditions, and
// the names of its finalizer, labels, controller and webhook.
func (s *Source) kubernetes() (lines []string) {
	annotations := s.annotations()
	for value, typ := range s.constants() {
		if typ == module+"internal/core/model.Reason" {
			lines = append(lines, "Warning Event "+value)
		} else if ourName.MatchString(value) && !slices.Contains(annotations, "annotation "+value) {
			lines = append(lines, "name "+value)
		}
	}
	u := s.units["internal/controller/status"]
	for call := range u.calls("tell") {
		lines = append(lines, "Normal Event "+u.text(call.Args[0]))
	}
	var prefix string
	if c, ok := s.units["internal/source/kube"].pkg.Scope().Lookup("ReasonPrefix").(*types.Const); ok {
		prefix = textOf(c.Val())
	}
	for call := range u.calls("condition") {
		lines = append(lines, fmt.Sprintf("condition %s %s %s", u.text(call.Args[0]), u.text(call.Args[1]), prefix+u.text(call.Args[2])))
	}
	return lines
}

func (s *Source) doctor() (lines []string) {
	u := s.units["internal/inspect/doctor"]
	for literal := range below[*ast.CompositeLit](u.files...) {
		if u.isA(literal, "check") {
			lines = append(lines, "check "+u.text(literal.Elts[0]))
		}
	}
	return lines
}
