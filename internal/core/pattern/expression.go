package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// PCRE refuses a pattern that compiles to over 64 KiB or nests 250 deep, and
// one refused pattern stops every later change to its pool.
const (
	maxCost  = 30_000
	maxDepth = 50
)

// expression parses a regular expression and writes it again, anchored at both
// ends. Nothing of the user's text is copied.
func expression(text string) (string, error) {
	tree, err := parse(text)
	if err != nil {
		return "", err
	}
	e := emitter{out: []byte("^")}
	e.operand(tree, tree.Op == syntax.OpAlternate)
	pattern := string(append(e.out, '$'))
	if e.err == nil && len(pattern) <= maxPattern && hasRepeat(tree) {
		// Edge-LB compiles it with Go, whose limits are all in the parser.
		if _, err := syntax.Parse(pattern, syntax.Perl); err != nil {
			return "", errors.New("it is too complex for Edge-LB; use fewer or smaller groups and repeats")
		}
	}
	return pattern, e.err
}

func parse(text string) (*syntax.Regexp, error) {
	if err := checkClasses(text); err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		// Kubernetes up to 1.17 checks paths as POSIX, which allows "a++".
		var posixErr error
		if tree, posixErr = syntax.Parse(text, syntax.POSIX|syntax.OneLine); posixErr != nil {
			var cause *syntax.Error
			if errors.As(err, &cause) {
				err = errors.New(cause.Code.String()) // without the user's text
			}
			return nil, fmt.Errorf("it is not a regular expression (%w); mend it, or use pathType Prefix or Exact", err)
		}
	}
	if cost(tree, 0) > maxCost {
		return nil, errors.New("it is too complex for HAProxy; use fewer or smaller groups and repeats")
	}
	return tree, nil
}

var (
	unicodeClass = regexp.MustCompile(`(?:^|[^\\])(?:\\\\)*\\[pP]`)
	ignoresCase  = regexp.MustCompile(`\(\?[msU]*i`)
	wideRangeEnd = regexp.MustCompile(`-(?:[^\x00-\x7f]|\\x\{)`)
)

// checkClasses refuses the character classes that Go's parser expands over all
// of Unicode. A path full of them takes it a second, during which no other
// object is folded.
func checkClasses(text string) error {
	switch {
	case strings.Contains(text, `\`) && unicodeClass.MatchString(text):
		return errors.New(`it has a Unicode class, and a request's path is ASCII; write one such as [A-Za-z] in place of \p`)
	case strings.Contains(text, "(?") && ignoresCase.MatchString(text) && wideRangeEnd.MatchString(text):
		return errors.New("it ignores case in a range that may go beyond ASCII, and a request's path is ASCII; end the range at ~")
	}
	return nil
}

// hasRepeat reports whether Go's limits could refuse what was written.
func hasRepeat(re *syntax.Regexp) bool {
	return re.Op == syntax.OpRepeat || slices.ContainsFunc(re.Sub, hasRepeat)
}

// cost overestimates the bytes that PCRE compiles re to. It writes a counted
// group out once for each repeat.
func cost(re *syntax.Regexp, depth int) int {
	if depth > maxDepth {
		return maxCost + 1
	}
	total := 8
	switch {
	case re.Op == syntax.OpCharClass:
		total += 33
	case re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0:
		total += 33 * len(re.Rune)
	case re.Op == syntax.OpLiteral:
		total += 2 * len(re.Rune)
	}
	for _, sub := range re.Sub {
		total += cost(sub, depth+1)
	}
	if re.Op == syntax.OpRepeat && !isAtom(re.Sub[0]) {
		total *= max(re.Min+1, re.Max)
	}
	return min(total, maxCost+1)
}

// isAtom reports whether re is written as something that a repeat can follow.
func isAtom(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpLiteral:
		return len(re.Rune) == 1
	}
	return false
}

type emitter struct {
	out []byte
	err error
	// captures keeps the groups, and the laziness that decides what is in them.
	captures bool
	// header says that the text is a header's value, which can have blanks.
	header bool
}

func (e *emitter) text(s string) { e.out = append(e.out, s...) }

func (e *emitter) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *emitter) operand(re *syntax.Regexp, group bool) {
	if group {
		e.text("(?:")
		defer e.text(")")
	}
	e.emit(re)
}

func (e *emitter) emit(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpEmptyMatch:
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			if fitsHeader := e.header && ' ' <= r && r <= '~'; !fitsHeader {
				e.fail(checkRune(r))
			}
			lower := unicode.ToLower(r)
			isLetter := 'a' <= lower && lower <= 'z'
			if isLetter && re.Flags&syntax.FoldCase != 0 {
				e.out = append(e.out, '[', byte(unicode.ToUpper(r)), byte(lower), ']')
			} else {
				e.out = appendChar(e.out, r)
			}
		}
	case syntax.OpCharClass:
		e.class(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		e.text(".")
	case syntax.OpBeginLine, syntax.OpBeginText:
		e.text("^")
	case syntax.OpEndLine, syntax.OpEndText:
		e.text("$")
	case syntax.OpWordBoundary:
		e.text(`\b`)
	case syntax.OpNoWordBoundary:
		e.text(`\B`)
	case syntax.OpCapture:
		if e.captures {
			e.text("(")
			defer e.text(")")
		}
		e.operand(re.Sub[0], !e.captures)
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		e.repeat(re)
		if e.captures && re.Flags&syntax.NonGreedy != 0 {
			e.text("?")
		}
	case syntax.OpConcat:
		e.concat(re.Sub)
	case syntax.OpAlternate:
		for i, sub := range re.Sub {
			if i > 0 {
				e.text("|")
			}
			e.emit(sub)
		}
	default:
		e.fail(errors.New("part of it can match nothing at all; remove that part"))
	}
}

func (e *emitter) concat(parts []*syntax.Regexp) {
	ended, begun := false, false
	for _, part := range parts {
		switch part.Op {
		case syntax.OpEndLine, syntax.OpEndText:
			ended = true
		case syntax.OpBeginLine, syntax.OpBeginText:
			if begun {
				e.fail(errors.New(`text comes before "^", so it would never match; write "\^" for the character`))
			}
		default:
			if needsText(part) {
				begun = true
				if ended {
					e.fail(errors.New(`text follows "$", so it would never match; write "\$" for the character`))
				}
			}
		}
		e.operand(part, part.Op == syntax.OpAlternate)
	}
}

// needsText reports whether re is sure to consume a character.
func needsText(re *syntax.Regexp) bool {
	if re.Op == syntax.OpPlus {
		return needsText(re.Sub[0])
	}
	return isAtom(re) || re.Op == syntax.OpLiteral
}

// flatten returns a repeat's operator and operand, with directly nested repeats
// made one. "(a+)+" means "a+", but PCRE takes exponential time to reject with it.
func flatten(re *syntax.Regexp) (op syntax.Op, sub *syntax.Regexp) {
	op, sub = re.Op, re.Sub[0]
	for op != syntax.OpRepeat {
		inner := sub
		if inner.Op == syntax.OpCapture {
			inner = inner.Sub[0]
		}
		if inner.Op != syntax.OpStar && inner.Op != syntax.OpPlus && inner.Op != syntax.OpQuest {
			break
		}
		if inner.Op != op {
			op = syntax.OpStar
		}
		sub = inner.Sub[0]
	}
	return op, sub
}

// repeat drops laziness, which cannot change whether a whole path matches.
func (e *emitter) repeat(re *syntax.Regexp) {
	op, sub := flatten(re)
	e.operand(sub, !isAtom(sub) && sub.Op != syntax.OpCapture)
	switch {
	case op == syntax.OpStar:
		e.text("*")
	case op == syntax.OpPlus:
		e.text("+")
	case op == syntax.OpQuest:
		e.text("?")
	case re.Max < 0:
		e.out = fmt.Appendf(e.out, "{%d,}", re.Min)
	case re.Max == re.Min:
		e.out = fmt.Appendf(e.out, "{%d}", re.Min)
	default:
		e.out = fmt.Appendf(e.out, "{%d,%d}", re.Min, re.Max)
	}
}

// class writes a character class by the visible ASCII characters that it has
// or, if it was written negated, lacks. No others occur in a path.
func (e *emitter) class(ranges []rune) {
	negated := len(ranges) > 0 && ranges[len(ranges)-1] == unicode.MaxRune
	listed := func(r rune) bool {
		at, found := slices.BinarySearch(ranges, r)
		inClass := found || at%2 == 1 // ranges has pairs of bounds
		return r <= '~' && inClass != negated
	}
	var body []byte
	member := func(r rune) {
		if r == '-' {
			body = append(body, `\055`...)
		} else {
			body = appendChar(body, r)
		}
	}
	first := '!'
	if e.header {
		first = '\t'
	}
	for low := first; low <= '~'; low++ {
		if !listed(low) {
			continue
		}
		high := low
		for listed(high + 1) {
			high++
		}
		member(low)
		if high > low {
			body = append(body, '-')
			member(high)
		}
		low = high
	}
	switch {
	case len(body) == 0 && negated:
		e.text(".")
	case len(body) == 0:
		e.fail(errors.New("one of its character classes has nothing that a path can hold; write such characters percent-encoded"))
	case negated:
		e.text("[^" + string(body) + "]")
	default:
		e.text("[" + string(body) + "]")
	}
}
