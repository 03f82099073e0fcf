package history

import (
	"fmt"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

// Outcome is what became of a revision: an [events.Result], or one of these.
type Outcome string

const (
	// Observed is a version that this replica read, and has no write of.
	Observed Outcome = "observed"
	// Open is a write that is not yet settled.
	Open Outcome = "open"
)

// Revision is one step in a pool's history: a write, or an observed change.
type Revision struct {
	// Replica is whose sequences these are, where several logs are read.
	Replica string `json:"replica,omitempty"`
	// Seq and Time are those of its last event. The pool as it left it is that of
	// the moment Seq.
	Seq  events.Seq `json:"seq"`
	Time time.Time  `json:"time"`
	// ID identifies the content. It is empty for a deletion.
	ID      string  `json:"revision,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Action is empty for a pool that was there when edgesync first looked.
	Action events.Action `json:"action,omitempty"`
	// When is when Edge-LB took it. It is zero if it never did.
	When moment.When `json:"live,omitzero"`
	// State is the last that is known. It is empty for a deletion, and for a write
	// that Edge-LB neither took nor refused.
	State events.RolloutState `json:"state,omitempty"`
	// InSyncAt is when every instance was first seen to run it, and Check is
	// their last verdict.
	InSyncAt time.Time `json:"inSyncAt,omitzero"`
	Check    *Check    `json:"rollout,omitempty"`
	// Taints are the owners that were blamed for its refusal.
	Taints []Taint `json:"taints,omitempty"`
	// AfterRestore marks an observed change that edgesync may have made itself, in
	// the part of the log that a restore lost.
	AfterRestore bool `json:"afterRestore,omitempty"`
	// Recorded marks a version of someone else's pool, which edgesync only recorded.
	// Joined marks the last of those, read again as edgesync began to manage the pool.
	Recorded bool `json:"recorded,omitempty"`
	Joined   bool `json:"joined,omitempty"`
	// Author is zero for a pool as it was first read.
	Author Author `json:"author,omitzero"`

	// The rest is for writes. Those of another replica have only causes and Undoes.
	Intent   events.Seq `json:"intent,omitempty"`
	Relaunch bool       `json:"relaunch,omitempty"`
	Error    string     `json:"error,omitempty"`
	Causes   []Cause    `json:"causes,omitempty"`
	// MoreCauses counts those that Query.Causes left out.
	MoreCauses int `json:"moreCauses,omitempty"`
	// Undoes is the observed change that it takes back in full.
	Undoes events.Seq `json:"undoes,omitempty"`
	// Trial says that it left changes out, to find the one that is refused.
	Trial bool `json:"probe,omitempty"`
	// Repeats says that it sent the live revision again, since Edge-LB had stored
	// that but reported a failure, or had failed to delete the pool.
	Repeats bool `json:"repeats,omitempty"`
	// Decisions are those that it carries out.
	Decisions []Decision `json:"decisions,omitempty"`

	// intent is a write's, and sent its time.
	intent *events.Intent
	sent   time.Time
	// follows is the record after which an observed change was made.
	follows events.Seq
	// reverts is the observed change just before it, if it brings back the revision
	// which that replaced.
	reverts events.Seq
}

// EitherAuthor says who made a change that is marked AfterRestore.
const EitherAuthor = "by edgesync or someone else (the log of that time was lost in a restore)"

// LateWrite describes a version that is marked [Author.Late].
const LateWrite = "a write that had seemed to fail landed late"

// Cite writes its sequence as a moment.
func (r *Revision) Cite() string { return moment.Replica{Name: r.Replica}.Cite(r.Seq) }

// Live reports whether Edge-LB had the revision.
func (r *Revision) Live() bool { return r.Outcome == Observed || r.Outcome == Outcome(events.Applied) }

// Remarks returns what there is to say of a revision besides its causes, a
// sentence each. The history and the page print them all.
func (r *Revision) Remarks() []string {
	var remarks []string
	switch {
	case r.Joined:
		remarks = append(remarks, "unchanged; from here on edgesync manages its own entries in the pool")
	case r.Outcome == Observed && r.Action == "" && r.Author.Edgesync:
		remarks = append(remarks, "the pool as this replica first read it, after a write by "+Writer(r.Author.Leaders))
	case r.Outcome == Observed && r.Action == "":
		remarks = append(remarks, "the pool as edgesync first read it")
	case r.AfterRestore:
		remarks = append(remarks, fmt.Sprintf("%sd %s %s", r.Action, EitherAuthor, r.When))
	case r.Outcome == Observed:
		remarks = append(remarks, fmt.Sprintf("%sd by %s %s", r.Action, r.Author, r.When))
	case r.Outcome == Open:
		remarks = append(remarks, "Edge-LB may or may not have it; the next read of the pool settles that")
	case r.When.Blind != "":
		remarks = append(remarks, "Edge-LB took it "+r.When.String())
	}
	if r.Outcome != Observed && len(r.Author.Leaders) > 0 {
		remarks = append(remarks, "sent by "+Writer(r.Author.Leaders))
	}
	if r.Author.Late {
		remarks = append(remarks, LateWrite)
	}
	for _, d := range r.Decisions {
		remarks = append(remarks, "made for the "+d.String())
	}
	if r.Trial {
		remarks = append(remarks, "a trial: it leaves some changes out, to find the one that is refused")
	}
	if r.Repeats {
		remarks = append(remarks, "changes nothing: it repeats a write, since Edge-LB may have left its last one half done")
	}
	if r.Undoes != 0 {
		remarks = append(remarks, fmt.Sprintf("undoes the change observed at sequence %d", r.Undoes))
	}
	if r.Relaunch && r.Live() {
		remarks = append(remarks, "restarted the pool's instances")
	}
	if r.Error != "" {
		remarks = append(remarks, r.Error)
	}
	return append(remarks, r.stateRemarks()...)
}

// Gist says in a few words what the revision was for.
func (r *Revision) Gist() string {
	switch {
	case r.Joined:
		return "joined by edgesync"
	case r.Outcome == Observed && r.Action == "":
		return "first read"
	case r.AfterRestore:
		return "found changed after a restore"
	case r.Outcome == Observed && !r.Author.OnlyEdgesync():
		return "changed by " + r.Author.String()
	case len(r.Decisions) > 0:
		return r.Decisions[0].What()
	case r.Repeats:
		return "sent again after a failure"
	case len(r.Causes) == 0:
		return string(r.Action)
	case len(r.Causes)+r.MoreCauses > 1:
		return r.Causes[0].What() + ", and more"
	}
	return r.Causes[0].What()
}

// Step returns the two documents that a revision lies between: the pool as
// Edge-LB had it before, and as the revision made it or would have.
func (r *Revision) Step(log *store.Reader, pool string) (before, after *edgelbclient.Pool, err error) {
	first, err := log.First()
	if err != nil {
		return nil, nil, err
	}
	was, err := log.Live(pool, max(r.Seq, first.Seq)-1) // an open intent outlasts compaction
	if err != nil {
		return nil, nil, err
	}
	seq := r.Seq
	if !r.Live() && r.intent != nil {
		seq = r.Intent
	}
	is, err := log.Latest(pool, seq)
	if err != nil {
		return nil, nil, err
	}
	if before, err = redact.Parse(was.Text); err != nil {
		return nil, nil, err
	}
	after, err = redact.Parse(is.Text)
	return before, after, err
}
