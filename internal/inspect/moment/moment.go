// Package moment gives the state of the world at one point of the log, and says
// how far that can be trusted. It needs neither a cluster nor Edge-LB. The
// packages history, status, routes and why answer their questions from it.
package moment

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Moment is the world as the log had it just after one event. It is not safe
// for concurrent use.
type Moment struct {
	// Seq and Time are that event's. They are zero for an empty log.
	Seq  events.Seq
	Time time.Time
	// Replica names the log, if it is one of several.
	Replica string

	log   *store.Reader
	state *projector.State
	// joined is from the [Point] that it was made from.
	joined joinedView
	// versions and plans are filled as they are asked for.
	versions map[string]Version
	plans    map[string]plan.Plan
}

// Version is a pool as an event read it from Edge-LB.
type Version struct {
	Seq      events.Seq
	Revision string
	Pool     redact.Logged
}

// ReadVersion returns the version of a pool that was live at a sequence, or the
// zero Version if the pool had not been read by then.
func ReadVersion(log *store.Reader, name string, seq events.Seq) (v Version, err error) {
	live, err := log.Live(name, seq)
	if err != nil || live.Event.Live == nil {
		return v, err
	}
	v.Seq, v.Revision = live.Event.Seq, live.Event.Live.Revision
	v.Pool, err = redact.Read(live.Text)
	return v, err
}

// Version is [ReadVersion] at this moment, read once.
func (m *Moment) Version(name string) (v Version, err error) {
	v, known := m.versions[name]
	if !known {
		if v, err = ReadVersion(m.log, name, m.Seq); err == nil {
			m.versions[name] = v
		}
	}
	return v, err
}

// Now returns the moment at the end of the log.
func Now(log *store.Reader) (*Moment, error) {
	head, err := log.Head()
	if err != nil {
		return nil, err
	}
	return At(log, head.Seq)
}

// At returns the moment after an event, which must exist.
func At(log *store.Reader, seq events.Seq) (*Moment, error) {
	state, at, err := journal.State(log, seq)
	if err != nil {
		return nil, err
	}
	return &Moment{Seq: seq, Time: at, log: log, state: state, versions: map[string]Version{}, plans: map[string]plan.Plan{}}, nil
}

// ErrNoPool is returned for a pool that the log has nothing on at that moment.
var ErrNoPool = errors.New("no such pool")

func (m *Moment) has(name string) bool { return m.state.Knows(name) || m.OnlyRecords(name) }

func (m *Moment) checkPool(name string) error {
	if m.has(name) {
		return nil
	}
	pools := m.Pools()
	if len(pools) == 0 {
		return fmt.Errorf("%w: at sequence %d the log has no pool at all, so no %q", ErrNoPool, m.Seq, name)
	}
	if len(pools) > 10 {
		pools = append(pools[:10], "...")
	}
	return fmt.Errorf("%w: at sequence %d the log has no %q, only %s", ErrNoPool, m.Seq, name, strings.Join(pools, ", "))
}

// Applied returns a pool as it was last read from Edge-LB, or nil if it was
// absent. Credentials in it are redacted. It must not be modified.
func (m *Moment) Applied(name string) (*edgelbclient.Pool, error) {
	if err := m.checkPool(name); err != nil {
		return nil, err
	}
	v, err := m.Version(name)
	return v.Pool.Redacted(), err
}

// AsLive returns the applied pool in the form that a plan is made against: with
// the redacted values that the desired state explains put back.
func (m *Moment) AsLive(name string) (*edgelbclient.Pool, error) {
	if err := m.checkPool(name); err != nil {
		return nil, err
	}
	v, err := m.Version(name)
	if v.Pool.Redacted().IsV1() {
		return nil, nil // a plan is made against V2 pools
	}
	if err != nil || !v.Pool.HasMarkers() {
		return v.Pool.Redacted(), err
	}
	return plan.AsLive(m.state.Desired(name), v.Pool), nil
}

// Plan returns what the daemon was to make of the applied pool. Its Next is not
// redacted; [Moment.Document] returns the form to show.
func (m *Moment) Plan(name string) (plan.Plan, error) {
	if !m.state.Settings().EarlierRules() {
		return m.todaysPlan(name)
	}
	rules, err := m.Rules(name)
	return rules.Then, err
}

// todaysPlan returns what this release makes of the applied pool.
func (m *Moment) todaysPlan(name string) (plan.Plan, error) {
	if next, known := m.plans[name]; known {
		return next, nil
	}
	if m.OnlyRecords(name) {
		live, err := m.Applied(name)
		return plan.Plan{Next: live}, err
	}
	live, err := m.AsLive(name)
	if err != nil {
		return plan.Plan{}, err
	}
	desired := m.state.Desired(name)
	if err := journal.RecallLost(m.log, desired); err != nil {
		return plan.Plan{}, err
	}
	m.plans[name] = plan.Make(desired, live, nil)
	return m.plans[name], nil
}

// Document returns a pool as it was desired or, if applied is set, as Edge-LB
// had it, with credentials redacted. That is nil if it was absent or unknown.
func (m *Moment) Document(name string, applied bool) (*edgelbclient.Pool, error) {
	if !m.has(name) {
		return nil, nil
	}
	if applied {
		return m.Applied(name)
	}
	next, err := m.Plan(name)
	switch {
	case err != nil:
		return nil, err
	case next.Action == "":
		return m.Applied(name)
	}
	return redact.Pool(next.Next)
}

// CheckPool returns ErrNoPool unless the pool is known at this moment, or has a
// version anywhere in the log.
func (m *Moment) CheckPool(name string) error {
	for _, err := range m.log.VersionsBackward(name, 1, math.MaxUint64) {
		return err
	}
	return m.checkPool(name)
}

// Advance moves the moment on to a later event, at the cost of the events in
// between. After an error the moment is of no use.
func (m *Moment) Advance(seq events.Seq) error {
	for record, err := range m.log.Records(m.Seq+1, seq) {
		if err != nil {
			return err
		}
		m.Apply(&record)
	}
	return nil
}

// Apply moves the moment on by the log's next record.
func (m *Moment) Apply(record *store.Record) {
	m.state.Apply(&record.Event)
	m.Seq, m.Time = record.Seq, record.Time
	clear(m.plans)
	if record.Live != nil {
		delete(m.versions, record.Pool)
	}
}

// Pools returns the names of the pools, others' too, in order.
func (m *Moment) Pools() []string {
	names := slices.Concat(m.state.Pools(), m.state.OtherPools())
	slices.Sort(names)
	return slices.Compact(names)
}

// DeletedPool is a pool that is gone, and the event that says so.
type DeletedPool struct {
	Name string
	Seq  events.Seq
	Time time.Time
}

// Deleted returns up to limit pools that were deleted shortly before this
// moment, the latest first.
func (m *Moment) Deleted(limit int) ([]DeletedPool, error) {
	var pools []DeletedPool
	for record, err := range recordsBack(m.log, m.Seq) {
		if err != nil || len(pools) == limit {
			return pools, err
		}
		absent := record.Live != nil && record.Live.Document == nil
		failedWrite := record.Outcome != nil && record.Outcome.Result != events.Applied
		if !absent || failedWrite || m.has(record.Pool) {
			continue
		}
		if !slices.ContainsFunc(pools, func(p DeletedPool) bool { return p.Name == record.Pool }) {
			pools = append(pools, DeletedPool{record.Pool, record.Seq, record.Time})
		}
	}
	return pools, nil
}

// Log returns the log that the moment is part of.
func (m *Moment) Log() *store.Reader { return m.log }

// State returns the fold of the log up to the moment. A caller that applies
// events to it must discard the moment afterwards.
func (m *Moment) State() *projector.State { return m.state }
