package routing

import (
	"fmt"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Handling is what an Ingress's rewrites, redirects and maintenance do to a request.
type Handling struct {
	// ServicePath, ServiceHost and ForwardedPrefix are what the Service gets, where
	// that is not what the client sent.
	ServicePath     string `json:"servicePath,omitempty"`
	ServiceHost     string `json:"serviceHost,omitempty"`
	ForwardedPrefix string `json:"forwardedPrefix,omitempty"`
	// Location and RedirectCode are those of a redirect other than to HTTPS.
	Location     string `json:"location,omitempty"`
	RedirectCode int    `json:"redirectCode,omitempty"`
	Maintenance  bool   `json:"maintenance,omitempty"`
	// AnyLocation is Location for all of a class, with "/..." for the request's path.
	AnyLocation string `json:"-"`
	// Recipe is a key for the lines that gave these fields. Unlike the path and the
	// location, it is the same for every request of a class.
	Recipe string `json:"-"`
}

// handler follows one request through the lines of those features in one backend.
type handler struct {
	*Matcher
	*lineEffects
	protocol edgelbclient.Protocol
	// u is the request as the lines so far have left it.
	u URL
	// chosen is the first rewrite that matches.
	chosen *feature.Replacement
}

// handle takes a line of ours, and reports whether it is one of those features'.
func (h *handler) handle(line string, words []string) bool {
	text := strings.Join(words, " ")
	redirect, isRedirect := feature.ReadRedirect(text)
	replacement, isReplacement := feature.ReadReplacement(text)
	host, prefix := feature.ReadHost(text), feature.ReadPrefix(text)
	condition := words
	switch {
	case isRedirect:
		condition = words[4:] // past the location, whose escapes would make the result unsure
	case isReplacement:
		condition = replacement.Condition
	case text == feature.SetPathLine:
		condition = append([]string{"if"}, words[len(words)-4:]...) // only the test for an ACME challenge
	case text != feature.MaintenanceLine && host == "" && prefix == "":
		return false
	}
	if h.outcome != "" {
		return true
	}
	if applies := h.applies(condition, h.protocol, h.u); applies != yes {
		return applies == no
	}

	switch {
	case isRedirect:
		h.answer(Redirected, line)
		h.tryLongerPath()
		h.Handling = Handling{Location: redirect.Location(h.u.header(), h.u.Path), RedirectCode: redirect.Code, Recipe: fmt.Sprint(redirect)}
		plain := h.u
		plain.Host = strings.TrimSuffix(plain.Host, ".")
		h.AnyLocation = redirect.Location(plain.header(), "/...")
	case isReplacement:
		if h.chosen == nil && h.search(pathField, replacement.Groups, h.u.Path) {
			h.chosen = &replacement
		}
	case text == feature.SetPathLine:
		h.rewrite()
	case host != "":
		h.ServiceHost = host
		h.Recipe += " host " + host
	case prefix != "":
		h.ForwardedPrefix = prefix
		h.Recipe += " prefix " + prefix
	default:
		h.answer(Unavailable, line)
		h.Handling = Handling{Maintenance: true}
	}
	return true
}

// tryLongerPath has an exploration visit one too. The shortest path of a class leaves
// its groups empty, and so shows little of a target.
func (h *handler) tryLongerPath() { h.search(pathField, "./x$", h.u.Path) }

// rewrite gives the request its new path.
func (h *handler) rewrite() {
	if h.chosen == nil || h.chosen.Target == "" {
		return
	}
	h.tryLongerPath()
	path, target := h.u.Path, h.chosen.Target
	bounds := h.compile(h.chosen.Groups).FindStringSubmatchIndex(path)
	group := func(reference string) (start, end int) {
		at := 2 * int(reference[1]-'0')
		if at >= len(bounds) || bounds[at] < 0 {
			return len(path), len(path)
		}
		return bounds[at], bounds[at+1]
	}
	expanded := pattern.GroupReference.ReplaceAllStringFunc(target, func(reference string) string {
		start, end := group(reference)
		return path[start:end]
	})
	h.ServicePath = "/" + strings.TrimPrefix(expanded, "/")
	h.u.Path = h.ServicePath
	h.Recipe += " path " + target

	references := pattern.GroupReference.FindAllString(target, -1)
	origin := &rewrittenPath{constant: len(references) == 0}
	if !origin.constant {
		h.Recipe += " of " + h.chosen.Groups
	}
	if len(references) == 1 {
		start, end := group(references[0])
		_, suffix, _ := strings.Cut(target, references[0])
		prefix := strings.TrimSuffix(h.ServicePath, path[start:end]+suffix)
		origin.test = pattern.Test{Prefix: prefix, Skip: start, Suffix: suffix}
		origin.isTail = end == len(path)
	}
	h.setRewritten(origin)
}

// rewrittenPath tells an exploration how the path that is being tested follows
// from the request's.
type rewrittenPath struct {
	constant bool
	// isTail says that it is the end of the request's with text around it, as in test.
	isTail bool
	test   pattern.Test
}

func (m *Matcher) setRewritten(origin *rewrittenPath) {
	if m.exploring != nil {
		m.exploring.rewritten = origin
	}
}
