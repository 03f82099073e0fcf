package rollout

import (
	"strconv"
	"strings"
	"unique"

	"github.com/edgesync/edgesync/edgelbclient"
)

// sketch is what any template has to copy from a pool as it is. Where instances
// lag or cannot be reached, many versions of a pool are held at once, so sketches
// share their rules and backends, and hold nothing of the pool's own memory.
type sketch struct {
	frontends []frontendSketch
	backends  []unique.Handle[backendSketch]
}

type frontendSketch struct {
	name, lines, fallback string
	rules                 []unique.Handle[ruleSketch]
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
}

func sketchOf(pool *edgelbclient.Pool) sketch {
	s := sketch{backends: make([]unique.Handle[backendSketch], len(pool.HAProxy.Backends))}
	for i := range pool.HAProxy.Frontends {
		s.frontends = append(s.frontends, sketchFrontend(&pool.HAProxy.Frontends[i]))
	}
	for i := range pool.HAProxy.Backends {
		s.backends[i] = unique.Make(sketchBackend(&pool.HAProxy.Backends[i]))
	}
	return s
}

func portText(port int) string { return ":" + strconv.Itoa(port) + " " }

func sketchFrontend(f *edgelbclient.Frontend) frontendSketch {
	s := frontendSketch{
		name:     strings.Clone(f.EffectiveName()),
		lines:    strings.Clone(strings.Join(f.MiscStrs, "\n")),
		fallback: strings.Clone(f.LinkBackend.DefaultBackend),
		rules:    make([]unique.Handle[ruleSketch], len(f.LinkBackend.Map)),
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
		s.rules[i] = unique.Make(rule)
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
	for i := range b.Services {
		end, port := &b.Services[i].Endpoint, ""
		if end.Port > 0 && end.PortName == "" && !end.AllPorts {
			port = portText(end.Port)
		}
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
