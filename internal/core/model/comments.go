package model

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Comments say whose a line is, and Edge-LB may store them with other spacing
// than was sent.

// Respace returns a line with its comment spaced as we write it: one blank
// between words, and on each side of a "#".
func Respace(line string) string {
	at := commentStart(line)
	if at < 0 || strings.Contains(line, "\n") {
		return line
	}
	code := strings.TrimSpace(line[:at])
	var buffer [512]byte // most lines are right already, and cost no allocation
	out := append(buffer[:0], code...)
	for part := range strings.SplitSeq(line[at+1:], "#") {
		if len(out) > 0 {
			out = append(out, ' ')
		}
		out = append(out, '#')
		for word := range strings.FieldsSeq(part) {
			out = append(append(out, ' '), word...)
		}
	}
	if string(out) == line {
		return line
	}
	return string(out)
}

// commentStart returns the index at which HAProxy stops reading a line, or -1.
func commentStart(line string) int {
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '#':
			return i
		}
	}
	return -1
}

// Respaced returns a pool, which may be nil, with [Respace] applied to our own
// lines and servers. It is the same pool if that changes nothing.
func (n Names) Respaced(pool *edgelbclient.Pool) *edgelbclient.Pool {
	isOurLine := func(line string) bool {
		_, _, ofOwner := n.LineOwner(line)
		_, ofFrontend := n.CutFrontendLine(line)
		return ofOwner || ofFrontend
	}
	isOurBackend := func(name string) bool {
		_, _, ours := n.BackendOwner(name)
		return ours
	}
	return respaced(pool, isOurLine, isOurBackend)
}

// AllRespaced is [Names.Respaced] for everyone's lines, and so only for comparing.
func AllRespaced(pool *edgelbclient.Pool) *edgelbclient.Pool {
	all := func(string) bool { return true }
	return respaced(pool, all, all)
}

func respaced(pool *edgelbclient.Pool, lineCounts, backendCounts func(string) bool) *edgelbclient.Pool {
	if pool == nil {
		return nil
	}
	line := func(text string) (string, bool) {
		next := Respace(text)
		return next, next != text && lineCounts(text)
	}
	server := func(s edgelbclient.Service) (edgelbclient.Service, bool) {
		before := s.Endpoint.MiscStr
		s.Endpoint.MiscStr = Respace(before)
		return s, s.Endpoint.MiscStr != before
	}
	frontends, inFrontends := edited(pool.HAProxy.Frontends, func(f edgelbclient.Frontend) (_ edgelbclient.Frontend, changed bool) {
		f.MiscStrs, changed = edited(f.MiscStrs, line)
		return f, changed
	})
	backends, inBackends := edited(pool.HAProxy.Backends, func(b edgelbclient.Backend) (_ edgelbclient.Backend, changed bool) {
		b.MiscStrs, changed = edited(b.MiscStrs, line)
		if services, inServers := edited(b.Services, server); inServers && backendCounts(b.Name) {
			b.Services, changed = services, true
		}
		return b, changed
	})
	if !inFrontends && !inBackends {
		return pool
	}
	next := *pool
	next.HAProxy.Frontends, next.HAProxy.Backends = frontends, backends
	return &next
}

// edited returns a copy of a list with the changes that edit reports, or the list
// itself if there are none.
func edited[T any](list []T, edit func(T) (T, bool)) (_ []T, changed bool) {
	for i, item := range list {
		next, differs := edit(item)
		if !differs {
			continue
		}
		if !changed {
			list, changed = slices.Clone(list), true
		}
		list[i] = next
	}
	return list, changed
}
