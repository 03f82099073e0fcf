package impact

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/text/display"
)

var words = map[Change]string{
	NoLongerServed:  "no longer served",
	Rerouted:        "sent elsewhere",
	Rewritten:       "rewritten differently",
	Opened:          "opened to more clients",
	Closed:          "closed to some clients",
	Redirected:      "redirected",
	NewlyServed:     "newly served",
	HeadersOrLimits: "other headers or limits",
	CannotTell:      "cannot tell",
	OtherError:      "refused in another way",
}

// Headline says what has become of the class. It may contain users' text.
func (c *Class) Headline() string {
	return fmt.Sprintf("%s in pool %s: %s", c.Example, c.Pool, c.Summary())
}

// Summary names the class's changes.
func (c *Class) Summary() string {
	var parts []string
	for _, change := range c.Changes {
		parts = append(parts, words[change])
	}
	return strings.Join(parts, ", ")
}

// Facts spells a class out, below its headline.
func (c *Class) Facts() []why.Fact {
	if c.TooComplex {
		return []why.Fact{{Label: "unsure", Text: "the patterns for this host combine in too many ways to go through", Warning: true}}
	}
	facts := []why.Fact{{Label: "before", Text: fate(c.Before)}, {Label: "after", Text: fate(c.After)}}
	if slices.Contains(c.Changes, HeadersOrLimits) {
		facts = slices.Concat(facts, onlyIn("drops", c.Before.Visible, c.After.Visible), onlyIn("adds", c.After.Visible, c.Before.Visible))
	}
	if c.Client.IsValid() {
		verb := "no longer gets"
		if c.After.Sources.Admits(c.Client) {
			verb = "now gets"
		}
		facts = append(facts, why.Fact{Label: "client", Text: fmt.Sprintf("%s, for one, %s through", c.Client, verb)})
	}
	if c.Setting != "" {
		facts = append(facts, why.Fact{Label: "unsure", Text: c.Setting, Warning: true})
	}
	seen := map[string]bool{}
	for _, doubts := range [][]string{c.Before.Doubts, c.After.Doubts} {
		for _, doubt := range doubts {
			if !seen[doubt] {
				facts = append(facts, why.Fact{Label: "unsure", Text: doubt + " is unmanaged, and may act first", Warning: true})
			}
			seen[doubt] = true
		}
	}
	if c.Since != nil {
		facts = append(facts, c.Since.CauseFacts()...)
	}
	return facts
}

// onlyIn returns a fact for each phrase that the others lack.
func onlyIn(label string, phrases, others []string) (facts []why.Fact) {
	for _, phrase := range phrases {
		if !slices.Contains(others, phrase) {
			facts = append(facts, why.Fact{Label: label, Text: phrase})
		}
	}
	return facts
}

// fate gives a destination with the rule that leads to it.
func fate(d routes.Destination) string {
	text := d.PlainVerdict()
	if d.Outcome == routing.Forwarded && len(d.Servers) > 0 {
		text += " (" + strings.Join(d.Servers, "; ") + ")"
	}
	switch d.Step {
	case routing.ByRule:
		text += ", by the rule " + d.Match
	case routing.ByDefault:
		text += ", by default"
	}
	if d.Owner.Name != "" && d.Owner != d.Service {
		text += " (" + d.Owner.String() + ")"
	}
	return text
}

func (c *Class) mark() string {
	switch c.Changes[0] {
	case NewlyServed:
		return "+"
	case NoLongerServed:
		return "-"
	case CannotTell:
		return "?"
	}
	return "~"
}

// Write prints the first of some sorted classes for people, and counts them all.
// Those of look-alike hosts share one line.
func Write(w io.Writer, classes []Class, limit int) {
	var lookAlikes []Class
	other := ""
	if at := slices.IndexFunc(classes, func(c Class) bool { return c.LookAlikeOf != "" }); at >= 0 {
		classes, lookAlikes = classes[:at], classes[at:]
		other = "other "
	}
	for i := range classes[:min(limit, len(classes))] {
		c := &classes[i]
		display.Linef(w, "%s %s", c.mark(), c.Headline())
		for _, fact := range c.Facts() {
			display.Linef(w, "    %-7s %s", fact.Label, fact.Text)
		}
	}
	writeLookAlikes(w, lookAlikes)
	switch {
	case len(classes) == 0:
		display.Linef(w, "No %srequest changes its destination.", other)
	case len(classes) == 1:
		display.Linef(w, "1 %sclass of requests fares differently.", other)
	case len(classes) <= limit:
		display.Linef(w, "%d %sclasses of requests fare differently.", len(classes), other)
	default:
		display.Linef(w, "%d %sclasses of requests fare differently. These are the first %d; -o json lists them all.", len(classes), other, limit)
	}
}

func writeLookAlikes(w io.Writer, classes []Class) {
	if len(classes) == 0 {
		return
	}
	hosts := map[string]bool{}
	for i := range classes {
		hosts[classes[i].LookAlikeOf] = true
	}
	first := classes[0].LookAlikeOf
	display.Linef(w, "~ Hosts that only resemble a rule's no longer match it: %s.other is not %s. That is so for %s; -o json has each.",
		first, first, display.Count(len(hosts), "host"))
}
