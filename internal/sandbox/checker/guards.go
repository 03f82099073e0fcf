package checker

import (
	"maps"
	"slices"
	"strings"
)

// RangesKey restricts an Ingress. The checker knows only [Office] as its value.
const RangesKey = "edgesync.dcos.io/allow-source-ranges"

// Office is the range of the clients that a restricted Ingress admits.
const Office = "10.0.0.0/8"

func (o *Object) restricted() bool { return o.Annotations[RangesKey] != "" }

// takesOtherHosts reports whether an Ingress's default backend is for hosts that
// it does not name.
func (o *Object) takesOtherHosts() bool {
	anyHost := len(o.Ingress.Rules) == 0 || slices.ContainsFunc(o.Ingress.Rules, func(r HostRule) bool { return r.Host == "" })
	return o.Ingress.Default != nil && (anyHost || !o.restricted())
}

func (o *Object) redirects() bool {
	c, _ := o.config()
	return c.Frontends != nil && c.Frontends.HTTP.Mode == "redirect"
}

// request is one from outside the Office.
type request struct {
	host, path string
	secure     bool
}

// meets evaluates the condition of a line, given the words after its "if".
func (r request) meets(words []string) bool {
	for len(words) > 0 && words[0] != "#" {
		negated := strings.HasPrefix(words[0], "!")
		holds := false // a named ACL is a list of ranges
		end := 0
		if strings.HasSuffix(words[0], "{") {
			end = slices.Index(words, "}")
			holds = r.passes(words[1], words[2:end])
		}
		if holds == negated {
			return false
		}
		words = words[end+1:]
	}
	return true
}

func (r request) passes(fetch string, patterns []string) bool {
	flags := ""
	if len(patterns) > 3 && patterns[0] == "-i" {
		flags, patterns = "(?i)", patterns[3:]
	}
	finds := func(text string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool { return matches(flags+p, text) })
	}
	switch fetch {
	case "ssl_fc":
		return r.secure
	case "ssl_fc_sni":
		return r.secure && finds(r.host)
	case "req.hdr(host)":
		return finds(r.host)
	case "path", "path_reg":
		return finds(r.path)
	}
	return false
}

// stoppedBy reports whether a backend answers the request with that action.
func (r request) stoppedBy(b *backend, action string) bool {
	return slices.ContainsFunc(b.lines, func(line string) bool {
		if !strings.HasPrefix(line, "http-request "+action+" ") {
			return false
		}
		if _, condition, found := strings.Cut(line, " unless "); found {
			return !r.meets(strings.Fields(condition))
		}
		_, condition, _ := strings.Cut(line, " if ")
		return r.meets(strings.Fields(condition))
	})
}

// checkGuards sees that no outsider reaches a restricted route's Service, and that
// no plain request reaches an Ingress that redirects.
func (s *inspection) checkGuards(name string) *Violation {
	p := s.pools[name]
	for _, e := range s.entries(p) {
		b := p.backend(e.backend)
		if b == nil || e.isFallback() || e.owner.Kind != "Ingress" || s.treatment(name, e.owner) != active {
			continue
		}
		o := s.objects[e.owner]
		plain := request{path: "/"}
		if o.restricted() && !plain.stoppedBy(b, "deny") {
			return broken(GuardNeverDropped, "%s of pool %q admits everyone", e.backend, name)
		}
		if o.redirects() && !plain.stoppedBy(b, "redirect") {
			return broken(GuardNeverDropped, "%s of pool %q serves plain requests, which %s redirects", e.backend, name, o.Ref)
		}
	}
	for _, o := range s.owners {
		if o.Ingress == nil || !o.restricted() || s.treatment(name, o.Ref) != active {
			continue
		}
		for _, e := range s.entries(p) {
			if e.owner != o.Ref {
				continue
			}
			for _, other := range slices.Sorted(maps.Keys(s.pools)) {
				if v := s.checkSiblings(other, e, other != name); v != nil {
					return v
				}
			}
		}
	}
	return nil
}

// checkSiblings sends the requests that a restricted entry gets, in other
// spellings, to every port of a pool. Outside its own, the same route may be open.
func (s *inspection) checkSiblings(name string, closed entry, elsewhere bool) *Violation {
	p := s.pools[name]
	sameRoute := func(e entry) bool {
		samePath := e.rule.pathReg == closed.rule.pathReg || (e.takesEveryPath() && closed.takesEveryPath())
		return e.rule.hostReg == closed.rule.hostReg && samePath
	}
	if elsewhere && slices.ContainsFunc(s.entries(p), sameRoute) {
		return nil
	}
	r := requestsFor([]*Object{s.objects[closed.owner]})
	for _, host := range r.hosts {
		for _, path := range r.paths {
			if !s.isClosedEverywhere(p, closed, host, path) {
				continue
			}
			for _, f := range p.frontends {
				for _, spelling := range []string{path, "/" + path, "/x/.." + path, strings.Replace(path, "a", "%61", 1)} {
					e, found := s.entryFor(f, host, spelling)
					b := p.backend(e.backend)
					sent := request{host, spelling, f.protocol == "HTTPS"}
					if elsewhere && s.treatment(name, e.owner) != active {
						continue
					}
					if found && e.service == closed.service && b.sendsTo() != 0 && !sent.stoppedBy(b, "deny") {
						return broken(GuardNeverDropped, "port %d of pool %q lets anyone reach %s%s of %s through %s",
							f.port, name, host, spelling, closed.owner, e.backend)
					}
				}
			}
		}
	}
	return nil
}

// isClosedEverywhere reports whether a request is a restricted rule's, and no
// other rule of the pool could be meant as an exception for it.
func (s *inspection) isClosedEverywhere(p *pool, closed entry, host, path string) bool {
	takes := func(e entry) bool { return e.rule.pathReg != "" && e.rule.takesHost(host) && e.rule.takesPath(path) }
	return takes(closed) && !slices.ContainsFunc(s.entries(p), func(e entry) bool {
		if e.owner == closed.owner || !e.rule.takesHost(host) {
			return false
		}
		if e.rule.hostReg != closed.rule.hostReg {
			wider := e.rule.hostReg == "" || (closed.rule.hostReg != "" && strings.Contains(e.rule.hostReg, "[^.]"))
			return !wider && e.rule.pathReg != "" && e.rule.takesPath(path)
		}
		return takes(e) && !e.takesEveryPath() && e.rule.pathReg != closed.rule.pathReg
	})
}

func (e entry) takesEveryPath() bool { return e.rule.takesPath("/") && e.rule.takesPath("/nothing") }

// entryFor returns the cluster's entry that a frontend chooses for a request.
func (s *inspection) entryFor(f *frontend, host, path string) (entry, bool) {
	for _, e := range s.entriesOn(f) {
		if e.rule.takesHost(host) && e.rule.takesPath(path) {
			return e, e.owner.Kind == "Ingress"
		}
	}
	return entry{}, false
}
