package rollout

import (
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// sketch is what any template has to copy from a pool as it is. Where instances
// lag or cannot be reached, many versions of a pool are held at once, so a sketch
// shares rules and backends with the one before, and holds nothing of the pool's own memory.
type sketch struct {
	frontends []frontendSketch
	backends  []*backendSketch
}

type frontendSketch struct {
	name, lines, fallback string
	rules                 []*ruleSketch
	// hints are what a template may spell in its own way.
	hints []string
}

type ruleSketch struct {
	backend    string
	conditions [5]string
}

type backendSketch struct {
	name, lines, balance string
	// services has a line for each: its options, a tab, and its port if that is fixed.
	services string
	// check is its health check, if that is more than a connection.
	check string
	// enabled says that it is meant to have a server.
	enabled bool
}

func sketchOf(pool *edgelbclient.Pool, before *sketch) sketch {
	rules := make(interned[ruleSketch], len(before.backends))
	backends := make(interned[backendSketch], len(before.backends))
	for i := range before.frontends {
		rules.add(before.frontends[i].rules)
	}
	backends.add(before.backends)

	s := sketch{backends: make([]*backendSketch, len(pool.HAProxy.Backends))}
	for i := range pool.HAProxy.Frontends {
		s.frontends = append(s.frontends, sketchFrontend(&pool.HAProxy.Frontends[i], rules))
	}
	for i := range pool.HAProxy.Backends {
		s.backends[i] = backends.take(sketchBackend(&pool.HAProxy.Backends[i]), backendSketch.detached)
	}
	return s
}

// interned has the parts that can be shared.
type interned[T comparable] map[T]*T

func (s interned[T]) add(parts []*T) {
	for _, p := range parts {
		s[*p] = p
	}
}

// take has detach put a part that is not there yet into memory of its own.
func (s interned[T]) take(want T, detach func(T) *T) *T {
	if p := s[want]; p != nil {
		return p
	}
	return detach(want)
}

func (r ruleSketch) detached() *ruleSketch {
	r.backend = strings.Clone(r.backend)
	for i, c := range r.conditions {
		r.conditions[i] = strings.Clone(c)
	}
	return &r
}

func (b backendSketch) detached() *backendSketch {
	return &backendSketch{strings.Clone(b.name), strings.Clone(b.lines), strings.Clone(b.balance), b.services, b.check, b.enabled}
}

func portText(port int) string { return ":" + strconv.Itoa(port) + " " }

func sketchFrontend(f *edgelbclient.Frontend, rules interned[ruleSketch]) frontendSketch {
	s := frontendSketch{
		name:     strings.Clone(f.EffectiveName()),
		lines:    strings.Clone(strings.Join(f.MiscStrs, "\n")),
		fallback: strings.Clone(f.LinkBackend.DefaultBackend),
		rules:    make([]*ruleSketch, len(f.LinkBackend.Map)),
		hints:    []string{portText(f.Port())},
	}
	for i, r := range f.LinkBackend.Map {
		rule := ruleSketch{backend: r.Backend}
		switch f.Protocol {
		case edgelbclient.HTTP, edgelbclient.HTTPS:
			rule.conditions = [5]string{r.HostEq, r.HostReg, r.PathBeg, r.PathEnd, r.PathReg}
		case edgelbclient.TLS:
			rule.conditions[0] = r.HostEq
		}
		s.rules[i] = rules.take(rule, ruleSketch.detached)
	}
	for _, c := range f.Certificates {
		s.hints = append(s.hints, strings.Clone(c[strings.LastIndex(c, "/")+1:]))
	}
	if f.RedirectToHTTPS != nil {
		s.hints = append(s.hints, " redirect scheme https ")
	}
	return s
}

func sketchBackend(b *edgelbclient.Backend) backendSketch {
	s := backendSketch{name: b.Name, lines: strings.Join(b.MiscStrs, "\n"), balance: b.Balance}
	if c := b.CustomCheck; c != nil {
		s.check = "check " + c.HTTPChkMiscStr + " " + c.MiscStr
	}
	for i := range b.Services {
		end, port := &b.Services[i].Endpoint, ""
		if end.Port > 0 && end.PortName == "" && !end.AllPorts {
			port = portText(end.Port)
		}
		s.enabled = s.enabled || !routing.Disabled(&b.Services[i])
		s.services += spaced(end.MiscStr) + "\t" + port + "\n"
	}
	return s
}

// launchPart returns a pool without its rules and backends, in memory of its own.
func launchPart(pool *edgelbclient.Pool) (*edgelbclient.Pool, error) {
	part := *pool
	part.HAProxy = edgelbclient.HAProxy{Stats: pool.HAProxy.Stats}
	for i := range pool.HAProxy.Frontends {
		part.HAProxy.Frontends = append(part.HAProxy.Frontends, edgelbclient.Frontend{BindPort: pool.HAProxy.Frontends[i].BindPort})
	}
	text, err := part.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return &part, part.UnmarshalJSON(text)
}
