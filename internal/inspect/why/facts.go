package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Fact is one line of an answer, for people. It may contain users' text.
type Fact struct {
	Label, Text string
	// Event and Revision are the sequences that the page links to, or 0.
	Event, Revision events.Seq
	// Warning marks what qualifies the verdict.
	Warning bool
}

// Facts spells an answer out. The command and the page both print these.
func (a *Answer) Facts() []Fact {
	facts := slices.Concat(a.pathFacts(), a.trafficFacts(), a.keptFacts())
	if a.Outage != nil {
		facts = append(facts, outageFact(a.Outage))
	}
	if a.Lag != nil {
		facts = append(facts, a.Lag.fact())
	}
	for _, doubt := range a.Doubts {
		facts = append(facts, Fact{Label: "cannot tell", Text: doubt + " is unmanaged, and may act first", Warning: true})
	}
	for _, p := range a.Problems {
		facts = append(facts, Fact{Label: "problem", Text: p.Reason + ": " + p.Message, Warning: true})
	}
	if a.Since != nil {
		facts = append(facts, a.Since.facts()...)
	}
	if a.Pending != nil {
		facts = append(facts, Fact{Label: "not yet live", Text: fmt.Sprintf("as desired it %s; %s", a.Pending.Detailed(), a.Delay), Warning: true})
	}
	if a.Today != nil {
		facts = append(facts, Fact{Label: "today", Text: "an earlier release ran then; by today's rules it " + a.Today.Detailed(), Warning: true})
	}
	if next := a.Unsure; next != nil {
		text := next.Reason
		if text == "" {
			text = fmt.Sprintf("the pool changed %s, perhaps before this moment; after that it %s", next.When, next.To.Detailed())
		}
		facts = append(facts, Fact{Label: "unsure", Text: text, Revision: next.Seq, Warning: true})
	}
	for _, l := range a.Losers {
		facts = append(facts, Fact{Label: "lost", Text: l.String()})
	}
	if a.MoreLosers > 0 {
		facts = append(facts, Fact{Label: "lost", Text: fmt.Sprintf("and %d more", a.MoreLosers)})
	}
	return facts
}

func (a *Answer) pathFacts() (facts []Fact) {
	add := func(label, text string) {
		if text != "" {
			facts = append(facts, Fact{Label: label, Text: text})
		}
	}
	whose := map[bool]string{true: "managed", false: "unmanaged"}
	switch {
	case a.Pool == "":
		add("pool", "none that edgesync follows listens on that port")
	case a.Revision == "":
		add("pool", a.Pool+", which is not in Edge-LB")
	default:
		add("pool", a.Pool+", revision "+a.Revision)
	}
	if f := a.Frontend; f.Name != "" {
		add("frontend", fmt.Sprintf("%s, %s on port %d, %s", f.Name, f.Protocol, f.Port, whose[f.Managed]))
	}
	switch a.Step {
	case routing.ByRule:
		text := fmt.Sprintf("number %d, %s, %s", a.Rule, a.Match, whose[a.Managed])
		if a.Frontend.Protocol == edgelbclient.HTTPS || a.Frontend.Protocol == edgelbclient.TLS {
			text += "; the host is matched by SNI"
		}
		add("rule", text)
	case routing.ByDefault:
		add("rule", "the frontend's default backend, "+whose[a.Managed])
	case routing.ByFrontendRedirect:
		add("rule", "the whole frontend's "+a.Match)
	case routing.ByFrontendLine:
		add("rule", "the frontend's line "+a.Match+", "+whose[a.Managed])
	}
	if a.Owner != (events.Ref{}) {
		add("owner", a.Owner.String())
	}

	backend := display.Join(a.Backend, strings.Join(a.Servers, "; "))
	switch {
	case a.Outcome == routing.Redirected && backend != "":
		backend += ", which has a line that redirects"
	case a.NodePort != 0:
		backend += fmt.Sprintf(", node port %d", a.NodePort)
	}
	add("backend", backend)
	if a.Companion != (events.Ref{}) {
		add("through", a.Companion.String()+", which edgesync keeps")
	}
	if a.InPlaceOf != (events.Ref{}) {
		add("in place of", a.InPlaceOf.String())
	}
	return facts
}

func (c *Change) facts() []Fact {
	revision := fmt.Sprintf("revision %s, sequence %d", c.Revision, c.Seq)
	if c.Revision == "" {
		revision = fmt.Sprintf("the deletion, sequence %d", c.Seq)
	}
	live := Fact{Label: "live", Text: fmt.Sprintf("%s, with %s", c.When, revision), Revision: c.Seq}
	if c.AtLeast != "" {
		live = Fact{Label: "live", Text: fmt.Sprintf("at least since %s, %s (%s)", moment.LocalClock(c.When.Latest), revision, c.AtLeast)}
	}
	if u := c.Uptake; u != nil {
		live.Text += "; " + u.String()
		live.Warning = u.State != events.InSync && u.State != events.Published
	}
	if c.AtLeast != "" && c.Cause != nil {
		text := c.Cause.String() + "; that is its last change before the compaction, and the route may be older"
		return []Fact{{Label: "cause", Text: text}, live}
	}
	if c.AtLeast != "" {
		return []Fact{live}
	}
	facts := append(c.CauseFacts(), live)
	if c.Before != nil {
		facts = append(facts, Fact{Label: "before", Text: c.Before.Detailed()})
	}
	return facts
}

// CauseFacts says who or what made the change.
func (c *Change) CauseFacts() (facts []Fact) {
	switch {
	case c.AtLeast != "":
		facts = append(facts, Fact{Label: "cause", Text: "unknown: " + c.AtLeast})
	case c.AfterRestore:
		facts = append(facts, Fact{Label: "cause", Text: "the pool was changed " + history.EitherAuthor})
	case c.AuthorUnsure:
		facts = append(facts, Fact{Label: "cause", Text: "the pool was changed by " + history.Author{Unsure: true}.String(), Warning: true})
	case c.Observed:
		facts = append(facts, Fact{Label: "cause", Text: "someone else changed the pool in Edge-LB"})
	case c.Cause != nil:
		facts = append(facts, Fact{Label: "cause", Text: c.Cause.String(), Event: c.Cause.Seq})
		if d := c.Cause.Decision; d != nil && !c.Cause.BackedOut {
			facts[0].Text = d.String()
		}
	}
	if c.Late {
		facts = append(facts, Fact{Label: "written by", Text: history.Writer(c.Leaders) + "; " + history.LateWrite})
	} else if len(c.Leaders) > 0 {
		facts = append(facts, Fact{Label: "written by", Text: history.Writer(c.Leaders)})
	}
	if c.Repairs != 0 {
		facts = append(facts, Fact{Label: "repair", Text: fmt.Sprintf("of someone else's change, observed at sequence %d", c.Repairs), Revision: c.Repairs})
	}
	return facts
}

// Note says that the answer depends on the pool, if it does.
func (x *Explanation) Note() string {
	var pools []string
	for i := range x.Answers {
		pools = append(pools, x.Answers[i].Pool)
	}
	var parts []string
	pools = slices.Compact(pools)
	if len(pools) > 1 {
		parts = append(parts, fmt.Sprintf("%d pools could get this request, and DNS decides which does", len(pools)))
	}
	if others := x.OtherPools; len(others) > 0 {
		names := strings.Join(others[:min(len(others), maxPools)], ", ")
		if len(others) > maxPools {
			names += fmt.Sprintf(" and %d more", len(others)-maxPools)
		}
		parts = append(parts, "also listening on that port: "+names)
	}
	return strings.Join(parts, "; ")
}

func (a *Answer) trafficFacts() (facts []Fact) {
	for _, s := range a.Split {
		facts = append(facts, Fact{Label: "split", Text: fmt.Sprintf("%s, node port %d", s, s.NodePort)})
	}
	if c := a.Canary; c != nil {
		text := fmt.Sprintf("%s, to Service %s", events.Ref{Kind: events.KindIngress, Namespace: a.Owner.Namespace, Name: c.Ingress}, c.Service)
		if slices.Contains(c.Overrides(), model.MainOnly) {
			text += `; "never" in place of "always" keeps a request from it`
		}
		facts = append(facts, Fact{Label: "canary", Text: text})
	}
	if len(a.Sources) > 0 {
		others := "others get 403"
		if a.Owner.Kind == events.KindService {
			others = "others are disconnected"
		}
		facts = append(facts, Fact{Label: "only from", Text: fmt.Sprintf("%s; %s", a.Sources, others), Warning: true})
	}
	if a.RestrictedBy != (events.Ref{}) {
		facts = append(facts, Fact{Label: "guarded for", Text: a.RestrictedBy.String() + ", which restricts this path of the same Service"})
	}
	if len(a.Policy) > 0 {
		facts = append(facts, Fact{Label: "policy", Text: strings.Join(a.Policy, "; ")})
	}
	return facts
}
