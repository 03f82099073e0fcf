package routes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

// Period is the time for which something held.
type Period struct {
	// From is the start of the span, if it held by then.
	From time.Time `json:"from,omitzero"`
	// Until is zero if it still held at the end of the span.
	Until time.Time `json:"until,omitzero"`
}

// View is what a pool's instances served from some time on.
type View struct {
	// Moment is valid while the view is being visited.
	Moment *moment.Moment
	Pool   string
	// Versions has each that an instance may have run, the likeliest first.
	Versions []Candidate
	// Reason says why there are several, or why some are missing.
	Reason       string
	IsIncomplete bool
	// Hosts, unless it is nil, has all for which it differs from the pool's last view.
	Hosts []string
}

// Candidate is a version that a pool's instances may have run.
type Candidate struct {
	// Seq is 0 if only another replica's log has it.
	Seq events.Seq
	// Pool is nil if it was absent.
	Pool *edgelbclient.Pool
	// IsSure says that some instance did run it.
	IsSure bool
}

// Walker turns the events of a log into views of its pools. It passes over the
// versions that cannot bear on the hosts in question.
type Walker struct {
	// Pool, if set, is the only one that is looked at.
	Pool string
	// Cares reports whether the rules for a host or a wildcard matter.
	Cares func(host string) bool
	Visit func(*View)
	// Visited is called once all the views that start at a time have been visited.
	Visited func(*moment.Moment, time.Time) error

	// visited has the pools that there has been a view of.
	visited map[string]bool
	// rollouts has the pools whose instances have yet to run a version that matters,
	// each with the hosts that this reroutes.
	rollouts map[string]*events.Reroutes
	// holders has the Service that last had each node port.
	holders map[int]events.Ref
	// start is the time of the first views.
	start time.Time
	// unread says which kinds of pool could not be read at some time.
	unread []string
	// hasNews says that there has been a view since Visited was last called.
	hasNews bool
}

// Walk visits the views of a span. It returns a warning for each time or kind
// of pool of which the log knows nothing.
func (w *Walker) Walk(ctx context.Context, span moment.Span) (blind []string, err error) {
	w.start = span.Start.Time
	end, blind, err := span.Walk(ctx, w.Step)
	if err != nil {
		return nil, err
	}
	if err := w.end(ctx, end, span.End.Time); err != nil {
		return nil, err
	}
	return append(blind, w.unread...), nil
}

// end visits the last views, once the span's events have been gone through.
func (w *Walker) end(ctx context.Context, m *moment.Moment, asked time.Time) error {
	if w.Pool != "" && !w.visited[w.Pool] {
		if err := m.CheckPool(w.Pool); err != nil {
			return err
		}
	}
	upcoming, err := history.Upcoming(ctx, m, asked)
	if err != nil {
		return err
	}
	for _, pool := range w.pools(m, slices.Collect(maps.Keys(upcoming))...) {
		if err := w.visitEnd(ctx, m, pool, asked); err != nil {
			return err
		}
	}
	return w.finish(m, cmp.Or(asked, m.Time))
}

// Step is a [moment.Visitor]. Its first call has no event.
func (w *Walker) Step(m *moment.Moment, e *events.Event) error {
	if err := w.step(m, e); err != nil {
		return err
	}
	if m.Time.Before(w.start) {
		return w.finish(m, w.start)
	}
	return w.finish(m, m.Time)
}

func (w *Walker) finish(m *moment.Moment, at time.Time) error {
	if !w.hasNews {
		return nil
	}
	w.hasNews = false
	return w.Visited(m, at)
}

func (w *Walker) step(m *moment.Moment, e *events.Event) error {
	switch {
	case e == nil || e.Settings != nil || e.Type == events.PoolsUnread:
		for _, note := range m.Unread() {
			if !slices.Contains(w.unread, note) {
				w.unread = append(w.unread, note)
			}
		}
		w.holders = map[int]events.Ref{}
		for _, o := range m.State().Objects() {
			w.noteNodePorts(m, &o)
		}
		return w.visitAll(m)
	case e.Object != nil && e.Object.Service != nil:
		if w.noteNodePorts(m, e.Object) {
			return w.visitAll(m)
		}
	case w.Pool != "" && e.Pool != w.Pool:
	case e.Live != nil && w.matters(e.Live):
		return w.visit(m, e.Pool, e.Live.Reroutes)
	case e.Addresses != nil:
		return w.visit(m, e.Pool, nil)
	case e.Rollout != nil:
		if hosts, isDue := w.rollouts[e.Pool]; isDue {
			return w.visit(m, e.Pool, hosts)
		}
	}
	return nil
}

// noteNodePorts reports whether a Service has taken one that a pool sends to.
func (w *Walker) noteNodePorts(m *moment.Moment, o *events.Object) (taken bool) {
	if o.Service == nil {
		return false
	}
	for _, port := range o.Service.Ports {
		if port.NodePort != 0 && w.holders[port.NodePort] != o.Ref {
			w.holders[port.NodePort] = o.Ref
			taken = taken || m.State().NodePortInUse(port.NodePort)
		}
	}
	return taken
}

func (w *Walker) matters(v *events.Version) bool {
	return v.Reroutes == nil || slices.ContainsFunc(v.Reroutes.Hosts, w.Cares)
}

func (w *Walker) pools(m *moment.Moment, more ...string) []string {
	if w.Pool != "" {
		return []string{w.Pool}
	}
	names := slices.AppendSeq(append(m.Pools(), more...), maps.Keys(w.visited))
	slices.Sort(names)
	return slices.Compact(names)
}

func (w *Walker) visitAll(m *moment.Moment) error {
	w.hasNews = true
	for _, pool := range w.pools(m) {
		if err := w.visit(m, pool, nil); err != nil {
			return err
		}
	}
	return nil
}

// visit gives the pool's next view. rerouted is nil if any host may have changed.
func (w *Walker) visit(m *moment.Moment, pool string, rerouted *events.Reroutes) error {
	if w.visited == nil {
		w.visited = map[string]bool{}
		w.rollouts = map[string]*events.Reroutes{}
	}
	served, err := m.Served(pool)
	if err != nil {
		return err
	}
	v, err := w.view(m, pool, served)
	if err != nil {
		return err
	}
	if earlier, isDue := w.rollouts[pool]; isDue {
		rerouted = joinReroutes(earlier, rerouted)
	}
	if rerouted != nil && w.visited[pool] {
		v.Hosts = rerouted.Hosts
	}
	delete(w.rollouts, pool)
	if served.Certainty == moment.Unsure || served.Behind {
		w.rollouts[pool] = rerouted
	}
	if served.Seq != 0 {
		w.visited[pool] = true
	}
	w.hasNews = true
	w.Visit(v)
	return nil
}

// maxRerouted is the most hosts that are worth going through one by one.
const maxRerouted = 64

func joinReroutes(a, b *events.Reroutes) *events.Reroutes {
	if a == nil || b == nil || len(a.Hosts) > maxRerouted {
		return nil
	}
	hosts := slices.Concat(a.Hosts, b.Hosts)
	slices.Sort(hosts)
	return &events.Reroutes{Hosts: slices.Compact(hosts)}
}

// These bound the versions of one view, and the records that are searched for them.
const (
	maxCandidates = 8
	maxSearched   = 1024
)

func (w *Walker) view(m *moment.Moment, pool string, served moment.Served) (*View, error) {
	v := &View{Moment: m, Pool: pool, Reason: served.Reason}
	isSure := served.Certainty != moment.Unsure
	someRunIt := !served.Behind && m.State().Sync(pool).Rollout.Running > 0
	v.Versions = []Candidate{{served.Seq, served.Pool.Redacted(), isSure || someRunIt}}
	// The instances of another's pool are not asked, so none is known to lag.
	if isSure || m.State().OtherAPIVersion(pool) != "" {
		return v, nil
	}

	// Each change that matters has a version before it, and the last is the newest.
	others := []events.Seq{served.Newest}
	searched := 0
	for record, err := range m.Log().VersionsBackward(pool, served.Oldest+1, served.Newest) {
		if err != nil {
			return nil, err
		}
		searched++
		if searched > maxSearched || len(others) == maxCandidates {
			v.IsIncomplete = true
			break
		}
		if record.Live != nil && record.Live.Document == nil {
			break // the instances of a deleted pool are gone
		}
		if record.Live != nil && w.matters(record.Live) {
			others = append(others, record.Seq-1)
		}
	}
	first, err := m.Log().First()
	if err != nil {
		return nil, err
	}
	v.IsIncomplete = v.IsIncomplete || first.Seq > max(1, served.Oldest+1)
	return v, v.add(others)
}

// add adds the versions that were live at these sequences.
func (v *View) add(seqs []events.Seq) error {
	for _, seq := range seqs {
		if seq == v.Versions[0].Seq {
			continue
		}
		other, err := moment.ReadVersion(v.Moment.Log(), v.Pool, seq)
		switch {
		case errors.Is(err, store.ErrCompacted):
			v.IsIncomplete = true
		case err != nil:
			return err
		case !slices.ContainsFunc(v.Versions, func(c Candidate) bool { return c.Seq == other.Seq }):
			v.Versions = append(v.Versions, Candidate{Seq: other.Seq, Pool: other.Pool.Redacted()})
		}
	}
	return nil
}

// addLater adds versions that this log or another has after the view's moment.
func (v *View) addLater(later []history.Revision) error {
	stretches, err := v.Moment.Later()
	if err != nil {
		return err
	}
	for i := range later {
		at := slices.IndexFunc(stretches, func(s moment.Stretch) bool { return s.Name == later[i].Replica })
		log := stretches[at].Log
		version, err := moment.ReadVersion(log, v.Pool, later[i].Seq)
		if err != nil {
			return err
		}
		if log != v.Moment.Log() {
			version.Seq = 0
		}
		v.Versions = append(v.Versions, Candidate{Seq: version.Seq, Pool: version.Pool.Redacted()})
	}
	return nil
}

// visitEnd gives one more view if Edge-LB may by then have had a version that the
// log only has later.
func (w *Walker) visitEnd(ctx context.Context, end *moment.Moment, pool string, asked time.Time) error {
	later, err := history.Unsure(ctx, end, pool, asked)
	if err != nil || len(later) == 0 {
		return err
	}
	served, err := end.Served(pool)
	if err != nil {
		return err
	}
	v, err := w.view(end, pool, served)
	if err != nil {
		return err
	}
	v.Reason = "Edge-LB may already have had a later version, which it took " + later[0].When.String()
	v.Versions[0].IsSure = false
	// A pool that was there at the first look may have had any version before.
	v.IsIncomplete = v.IsIncomplete || served.Seq == 0 && later[0].When.Earliest.IsZero()
	if err := v.addLater(later); err != nil {
		return err
	}
	w.hasNews = true
	w.Visit(v)
	return nil
}
