package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

const (
	// replicaLag is how much later than its leader a replica that is watching is
	// taken to log an event, at most.
	replicaLag = 2 * time.Second
	// writeLag is how long after its plan a write may land.
	writeLag = 15 * time.Second
	// windowReach is how far a window extends to either side of its version. It
	// gives a replica the time to read the pools after a gap, and to notice that a
	// watch is dead. maxLookAhead bounds the later side in records.
	windowReach  = 2 * time.Minute
	maxLookAhead = 5000
	// maxPlans bounds the candidates of each part of a window.
	maxPlans = 12
)

// window is the stretch of a log around an observed version: what edgesync may
// have written then, and who led.
type window struct {
	log   *store.Reader
	dater *moment.Dater
	pool  string
	// observed is the version's record. before is the pool until then.
	observed      events.Event
	before, after redact.Logged
	firstRead     bool
	// opening is the last version's record, or where the window begins if that is later.
	opening events.Seq
	// replaced are the versions that the window has before w.before, if it has a peer.
	replaced []redact.Logged

	// desired is the pool's as the version was observed.
	desired *model.Pool
	names   model.Names
	// candidates are in the order of their likelihood.
	candidates []*candidate
	terms      []term
	// hasPeer says that a write of another replica's, or one that a restore lost,
	// may be in the version.
	hasPeer bool
	// lacksIntents says that a write of which this log has no record may land late:
	// one from before a compaction, or from before the pool passed to this replica.
	lacksIntents bool
	// blind says that this log may lack the reason for such a write.
	blind bool
	// refused says that the pool, or an owner in it, was tainted, or that the
	// leader may have been the first to see it so.
	refused bool
	// reconfigured says that the settings changed, and perhaps with them what is ours.
	reconfigured bool
}

// term is a time in which one other replica led. Its leader is empty if the log
// does not say which.
type term struct {
	leader string
	until  time.Time
}

func (as *authors) window(ctx context.Context, pool string, seq events.Seq) (*window, error) {
	was, errWas := as.log.Live(pool, seq-1)
	is, errIs := as.log.Live(pool, seq)
	first, errFirst := as.log.First()
	if err := errors.Join(errWas, errIs, errFirst); err != nil {
		return nil, err
	}
	w := &window{log: as.log, dater: moment.NewDater(as.log), pool: pool, observed: is.Event, firstRead: was.Event.Live == nil}
	w.before, errWas = redact.Read(was.Text)
	w.after, errIs = redact.Read(is.Text)
	start, _, err := as.log.SeqAt(later(was.Event.Time.Add(-writeLag), is.Event.Time.Add(-windowReach)))
	if err := errors.Join(errWas, errIs, err); err != nil {
		return nil, err
	}
	w.lacksIntents = first.Seq > 1 && start < first.Seq
	start = max(min(start, seq-1), first.Seq-1)
	w.opening = max(start, was.Event.Seq)
	state, err := as.stateAt(start)
	if err != nil {
		return nil, err
	}
	if err := w.read(ctx, state); err != nil || !w.hasPeer {
		return w, err
	}
	return w, w.readReplaced(start, was.Event.Seq)
}

// readReplaced reads the versions that were live from start until the one at last.
func (w *window) readReplaced(start, last events.Seq) error {
	for last > start && len(w.replaced) < maxPlans {
		version, err := moment.ReadVersion(w.log, w.pool, last-1)
		if err != nil || version.Seq == 0 {
			return err
		}
		w.replaced = append(w.replaced, version.Pool)
		last = version.Seq
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// stateAt returns a fold that the caller may change.
func (as *authors) stateAt(seq events.Seq) (state *projector.State, err error) {
	if as.fold == nil || as.fold.Seq() > seq {
		if as.fold, _, err = journal.State(as.log, seq); err != nil {
			return nil, err
		}
	}
	for record, err := range as.log.Records(as.fold.Seq()+1, seq) {
		if err != nil {
			return nil, err
		}
		as.fold.Apply(&record.Event)
	}
	snapshot, err := as.fold.Snapshot().Encode()
	if err != nil {
		return nil, err
	}
	return projector.Restore(snapshot)
}

// read folds the window into state, and collects the candidates.
func (w *window) read(ctx context.Context, state *projector.State) error {
	// A write from an earlier plan may have been on its way at the last version.
	earlier, sent, err := w.readUpTo(ctx, state, w.opening)
	if err != nil {
		return err
	}
	w.lacksIntents = w.lacksIntents || w.hasPeer
	w.terms, w.hasPeer, w.blind = nil, false, false
	current, alsoSent, err := w.readUpTo(ctx, state, w.observed.Seq-1)
	if err != nil {
		return err
	}
	w.note(state, w.observed.Time)
	last := state.Sync(w.pool)
	neverRan := last.Good != 0 && last.Good < last.Rollout.Version
	w.refused = w.refused || neverRan
	w.desired = state.Desired(w.pool)
	w.names = model.NamesFor(w.desired.Settings)
	w.candidates = slices.Concat(sent, alsoSent)

	drained := w.drained(state)
	if slices.ContainsFunc(w.desired.Owners, func(o model.Owner) bool { return w.mayYetStay(state, &o) }) {
		drained, w.blind = nil, true
	}
	backOut, err := w.backOut(state)
	if err != nil {
		return err
	}
	ahead, err := w.readAhead(ctx, state)
	if err != nil || !w.hasPeer {
		return err
	}
	w.candidates = slices.Concat(current, ahead, earlier, drained, backOut, w.candidates)
	for _, c := range w.candidates {
		if c.planned {
			err = cmp.Or(err, journal.RecallLost(w.log, c.desired))
		}
	}
	return err
}

// readUpTo returns the plans of each desired state up to a sequence, and this
// replica's own writes that seemed to fail.
func (w *window) readUpTo(ctx context.Context, state *projector.State, to events.Seq) (plans, sent []*candidate, err error) {
	state.TakeChanges()
	plans = []*candidate{w.planOf(state)}
	for record, err := range w.log.Records(state.Seq()+1, to) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		e := &record.Event
		w.note(state, e.Time)
		w.reconfigured = w.reconfigured || e.Settings != nil && state.Settings().Cluster != ""
		if e.Pool == w.pool && e.Type == events.PoolObserved && !state.Sync(w.pool).Exists {
			w.lacksIntents = w.lacksIntents || len(e.Live.Holdings.Set) > 0
		}
		if w.apply(state, e) {
			plans = w.add(plans, state)
		}
		switch {
		case e.Type == events.StoreRestored:
			w.hasPeer = true
		case e.Pool == w.pool && e.Outcome != nil && e.Outcome.Result == events.NotApplied:
			late, err := w.sent(e.Outcome.Intent)
			if err != nil {
				return nil, nil, err
			}
			sent = append(sent, late...)
		}
	}
	return plans, sent, nil
}

// readAhead returns the plans after the events that the leader may have had
// before the version, although this replica logged them later. It leaves out the
// pool's own records, so that those plans start from the version before.
func (w *window) readAhead(ctx context.Context, state *projector.State) (plans []*candidate, err error) {
	head, err := w.log.Head()
	if err != nil {
		return nil, err
	}
	lagEnd := w.observed.Time.Add(replicaLag)
	w.blind = w.blind || time.Now().Before(lagEnd) && head.Time.Before(lagEnd)
	startsUp := state.Daemon().Role == ""
	isReplaced := false
	for record, err := range w.log.Records(w.observed.Seq+1, min(head.Seq, w.observed.Seq+maxLookAhead)) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		e := &record.Event
		if e.Time.After(w.observed.Time.Add(windowReach)) {
			break
		}
		// A watch can be dead long before its loss is noticed.
		w.blind = w.blind || e.Type == events.ViewLost
		soon := !e.Time.After(lagEnd)
		if e.Type == events.LeadLeft && (soon || startsUp) {
			w.hasPeer = w.hasPeer || startsUp
			if leader := leaderIn(e.Leader, e.Reason); leader != "" {
				w.terms = append(w.terms, term{leader, e.Time})
			}
		}
		startsUp = startsUp && e.Type != events.LeadLeft && e.Type != events.DaemonStarted
		if e.Pool == w.pool && e.Object == nil && e.Decision == nil {
			isReplaced = isReplaced || e.Live != nil
			continue
		}
		when, err := w.dater.When(e)
		if err != nil {
			return nil, err
		}
		if e.Decision != nil {
			when.Earliest = e.Decision.Made
		}
		unwatched := when.Earliest.Before(w.observed.Time)
		mayBeOlder := soon || unwatched
		if !mayBeOlder || !w.apply(state, e) {
			continue
		}
		if isReplaced && !unwatched {
			w.blind = true // a watch seldom lags by two versions, so this only raises a doubt
			continue
		}
		plans = w.add(plans, state)
	}
	return plans, nil
}

// apply folds an event in, and reports whether that may change the pool's plan.
func (w *window) apply(state *projector.State, e *events.Event) bool {
	state.Apply(e)
	changed := slices.Contains(state.TakeChanges().Pools, w.pool)
	return changed && (e.Live == nil || e.Pool != w.pool)
}

// add appends the plan of a state. In a long burst it replaces the last one.
func (w *window) add(plans []*candidate, state *projector.State) []*candidate {
	if len(plans) == maxPlans {
		plans = plans[:maxPlans-1]
		w.blind = true
	}
	return append(plans, w.planOf(state))
}

func (w *window) planOf(state *projector.State) *candidate {
	c := &candidate{basis: state.Seq(), desired: state.Desired(w.pool), causes: map[events.Ref]events.Cause{}, planned: true}
	for i := range c.desired.Owners {
		o := &c.desired.Owners[i]
		c.causes[o.Ref] = events.Cause{Seq: state.Cause(o.Ref)}
		w.refused = w.refused || o.Tainted
	}
	return c
}

// drained returns the plan without the owners that are moving out of the pool.
// Only the leader logs when they may go.
func (w *window) drained(state *projector.State) []*candidate {
	c := w.planOf(state)
	c.endsMove = true
	var plans []*candidate
	for i := range c.desired.Owners {
		o := &c.desired.Owners[i]
		if state.IsLeaving(o.Ref, w.pool) {
			*o = model.Owner{Ref: o.Ref, State: model.Gone, UIDs: o.UIDs, UsedPorts: o.UsedPorts}
			plans = []*candidate{c}
		}
	}
	return plans
}

// mayYetStay reports whether an owner is moving out, but is kept, or has changed more
// recently than a drain takes. Its move may still have ended before that.
func (w *window) mayYetStay(state *projector.State, o *model.Owner) bool {
	if !state.IsLeaving(o.Ref, w.pool) {
		return false
	}
	cause, err := w.log.Record(state.Cause(o.Ref))
	isRecent := err == nil && w.observed.Time.Sub(cause.Time) < w.desired.Settings.MoveDrain // a compacted one is not
	return o.State == model.Kept || isRecent
}

// backOut returns the last version that the instances ran, if the observed one has
// the mark of a back-out.
func (w *window) backOut(state *projector.State) ([]*candidate, error) {
	sync := state.Sync(w.pool)
	good := cmp.Or(sync.Rollout.StuckAt, sync.Good)
	if _, marked := w.bare(w.after); !marked || good == 0 {
		return nil, nil
	}
	version, err := moment.ReadVersion(w.log, w.pool, good)
	if errors.Is(err, store.ErrCompacted) {
		return nil, nil
	}
	c := w.planOf(state)
	c.planned = false
	c.next, _ = w.bare(version.Pool)
	for ref, cause := range c.causes {
		c.causes[ref] = events.Cause{Seq: cause.Seq, BackedOut: true}
	}
	return []*candidate{c}, err
}

// sent returns the document of an intent, unless that is no longer kept.
func (w *window) sent(seq events.Seq) ([]*candidate, error) {
	version, err := w.log.Latest(w.pool, seq)
	if errors.Is(err, store.ErrCompacted) {
		return nil, nil
	}
	intent := version.Event.Intent
	if err != nil || intent == nil {
		return nil, err
	}
	c := &candidate{basis: intent.Basis, causes: map[events.Ref]events.Cause{}, late: intent}
	for _, cause := range intent.Causes {
		c.causes[cause.Owner] = cause
	}
	c.next, err = redact.Parse(version.Text)
	return []*candidate{c}, err
}

// note takes the replica's state, which lasted until a time.
func (w *window) note(state *projector.State, until time.Time) {
	daemon, sync := state.Daemon(), state.Sync(w.pool)
	w.refused = w.refused || sync.Rollout.State == events.Tainted
	w.blind = w.blind || daemon.Stale != ""
	if daemon.Role != "" {
		// If there is an election, another may have led while this one was down.
		w.hasPeer = w.hasPeer || daemon.Role == projector.Standby || len(w.terms) > 0
	}
	if daemon.Role == projector.Leader || daemon.Standby == events.NoLeader {
		return
	}
	leader := leaderIn(daemon.Leader, daemon.Standby)
	w.blind = w.blind || leader == "" || sync.Failing != ""
	if last := len(w.terms) - 1; last >= 0 && w.terms[last].leader == leader {
		w.terms = w.terms[:last]
	}
	w.terms = append(w.terms, term{leader, until})
}

// leaderIn returns the leader that a standby logged. Older logs name it only in
// the reason.
func leaderIn(leader, reason string) string {
	quoted, found := strings.CutSuffix(reason, " leads")
	if leader == "" && found {
		leader, _ = strconv.Unquote(quoted) // it stays empty for any other text
	}
	return leader
}

// leadersSince returns the others that led from a time on, or nil if one is unknown.
func (w *window) leadersSince(from time.Time) (leaders []string) {
	for _, t := range w.terms {
		switch {
		case t.until.Before(from), slices.Contains(leaders, t.leader):
		case t.leader == "":
			return nil
		default:
			leaders = append(leaders, t.leader)
		}
	}
	return leaders
}
