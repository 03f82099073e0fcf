package routing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Pair is a request that stands for a class of them, which each of two frontends
// treats in one way.
type Pair struct {
	URL           URL
	Before, After Decision
	// Unsure says that something has changed which the decisions' doubts may
	// depend on.
	Unsure bool
	// Setting tells of a change to a hand-made one that bears on the request, and
	// that is not evaluated.
	Setting string
	// TooComplex is as in a [Case].
	TooComplex bool
}

// Compare is [Matcher.Cases] for two versions of a frontend, one of which may be
// absent. It leaves out requests that meet nothing which has changed. Some of the
// rest may still fare the same. changed has the names of the backends that differ.
func (m *Matcher) Compare(before, after *Table, changed map[string]bool) []Pair {
	c := &comparison{Matcher: m, before: before, after: after, changedBackends: changed}
	c.doubtsChanged = c.haveDoubtsChanged()
	if before.Frontend != nil && after.Frontend != nil {
		c.bindChange = settingChange("the frontend's bindModifier", before.Frontend.BindModifier(), after.Frontend.BindModifier())
	}
	c.allChanged = c.doubtsChanged || c.bindChange != "" || c.hasFrontendChanged()

	named := maps.Clone(before.named)
	maps.Copy(named, after.named)
	var schemes []Scheme
	for _, t := range []*Table{before, after} {
		if t.Frontend == nil || slices.Contains(schemes, t.scheme()) {
			continue
		}
		schemes = append(schemes, t.scheme())
		r := requests{t.scheme(), t.Frontend.Port(), named}
		for _, host := range r.hosts() {
			c.compareHost(r, host)
		}
	}
	return c.pairs
}

type comparison struct {
	*Matcher
	before, after   *Table
	changedBackends map[string]bool
	// allChanged says that any request may fare differently.
	allChanged    bool
	doubtsChanged bool
	bindChange    string
	pairs         []Pair
}

func (c *comparison) compareHost(r requests, host string) {
	before, after := c.before.part(host), c.after.part(host)
	var changed []part
	if !c.allChanged {
		changed = c.changedParts(before, after)
		if len(changed) == 0 {
			return
		}
	}
	decideBefore, decideAfter := c.decider(before), c.decider(after)
	err := c.each(r, host, func(u URL) {
		if !c.allChanged && !slices.ContainsFunc(changed, func(p part) bool { return c.meets(p, u) }) {
			return
		}
		c.pairs = append(c.pairs, c.pair(u, decideBefore(u), decideAfter(u)))
	})
	if err != nil {
		u := r.root(host)
		c.pairs = append(c.pairs, Pair{URL: u, Before: decideBefore(u), After: decideAfter(u), TooComplex: true})
	}
}

func (c *comparison) pair(u URL, before, after Decision) Pair {
	p := Pair{URL: u, Before: before, After: after}
	if len(before.Doubts)+len(after.Doubts) > 0 {
		mayTakeChanged := slices.ContainsFunc(after.OtherBackends, func(name string) bool { return c.changedBackends[name] })
		p.Unsure = c.doubtsChanged || mayTakeChanged || !slices.Equal(backendACLs(before), backendACLs(after))
	}
	if before.Outcome == Forwarded && after.Outcome == Forwarded {
		p.Setting = cmp.Or(c.bindChange, settingChange("the backend's rewriteHttp", rewriteOf(before.Backend), rewriteOf(after.Backend)))
	}
	return p
}

func settingChange(name, before, after string) string {
	if before == after {
		return ""
	}
	return fmt.Sprintf("%s was %q and is %q", name, before, after)
}

// rewriteOf says what Edge-LB itself is to make of a request's Host and path.
func rewriteOf(b *edgelbclient.Backend) string {
	r := &b.RewriteHTTP
	isOn := func(option *bool) bool { return option == nil || *option }
	var parts []string
	if r.Host != "" && isOn(r.Request.SetHostHeader) {
		parts = append(parts, "Host "+r.Host)
	}
	if r.Path != nil && isOn(r.Request.RewritePath) {
		from, to := *cmp.Or(r.Path.FromPath, new("")), *cmp.Or(r.Path.ToPath, new(""))
		if from != to {
			parts = append(parts, from+" as "+to)
		}
	}
	return strings.Join(parts, ", ")
}

// changedParts returns what is left of two parts without the rules and lines with
// which both start and end, unless that is nothing.
func (c *comparison) changedParts(before, after part) []part {
	old, now := before.Frontend, after.Frontend
	before.rules, after.rules = trimEqualEnds(before.rules, after.rules, func(i, j int) bool {
		a, b := &old.LinkBackend.Map[i], &now.LinkBackend.Map[j]
		return a.Backend == b.Backend && conditionsOf(a) == conditionsOf(b) && !c.changedBackends[a.Backend]
	})
	before.lines, after.lines = trimEqualEnds(before.lines, after.lines, func(i, j int) bool {
		return old.MiscStrs[i] == now.MiscStrs[j]
	})
	return slices.DeleteFunc([]part{before, after}, func(p part) bool { return len(p.rules)+len(p.lines) == 0 })
}

func conditionsOf(r *edgelbclient.Rule) [5]string {
	return [...]string{r.HostEq, r.HostReg, r.PathBeg, r.PathEnd, r.PathReg}
}

func trimEqualEnds(a, b []int, equal func(i, j int) bool) (restOfA, restOfB []int) {
	for len(a) > 0 && len(b) > 0 && equal(a[0], b[0]) {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && equal(a[len(a)-1], b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

// meets reports whether a rule or a line of the part may act on a request.
func (m *Matcher) meets(p part, u URL) bool {
	f := p.Frontend
	effects := m.readLines("", pick(f.MiscStrs, p.lines), f.Protocol, u)
	hasDoubts := len(effects.early)+len(effects.switching)+len(effects.lastResort) > 0
	if effects.outcome != "" || effects.hasRanges || hasDoubts {
		return true
	}
	return slices.ContainsFunc(p.rules, func(i int) bool { return m.MayTake(f.Protocol, &f.LinkBackend.Map[i], u) })
}

// hasFrontendChanged looks at all but the rules and the lines.
func (c *comparison) hasFrontendChanged() bool {
	if c.before.Frontend == nil || c.after.Frontend == nil {
		return true
	}
	old, now := c.before.Frontend, c.after.Frontend
	fallback := old.LinkBackend.DefaultBackend
	if old.Protocol != now.Protocol || fallback != now.LinkBackend.DefaultBackend || c.changedBackends[fallback] {
		return true
	}
	if old.RedirectToHTTPS == nil || now.RedirectToHTTPS == nil {
		return old.RedirectToHTTPS != now.RedirectToHTTPS
	}
	return !slices.EqualFunc(old.RedirectToHTTPS.Except, now.RedirectToHTTPS.Except, func(a, b edgelbclient.RedirectException) bool {
		return a.Host == b.Host && a.PathBeg == b.PathBeg
	})
}

// haveDoubtsChanged reports whether an ACL or a backend has changed that a
// hand-made line of the frontend can name.
func (c *comparison) haveDoubtsChanged() bool {
	if c.before.Frontend == nil || c.after.Frontend == nil {
		return false
	}
	lines := c.after.Frontend.MiscStrs
	for _, words := range directives(lines, "use_backend", "default_backend") {
		isComputed := strings.Contains(words[1], "%") && len(c.changedBackends) > 0
		if isComputed || c.changedBackends[words[1]] {
			return true
		}
	}
	return !slices.Equal(handMadeACLs(c.before.Frontend.MiscStrs), handMadeACLs(lines))
}

// directives returns the words of the lines that start with one of the keywords.
func directives(texts []string, keywords ...string) (all [][]string) {
	for _, text := range texts {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			starts := slices.ContainsFunc(keywords, func(keyword string) bool { return strings.HasPrefix(line, keyword) })
			if !starts {
				continue
			}
			if words := strings.Fields(line); len(words) > 1 {
				all = append(all, words)
			}
		}
	}
	return all
}

func handMadeACLs(texts []string) (acls []string) {
	for _, words := range directives(texts, "acl") {
		line := strings.Join(words, " ")
		if !model.IsSourceLine(line) && !model.IsSiblingLine(line) {
			acls = append(acls, line)
		}
	}
	return acls
}

func backendACLs(d Decision) []string {
	return handMadeACLs(cmp.Or(d.Backend, &edgelbclient.Backend{}).MiscStrs)
}

// ChangedBackends returns the names of those that are not the same in both pools.
func ChangedBackends(before, after *edgelbclient.Pool) map[string]bool {
	changed := map[string]bool{}
	if before == nil || after == nil {
		return changed
	}
	old := make(map[string]*edgelbclient.Backend, len(before.HAProxy.Backends))
	for i := range before.HAProxy.Backends {
		old[before.HAProxy.Backends[i].Name] = &before.HAProxy.Backends[i]
	}
	for i := range after.HAProxy.Backends {
		b := &after.HAProxy.Backends[i]
		if old[b.Name] == nil || !old[b.Name].Equal(b) {
			changed[b.Name] = true
		}
		delete(old, b.Name)
	}
	for name := range old {
		changed[name] = true
	}
	return changed
}
