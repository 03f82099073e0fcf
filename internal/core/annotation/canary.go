package annotation

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// CanaryKey makes an Ingress the canary of another. The keys that qualify it
// start with it.
const CanaryKey = "nginx.ingress.kubernetes.io/canary"

// Canary is what an Ingress with CanaryKey asks for.
type Canary struct {
	model.CanaryMatch
	// Weight is how many of Total requests it gets, of those that state no wish.
	Weight, Total int
}

const (
	// leastTotal is the default too. ingress-nginx uses it in place of a lower one.
	leastTotal     = 100
	maxHeaderValue = 256
)

var canaryRows = []row{
	{treatment: honoured, read: (*parser).canary, idle: offOrZero, names: words(CanaryKey)},
	// These count only beside CanaryKey, and are read with it.
	{treatment: honoured, read: func(*parser, entry) {}, idle: noValue, names: []string{
		CanaryKey + "-by-header", CanaryKey + "-by-header-value", CanaryKey + "-by-header-pattern", CanaryKey + "-by-cookie",
		CanaryKey + "-weight", CanaryKey + "-weight-total",
	}},
}

func (p *parser) canary(e entry) {
	if !slices.Contains(switchedOn, e.word()) {
		p.report.fail(`%s: %s is neither true nor false; write "true" for a canary, or remove the annotation`, quoteKey(e.key), quote(e.value))
		return
	}
	c := &Canary{Total: max(leastTotal, p.canaryNumber("-weight-total"))}
	c.Weight = min(c.Total, p.canaryNumber("-weight"))
	c.Cookie = p.canaryName("-by-cookie")
	c.Header = p.canaryName("-by-header")
	p.cfg.Canary = c
	if c.Header == "" {
		return
	}
	c.Value = p.canaryValue("-by-header-value")
	if c.Value == "" {
		c.Pattern = p.canaryValue("-by-header-pattern")
	}
	if c.Pattern == "" {
		return
	}
	if _, err := pattern.Header(c.Pattern); err != nil {
		p.report.fail("%s-by-header-pattern: %s is refused: %v", CanaryKey, quote(c.Pattern), err)
	}
}

func (p *parser) canaryText(suffix string) string {
	if p.ignores(CanaryKey + suffix) {
		return ""
	}
	return trim(p.obj.Annotations[CanaryKey+suffix])
}

func (p *parser) canaryNumber(suffix string) int {
	text := p.canaryText(suffix)
	if text == "" {
		return 0
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 || number > maxWeight {
		p.report.fail("%s%s: %s cannot be a weight; write a whole number from 0 to %d", CanaryKey, suffix, quote(text), maxWeight)
		return 0
	}
	return number
}

func (p *parser) canaryName(suffix string) string {
	name := p.canaryText(suffix)
	if name != "" && !model.FieldName.MatchString(name) {
		p.report.fail("%s%s: %s cannot be the name; use up to 64 letters, digits, _, - and dots", CanaryKey, suffix, quote(name))
		return ""
	}
	return name
}

func (p *parser) canaryValue(suffix string) string {
	text := p.canaryText(suffix)
	if len(text) > maxHeaderValue || strings.ContainsFunc(text, unicode.IsControl) {
		p.report.fail("%s%s: %s cannot be used; write one line of up to %d bytes", CanaryKey, suffix, quote(text), maxHeaderValue)
		return ""
	}
	return text
}
