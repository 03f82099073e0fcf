package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/store"
)

// Encode returns a desired pool as it is stored, which is not at all if it has
// no owners.
func Encode(desired *model.Pool) ([]byte, error) {
	if len(desired.Owners) == 0 {
		return nil, nil
	}
	return json.Marshal(desired)
}

// Rebuilt is the fold of the log alone, with no snapshot's help.
type Rebuilt struct {
	// From is the checkpoint that it started from, or 0. Seq and Time are those
	// of the last event in it.
	From  events.Seq `json:"from"`
	Seq   events.Seq `json:"seq"`
	Time  time.Time  `json:"time,omitzero"`
	Pools []string   `json:"pools"`
	Comparison

	log   *store.Reader
	state *projector.State
}

// Comparison is of the stored desired pools with the log.
type Comparison struct {
	// ComparedAt is the sequence that they were stored at. If they could not be
	// compared, it is 0 and NotCompared says why.
	ComparedAt  events.Seq   `json:"comparedAt"`
	NotCompared string       `json:"notCompared,omitempty"`
	Differences []Difference `json:"differences"`
}

// Difference is a pool that is not stored as the log has it.
type Difference struct {
	Pool   string `json:"pool"`
	Reason string `json:"reason"`
}

// Rebuild folds the log up to a sequence, or all of it for 0. If it passes the
// sequence of the stored desired pools, it compares them there.
func Rebuild(ctx context.Context, log *store.Reader, to events.Seq) (r *Rebuilt, err error) {
	err = steadily(log, func() error {
		r, err = rebuild(ctx, log, to)
		return err
	})
	return r, err
}

func rebuild(ctx context.Context, log *store.Reader, to events.Seq) (*Rebuilt, error) {
	stored, err := log.Desired()
	if err != nil {
		return nil, err
	}
	head, err := log.Head()
	if err != nil {
		return nil, err
	}
	if to == 0 {
		to = head.Seq
	}
	state, err := Origin(log)
	if err != nil {
		return nil, err
	}

	r := &Rebuilt{From: state.Seq(), Seq: to, log: log, state: state}
	c := newComparer(stored, state)
	err = advance(ctx, log, state, to, func(record *store.Record) {
		r.Time = record.Time
		c.reached(state)
	})
	r.Pools = append([]string{}, state.Pools()...)
	r.Comparison = c.result(head.Seq)
	return r, err
}

// Settings returns those at the end of the fold.
func (r *Rebuilt) Settings() events.Settings { return r.state.Settings() }

// Pool returns the document that the log wants for a pool, with credentials
// redacted, or nil if the pool is not to exist.
func (r *Rebuilt) Pool(name string) (*edgelbclient.Pool, error) {
	version, err := r.log.Live(name, r.Seq)
	if err != nil {
		return nil, err
	}
	if version.Event.APIVersion == edgelbclient.V1 {
		version.Text = "" // a plan is made against V2 pools
	}
	logged, err := redact.Read(version.Text)
	if err != nil {
		return nil, fmt.Errorf("pool %q at record %d: %w", name, version.Event.Seq, err)
	}
	desired := r.state.Desired(name)
	if err := RecallLost(r.log, desired); err != nil {
		return nil, err
	}
	return redact.Pool(plan.Make(desired, plan.AsLive(desired, logged), nil).Next)
}

// comparer waits for a fold to reach the stored desired pools.
type comparer struct {
	stored store.Desired
	from   events.Seq
	Comparison
}

func newComparer(stored store.Desired, origin *projector.State) *comparer {
	c := &comparer{stored: stored, from: origin.Seq(), Comparison: Comparison{Differences: []Difference{}}}
	c.reached(origin)
	return c
}

func (c *comparer) reached(state *projector.State) {
	if state.Seq() != c.stored.Seq || c.stored.Projector != projector.Version {
		return
	}
	c.ComparedAt = state.Seq()
	names := slices.AppendSeq(state.Pools(), maps.Keys(c.stored.Pools))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		stored, present := c.stored.Pools[name]
		if reason := differs(state.Desired(name), stored, present); reason != "" {
			c.Differences = append(c.Differences, Difference{name, reason})
		}
	}
}

func (c *comparer) result(head events.Seq) Comparison {
	switch stored := c.stored; {
	case c.ComparedAt != 0:
	case stored.Projector == 0 && len(stored.Pools) == 0:
		c.NotCompared = "none are stored yet"
	case stored.Projector == 0 || stored.Seq > head:
		c.NotCompared = "they are of no sequence that the log has"
		for _, name := range slices.Sorted(maps.Keys(stored.Pools)) {
			c.Differences = append(c.Differences, Difference{name, "it is stored for a sequence that the log does not have"})
		}
	case stored.Projector != projector.Version:
		c.NotCompared = "another release stored them, and the daemon stores them afresh when it starts"
	case stored.Seq < c.from:
		c.NotCompared = fmt.Sprintf("they are of sequence %d, before the checkpoint", stored.Seq)
	default:
		c.NotCompared = fmt.Sprintf("they are of the later sequence %d", stored.Seq)
	}
	return c.Comparison
}

// differs says how what is stored for a pool is not desired, if it is not.
func differs(desired *model.Pool, stored []byte, present bool) string {
	want, err := Encode(desired)
	switch {
	case err != nil:
		return err.Error()
	case present && len(stored) == 0:
		return "what is stored does not match its checksum"
	case bytes.Equal(want, stored):
		return ""
	case !present:
		return "the log has it, but it is not stored"
	case want == nil:
		return "it is stored, but the log has no object for it"
	}

	var a, b model.Pool
	if json.Unmarshal(want, &a) != nil || json.Unmarshal(stored, &b) != nil {
		return "what is stored is unreadable"
	}
	for i, owner := range a.Owners {
		if i >= len(b.Owners) || !reflect.DeepEqual(owner, b.Owners[i]) {
			return fmt.Sprintf("%s is not stored as the log has it", owner.Ref)
		}
	}
	if len(b.Owners) > len(a.Owners) {
		return fmt.Sprintf("%s is stored, but the log does not have it there", b.Owners[len(a.Owners)].Ref)
	}
	if !reflect.DeepEqual(a, b) {
		return "its owners agree, but the rest is not stored as the log has it"
	}
	return ""
}
