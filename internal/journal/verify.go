package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/store"
)

// Verdict is what Verify found.
type Verdict struct {
	OK bool `json:"ok"`
	// First and Head bound the records that have passed.
	First      events.Seq       `json:"first"`
	Head       store.Head       `json:"head"`
	Checkpoint store.Checkpoint `json:"checkpoint,omitzero"`
	// Documents, Snapshots and Pools count the pool documents, the snapshots and
	// the stored desired pools that have passed.
	Documents int     `json:"documents"`
	Snapshots int     `json:"snapshots"`
	Pools     int     `json:"pools"`
	Faults    []Fault `json:"faults"`
	// Notes say what could not be checked.
	Notes []string `json:"notes"`
}

// Fault is something that is wrong with a store.
type Fault struct {
	Part Part `json:"part"`
	// Seq is the first bad record, or the sequence that the fault is about. It is
	// 0 if there is none.
	Seq    events.Seq `json:"seq,omitempty"`
	Reason string     `json:"reason"`
}

// Part is where a Fault is.
type Part string

const (
	// InLog is the file, its records, their indexes or the checkpoint.
	InLog Part = "log"
	// InDerived is a snapshot or a stored desired pool, which can be made again.
	InDerived Part = "derived"
	// InExpected is a head that was noted earlier.
	InExpected Part = "expected"
)

// Verify checks all that a store holds, and that its log passes through each of
// the expected heads. An error means that it could not tell.
func Verify(ctx context.Context, log *store.Reader, expected ...store.Head) (*Verdict, error) {
	var v *verifier
	err := steadily(log, func() error {
		v = &verifier{log: log, Verdict: Verdict{Faults: []Fault{}, Notes: []string{}}}
		return v.run(ctx, expected)
	})
	if damage := new(store.DamageError); errors.As(err, &damage) {
		v.Faults = append([]Fault{{InLog, damage.Seq, damage.Reason}}, v.Faults...)
	} else if err != nil {
		return nil, err
	}
	v.OK = len(v.Faults) == 0
	return &v.Verdict, nil
}

type verifier struct {
	log *store.Reader
	Verdict
	// compacted is the first event that tells of the checkpoint, or zero.
	compacted events.Event
	// comparing, if set, waits for the comparison of a snapshot and notes its result.
	comparing func()
}

func (v *verifier) fault(part Part, seq events.Seq, format string, args ...any) {
	v.Faults = append(v.Faults, Fault{part, seq, fmt.Sprintf(format, args...)})
}

func (v *verifier) run(ctx context.Context, expected []store.Head) (err error) {
	if v.Checkpoint, _, err = v.log.Checkpoint(); err != nil {
		return err
	}
	state, err := Origin(v.log)
	if err != nil {
		return err
	}
	// These come before the log, so that none is of a record that is not walked.
	stored, err := v.log.Desired()
	if err != nil {
		return err
	}
	snapshots, err := v.listSnapshots()
	if err != nil {
		return err
	}

	c := newComparer(stored, state)
	v.Head, err = v.log.Verify(ctx, func(record *store.Record) error {
		if record.Seq != state.Seq()+1 {
			return fmt.Errorf("record %d was %w meanwhile", state.Seq()+1, store.ErrCompacted)
		}
		state.Apply(&record.Event)
		if v.First == 0 {
			v.First = record.Seq
		}
		if record.Document() != nil {
			v.Documents++
		}
		if record.Type == events.LogCompacted && record.Checkpoint.Seq == v.Checkpoint.Seq && v.compacted.Seq == 0 {
			v.compacted = record.Event
		}
		c.reached(state)
		if !snapshots[record.Seq] {
			return nil
		}
		delete(snapshots, record.Seq)
		return v.checkSnapshot(state)
	})
	v.awaitSnapshot()
	if err != nil {
		return err
	}

	if err := v.checkCheckpoint(expected); err != nil {
		return err
	}
	for seq := range snapshots {
		v.fault(InDerived, seq, "there is a snapshot at %d, which the log does not have", seq)
		break
	}
	comparison := c.result(v.Head.Seq)
	for _, d := range comparison.Differences {
		v.fault(InDerived, comparison.ComparedAt, "desired pool %q: %s", d.Pool, d.Reason)
	}
	if comparison.NotCompared != "" {
		v.Notes = append(v.Notes, "desired pools were not compared: "+comparison.NotCompared)
	} else if len(comparison.Differences) == 0 {
		v.Pools = len(stored.Pools)
	}
	return v.checkExpected(expected)
}

// checkCheckpoint compares the checkpoint with what the chain says of it.
func (v *verifier) checkCheckpoint(expected []store.Head) error {
	switch c, e := v.Checkpoint, &v.compacted; {
	case c.Seq == 0:
	case e.Seq == 0:
		return &store.DamageError{Reason: fmt.Sprintf("no record tells of the checkpoint at %d", c.Seq)}
	case e.Checkpoint.Digest != c.Digest.String():
		return &store.DamageError{Reason: fmt.Sprintf("the checkpoint at %d is not the one that record %d tells of", c.Seq, e.Seq)}
	case len(expected) > 0 && !slices.ContainsFunc(expected, func(h store.Head) bool { return h.Seq >= e.Seq }):
		v.Notes = append(v.Notes, fmt.Sprintf("only a head from %d on covers the checkpoint, and the expected one is older", e.Seq))
	}
	return nil
}

// listSnapshots returns the sequences of those that this projector would use.
func (v *verifier) listSnapshots() (map[events.Seq]bool, error) {
	usable := map[events.Seq]bool{}
	others := 0
	for snapshot, err := range v.log.Snapshots(1, math.MaxUint64) {
		switch {
		case err != nil:
			return nil, err
		case snapshot.Projector == 0:
			v.fault(InDerived, snapshot.Seq, "the snapshot at %d does not match its checksum", snapshot.Seq)
		case snapshot.Projector == projector.Version:
			usable[snapshot.Seq] = true
		default:
			others++
		}
	}
	if others > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("snapshots of another release (%d) are not used, so only their checksums were checked", others))
	}
	return usable, nil
}

// checkSnapshot starts a comparison, which runs while the fold goes on.
func (v *verifier) checkSnapshot(state *projector.State) error {
	for snapshot, err := range v.log.Snapshots(state.Seq(), state.Seq()) {
		v.awaitSnapshot()
		if err != nil {
			return err
		}
		fold := state.Snapshot()
		matches := make(chan bool, 1)
		go func() { matches <- fold.Matches(snapshot.Data) }()
		v.comparing = func() {
			if <-matches {
				v.Snapshots++
			} else {
				v.fault(InDerived, snapshot.Seq, "the snapshot at %d is not the fold of the log", snapshot.Seq)
			}
		}
	}
	return nil
}

func (v *verifier) awaitSnapshot() {
	if v.comparing != nil {
		v.comparing()
		v.comparing = nil
	}
}

func (v *verifier) checkExpected(expected []store.Head) error {
	for _, want := range expected {
		switch err := v.log.Holds(want); {
		case errors.Is(err, store.ErrCompacted):
			return fmt.Errorf("check the head at %d: it was %w, so expect one from %d on, or verify the archive or a backup from before that",
				want.Seq, store.ErrCompacted, v.Checkpoint.Seq)
		case errors.Is(err, store.ErrReplaced):
			v.fault(InExpected, want.Seq, "%v", errors.Unwrap(err))
		case err != nil:
			return err
		}
	}
	return nil
}

// Accept is the check of a backup that is being restored. Faults in derived
// data do not fail it: all of that is dropped, for the daemon to make again.
func Accept(ctx context.Context, s *store.Store, expected ...store.Head) (*Verdict, error) {
	verdict, err := Verify(ctx, s.Reader, expected...)
	if err != nil || verdict.OK {
		return verdict, err
	}
	for _, fault := range verdict.Faults {
		switch fault.Part {
		case InLog:
			return nil, &store.DamageError{Seq: fault.Seq, Reason: fault.Reason}
		case InExpected:
			return nil, fmt.Errorf("it does not have the expected head, so nothing was restored: %s", fault.Reason)
		}
	}
	var none []store.Projection
	for snapshot, err := range s.Snapshots(1, math.MaxUint64) {
		if err != nil {
			return nil, err
		}
		none = append(none, store.Projection{Seq: snapshot.Seq})
	}
	stored, err := s.Desired()
	if err != nil {
		return nil, err
	}
	for name := range stored.Pools {
		stored.Pools[name] = nil
	}
	return verdict, errors.Join(s.PutSnapshots(none...), s.PutDesired(store.Desired{Pools: stored.Pools}))
}
