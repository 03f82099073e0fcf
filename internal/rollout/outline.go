package rollout

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/redact"
)

// config is the text of a haproxy.cfg. It may hold secrets, so no part of it
// goes into a log, an error or an event.
type config struct {
	text   string
	digest digest
}

type digest [sha256.Size]byte

func newConfig(text string) config {
	text = strings.TrimSpace(text)
	return config{text, sha256.Sum256([]byte(text))}
}

// outline has the sections of a config by their heading, such as "backend web".
type outline map[string]*section

// section has lines with single spaces between their words, and one at each end.
type section struct {
	lines, rules, servers []string
	fallback              string
}

var headings = []string{"global", "defaults", "frontend", "backend", "listen", "resolvers", "userlist", "peers"}

func (c config) outline() outline {
	o, s := outline{}, new(section)
	for text := range strings.Lines(c.text) {
		words := strings.Fields(text)
		if len(words) == 0 {
			continue
		}
		line := spaced(text)
		switch {
		case slices.Contains(headings, words[0]):
			s = new(section)
			o[strings.Join(words[:min(2, len(words))], " ")] = s
		case words[0] == "use_backend":
			s.rules = append(s.rules, line)
		case words[0] == "server":
			s.servers = append(s.servers, line)
		case words[0] == "default_backend" && len(words) > 1:
			s.fallback = words[1]
		}
		s.lines = append(s.lines, line)
	}
	return o
}

// isConfig tells a haproxy.cfg from, say, a login page.
func isConfig(text string) bool {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 && slices.Contains(headings, words[0]) {
			return true
		}
	}
	return false
}

func spaced(text string) string { return " " + strings.Join(strings.Fields(text), " ") + " " }

// fit reports whether the config can have been rendered from a pool, going by
// what any template has to copy as it is. The weight is how much text that took:
// a pool with one line fewer fits too, but weighs less.
func (o outline) fit(pool *edgelbclient.Pool) (weight int, fits bool) {
	var m match
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		if s := o["frontend "+f.EffectiveName()]; s == nil || !m.frontend(s, f) {
			return 0, false
		}
	}
	for i := range pool.HAProxy.Backends {
		b := &pool.HAProxy.Backends[i]
		if s := o["backend "+b.Name]; s == nil || !m.backend(s, b) {
			return 0, false
		}
	}
	return m.weight, true
}

type match struct{ weight int }

// finds reports whether each text is part of some line. One that the log has
// only in redacted form is passed over.
func (m *match) finds(lines []string, texts ...string) bool {
	for _, text := range texts {
		if strings.TrimSpace(text) == "" || strings.Contains(text, redact.Marker) {
			continue
		}
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) }) {
			return false
		}
		m.weight += len(text)
	}
	return true
}

// findsLines is finds for miscStrs, of which one may have several lines.
func (m *match) findsLines(s *section, miscStrs []string) (rules int, found bool) {
	for _, text := range miscStrs {
		for line := range strings.Lines(text) {
			if line = spaced(line); !m.finds(s.lines, line) {
				return 0, false
			} else if strings.HasPrefix(line, " use_backend ") {
				rules++
			}
		}
	}
	return rules, true
}

func (m *match) frontend(s *section, f *edgelbclient.Frontend) bool {
	link := &f.LinkBackend
	own, found := m.findsLines(s, f.MiscStrs)
	if !found || len(s.rules) != own+len(link.Map) || link.DefaultBackend != "" && s.fallback != link.DefaultBackend {
		return false
	}
	m.weight += len(f.EffectiveName()) + len(link.DefaultBackend)
	for i := range link.Map {
		r := &link.Map[i]
		texts := []string{" use_backend " + r.Backend + " "}
		switch f.Protocol {
		case edgelbclient.HTTP, edgelbclient.HTTPS:
			texts = append(texts, r.HostEq, r.HostReg, r.PathBeg, r.PathEnd, r.PathReg)
		case edgelbclient.TLS:
			texts = append(texts, r.HostEq)
		}
		if !m.finds(s.rules[own+i:own+i+1], texts...) {
			return false
		}
	}

	// A template may spell these in its own way, so they only add weight.
	m.finds(s.lines, ":"+strconv.Itoa(f.Port())+" ")
	for _, c := range f.Certificates {
		m.finds(s.lines, c[strings.LastIndex(c, "/")+1:])
	}
	if f.RedirectToHTTPS != nil {
		m.finds(s.lines, " redirect scheme https ")
	}
	return true
}

func (m *match) backend(s *section, b *edgelbclient.Backend) bool {
	if _, found := m.findsLines(s, b.MiscStrs); !found {
		return false
	}
	m.weight += len(b.Name)
	m.finds(s.lines, " balance"+spaced(b.Balance))
	for i := range b.Services {
		end := &b.Services[i].Endpoint
		texts := []string{spaced(end.MiscStr)}
		if end.Port > 0 && end.PortName == "" && !end.AllPorts {
			texts = append(texts, ":"+strconv.Itoa(end.Port)+" ")
		}
		// A service with no running task has no server.
		if !m.finds(s.servers, texts...) && len(b.Services) == 1 && len(s.servers) > 0 {
			return false
		}
	}
	return true
}
