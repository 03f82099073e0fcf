package feature

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Rewrite says how a request is changed on its way to the Service.
type Rewrite struct {
	// Target replaces the whole path. $1 to $9 stand for the groups of its route.
	Target string `json:"target,omitempty"`
	// Regexps asks for ingress-nginx's meaning of paths, which the routes record.
	Regexps bool   `json:"-"`
	Host    string `json:"host,omitempty"`
	// Prefix is the value of X-Forwarded-Prefix.
	Prefix string `json:"prefix,omitempty"`
}

var rewrites = Feature{
	Aliases: []Alias{
		{nginxPrefix + "rewrite-target", readTarget},
		{nginxPrefix + "use-regex", readUseRegex},
		{nginxPrefix + "upstream-vhost", readVirtualHost},
		{nginxPrefix + "x-forwarded-prefix", readForwardedPrefix},
	},
	OptIn:    true,
	Write:    writeRewrite,
	Describe: describeRewrite,
}

// HAProxy 1.8 has groups only for headers, so the path goes into one for a
// moment. The first route that matches puts "=" and the new path there, or "-" to
// leave the path alone.
const (
	pathHeader = "x-edgesync-path"
	copyPath   = "http-request set-header " + pathHeader + " %[path]"
	replace    = "http-request replace-header " + pathHeader + " "
	unmatched  = "{ req.fhdr(" + pathHeader + ") -m beg / }"
	// SetPathLine gives the request the path that the lines before it have chosen.
	SetPathLine = "http-request set-path %[req.fhdr(" + pathHeader + "),regsub(^=/?,/)] if { req.fhdr(" + pathHeader + ") -m beg = } " + notChallenge
	// EndRewriteLine is the last line of a rewrite of the path.
	EndRewriteLine = "http-request del-header " + pathHeader

	setHost   = "http-request set-header Host "
	setPrefix = "http-request set-header X-Forwarded-Prefix "
)

var (
	rewriteTarget = regexp.MustCompile(`^(/|\$[1-9])(` + pathCharacter + `|\$[1-9])*$`)
	plainPath     = regexp.MustCompile(`^/(` + pathCharacter + `)*$`)
	virtualHost   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}(:[0-9]{1,5})?$`)
)

func readTarget(in Foreign, s *Settings) error {
	if len(in.Value) > maxLocation || !rewriteTarget.MatchString(in.Value) {
		return fmt.Errorf("%w, no query, and no variable but $1 to $9; for a URL, use temporal-redirect", notPath("/v2/$1"))
	}
	s.Rewrite.Target = in.Value
	s.Rewrite.Regexps = true
	return nil
}

func readUseRegex(in Foreign, s *Settings) error {
	if !in.On {
		return notSwitchedOn
	}
	s.Rewrite.Regexps = true
	return nil
}

func readVirtualHost(in Foreign, s *Settings) error {
	switch {
	case virtualHost.MatchString(in.Value):
		s.Rewrite.Host = in.Value
		return nil
	case strings.Contains(in.Value, "$"):
		return noVariables
	}
	return errors.New("is not a host; write a name such as app.internal, with or without a port")
}

func readForwardedPrefix(in Foreign, s *Settings) error {
	if strings.Contains(in.Value, "$") {
		return noVariables
	}
	if len(in.Value) > maxLocation || !plainPath.MatchString(in.Value) {
		return notPath("/api")
	}
	s.Rewrite.Prefix = in.Value
	return nil
}

func writeRewrite(s Settings, b *Backend) {
	r := s.Rewrite
	isRewritten := func(route Route) bool { return !route.isAt(r.Target) }
	if r.Target != "" && slices.ContainsFunc(b.Routes, isRewritten) {
		b.Lines = slices.Concat(b.Lines, []string{copyPath}, replacements(r.Target, b.Routes), []string{SetPathLine, EndRewriteLine})
	}
	if r.Prefix != "" {
		b.Lines = append(b.Lines, setPrefix+escape(r.Prefix))
	}
	if r.Host != "" {
		b.Lines = append(b.Lines, "http-request set-header X-Forwarded-Host %[req.hdr(host)]", setHost+r.Host)
	}
}

// isAt reports whether a route's path is the target, in which case ingress-nginx
// rewrites nothing.
func (r Route) isAt(target string) bool { return cmp.Or(r.Path, "/") == target }

// replacements returns a line for each route. Hosts are tested only if they have
// different paths.
func replacements(target string, routes []Route) (lines []string) {
	paths := map[string]string{}
	for _, route := range routes {
		paths[route.Host] += route.Groups + " "
	}
	first := routes[0].Host
	byHost := slices.ContainsFunc(routes, func(r Route) bool { return paths[r.Host] != paths[first] })
	for _, route := range routes {
		to := "=" + strings.ReplaceAll(escape(target), "$", `\`)
		if route.isAt(target) {
			to = "-"
		}
		condition := unmatched
		switch {
		case !byHost && route.Host != first:
			continue
		case byHost && route.Host != "":
			condition = fmt.Sprintf("%s !{ ssl_fc } %s || %s %s",
				unmatched, hostTest("req.hdr(host)", route.Host), unmatched, hostTest("ssl_fc_sni", route.Host))
		}
		lines = append(lines, replace+route.Groups+" "+to+" if "+condition)
	}
	return lines
}

// Replacement is the rewrite of one route.
type Replacement struct {
	// Groups is as in a Route. Target is empty if the path stays.
	Groups, Target string
	// Condition is HAProxy's for the route's host, if that is tested.
	Condition []string
}

// ReadReplacement reads a line, or returns false if it is no route's rewrite.
func ReadReplacement(line string) (Replacement, bool) {
	rest, found := strings.CutPrefix(line, replace)
	if !found {
		return Replacement{}, false
	}
	rest, _, _ = strings.Cut(rest, " #")
	words := strings.Fields(strings.ReplaceAll(rest, unmatched, ""))
	if len(words) < 3 {
		return Replacement{}, false
	}
	target := strings.NewReplacer("%%", "%", `\`, "$").Replace(words[1][1:])
	return Replacement{Groups: words[0], Target: target, Condition: words[2:]}, true
}

// ReadHost returns the Host that a line sets, or "".
func ReadHost(line string) string { return wordAfter(line, setHost) }

// ReadPrefix returns the X-Forwarded-Prefix that a line sets, or "".
func ReadPrefix(line string) string { return wordAfter(line, setPrefix) }

func describeRewrite(_ *edgelbclient.Backend, lines []string) (phrases []string) {
	for _, line := range lines {
		if r, _ := ReadReplacement(line); r.Target != "" {
			phrases = append(phrases, "rewrites paths to "+r.Target)
		}
		if prefix := ReadPrefix(line); prefix != "" {
			phrases = append(phrases, "sends X-Forwarded-Prefix "+prefix)
		}
		if host := ReadHost(line); host != "" {
			phrases = append(phrases, "sends Host "+host)
		}
	}
	return slices.Compact(phrases)
}
