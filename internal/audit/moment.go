// Package audit answers questions about the present and the past from the log
// alone. It needs neither a cluster nor Edge-LB.
package audit

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/plan"
	"github.com/edgesync/edgesync/internal/projector"
	"github.com/edgesync/edgesync/internal/redact"
	"github.com/edgesync/edgesync/store"
)

// Moment is the world as the log had it just after one event. It is not safe
// for concurrent use.
type Moment struct {
	// Seq and Time are that event's. They are zero for an empty log.
	Seq  events.Seq
	Time time.Time

	log   *store.Reader
	state *projector.State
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
	m := &Moment{Seq: seq, log: log, state: projector.New()}
	for record, err := range log.Records(1, seq) {
		if err != nil {
			return nil, err
		}
		m.state.Apply(&record.Event)
		m.Time = record.Time
	}
	return m, nil
}

// ErrNoPool is returned for a pool that the log has nothing on at that moment.
var ErrNoPool = errors.New("no such pool")

func (m *Moment) checkPool(name string) error {
	if m.state.Knows(name) {
		return nil
	}
	pools := m.state.Pools()
	if len(pools) == 0 {
		return fmt.Errorf("%w: at sequence %d the log has no pool at all, so no %q", ErrNoPool, m.Seq, name)
	}
	if len(pools) > 10 {
		pools = append(pools[:10], "...")
	}
	return fmt.Errorf("%w: at sequence %d the log has no %q, only %s", ErrNoPool, m.Seq, name, strings.Join(pools, ", "))
}

// Applied returns a pool as it was last read from Edge-LB, or nil if it was
// absent. Credentials in it are redacted.
func (m *Moment) Applied(name string) (*edgelbclient.Pool, error) {
	if err := m.checkPool(name); err != nil {
		return nil, err
	}
	version, err := m.log.Live(name, m.Seq)
	if err != nil {
		return nil, err
	}
	return redact.Parse(version.Text)
}

// Plan returns what the desired state makes of the applied pool.
func (m *Moment) Plan(name string) (plan.Plan, error) {
	live, err := m.Applied(name)
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Make(m.state.Desired(name), live, nil), nil
}
