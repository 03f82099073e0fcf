package routing

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// verdict is the result of a test that cannot always be made. For verdicts, min
// is "and", max is "or", and yes-v is "not".
type verdict int

const (
	no verdict = iota
	maybe
	yes
)

func verdictOf(met bool) verdict {
	if met {
		return yes
	}
	return no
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
