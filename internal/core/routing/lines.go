package routing

import (
	"fmt"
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

// wordsOf returns the words of a line before its comment.
func wordsOf(line string) []string {
	words := strings.Fields(model.Respace(line))
	if end := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); end >= 0 {
		return words[:end]
	}
	return words
}

// readLines follows a request through the miscStrs of the frontend or backend that
// where names.
func (m *Matcher) readLines(where string, texts []string, protocol edgelbclient.Protocol, u URL) (effects lineEffects) {
	features := handler{Matcher: m, lineEffects: &effects, protocol: protocol, u: u}
	defer m.setRewritten(nil)
	for _, text := range texts {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			words := wordsOf(line)
			doubt := func() string { return fmt.Sprintf("line %q of %s", line, where) }
			if speaksHTTP(protocol) && model.HasOwner(line) && features.handle(line, words) {
				continue
			}
			if model.IsOddSourceList(words) {
				effects.early = append(effects.early, doubt())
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
			switch {
			case applies == no:
			case surely && acl != "":
				effects.admit(model.SiblingSources(texts, acl), line)
			case surely && model.IsRedirectLine(strings.Join(words, " ")):
				effects.answer(Redirected, line)
			case surely && strings.HasPrefix(line, model.Misdirect):
				effects.answer(Misdirected, line)
			case words[0] == "use_backend":
				effects.switching = append(effects.switching, doubt())
			case words[0] == "default_backend":
				effects.lastResort = append(effects.lastResort, doubt())
			case effects.outcome == "" || words[0] != "http-request":
				effects.early = append(effects.early, doubt())
			}
		}
	}
	return effects
}
