package annotation

import (
	"encoding/json"
	"errors"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/internal/text/spelling"
)

const (
	maxConstraints    = 4 << 10
	constraintExample = `hostname:UNIQUE or [["hostname","MAX_PER","1"]]`
)

var operators = []string{"UNIQUE", "CLUSTER", "GROUP_BY", "LIKE", "UNLIKE", "MAX_PER", "IS"}

// constraints returns Marathon-style constraints as Edge-LB takes them, or nil.
// Edge-LB stores any text, and a pool whose scheduler cannot read it has to be
// removed by hand.
func constraints(v value) *string {
	before := v.doc.report.failures
	var text string
	var rules [][]string
	switch {
	case v.is(yaml.SequenceNode):
		rules = listedRules(v)
		text = compactJSON(rules)
	case v.absent():
		return nil
	case v.is(yaml.MappingNode):
		v.fail("found keys and values; write a string or a list, such as %s", constraintExample)
	default:
		text, _ = v.text()
		rules = writtenRules(v, text)
	}
	if len(text) > maxConstraints {
		v.fail("is longer than %d bytes; shorten it", maxConstraints)
		return nil
	}
	for _, rule := range rules {
		checkRule(v, rule)
	}
	if v.doc.report.failures > before {
		return nil
	}
	return &text
}

// listedRules reads a YAML list of rules, or of the parts of one rule.
func listedRules(v value) [][]string {
	items := v.list()
	if len(items) > 0 && items[0].is(yaml.ScalarNode) && !strings.Contains(items[0].node.Value, ":") {
		items = []value{v}
	}
	rules := [][]string{}
	for _, item := range items {
		if item.is(yaml.ScalarNode) {
			rules = append(rules, splitRules(item.node.Value)...)
			continue
		}
		before := v.doc.report.failures
		var rule []string
		for _, part := range item.list() {
			text, _ := part.text()
			rule = append(rule, text)
		}
		if v.doc.report.failures == before {
			rules = append(rules, rule)
		}
	}
	return rules
}

// writtenRules reads a string in either of Marathon's forms.
func writtenRules(v value, text string) [][]string {
	if !strings.HasPrefix(text, "[") {
		return splitRules(text)
	}
	rules, ok := jsonRules(text)
	if ok {
		return rules
	}
	rules, ok = jsonRules(strings.ReplaceAll(text, `\"`, `"`))
	if ok {
		v.warn(`has a backslash before its quotes, which Edge-LB may not take; write " for \"`)
		return rules
	}
	v.fail("%s is not a JSON list of strings; write, for example, %s", quote(text), constraintExample)
	return nil
}

// jsonPart is a string, or a number that stands for one.
type jsonPart string

func (p *jsonPart) UnmarshalJSON(data []byte) error {
	if data[0] >= '0' && data[0] <= '9' {
		*p = jsonPart(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(p))
}

func jsonRules(text string) ([][]string, bool) {
	var rows [][]jsonPart
	if json.Unmarshal([]byte(text), &rows) != nil {
		rows = make([][]jsonPart, 1)
		if json.Unmarshal([]byte(text), &rows[0]) != nil {
			return nil, false
		}
	}
	rules := make([][]string, len(rows))
	for i, row := range rows {
		for _, part := range row {
			rules[i] = append(rules[i], string(part))
		}
	}
	return rules, true
}

func splitRules(text string) [][]string {
	var rules [][]string
	for _, rule := range splitEscaped(text, ",") {
		rules = append(rules, splitEscaped(rule, ":"))
	}
	return rules
}

// splitEscaped splits at each sep that no backslash escapes.
func splitEscaped(text, sep string) []string {
	var parts []string
	add := func(part string) {
		parts = append(parts, strings.TrimSpace(strings.ReplaceAll(part, `\`+sep, sep)))
	}
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case sep[0]:
			add(text[start:i])
			start = i + 1
		}
	}
	add(text[start:])
	return parts
}

func checkRule(v value, rule []string) {
	shown := quote(strings.Join(rule, ":"))
	unfit := func(r rune) bool {
		return !unicode.IsGraphic(r) || unicode.IsSpace(r) || unicode.Is(unicode.Quotation_Mark, r)
	}
	switch {
	case len(rule) < 2 || rule[0] == "" || strings.ContainsFunc(rule[0], unfit):
		v.fail("%s is not field:OPERATOR[:value]; write, for example, %s", shown, constraintExample)
		return
	case len(rule) > 3:
		v.fail(`%s has more than three parts; put a comma between rules, and write \: for a colon in a value`, shown)
		return
	}
	i := indexFold(operators, rule[1])
	if i < 0 {
		best, _ := spelling.Nearest(rule[1], operators)
		v.fail("unknown operator %s (the nearest is %s); write %s", quote(rule[1]), best, either(operators))
		return
	}

	switch op := operators[i]; {
	case len(rule) == 2 && op == "UNIQUE", len(rule) == 2 && op == "GROUP_BY":
	case len(rule) == 2 && op == "CLUSTER":
		v.warn("%s has no value, which Marathon allows but a pool's scheduler may not; add one", shown)
	case op == "UNIQUE":
		v.warn("%s has a value, which UNIQUE does not use; remove it, or use MAX_PER", shown)
	case len(rule) == 2 || rule[2] == "":
		v.fail("%s needs a value; add one after the operator", shown)
	case strings.ContainsFunc(rule[2], unicode.IsControl):
		v.fail("%s has a control character in its value; put a comma between rules", shown)
	case op == "MAX_PER" || op == "GROUP_BY":
		if n, err := strconv.ParseInt(rule[2], 10, 32); err != nil || n < 1 {
			v.fail("%s needs a count; write a whole number of 1 or more", shown)
		}
	case op == "LIKE" || op == "UNLIKE":
		checkPattern(v, rule[2])
	}
}

// checkPattern judges a regular expression that Java will compile, so it
// refuses only the faults that Go and Java agree on.
func checkPattern(v value, pattern string) {
	_, err := syntax.Parse(pattern, syntax.Perl)
	bad, isBad := errors.AsType[*syntax.Error](err)
	if !isBad {
		return
	}
	switch bad.Code {
	case syntax.ErrMissingBracket, syntax.ErrMissingParen, syntax.ErrUnexpectedParen,
		syntax.ErrMissingRepeatArgument, syntax.ErrTrailingBackslash:
		v.fail("%s is not a regular expression (%s); correct it", quote(pattern), bad.Code)
	default:
		v.warn("the regular expression %s cannot be checked here (%s); make sure that Java takes it", quote(pattern), bad.Code)
	}
}

// compactJSON encodes a value that holds only strings, integers and booleans,
// which cannot fail.
func compactJSON[T [][]string | cloudProvider](v T) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v)
	return strings.TrimSuffix(b.String(), "\n")
}
