package diff

import (
	"cmp"
	"regexp/syntax"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// rule is an entry of a frontend's map.
type rule struct {
	backend, hostEq, hostReg, pathReg string
	// rest describes any other conditions.
	rest string
}

func readRules(docs []gjson.Result) []rule {
	rules := make([]rule, len(docs))
	for i, doc := range docs {
		r := &rules[i]
		others := map[string]string{}
		doc.ForEach(func(key, v gjson.Result) bool {
			switch key.Str {
			case "backend":
				r.backend = v.Str
			case "hostEq":
				r.hostEq = v.Str
			case "hostReg":
				r.hostReg = v.Str
			case "pathReg":
				r.pathReg = v.Str
			default:
				others[key.Str] = v.String()
			}
			return true
		})
		for _, key := range sortedKeys(others, nil) {
			if others[key] != "" {
				r.rest += " (" + key + " " + others[key] + ")"
			}
		}
	}
	return rules
}

func (r rule) spelling() string {
	return r.hostEq + "\n" + r.hostReg + "\n" + r.pathReg + "\n" + r.rest
}

// meaning is the same for two ways to write one route.
func (r rule) meaning() string {
	path := pattern.Canonical(cmp.Or(r.pathReg, pattern.AnyPath))
	if re, err := syntax.Parse(path, syntax.Perl); err == nil {
		path = withoutCaptures(re).String()
	}
	return r.host() + "\n" + path + "\n" + r.rest
}

func withoutCaptures(re *syntax.Regexp) *syntax.Regexp {
	for re.Op == syntax.OpCapture {
		re = re.Sub[0]
	}
	for i, sub := range re.Sub {
		re.Sub[i] = withoutCaptures(sub)
	}
	return re
}

func (r rule) host() string {
	host, ours := pattern.ParseHost(r.hostReg)
	switch anyHost := r.hostReg == "" || r.hostReg == "^.*$"; {
	case anyHost && strings.Contains(r.hostEq, "*"):
		return r.hostEq + " (not as a wildcard)"
	case anyHost:
		return cmp.Or(r.hostEq, "any host")
	case ours && r.hostEq == "":
		return host
	}
	return strings.TrimSpace(r.hostEq + " hosts matching " + r.hostReg)
}

// route describes the requests that a rule takes.
func (r rule) route() string {
	typ, path, _, ok := pattern.ParsePath(r.pathReg)
	switch {
	case r.pathReg == "" && r.rest != "":
		path = ""
	case r.pathReg == "" || r.pathReg == pattern.AnyPath || r.pathReg == pattern.SpareHost:
		path = ", any path"
	case r.pathReg == pattern.SpareRoot:
		path = " /"
	case typ == pattern.NginxRegexp:
		path = " " + path + " (nginx pattern)"
	case ok && typ == events.Prefix:
		path = " " + path + " (prefix)"
	case ok && typ == events.Exact:
		path = " " + path
	case ok && !strings.Contains(path, "|"):
		path = " " + path + " (pattern)"
	default:
		// With an alternative in it, where the anchors stand matters.
		path = ", paths matching " + r.pathReg
	}
	return r.host() + path + r.rest
}

func (d *differ) rules(frontend string, beforeDocs, afterDocs []gjson.Result) {
	before := readRules(beforeDocs)
	after := readRules(afterDocs)
	pairs := align(before, after,
		func(r rule) string { return r.spelling() + "\n" + r.backend },
		func(r rule) string { return r.meaning() + "\n" + r.backend },
		rule.meaning)
	for _, p := range pairs {
		was := item(before, p.before)
		is := item(after, p.after)
		op, shown := Respelt, is
		switch {
		case p.before < 0:
			op = Added
		case p.after < 0:
			op, shown = Removed, was
		case was.backend != is.backend:
			op = Changed
		case p.moved:
			op = Moved
		case was == is:
			continue
		}
		d.add(p.placed(Change{Part: Rule, Name: frontend, Route: shown.route()}), op, was.backend, is.backend)
	}
}
