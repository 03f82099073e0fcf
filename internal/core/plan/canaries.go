package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// Edge-LB's rules cannot test a header, and a frontend's use_backend line comes
// before all of them. So other lines first work out which rule would take the
// request, and only a canary's own rule gives it up.

// maxSearched bounds the header in which a pattern is searched, since a search
// can take time that grows with the square of its length.
const maxSearched = 1024

// overrideRules returns the rules that follow one of ours, to name the backends
// that its canary's header and cookie lead to.
func (p *planner) overrideRules(r *rule) (rules []edgelbclient.Rule) {
	canary := p.canaryOf(r.owner, r.backend)
	if canary == nil {
		return nil
	}
	for _, variant := range canary.Overrides() {
		name := canary.Backend(r.backend, variant)
		isWanted := slices.ContainsFunc(r.owner.Backends, func(b model.Backend) bool { return b.Name == name })
		if p.liveBackends[name] != nil || isWanted && r.treatment() == active {
			rules = append(rules, edgelbclient.Rule{Backend: name, HostEq: r.HostEq, HostReg: r.HostReg, PathBeg: r.PathBeg, PathEnd: r.PathEnd, PathReg: r.PathReg})
		}
	}
	return rules
}

// canaryOf returns the canary that an owner's backend is going to have, or nil.
func (p *planner) canaryOf(o *owner, backend string) *model.Canary {
	written := p.liveBackends[backend]
	switch {
	case o.recording != nil:
		written = o.recording.backends[backend]
	case o.treatment == active:
		for i := range o.Backends {
			if o.Backends[i].Name == backend {
				return o.Backends[i].Canary
			}
		}
	}
	if written == nil {
		return nil
	}
	return model.CanaryIn(written.MiscStrs)
}

// routedAs returns the backend that the routes name whose requests a backend gets.
func routedAs(o *owner, backend string) string {
	if !model.IsOverride(backend) {
		return backend
	}
	for _, b := range o.Backends {
		if b.Canary != nil && b.Canary.Backend(b.Name, model.VariantOf(backend)) == backend {
			return b.Name
		}
	}
	return backend
}

func (p *planner) isOwnCanaryLine(line string) bool {
	if !model.IsCanaryLine(line) {
		return false
	}
	_, ours := p.names.CutFrontendLine(line)
	return ours
}

// writeCanaryLines ends each frontend with the lines for its canaries. Coming last,
// they see a request as the rules do, and yield to hand-made use_backend lines.
func (p *planner) writeCanaryLines(next *edgelbclient.Pool) {
	canaries := map[string]*model.Canary{}
	for i := range next.HAProxy.Backends {
		b := &next.HAProxy.Backends[i]
		if canary := model.CanaryIn(b.MiscStrs); canary != nil {
			// The lines are the frontend's, so daemons for other namespaces write the same.
			if _, _, ofCluster := p.names.Unscoped().BackendOwner(b.Name); ofCluster {
				canaries[b.Name] = canary
			}
		}
	}
	for i := range next.HAProxy.Frontends {
		f := &next.HAProxy.Frontends[i]
		wanted := p.canaryLines(f, canaries)
		if len(wanted) == 0 {
			continue
		}
		// Other clusters' come last too, in an order that all agree on.
		var rest []string
		for _, line := range f.MiscStrs {
			if model.IsCanaryLine(line) {
				wanted = append(wanted, line)
			} else {
				rest = append(rest, line)
			}
		}
		slices.SortStableFunc(wanted, func(a, b string) int { return strings.Compare(commentOf(a), commentOf(b)) })
		f.MiscStrs = slices.Concat(rest, wanted)
	}
}

func commentOf(line string) string {
	_, comment, _ := strings.Cut(model.Respace(line), " #")
	return comment
}

// canaryLines takes the canaries by their weighted backends.
func (p *planner) canaryLines(f *edgelbclient.Frontend, canaries map[string]*model.Canary) []string {
	if len(canaries) == 0 {
		return nil
	}
	variable := p.names.CanaryVariable()
	var marks, switches []string
	var canaryRules []*edgelbclient.Rule
	// named has the overrides among the later rules, with those rules' conditions.
	named := map[[2]string]bool{}
	// Of the lines that set the variable the last counts, and of the rules the first.
	for i := range slices.Backward(f.LinkBackend.Map) {
		r := &f.LinkBackend.Map[i]
		if model.IsOverride(r.Backend) {
			named[[2]string{r.Backend, routing.Conditions(r)}] = true
			continue
		}
		value := "other"
		for _, o := range overridesOf(canaries[r.Backend], r.Backend) {
			if !named[[2]string{o.backend, routing.Conditions(r)}] {
				continue
			}
			value = r.Backend
			line := fmt.Sprintf("use_backend %s if { var(%s) -m str %s } %s", o.backend, variable, value, o.test)
			if !slices.Contains(switches, line) {
				switches = append(switches, line)
			}
		}
		if value == r.Backend {
			canaryRules = append(canaryRules, r)
		}
		if slices.ContainsFunc(canaryRules, func(later *edgelbclient.Rule) bool { return routing.MayShareHost(r, later) }) {
			line := fmt.Sprintf("http-request set-var(%s) str(%s)", variable, value)
			if tests := routing.Tests(f.Protocol, r); len(tests) > 0 {
				line += " if " + strings.Join(tests, " ")
			}
			marks = append(marks, line)
		}
	}
	lines := slices.Concat(marks, switches)
	for i, text := range lines {
		lines[i] = p.names.FrontendLine(text)
	}
	return lines
}

// override is a test of a request, and the backend that then gets it.
type override struct{ test, backend string }

// overridesOf returns those of a canary, which may be nil, in the order in which
// they count.
func overridesOf(c *model.Canary, weighted string) (overrides []override) {
	if c == nil {
		return nil
	}
	add := func(variant model.Variant, format string, args ...any) {
		overrides = append(overrides, override{fmt.Sprintf(format, args...), c.Backend(weighted, variant)})
	}
	header := "req.fhdr(" + c.Header + ",1)"
	switch {
	case c.Header == "":
	case c.Value != "":
		add(model.CanaryOnly, "{ %s -m reg %s }", header, pattern.HeaderValue(c.Value))
	case c.Pattern != "":
		// Only a note that someone has garbled can have an invalid one.
		if text, err := pattern.Header(c.Pattern); err == nil {
			add(model.CanaryOnly, "{ %s -m len 0:%d } { %[1]s -m reg %[3]s }", header, maxSearched, text)
		}
	default:
		add(model.CanaryOnly, "{ %s -m str always }", header)
		add(model.MainOnly, "{ %s -m str never }", header)
	}
	if c.Cookie != "" {
		add(model.CanaryOnly, "{ req.cook(%s) -m str always }", c.Cookie)
		add(model.MainOnly, "{ req.cook(%s) -m str never }", c.Cookie)
	}
	return overrides
}
