package routing

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Table is a frontend whose rules and lines are indexed by host, so that the work
// on one host does not grow with the number of others.
type Table struct {
	Pool *edgelbclient.Pool
	// Frontend is nil where nothing listens.
	Frontend *edgelbclient.Frontend

	// rules and lines have the places of those that are for one host, under its
	// name, and of all others under "".
	rules, lines map[string][]int
	// named are the hosts that a rule or a line names.
	named map[string]bool
}

// NewTable indexes a frontend of a pool. Either may be nil.
func NewTable(pool *edgelbclient.Pool, f *edgelbclient.Frontend) *Table {
	t := &Table{Pool: pool, Frontend: f, rules: map[string][]int{}, lines: map[string][]int{}, named: map[string]bool{}}
	if f == nil {
		return t
	}
	for i := range f.LinkBackend.Map {
		r := &f.LinkBackend.Map[i]
		host := onlyHostOfRule(f.Protocol, r)
		t.rules[host] = append(t.rules[host], i)
		t.named[host] = true
		if isPlainHost(r.HostEq) {
			t.named[r.HostEq] = true
		}
	}
	for i, line := range f.MiscStrs {
		if strings.HasPrefix(line, model.MisdirectMismatch) {
			continue // a URL has only one name
		}
		if model.IsCanaryLine(line) {
			continue
		}
		host := onlyHostOfLine(f.Protocol, line)
		t.lines[host] = append(t.lines[host], i)
		t.named[host] = true
	}
	delete(t.named, "")
	return t
}

// onlyName returns the one name that a pattern of ours takes, or else "".
func onlyName(hostReg string) string {
	host, ours := onlyHost(hostReg)
	if !ours || pattern.IsWildcard(host) {
		return ""
	}
	return host
}

func onlyHostOfRule(protocol edgelbclient.Protocol, r *edgelbclient.Rule) string {
	conditions := []string{r.HostEq, r.PathBeg, r.PathEnd, r.PathReg}
	hasOddWord := slices.ContainsFunc(conditions, func(text string) bool { return !isOneWord(text) })
	if hasOddWord || !speaksHTTP(protocol) {
		return ""
	}
	return onlyName(r.HostReg)
}

func onlyHostOfLine(protocol edgelbclient.Protocol, line string) string {
	text, _, _ := strings.Cut(line, " #")
	_, condition, found := strings.Cut(text, " if { req.hdr(host) -i -m reg ")
	hasAlternative := strings.Contains(condition, " || ") || strings.Contains(strings.ToLower(condition), " or ")
	if !found || hasAlternative || strings.Contains(line, "\n") || !speaksHTTP(protocol) {
		return ""
	}
	host, _, _ := strings.Cut(condition, " }")
	return onlyName(host)
}

// part is what a table has for one host, or with "" for those that it does not
// name.
type part struct {
	*Table
	// rules and lines are places in the frontend, in order.
	rules, lines []int
}

func (t *Table) part(host string) part {
	places := func(byHost map[string][]int) []int {
		if host == "" || len(byHost[host]) == 0 {
			return byHost[""]
		}
		all := slices.Concat(byHost[""], byHost[host])
		slices.Sort(all)
		return all
	}
	return part{t, places(t.rules), places(t.lines)}
}

// decider returns [Matcher.Decide] for the part's requests.
func (m *Matcher) decider(p part) func(URL) Decision {
	if p.Frontend == nil {
		return func(u URL) Decision { return m.Decide(p.Pool, nil, u) }
	}
	f := *p.Frontend
	f.LinkBackend.Map = pick(f.LinkBackend.Map, p.rules)
	f.MiscStrs = pick(f.MiscStrs, p.lines)
	return func(u URL) Decision {
		d := m.Decide(p.Pool, &f, u)
		if d.Step == ByRule {
			d.Rule = p.rules[d.Rule]
		}
		return d
	}
}

func pick[T any](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = all[place]
	}
	return picked
}

// Lookup is [Matcher.Decide], for callers with many requests.
func (m *Matcher) Lookup(t *Table, u URL) Decision {
	return m.decider(t.part(strings.TrimSuffix(u.Host, ".")))(u)
}

// scheme returns what the frontend's clients speak.
func (t *Table) scheme() Scheme {
	switch t.Frontend.Protocol {
	case edgelbclient.HTTP:
		return HTTP
	case edgelbclient.HTTPS, edgelbclient.TLS:
		return HTTPS
	}
	return TCP
}
