package history

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/store"
)

// Only the replica that makes a write logs its intent. The others observe the
// result, as it does itself if the write lands late. But replicas log the same
// objects and plan alike, so such a version is edgesync's as far as a plan from
// this log leads to it.

// Author says who made a version of a pool, and for what. A replica may see
// several changes as one, so Edgesync can go with SomeoneElse and with Unsure.
type Author struct {
	// Edgesync says that a replica of this daemon wrote it, or part of it.
	Edgesync bool `json:"edgesync,omitempty"`
	// Leaders names that replica or, around a failover, those that it may have
	// been. It is empty if there is no election, or if the log does not tell.
	Leaders []string `json:"leaders,omitempty"`
	// SomeoneElse says that it has a change by hand, or another cluster's.
	SomeoneElse bool `json:"someoneElse,omitempty"`
	// Unsure says that it has a change which either may have made.
	Unsure bool `json:"unsure,omitempty"`
	// Late says that it is this replica's own write, which had seemed to fail.
	Late bool `json:"late,omitempty"`

	// Causes are the owners whose entries edgesync changed, and Basis is the
	// sequence of the desired state that it carried out.
	Causes []events.Cause `json:"-"`
	Basis  events.Seq     `json:"-"`

	// Due is when edgesync first had a reason to write, or zero.
	Due time.Time `json:"-"`
	// EndsMove says that it ended a move, and so may have been due at any time.
	EndsMove bool `json:"-"`
}

// OnlyEdgesync reports whether all of the change is known to be edgesync's.
func (a Author) OnlyEdgesync() bool { return a.Edgesync && !a.SomeoneElse && !a.Unsure }

// String names who made the change, to follow "by".
func (a Author) String() string {
	var parts []string
	if a.Edgesync {
		parts = append(parts, Writer(a.Leaders))
	}
	if a.SomeoneElse {
		parts = append(parts, "someone else")
	}
	if a.Unsure {
		parts = append(parts, "edgesync or someone else (this replica's log does not tell which)")
	}
	return strings.Join(parts, ", and in part by ")
}

// Writer names the replica that made a write, given [Author.Leaders].
func Writer(leaders []string) string {
	if len(leaders) == 0 {
		return "edgesync"
	}
	quoted := make([]string, len(leaders))
	for i, name := range leaders {
		quoted[i] = strconv.Quote(name)
	}
	return "the leader " + strings.Join(quoted, " or ")
}

func authorOfIntent(intent *events.Intent) Author {
	a := Author{Edgesync: true, Causes: intent.Causes, Basis: intent.Basis}
	if intent.Leader != "" {
		a.Leaders = []string{intent.Leader}
	}
	return a
}

// AuthorOf answers what caused the version of a pool that the record at seq has,
// whichever replica wrote it. It is zero for a pool as it was first read.
// [DescribeCause] looks up each of its causes.
func AuthorOf(ctx context.Context, log *store.Reader, pool string, seq events.Seq) (Author, error) {
	r, err := RevisionAt(ctx, log, pool, seq)
	return r.Author, err
}

// authors works out who made observed versions, most cheaply in the log's order.
// It is not safe for concurrent use.
type authors struct {
	log *store.Reader
	// fold is where the last window began.
	fold *projector.State
}

// of is for the observed version at seq.
func (as *authors) of(ctx context.Context, pool string, seq events.Seq) (Author, error) {
	w, err := as.window(ctx, pool, seq)
	if err != nil {
		return Author{}, fmt.Errorf("find who changed pool %q at sequence %d: %w", pool, seq, err)
	}
	a := w.compare()
	if a.Edgesync {
		err = w.date(&a)
	}
	if w.firstRead {
		// With no earlier version, only what came after its cause is a change.
		if a.Due.IsZero() || w.reconfigured {
			return Author{}, err
		}
		a.Unsure = false
	}
	return a, err
}

// candidate is a version that edgesync may have written.
type candidate struct {
	// basis is the sequence of the desired state that it carries out.
	basis   events.Seq
	desired *model.Pool
	causes  map[events.Ref]events.Cause
	// planned is false for a document that is known as it is: one that was sent,
	// or the one that a back-out returns to.
	planned bool
	// endsMove says that the plan is without the owners that are moving out.
	endsMove bool
	// late is the intent of one that was sent.
	late *events.Intent

	// next is the document. A plan's is made when it is first needed.
	next *edgelbclient.Pool
	made bool
	// changes is nil until [window.changesOf] has been asked.
	changes map[events.Ref]bool
}

func (c *candidate) document(before redact.Logged) *edgelbclient.Pool {
	if c.planned && !c.made {
		c.next = plan.Make(c.desired, plan.AsLive(c.desired, before), nil).Next
		c.made = true
	}
	return c.next
}

// bare returns a logged version in the form in which plans are compared with it.
func (w *window) bare(logged redact.Logged) (pool *edgelbclient.Pool, marked bool) {
	return plan.Unmarked(w.names, plan.AsLive(w.desired, logged))
}

// differs reports whether a candidate is anything but a version.
func (w *window) differs(c *candidate, version *edgelbclient.Pool) bool {
	next, _ := plan.Unmarked(w.names, c.document(w.before))
	return !next.Equal(version)
}

// changesOf returns the owners whose entries a candidate changes.
func (w *window) changesOf(c *candidate) map[events.Ref]bool {
	if c.changes == nil {
		before, _ := w.bare(w.before)
		c.changes = setOf(plan.Touched(w.desired, before, c.document(w.before)))
	}
	return c.changes
}

// isOutdated reports whether the version before already had an owner's entries
// from a later plan than c. Then c explains nothing: a hand edit or a back-out
// may return to an old plan, and so may a write that lands late.
func (w *window) isOutdated(c *candidate, owner events.Ref) bool {
	return c.planned && slices.ContainsFunc(w.candidates, func(next *candidate) bool {
		isLater := next.planned && c.basis < next.basis && next.basis <= w.opening
		return isLater && (!w.changesOf(next)[owner] || w.isUndone(owner))
	})
}

func (a *Author) credit(c *candidate, owners ...events.Ref) {
	a.Edgesync = true
	a.Basis = max(a.Basis, c.basis)
	a.EndsMove = a.EndsMove || c.endsMove
	if c.late != nil {
		a.Late = true
		a.Leaders = authorOfIntent(c.late).Leaders
	}
	for _, ref := range owners {
		cause, named := c.causes[ref]
		cause.Owner = ref
		if named || c.late == nil { // a late write also undoes what came after it
			a.Causes = append(a.Causes, cause)
		}
	}
}

// compare holds the change against each candidate.
func (w *window) compare() (a Author) {
	before, markedBefore := w.bare(w.before)
	after, markedAfter := w.bare(w.after)
	if before.Equal(after) {
		a.Edgesync = w.hasPeer && (markedBefore || markedAfter) && !w.before.Redacted().Equal(w.after.Redacted())
		a.SomeoneElse = !a.Edgesync
		return a
	}
	touched := plan.Touched(w.desired, before, after)
	isCreated := before == nil && !w.firstRead
	if isCreated && w.hasPeer && len(touched) > 0 && w.isShared(after) {
		return Author{Unsure: true} // each cluster restores a lost pool with the others' entries
	}
	if w.mayUndoOthers(before, after) {
		return Author{Unsure: true} // they may as well have taken their change back themselves
	}
	for _, c := range w.candidates {
		isOutdated := func(owner events.Ref) bool { return w.isOutdated(c, owner) }
		if !w.differs(c, after) && !slices.ContainsFunc(touched, isOutdated) {
			a.credit(c, touched...)
			return a
		}
	}

	// It is several writes, a part of one, a hand edit, or a mix of those.
	isPartial := w.leavesOut(setOf(touched))
	due, atRest := map[events.Ref]bool{}, map[events.Ref]bool{}
	rest := plan.Unmanaged(w.names, after)
	foreign := !rest.Equal(plan.Unmanaged(w.names, before))
	for _, c := range w.candidates {
		next := c.document(w.before)
		wanted := w.changesOf(c)
		unlike := setOf(plan.Touched(w.desired, next, after))
		settled := w.settledOwners(c)
		foreign = foreign && !rest.Equal(plan.Unmanaged(w.names, next))
		touched = slices.DeleteFunc(touched, func(ref events.Ref) bool {
			due[ref] = due[ref] || wanted[ref]
			atRest[ref] = atRest[ref] || settled[ref]
			explained := wanted[ref] && (!unlike[ref] || settled[ref]) && !w.isOutdated(c, ref)
			if explained {
				a.credit(c, ref)
			}
			return explained
		})
	}
	if after == nil && a.Edgesync {
		return Author{Unsure: true} // whoever deleted the pool took every owner's entries along
	}
	slices.SortFunc(a.Causes, func(x, y events.Cause) int { return x.Owner.Compare(y.Owner) })

	// A leader that searches for a refused change writes what no plan asks for. So
	// does one that leaves an owner out, since others then get what that one claims.
	searching := w.refused || markedBefore || markedAfter
	unknowable := w.lacksIntents
	if w.hasPeer {
		unknowable = w.blind || searching || isPartial
	}
	remaining := setOf(plan.Touched(w.desired, nil, after))
	for _, ref := range touched {
		// Entries that are as they should be may follow from the other changes.
		mayFollow := atRest[ref] && (a.Edgesync || foreign)
		// The leader may have seen an owner go that this log never knew.
		mayBeGone := w.hasPeer && !remaining[ref] && w.isOrphan(ref)
		if unknowable || due[ref] || mayFollow || mayBeGone || w.isUndone(ref) {
			a.Unsure = true
		} else {
			a.SomeoneElse = true
		}
	}
	// An owner also sets fields of the pool, so those go with an unsure one.
	if foreign && !a.Unsure {
		a.SomeoneElse = true
	}
	if !a.Edgesync && !a.Unsure {
		a.SomeoneElse = true
	}
	return a
}

// mayUndoOthers reports whether the unmanaged entries have gone back to those of a
// write that seemed to fail.
func (w *window) mayUndoOthers(before, after *edgelbclient.Pool) bool {
	if before == nil || after == nil {
		return false
	}
	return slices.ContainsFunc(w.candidates, func(c *candidate) bool {
		if c.late == nil {
			return false
		}
		sent := plan.Unmanaged(w.names, c.next)
		return sent.Equal(plan.Unmanaged(w.names, after)) && !sent.Equal(plan.Unmanaged(w.names, before))
	})
}

// leavesOut reports whether a change was due for an owner besides the touched ones.
func (w *window) leavesOut(touched map[events.Ref]bool) bool {
	for _, c := range w.candidates {
		if !c.planned || c.basis < w.opening || c.basis >= w.observed.Seq {
			continue
		}
		for owner := range w.changesOf(c) {
			if !touched[owner] {
				return true
			}
		}
	}
	return false
}

func (w *window) isOrphan(owner events.Ref) bool {
	return !slices.ContainsFunc(w.desired.Owners, func(o model.Owner) bool { return o.Ref == owner })
}

// isShared reports whether a pool has entries of another cluster.
func (w *window) isShared(pool *edgelbclient.Pool) bool {
	return slices.ContainsFunc(plan.Unmanaged(w.names, pool).HAProxy.Backends, func(b edgelbclient.Backend) bool {
		return model.LooksOwned(b.Name)
	})
}

// isUndone reports whether an owner's entries are again as they were a moment ago.
// A hand edit does that, and so does a leader's write that lands late.
func (w *window) isUndone(owner events.Ref) bool {
	return slices.ContainsFunc(w.replaced, func(logged redact.Logged) bool {
		after, _ := w.bare(w.after)
		earlier, _ := w.bare(logged)
		return earlier != nil && after != nil && !slices.Contains(plan.Touched(w.desired, earlier, after), owner)
	})
}

// settledOwners returns the owners whose entries in the observed version are what
// a candidate's plan would make of them. Several writes in a row need not leave
// the very document that one would have.
func (w *window) settledOwners(c *candidate) map[events.Ref]bool {
	if !c.planned {
		return nil
	}
	after := plan.AsLive(c.desired, w.after)
	unsettled := setOf(plan.Touched(c.desired, after, plan.Make(c.desired, after, nil).Next))
	settled := map[events.Ref]bool{}
	for i := range c.desired.Owners {
		o := &c.desired.Owners[i]
		settled[o.Ref] = o.State != model.Kept && !unsettled[o.Ref]
	}
	return settled
}

func setOf(refs []events.Ref) map[events.Ref]bool {
	set := make(map[events.Ref]bool, len(refs))
	for _, ref := range refs {
		set[ref] = true
	}
	return set
}

// date finds when edgesync first had a reason to write, and who led from then on.
func (w *window) date(a *Author) error {
	reasons := []events.Seq{a.Basis}
	for _, cause := range a.Causes {
		reasons = append(reasons, cause.Seq)
	}
	before, _ := w.bare(w.before)
	for _, c := range w.candidates {
		if c.planned && c.basis >= w.opening && w.differs(c, before) {
			reasons = append(reasons, c.basis)
			break
		}
	}
	if first := slices.Min(reasons); first > w.opening && !a.EndsMove {
		e, _, err := keptRecord(w.log, first)
		if err != nil {
			return err
		}
		when, err := w.dater.When(e)
		if err != nil {
			return err
		}
		a.Due = when.Earliest
		if e.Decision != nil {
			a.Due = e.Decision.Made
		}
	}
	if !a.Late {
		a.Leaders = w.leadersSince(a.Due)
	}
	return nil
}
