package pattern

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// machine searches ASCII text for a pattern, as [regexp.Regexp.MatchString] does.
// It is a deterministic automaton whose states are made as they are reached.
type machine struct {
	program *syntax.Prog
	// anchored says that a match can only begin at the start of the text.
	anchored bool
	start    *state
	// Once a text has led to matched or failed, the rest of it does not matter.
	matched, failed *state
	states          map[string]*state
}

// state is all that a machine needs to know of the text so far.
type state struct {
	// key tells it from the machine's other states, and has a fixed length.
	key string
	// threads are the instructions that are to run next, in order.
	threads []uint32
	// last is -1 at the start. Later it is some character that \b takes as it does
	// the last one.
	last rune
	next [utf8.RuneSelf]*state
}

func newMachine(pattern string) (*machine, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(withoutAnyRest(parsed).Simplify())
	if err != nil {
		return nil, err
	}
	m := &machine{program: program, anchored: program.StartCond()&syntax.EmptyBeginText != 0, states: map[string]*state{}}
	m.matched = m.state(nil, 'm')
	m.failed = m.state(nil, 'f')
	m.start = m.state([]uint32{uint32(program.Start)}, -1)
	return m, nil
}

// withoutAnyRest drops a final ".*$", so that a match is known as soon as it is
// certain. Otherwise a search would go on to combine it with every other pattern.
func withoutAnyRest(re *syntax.Regexp) *syntax.Regexp {
	n := len(re.Sub)
	if re.Op != syntax.OpConcat || n < 3 {
		return re
	}
	rest, end := re.Sub[n-2], re.Sub[n-1]
	takesAnything := rest.Op == syntax.OpStar && rest.Sub[0].Op == syntax.OpAnyCharNotNL
	if takesAnything && end.Op == syntax.OpEndText {
		re.Sub = re.Sub[:n-2]
	}
	return re
}

func (m *machine) state(threads []uint32, last rune) *state {
	content := []byte{byte(last)}
	for _, pc := range threads {
		content = binary.LittleEndian.AppendUint32(content, pc)
	}
	s, known := m.states[string(content)]
	if !known {
		key := binary.LittleEndian.AppendUint32(nil, uint32(len(m.states)))
		s = &state{key: string(key), threads: threads, last: last}
		m.states[string(content)] = s
	}
	return s
}

// step returns the state after one more character.
func (m *machine) step(s *state, c byte) *state {
	if s == m.matched || s == m.failed {
		return s
	}
	if s.next[c] == nil {
		s.next[c] = m.follow(s, rune(c))
	}
	return s.next[c]
}

func (m *machine) follow(s *state, c rune) *state {
	waiting, matched := m.run(s, c)
	if matched {
		return m.matched
	}
	var threads []uint32
	for _, inst := range waiting {
		if inst.MatchRune(c) {
			threads = append(threads, inst.Out)
		}
	}
	if !m.anchored {
		threads = append(threads, uint32(m.program.Start))
	}
	if len(threads) == 0 {
		return m.failed
	}
	slices.Sort(threads)
	last := '/'
	if syntax.IsWordChar(c) {
		last = 'w'
	}
	return m.state(slices.Compact(threads), last)
}

// run takes a state's threads as far as they go without a character, given the
// one that comes next, or -1 at the end.
func (m *machine) run(s *state, next rune) (waiting []*syntax.Inst, matched bool) {
	context := syntax.EmptyOpContext(s.last, next)
	seen := make([]bool, len(m.program.Inst))
	for todo := slices.Clone(s.threads); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		switch inst := &m.program.Inst[todo[0]]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				todo = append(todo, inst.Out)
			}
		default:
			waiting = append(waiting, inst)
		}
	}
	return waiting, false
}

// after returns the state after more text.
func (m *machine) after(s *state, text string) *state {
	for _, c := range []byte(text) {
		s = m.step(s, c)
	}
	return s
}

// accepts reports whether the pattern is found in a text that has led to s, and
// ends with rest.
func (m *machine) accepts(s *state, rest string) bool {
	s = m.after(s, rest)
	if s == m.matched || s == m.failed {
		return s == m.matched
	}
	_, matched := m.run(s, -1)
	return matched
}
