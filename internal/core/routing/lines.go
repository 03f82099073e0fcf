package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// lineEffects is what the miscStrs of a frontend or a backend do to a request.
// Each list describes lines whose effect is not known.
type lineEffects struct {
	// redirect is the line that surely sends it to HTTPS.
	redirect string
	// early lines act before any redirect, switching ones before the rules, and
	// lastResort ones where there is no backend.
	early, switching, lastResort []string
}

// inert directives neither answer a request nor change where it goes.
var inert = []string{
	"acl", "balance", "capture", "compression", "cookie", "description", "errorfile", "fullconn", "hash-type",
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
	for _, text := range texts {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			words := strings.Fields(line)
			if end := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); end >= 0 {
				words = words[:end]
			}
			// Our source ranges say who gets through, not where to.
			if len(words) == 0 || isInert(words) || model.IsSourceLine(strings.Join(words, " ")) {
				continue
			}
			applies := m.applies(words, protocol, u)
			doubt := fmt.Sprintf("line %q of %s", line, where)
			switch {
			case applies == no:
			case applies == yes && speaksHTTP(protocol) && model.IsRedirectLine(strings.Join(words, " ")):
				if effects.redirect == "" {
					effects.redirect = line
				}
			case words[0] == "use_backend":
				effects.switching = append(effects.switching, doubt)
			case words[0] == "default_backend":
				effects.lastResort = append(effects.lastResort, doubt)
			case effects.redirect == "" || words[0] != "http-request":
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
			term = m.evaluate(rest[1:end], protocol, u)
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
	switch strings.Join(words[:len(words)-1], " ") {
	case "req.hdr(host) -i -m reg":
		return m.test(edgelbclient.HTTP, &edgelbclient.Rule{HostReg: operand}, u)
	case "req.hdr(host) -i", "hdr(host) -i":
		return verdictOf(strings.EqualFold(operand, u.header()))
	case "req.hdr(x-forwarded-proto) -m str":
		return no // a URL stands for a client's own request, not a proxy's
	case "path":
		return verdictOf(operand == u.Path)
	case "path_beg":
		return verdictOf(strings.HasPrefix(u.Path, operand))
	}
	return maybe
}
