package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// maxConditionBytes bounds what one restriction's paths add to one backend, since
// all pools share 1 MiB.
const maxConditionBytes = 32 << 10

// absoluteURI tests for a request line such as "GET http://host/path". A server
// goes by that host, while HAProxy 1.8 and 2.0 let it differ from the Host.
const absoluteURI = "{ url -i -m reg ^[^/*] }"

// siblingConditions returns HAProxy's conditions for the requests of a restriction
// that a backend with the open routes could get, and those for the whole of its hosts.
func (p *planner) siblingConditions(r restriction, open []routeKey, sharesPort bool) (conditions, byHost []string) {
	var scopes []guardScope
	for _, closed := range r.routes {
		scopes = append(scopes, p.guardScopes(closed, open, r.published && sharesPort)...)
	}
	for _, scope := range scopes {
		for _, host := range hostConditions(scope.host, open, scope.openHosts) {
			if !slices.Contains(byHost, host) {
				byHost = append(byHost, host)
			}
			for _, path := range pathConditions(scope.pattern, scope.openPaths, r.suspect) {
				if condition := strings.TrimSpace(host + " " + path); !slices.Contains(conditions, condition) {
					conditions = append(conditions, condition)
				}
			}
		}
	}
	return conditions, byHost
}

// guardScope is a closed route, less the whole hosts and the paths that open routes
// take out of it on purpose. Both are given as patterns.
type guardScope struct {
	routeKey
	openHosts, openPaths []string
}

// guardScopes returns what is left to guard of a closed route. Unless that is
// published on a port of the open routes, one that equals it stays open.
func (p *planner) guardScopes(closed routeKey, open []routeKey, contested bool) []guardScope {
	whole := guardScope{routeKey: closed}
	var onNarrowerHosts []routeKey
	var guarded bool
	for _, o := range open {
		narrower := o.host != closed.host && covers(closed.host, o.host)
		everyPath := o.pattern == pattern.AnyPath || o.pattern == ""
		switch {
		case !narrower && !covers(o.host, closed.host):
			continue
		case o == closed && !contested:
			return nil // the open one has that route
		case o.pattern == "" && (closed.pattern != "" || !narrower):
			// A default is no exception to a rule.
		case narrower && everyPath:
			whole.openHosts = append(whole.openHosts, pattern.Host(o.host))
			continue
		case closed.pattern == "" && everyPath:
			return nil // any rule outranks a default
		case narrower:
			onNarrowerHosts = append(onNarrowerHosts, o)
		case closed.pattern == "", o.host == closed.host && p.isException(o.pattern, closed.pattern):
			whole.openPaths = append(whole.openPaths, o.pattern)
		}
		guarded = true
	}
	if !guarded {
		return nil
	}

	scopes := []guardScope{whole.forHost(closed.host, onNarrowerHosts)}
	for _, o := range onNarrowerHosts {
		if !slices.ContainsFunc(scopes, func(s guardScope) bool { return s.host == o.host }) {
			scopes = append(scopes, whole.forHost(o.host, onNarrowerHosts))
		}
	}
	return scopes
}

// forHost returns the part of a scope for one host. A path that is open on some host
// is so there alone, so each narrower host is left to a scope of its own.
func (s guardScope) forHost(host string, open []routeKey) guardScope {
	part := guardScope{routeKey{host, s.pattern}, slices.Clone(s.openHosts), slices.Clone(s.openPaths)}
	for _, o := range open {
		switch {
		case covers(o.host, host):
			part.openPaths = append(part.openPaths, o.pattern)
		case covers(host, o.host) && !slices.Contains(part.openHosts, pattern.Host(o.host)):
			part.openHosts = append(part.openHosts, pattern.Host(o.host))
		}
	}
	return part
}

// covers reports whether a rule's host takes all that another's does.
func covers(outer, inner string) bool {
	return outer == "" || outer == inner || (inner != "" && outer == pattern.WildcardOver(inner))
}

// isException reports whether an open path is meant as a hole in a closed one of
// the same host. A regular expression is not, merely because its text is longer:
// it must lie within the closed path, and leave some of it.
func (p *planner) isException(open, closed string) bool {
	openType, openPath, _, _ := pattern.ParsePath(open)
	closedType, closedPath, _, _ := pattern.ParsePath(closed)
	lead := pattern.Length(openType, openPath) - pattern.Length(closedType, closedPath)
	switch openType {
	case events.Exact:
		return lead >= 0 && open != closed
	case events.Prefix:
		return lead > 0
	}
	stem := pattern.Stem(closed)
	if closedType == events.Prefix || closed == pattern.AnyPath {
		stem += "/"
	}
	takesAnything := func(text string) bool {
		rule := &edgelbclient.Rule{PathReg: text}
		return p.matcher.Path(edgelbclient.HTTP, rule, stem+"z") || p.matcher.Path(edgelbclient.HTTP, rule, stem+"z/z")
	}
	return lead > 0 && strings.HasPrefix(pattern.Stem(open), stem) && takesAnything(closed) && !takesAnything(open)
}

// hostConditions returns the ways in which a request can be for a host. Over
// HTTPS the SNI has chosen the backend, whatever the Host says.
func hostConditions(host string, open []routeKey, except []string) []string {
	if !slices.ContainsFunc(open, func(o routeKey) bool { return o.host != host }) {
		return []string{""}
	}
	fetches := []string{hostHeader, "ssl_fc_sni"}
	if host == "" {
		fetches = fetches[:1]
	}
	var conditions []string
	for _, fetch := range fetches {
		var tests []string
		if host != "" {
			tests = append(tests, patternTest(fetch, pattern.HostSpellings(host)))
		}
		if len(except) > 0 {
			tests = append(tests, "!"+patternTest(fetch, anyOf(except)))
		}
		conditions = append(conditions, strings.Join(tests, " "))
	}
	return conditions
}

// pathConditions returns the ways in which a request can be for a pattern's paths.
// A suspect regular expression is told only by the text that it requires.
func pathConditions(closed string, except []string, suspect bool) []string {
	var conditions []string
	switch typ, path, _, _ := pattern.ParsePath(closed); {
	case closed == "" || closed == pattern.AnyPath:
		if len(except) == 0 {
			return []string{""}
		}
		conditions = []string{""}
	case typ == events.Exact || typ == events.Prefix:
		conditions = []string{patternTest("path", pattern.Spellings(typ, path))}
	default:
		near := patternTest("path", pattern.Spellings(events.ImplementationSpecific, pattern.Stem(closed)))
		if words := pattern.WordSpellings(closed); words != "" {
			near += " " + patternTest("path", words)
		}
		conditions = []string{near}
		if !suspect {
			conditions = []string{patternTest("path", closed), near + " " + patternTest("path", pattern.Respelt)}
		}
	}
	if len(except) > 0 {
		for i := range conditions {
			conditions[i] = strings.TrimSpace(conditions[i] + " !{ path_reg " + anyOf(except) + " }")
		}
	}
	return append(conditions, patternTest("path", pattern.DotSegment))
}

// anyOf joins patterns into so few words that a line stays within HAProxy's 64.
func anyOf(patterns []string) string {
	const maxWords = 8
	var words []string
	for chunk := range slices.Chunk(patterns, (len(patterns)+maxWords-1)/maxWords) {
		words = append(words, strings.Join(chunk, "|"))
	}
	return strings.Join(words, " ")
}
