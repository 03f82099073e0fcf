package diff

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/edgesync/edgesync/internal/text/display"
)

// Write prints changes in the order that Pools gave them, under a heading for
// the pool and for each frontend and backend, and ends with their Summary.
func Write(w io.Writer, changes []Change) error {
	out := bufio.NewWriter(w)
	var heading string
	for _, c := range changes {
		next := c.Heading()
		if c.Field == "" && c.Part != Rule {
			heading = next
			display.Linef(out, "%s %s", c.Mark(), c.Text())
			continue
		}
		if next != heading {
			heading = next
			display.Linef(out, "~ %s", heading)
		}
		display.Linef(out, "    %s %s", c.Mark(), c.Text())
	}
	display.Linef(out, "%s", Summary(changes))
	return out.Flush()
}

// Summary counts the changes, in one sentence.
func Summary(changes []Change) string {
	if len(changes) == 0 {
		return "No changes."
	}
	counts := map[Op]int{}
	for _, c := range changes {
		counts[c.Op]++
	}
	var parts []string
	for _, op := range []Op{Added, Changed, Moved, Respelt, Removed} {
		if counts[op] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[op], op))
		}
	}
	text := display.Count(len(changes), "change") + ": " + strings.Join(parts, ", ")
	if Relaunches(changes) {
		text += "; relaunches the pool"
	}
	return text + "."
}

// Mark returns +, - or ~.
func (c Change) Mark() string {
	return cmp.Or(map[Op]string{Added: "+", Removed: "-"}[c.Op], "~")
}

// Heading names the pool, frontend or backend that the change belongs under.
func (c Change) Heading() string {
	if c.Part == Rule {
		return string(Frontend) + " " + c.Name
	}
	return string(c.Part) + " " + c.Name
}

var labels = map[string]string{
	"linkBackend.defaultBackend": "default backend",
	"certificates":               "certificate",
	"secrets":                    "secret",
	"miscStrs":                   "line",
	CertificateNote:              "certificate note (a comment)",
}

// Text describes the change on one line, without its Mark. It is not escaped.
func (c Change) Text() string {
	value := cmp.Or(c.After, c.Before)
	var text string
	switch {
	case c.Part == Rule:
		text = "rule " + c.Route + " -> " + value
	case value == "":
		text = c.Heading()
	default:
		text = cmp.Or(labels[c.Field], c.Field, c.Heading()) + ": " + value
	}
	switch c.Op {
	case Changed:
		text += ", was " + c.Before
	case Respelt:
		text += " (same route, respelt)"
	}
	if c.From > 0 {
		text += fmt.Sprintf(" (moved from place %d to %d)", c.From, c.To)
	}
	if c.Relaunch {
		text += " [relaunch]"
	}
	return text
}
