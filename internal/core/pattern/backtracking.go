package pattern

import (
	"encoding/binary"
	"errors"
	"regexp/syntax"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// Before PCRE rejects a path, it tries every way in which the pattern can match
// each beginning of it. The check follows all those ways at once, for all paths.
// Where their number grows with the path, be it as a power or exponentially, it
// runs into one of these limits.
const (
	// maxTries is how many ways may be tried for one character within a repeat.
	maxTries = 100
	// maxWork bounds the check itself, and so all tries outside repeats.
	maxWork = 50_000
)

var errBacktracks = errors.New(`it can match the same text in so many ways that one request could make HAProxy backtrack and stall; ` +
	`end each repeat at a character that it cannot match itself, as in "[^/]+/" for ".*/", ` +
	`or "[a-z]+(-[a-z]+)*" for "([a-z]+-?)+", or use pathType Prefix`)

// CheckBacktracking returns an error unless HAProxy matches a path of an Ingress
// in time proportional to the request's length.
func CheckBacktracking(typ events.PathType, path string) error {
	if !isRegexp(typ) {
		return nil
	}
	if typ == NginxRegexp {
		// Whatever follows a match is taken at the first try.
		pattern, err := Path(typ, path)
		if err != nil {
			return err
		}
		path = "(?i)" + withoutNginx(pattern)
	}
	tree, err := parse(path)
	if err != nil {
		return err
	}
	return checkTree(tree, automaton{})
}

// checkTree builds a pattern into an empty automaton, and searches that.
func checkTree(tree *syntax.Regexp, a automaton) error {
	start := a.build(tree, a.add(node{accepts: true}))
	s := search{work: a.size, seen: map[string]bool{}}
	s.push([]*node{start})
	for len(s.pending) > 0 && s.work <= maxWork {
		last := len(s.pending) - 1
		ways := s.pending[last]
		s.pending = s.pending[:last]
		if !s.advance(ways) {
			return errBacktracks
		}
	}
	if s.work > maxWork {
		return errBacktracks
	}
	return nil
}

// search visits every list of nodes that some text leads to. A node is in a list
// once for each way to get there.
type search struct {
	pending [][]*node
	seen    map[string]bool
	work    int

	// tries and tests belong to one call of advance. tests are the tries that can
	// consume a character.
	tries int
	tests []*node
}

func (s *search) push(ways []*node) {
	slices.SortFunc(ways, func(a, b *node) int { return a.id - b.id })
	var key []byte
	for _, n := range ways {
		key = binary.AppendUvarint(key, uint64(n.id))
	}
	if !s.seen[string(key)] {
		s.seen[string(key)] = true
		s.pending = append(s.pending, ways)
	}
}

// advance pushes what each next character leads to. It returns false if that
// character costs too much, and can do so again and again.
func (s *search) advance(ways []*node) bool {
	s.tries, s.tests = 0, s.tests[:0]
	for _, n := range ways {
		s.try(n, false)
	}
	recurs := slices.ContainsFunc(ways, func(n *node) bool { return n.loops })
	if recurs && s.tries > maxTries {
		return false
	}
	for _, chars := range s.worstCharacters() {
		var next []*node
		for _, test := range s.tests {
			if !test.chars.and(chars).isEmpty() {
				next = append(next, test.next[0])
			}
		}
		s.work += len(next)
		s.push(next)
	}
	return true
}

// try follows each way from a node up to the next character.
func (s *search) try(n *node, ended bool) {
	s.work++
	switch {
	case s.work > maxWork:
	case len(n.next) == 0:
		s.tries++
	case n.chars.isEmpty():
		for _, next := range n.next {
			s.try(next, ended || n.ends)
		}
	default:
		s.tries++
		if !ended {
			s.tests = append(s.tests, n)
		}
	}
}

// worstCharacters returns groups of characters that pass the same tests. It
// leaves out a group if another character passes those tests and more.
func (s *search) worstCharacters() (worst []charSet) {
	var sets []charSet
	for _, test := range s.tests {
		if !slices.Contains(sets, test.chars) {
			sets = append(sets, test.chars)
		}
	}
	groups := []charSet{anyChar}
	for _, set := range sets {
		for i, group := range groups {
			in, out := group.and(set), group.without(set)
			if !in.isEmpty() && !out.isEmpty() {
				groups[i] = in
				groups = append(groups, out)
			}
		}
	}
	s.work += len(sets) * len(groups) / 8 // these steps are cheap
	for _, group := range groups {
		passAll := anyChar
		for _, set := range sets {
			if !set.and(group).isEmpty() {
				passAll = passAll.and(set)
			}
		}
		if passAll == group {
			worst = append(worst, group)
		}
	}
	return worst
}
