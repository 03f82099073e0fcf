package pattern

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// ErrTooComplex is returned when patterns combine in too many ways to go through.
var ErrTooComplex = errors.New("the patterns combine in too many ways")

// maxCombinations bounds the states that one search visits.
const maxCombinations = 20_000

// Test is a search for a pattern in a text that has its first Skip bytes replaced
// by Prefix, and Suffix added to it. Both are ASCII.
type Test struct {
	Pattern        string
	Skip           int
	Prefix, Suffix string
}

// Finder finds texts by the tests that they pass and fail. The zero value is
// ready; it is not safe for concurrent use.
type Finder struct {
	// Work counts the states that all searches have visited.
	Work     int
	machines map[string]*machine
}

// Example returns a shortest text that passes all of some tests and none of the
// others, or false if there is none. The text has only characters of the
// alphabet, which is ASCII, and prefers the earlier ones.
func (f *Finder) Example(alphabet string, pass, fail []Test) (text string, found bool, err error) {
	var goals []goal
	for _, test := range pass {
		m, err := f.machine(test.Pattern)
		if err != nil {
			return "", false, err
		}
		goals = append(goals, goal{m, test, true})
	}
	// Few of the tests to fail get in the way, so each joins the search only once
	// an example has passed it.
	for {
		text, found, err = f.shortest(alphabet, goals)
		if err != nil || !found {
			return "", false, err
		}
		obstacle, err := f.firstPassed(text, fail)
		if err != nil || obstacle == nil {
			return text, err == nil, err
		}
		goals = append(goals, *obstacle)
	}
}

// firstPassed returns the goal of failing the first test that text passes, or nil.
func (f *Finder) firstPassed(text string, tests []Test) (*goal, error) {
	for _, test := range tests {
		m, err := f.machine(test.Pattern)
		if err != nil {
			return nil, err
		}
		if m.accepts(m.start, test.Prefix+text[min(test.Skip, len(text)):]+test.Suffix) {
			return &goal{m, test, false}, nil
		}
	}
	return nil, nil
}

func (f *Finder) machine(pattern string) (*machine, error) {
	if m, known := f.machines[pattern]; known {
		return m, nil
	}
	m, err := newMachine(pattern)
	if err != nil {
		return nil, fmt.Errorf("compile %q: %w", pattern, err)
	}
	if f.machines == nil {
		f.machines = map[string]*machine{}
	}
	f.machines[pattern] = m
	return m, nil
}

// goal is a test with the result that is wanted of it.
type goal struct {
	*machine
	Test
	wanted bool
}

// prefix is the start of a text, and the state of each goal's machine after it.
type prefix struct {
	text   string
	states []*state
}

// shortest runs the goals' machines side by side, breadth first.
func (f *Finder) shortest(alphabet string, goals []goal) (text string, found bool, err error) {
	var start prefix
	var skip int
	for _, g := range goals {
		start.states = append(start.states, g.after(g.start, g.Prefix))
		skip = max(skip, g.Skip)
	}
	seen := map[string]bool{}
	next := make([]*state, len(goals))
	var key []byte
	for queue := []prefix{start}; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		f.Work++
		if p.meets(goals) {
			return p.text, true, nil
		}
		if len(seen) > maxCombinations {
			return "", false, ErrTooComplex
		}
		for _, c := range []byte(alphabet) {
			if !p.extend(goals, c, next) {
				continue
			}
			key = binary.AppendUvarint(key[:0], uint64(min(len(p.text)+1, skip)))
			for _, s := range next {
				key = append(key, s.key...)
			}
			if !seen[string(key)] {
				seen[string(key)] = true
				queue = append(queue, prefix{p.text + string(c), slices.Clone(next)})
			}
		}
	}
	return "", false, nil
}

func (p prefix) meets(goals []goal) bool {
	for i, g := range goals {
		if g.accepts(p.states[i], g.Suffix) != g.wanted {
			return false
		}
	}
	return true
}

// extend puts the states after one more character into next. It returns false if
// no text that goes on so can meet the goals.
func (p prefix) extend(goals []goal, c byte, next []*state) bool {
	for i, g := range goals {
		next[i] = p.states[i]
		if len(p.text) >= g.Skip {
			next[i] = g.step(next[i], c)
		}
		lost := g.matched
		if g.wanted {
			lost = g.failed
		}
		if next[i] == lost {
			return false
		}
	}
	return true
}
