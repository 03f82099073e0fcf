package routing

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
)

// lineEffects is what the miscStrs of a frontend or a backend do to a request.
// Each list describes lines whose effect is not known.
type lineEffects struct {
	// outcome is set if a line surely answers it.
	outcome Outcome
	// sources are the only clients that get past the lines for other Ingresses.
	sources model.Sources
	// hasRanges says that a line is part of an owner's own source ranges.
	hasRanges bool
	// line is the one that answers, or else the last that narrowed sources.
	line string
	// early lines act before any redirect, switching ones before the rules, and
	// lastResort ones where there is no backend.
	early, switching, lastResort []string
	Handling
}

// answer notes a line that answers the request, unless an earlier one has.
func (e *lineEffects) answer(outcome Outcome, line string) {
	if e.outcome == "" {
		e.outcome, e.line = outcome, line
	}
}

// admit notes a line that only these clients get past.
func (e *lineEffects) admit(sources model.Sources, line string) {
	if e.outcome != "" {
		return
	}
	e.sources, e.line = sources.Within(e.sources), line
	if len(e.sources) == 0 {
		e.outcome = Denied
	}
}

// inert directives neither answer a request nor change where it goes.
var inert = []string{
	"acl", "balance", "capture", "compression", "cookie", "description", "dynamic-cookie-key", "errorfile", "fullconn", "hash-type",
	"http-after-response", "http-check", "http-response", "http-reuse", "log", "log-format", "log-tag", "maxconn", "no",
	"option", "retries", "rspadd", "rspdel", "rspidel", "rspirep", "rsprep", "stick", "stick-table", "tcp-check", "timeout",
	"unique-id-format", "unique-id-header",
}

func isInert(words []string) bool {
	if words[0] != "http-request" || len(words) < 3 {
		return slices.Contains(inert, words[0])
	}
	if strings.HasSuffix(words[1], "-header") {
		return !strings.EqualFold(words[2], "host")
	}
	return words[1] == "capture"
}

func (m *Matcher) readLines(where string, texts []string, protocol edgelbclient.Protocol, u URL) (effects lineEffects) {
	features := handler{Matcher: m, lineEffects: &effects, protocol: protocol, u: u}
	defer m.setRewritten(nil)
	for _, text := range texts {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			words := strings.Fields(model.Respace(line))
			if end := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); end >= 0 {
				words = words[:end]
			}
			if speaksHTTP(protocol) && model.HasOwner(line) && features.handle(line, words) {
				continue
			}
			if model.IsOddSourceList(words) {
				effects.early = append(effects.early, fmt.Sprintf("line %q of %s", line, where))
			}
			if feature.KeepsRoute(line) && model.HasOwner(line) {
				continue
			}
			if model.IsSourceLine(strings.Join(words, " ")) {
				effects.hasRanges = true
				continue // they say who gets through, not where to
			}
			if len(words) == 0 || isInert(words) {
				continue
			}
			if model.IsCanaryLine(line) {
				continue // a URL stands for a request that asks for no canary
			}
			var acl string
			if model.IsSiblingLine(line) {
				// "http-request deny if !ACL": the rest says which requests it is for.
				acl = strings.TrimPrefix(words[3], "!")
				words = slices.Delete(words, 3, 4)
			}
			applies := m.applies(words, protocol, features.u)
			surely := applies == yes && speaksHTTP(protocol)
			doubt := fmt.Sprintf("line %q of %s", line, where)
			switch {
			case applies == no:
			case surely && acl != "":
				effects.admit(model.SiblingSources(texts, acl), line)
			case surely && model.IsRedirectLine(strings.Join(words, " ")):
				effects.answer(Redirected, line)
			case surely && strings.HasPrefix(line, model.Misdirect):
				effects.answer(Misdirected, line)
			case words[0] == "use_backend":
				effects.switching = append(effects.switching, doubt)
			case words[0] == "default_backend":
				effects.lastResort = append(effects.lastResort, doubt)
			case effects.outcome == "" || words[0] != "http-request":
				effects.early = append(effects.early, doubt)
			}
		}
	}
	return effects
}

// applies evaluates the condition that ends a line, as far as it is made of the
// few anonymous tests that evaluate knows.
func (m *Matcher) applies(words []string, protocol edgelbclient.Protocol, u URL) verdict {
	start := slices.IndexFunc(words, func(w string) bool { return w == "if" || w == "unless" })
	if start < 0 {
		return yes
	}
	if slices.ContainsFunc(words, func(w string) bool { return !isOneWord(strings.TrimPrefix(w, "-")) }) {
		return maybe
	}
	either := no
	all := yes
	negated := false
	for rest := words[start+1:]; len(rest) > 0; rest = rest[1:] {
		word := strings.TrimLeft(rest[0], "!")
		if nots := len(rest[0]) - len(word); nots%2 == 1 {
			negated = !negated
		}
		term := maybe
		switch end := slices.Index(rest, "}"); {
		case word == "":
			continue
		case word == "||" || strings.EqualFold(word, "or"):
			either = max(either, all)
			all = yes
			continue
		case word == "{" && end > 1:
			if all != no {
				term = m.evaluate(rest[1:end], protocol, u)
			}
			rest = rest[end:]
		}
		if negated {
			term = yes - term
			negated = false
		}
		all = min(all, term)
	}
	if words[start] == "unless" {
		return yes - max(either, all)
	}
	return max(either, all)
}

// evaluate gives the result of the test between two braces.
func (m *Matcher) evaluate(words []string, protocol edgelbclient.Protocol, u URL) verdict {
	if len(words) == 1 && words[0] == "ssl_fc" {
		return verdictOf(protocol == edgelbclient.HTTPS)
	}
	operand := words[len(words)-1]
	if !speaksHTTP(protocol) {
		return maybe
	}
	// A URL stands for a well-formed request without a body.
	switch test := "{ " + strings.Join(words, " ") + " }"; test {
	case model.NamesAgree:
		return verdictOf(u.sni() != "")
	case "{ req.hdr_cnt(content-length) gt 1 }":
		return no
	case "{ req.body_size 0 }":
		return yes
	}
	if fetch, patterns, found := strings.Cut(strings.Join(words, " "), " -i -m reg "); found {
		switch fetch {
		case "req.hdr(host)":
			return m.searchAny(hostField, "(?i)", strings.Fields(patterns), u.header())
		case "ssl_fc_sni":
			return m.searchAny(hostField, "(?i)", strings.Fields(patterns), u.sni())
		case "path", "url":
			return m.searchAny(pathField, "(?i)", strings.Fields(patterns), u.Path)
		}
	}
	if words[0] == "path_reg" {
		return m.searchAny(pathField, "", words[1:], u.Path)
	}
	switch strings.Join(words[:len(words)-1], " ") {
	case "req.hdr(host) -i", "hdr(host) -i":
		return verdictOf(m.search(hostField, "(?i)"+exactly(operand), u.header()))
	case "req.hdr(x-forwarded-proto) -m str":
		return no // a URL stands for a client's own request, not a proxy's
	case "path":
		return verdictOf(m.search(pathField, exactly(operand), u.Path))
	case "path_beg":
		return verdictOf(m.search(pathField, "^"+regexp.QuoteMeta(operand), u.Path))
	}
	return maybe
}

// searchAny says whether any of the patterns, with these flags, is found in text.
func (m *Matcher) searchAny(f field, flags string, patterns []string, text string) verdict {
	found := no
	for _, p := range patterns {
		if !isOneWord(p) || !m.compiles(flags+p) {
			return maybe
		}
		if found == no && text != "" {
			found = verdictOf(m.search(f, flags+p, text))
		}
	}
	return found
}
