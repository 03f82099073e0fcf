package pattern

import (
	"regexp/syntax"
	"unicode"
)

// charSet has a bit for each visible ASCII character. The bit of the blank
// stands for all other bytes, which no pattern tells apart.
type charSet [2]uint64

var anyChar = charSet{}.with(' ', '~')

func (s charSet) with(low, high rune) charSet {
	for r := low; r <= min(high, '~'); r++ {
		s[r/64] |= 1 << (r % 64)
	}
	return s
}

func (s charSet) and(o charSet) charSet     { return charSet{s[0] & o[0], s[1] & o[1]} }
func (s charSet) without(o charSet) charSet { return charSet{s[0] &^ o[0], s[1] &^ o[1]} }
func (s charSet) isEmpty() bool             { return s == charSet{} }

// classSet returns what a class matches as the emitter writes it.
func classSet(ranges []rune) (s charSet) {
	for i := 0; i < len(ranges); i += 2 {
		s = s.with(max(ranges[i], '!'), ranges[i+1])
		if ranges[i+1] == unicode.MaxRune {
			s = s.with(' ', ' ')
		}
	}
	return s
}

func literalSet(r rune, flags syntax.Flags) charSet {
	s := charSet{}.with(r, r)
	if flags&syntax.FoldCase != 0 {
		lower, upper := unicode.ToLower(r), unicode.ToUpper(r)
		s = s.with(lower, lower).with(upper, upper)
	}
	return s
}

// node is a place in a pattern. One with chars consumes a character on its way to
// its only next node. Any other goes on to each of its next nodes in turn.
type node struct {
	id    int
	chars charSet
	next  []*node
	// ends says that no character is left after it.
	ends bool
	// accepts says that a path which ends here is sure to match.
	accepts bool
	// loops says that it is part of a repeat with no upper bound.
	loops bool
}

// automaton builds the nodes of a pattern. It merges nothing that the emitter
// does not, so it has every way in which PCRE can match.
type automaton struct {
	size int
	// depth is the number of unbounded repeats around what is being built.
	depth int
	// header is as in an emitter.
	header bool
}

func (a *automaton) add(n node) *node {
	a.size++
	n.id = a.size
	n.loops = a.depth > 0
	return &n
}

func (a *automaton) char(chars charSet, next *node) *node {
	return a.add(node{chars: chars, next: []*node{next}})
}

func (a *automaton) end(next *node) *node {
	return a.add(node{ends: true, accepts: next.accepts, next: []*node{next}})
}

func (a *automaton) choice(options ...*node) *node {
	n := a.add(node{next: options})
	for _, option := range options {
		n.accepts = n.accepts || option.accepts
	}
	return n
}

// build returns the node that matches re and then goes on to next. It gives up
// once the size is past maxWork.
func (a *automaton) build(re *syntax.Regexp, next *node) *node {
	if a.size > maxWork {
		return next
	}
	switch re.Op {
	case syntax.OpEmptyMatch:
		return next
	case syntax.OpLiteral:
		for i := len(re.Rune) - 1; i >= 0; i-- {
			next = a.char(literalSet(re.Rune[i], re.Flags), next)
		}
		return next
	case syntax.OpCharClass:
		chars := classSet(re.Rune)
		if a.header && len(re.Rune) > 0 && re.Rune[0] <= ' ' {
			chars = chars.with(' ', ' ')
		}
		return a.char(chars, next)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return a.char(anyChar, next)
	case syntax.OpEndLine, syntax.OpEndText:
		return a.end(next)
	case syntax.OpCapture, syntax.OpConcat:
		for i := len(re.Sub) - 1; i >= 0; i-- {
			next = a.build(re.Sub[i], next)
		}
		return next
	case syntax.OpAlternate:
		options := make([]*node, len(re.Sub))
		for i, sub := range re.Sub {
			options[i] = a.build(sub, next)
		}
		return a.choice(options...)
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return a.repeat(re, next)
	}
	return a.add(node{next: []*node{next}}) // an assertion, which may hold or not
}

func (a *automaton) repeat(re *syntax.Regexp, next *node) *node {
	op, sub := flatten(re)
	least, most := re.Min, re.Max
	switch op {
	case syntax.OpStar:
		least, most = 0, -1
	case syntax.OpPlus:
		least, most = 1, -1
	case syntax.OpQuest:
		least, most = 0, 1
	}
	start := next
	if most < 0 {
		start = a.star(sub, next)
	}
	for range most - least {
		start = a.choice(a.build(sub, start), next)
	}
	for range least {
		start = a.build(sub, start)
	}
	return start
}

func (a *automaton) star(sub *syntax.Regexp, next *node) *node {
	// A ".*" after which nothing is needed takes the rest, and the path matches.
	isDot := sub.Op == syntax.OpAnyChar || sub.Op == syntax.OpAnyCharNotNL
	if isDot && next.accepts {
		return a.end(next)
	}
	a.depth++
	loop := a.choice(next)
	loop.next = append(loop.next, a.build(sub, loop))
	a.depth--
	return loop
}
