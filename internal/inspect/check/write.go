package check

import (
	"fmt"
	"io"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

var headings = map[Verdict]string{
	Holds:      "holds",
	Unmatched:  "matches no request that is served",
	CannotTell: "cannot tell",
	Breached:   "BREACHED",
}

// shownFindings is how many of one check are printed for people.
const shownFindings = 10

// Write prints the report for people. withTimes is for that of a span.
func (r *Report) Write(w io.Writer, withTimes bool) {
	counts := map[Verdict]int{}
	for _, result := range r.Checks {
		counts[result.Verdict]++
		display.Linef(w, "%s: %s", result.Name, headings[result.Verdict])
		for _, f := range result.Findings[:min(len(result.Findings), shownFindings)] {
			f.write(w, withTimes)
		}
		if more := len(result.Findings) - shownFindings; more > 0 {
			display.Linef(w, "  and %d more, which -o json lists", more)
		}
	}
	for _, doubt := range r.Unsure {
		display.Linef(w, "? %s", doubt)
	}
	display.Linef(w, "Checks: %d breached, %d not known to hold, %d holding.", counts[Breached], counts[CannotTell]+counts[Unmatched], counts[Holds])
}

// String says what was found. It may contain users' text.
func (f *Finding) String() string {
	if f.Example == "" {
		return fmt.Sprintf("pool %s: %s", f.Pool, f.Problem)
	}
	return fmt.Sprintf("%s in pool %s %s", f.Example, f.Pool, f.Problem)
}

func (f *Finding) write(w io.Writer, withTimes bool) {
	fact := func(label, text string) { display.Linef(w, "    %-7s %s", label, text) }
	mark := "?"
	if f.Verdict == Breached {
		mark = "!"
	}
	display.Linef(w, "  %s %s", mark, f)
	if f.Client.IsValid() {
		fact("client", f.Client.String()+", for one, gets through")
	}
	if f.Unconfirmed != "" {
		fact("unsure", f.Unconfirmed)
	}
	if withTimes {
		until := "the end"
		if !f.Until.IsZero() {
			until = moment.LocalClock(f.Until)
		}
		fact("time", fmt.Sprintf("from %s until %s", moment.LocalClock(f.From), until))
	}
	if f.Since == nil {
		return
	}
	for _, cause := range f.Since.CauseFacts() {
		fact(cause.Label, cause.Text)
	}
	fact("live", fmt.Sprintf("%s, sequence %s", f.Since.When, moment.Replica{Name: f.Replica}.Cite(f.Since.Seq)))
}
