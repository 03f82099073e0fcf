package rollout

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/core/redact"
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
	sum := sha256.New()
	part := make([]byte, 4<<10) // the whole text is not copied
	for rest := text; rest != ""; {
		n := copy(part, rest)
		sum.Write(part[:n])
		rest = rest[n:]
	}
	return config{text, digest(sum.Sum(nil))}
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
	o := outline{}
	s := new(section)
	// All lines share one text, which only ever grows.
	var all strings.Builder
	all.Grow(len(c.text) + len(c.text)/16)
	var words []string
	for text := range strings.Lines(c.text) {
		words = slices.AppendSeq(words[:0], strings.FieldsSeq(text))
		if len(words) == 0 {
			continue
		}
		start := all.Len()
		for _, word := range words {
			all.WriteByte(' ')
			all.WriteString(word)
		}
		all.WriteByte(' ')
		line := all.String()[start:]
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
func (o outline) fit(pool *sketch) (weight int, fits bool) {
	var m match
	for i := range pool.frontends {
		f := &pool.frontends[i]
		if s := o["frontend "+f.name]; s == nil || !m.frontend(s, f) {
			return 0, false
		}
	}
	for _, b := range pool.backends {
		if s := o["backend "+b.name]; s == nil || !m.backend(s, b) {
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

// findsLines is finds for whole lines.
func (m *match) findsLines(s *section, lines string) (rules int, found bool) {
	for line := range strings.Lines(lines) {
		line = spaced(line)
		if !m.finds(s.lines, line) {
			return 0, false
		} else if strings.HasPrefix(line, " use_backend ") {
			rules++
		}
	}
	return rules, true
}

func (m *match) frontend(s *section, f *frontendSketch) bool {
	own, found := m.findsLines(s, f.lines)
	otherFallback := f.fallback != "" && s.fallback != f.fallback
	if !found || otherFallback || len(s.rules) != own+len(f.rules) {
		return false
	}
	m.weight += len(f.name) + len(f.fallback)
	for i, r := range f.rules {
		line := s.rules[own+i : own+i+1]
		if !m.finds(line, " use_backend "+r.backend+" ") || !m.finds(line, r.conditions[:]...) {
			return false
		}
	}
	for _, hint := range f.hints {
		m.finds(s.lines, hint) // it only adds weight
	}
	return true
}

func (m *match) backend(s *section, b *backendSketch) bool {
	if _, found := m.findsLines(s, b.lines); !found {
		return false
	}
	m.weight += len(b.name)
	m.finds(s.lines, " balance"+spaced(b.balance))
	for service := range strings.Lines(b.services) {
		options, port, _ := strings.Cut(strings.TrimSuffix(service, "\n"), "\t")
		// A service with no running task has no server.
		if only := service == b.services; !m.finds(s.servers, options, port) && only && len(s.servers) > 0 {
			return false
		}
	}
	return true
}
