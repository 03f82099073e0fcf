package pattern

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// maxGroups is how many HAProxy keeps. With more, it may lose them all.
const maxGroups = 9

// GroupReference finds the $1 to $9 of a rewrite's target.
var GroupReference = regexp.MustCompile(`\$[1-9]`)

// Groups is like [Path], for a path that Path takes, but the pattern has the
// path's own groups and no others. It refuses one that could stall HAProxy.
func Groups(typ events.PathType, path string) (string, error) {
	if path == "" || !isRegexp(typ) {
		pattern, err := Path(typ, path)
		return strings.Replace(pattern, prefixEnd, "(?:/|$)", 1), err
	}
	tree, err := parse(path)
	if err != nil {
		return "", err
	}
	if tree.MaxCap() > maxGroups {
		return "", errors.New(`it has more than 9 groups; start those that the target does not use with "(?:"`)
	}
	e := emitter{captures: true}
	e.operand(keepGroups(tree), tree.Op == syntax.OpAlternate)
	body := string(e.out)
	pattern := "^" + body + "$"
	if typ == NginxRegexp {
		pattern = nginxStart + body + nginxEnd
		body = "(?i)" + body
	}
	if e.err != nil {
		return "", e.err
	}
	if len(pattern) > maxPattern {
		return "", errors.New("it is too long once escaped; shorten or split it")
	}
	if tree, err = parse(body); err != nil {
		return "", err
	}
	if err := checkTree(keepGroups(tree), automaton{}); err != nil {
		return "", err
	}
	return pattern, nil
}

// keepGroups keeps flatten from merging repeats across a group.
func keepGroups(re *syntax.Regexp) *syntax.Regexp {
	for _, sub := range re.Sub {
		keepGroups(sub)
	}
	if re.Op == syntax.OpCapture && re.Sub[0].Op != syntax.OpAlternate {
		re.Sub = []*syntax.Regexp{{Op: syntax.OpConcat, Sub: re.Sub}}
	}
	return re
}

// Image returns a pattern for every path, letter case aside, that a target can
// make of those that a pattern of [Groups] takes. It may take more.
func Image(groups, target string) string {
	literals := GroupReference.Split(target, -1)
	stem := regexp.QuoteMeta(literals[0])
	if stem == "" {
		stem = "/?"
	}
	text := stem
	tree, err := parse(withoutNginx(groups))
	for i, reference := range GroupReference.FindAllString(target, -1) {
		if err == nil {
			text += groupText(tree, int(reference[1]-'0'), true) + regexp.QuoteMeta(literals[i+1])
		}
	}
	image, imageErr := expression(text)
	isUsable := errors.Join(err, imageErr, CheckBacktracking(events.ImplementationSpecific, text)) == nil
	if !isUsable || len(image) > maxPattern {
		image, _ = expression(stem + ".*") // a checked target has no bad character
	}
	return image
}

// groupText returns an expression for what a group can hold, or "" if there is no
// such group. required says that every match goes through re.
func groupText(re *syntax.Regexp, number int, required bool) string {
	if re.Op == syntax.OpCapture && re.Cap == number {
		text := "(?:" + re.Sub[0].String() + ")"
		if !required {
			text += "?"
		}
		return text
	}
	required = required && slices.Contains([]syntax.Op{syntax.OpConcat, syntax.OpCapture}, re.Op)
	for _, sub := range re.Sub {
		if text := groupText(sub, number, required); text != "" {
			return text
		}
	}
	return ""
}
