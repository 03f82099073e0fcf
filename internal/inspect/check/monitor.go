package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// Monitor checks each version of a pool that a running daemon logs, and logs the
// start and the end of each breach. It does not wait for the instances to be seen to
// run a version, since a hand edit may be repaired before that.
type Monitor struct {
	journal *journal.Journal
	checks  []policy.Check
	log     zerolog.Logger
	wake    chan struct{}

	// These belong to Run. at is nil until the log has been read.
	at      *moment.Moment
	checker *checker
	walker  *routes.Walker
	// breaches has those that are logged, or are among the unlogged events.
	breaches map[breach]bool
	unlogged []events.Event

	mu       sync.Mutex
	verdicts map[string]Verdict
}

// breach is that of one check in one pool.
type breach struct{ check, pool string }

// NewMonitor returns a Monitor that does nothing until Run.
func NewMonitor(j *journal.Journal, checks []policy.Check, log zerolog.Logger) *Monitor {
	m := &Monitor{journal: j, checks: checks, log: log, wake: make(chan struct{}, 1)}
	j.Subscribe(func([]events.Event, projector.Changes) { wait.Signal(m.wake) })
	return m
}

// Verdicts returns the last on each check, by its name. It is safe for concurrent use.
func (m *Monitor) Verdicts() map[string]Verdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.verdicts)
}

// retryAfter is the pause after a fault of the store.
const retryAfter = 5 * time.Second

// Run follows the log until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	for {
		var retry <-chan time.Time
		wake := m.wake
		if err := m.catchUp(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn().Err(err).Msg("the checks are behind the log")
			retry = time.After(retryAfter)
			wake = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-wake:
		case <-retry:
		}
	}
}

func (m *Monitor) catchUp(ctx context.Context) error {
	readErr := m.read(ctx)
	if readErr != nil {
		m.at = nil
	}
	if len(m.unlogged) > 0 {
		if _, err := m.journal.Append(nil, m.unlogged...); err != nil {
			return err
		}
		m.unlogged = nil
	}
	return readErr
}

func (m *Monitor) read(ctx context.Context) error {
	if m.at == nil {
		return m.start()
	}
	for record, err := range m.journal.Records(m.at.Seq+1, journal.Ask(m.journal, (*projector.State).Seq)) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		m.at.Apply(&record)
		if err := m.walker.Step(m.at, &record.Event); err != nil {
			return err
		}
	}
	return nil
}

// recallLimit is how many records are searched for the breaches of an earlier run.
// One that began before those is logged again.
const recallLimit = 20_000

func (m *Monitor) start() (err error) {
	if m.at, err = moment.Now(m.journal.Reader); err != nil {
		return err
	}
	if m.breaches == nil {
		if m.breaches, err = m.recall(); err != nil {
			return err
		}
	}
	m.checker = newChecker(m.checks)
	m.walker = m.checker.walker()
	m.walker.Visited = func(*moment.Moment, time.Time) error {
		m.judge()
		return nil
	}
	return m.walker.Step(m.at, nil)
}

func (m *Monitor) recall() (map[breach]bool, error) {
	first, err := m.journal.First()
	if err != nil {
		return nil, err
	}
	breaches := map[breach]bool{}
	for record, err := range m.journal.Records(max(first.Seq, m.at.Seq-min(m.at.Seq, recallLimit)), m.at.Seq) {
		switch {
		case err != nil:
			return nil, err
		case record.Type == events.CheckBreached:
			breaches[breach{record.Check, record.Pool}] = true
		case record.Type == events.CheckRestored:
			delete(breaches, breach{record.Check, record.Pool})
		}
	}
	return breaches, nil
}

// judge sets the verdicts, and notes the breaches that have begun or ended.
func (m *Monitor) judge() {
	verdicts := map[string]Verdict{}
	ended := maps.Clone(m.breaches)
	for _, l := range m.checker.ledgers {
		faults, isServed := l.current()
		var findings []*Finding
		for i := range faults {
			f := &faults[i].Finding
			findings = append(findings, f)
			// A breach goes on for as long as its end is in doubt.
			b := breach{l.Name, f.Pool}
			delete(ended, b)
			if f.Verdict == Breached && !m.breaches[b] {
				m.breaches[b] = true
				m.note(events.CheckBreached, b, fmt.Sprintf("check %q is breached: %s", l.Name, f))
			}
		}
		verdicts[l.Name] = verdictOf(findings, l.isMatched(isServed))
		if len(m.at.Unread()) > 0 {
			verdicts[l.Name] = graver(verdicts[l.Name], CannotTell)
		}
	}
	byName := func(a, b breach) int { return cmp.Or(cmp.Compare(a.check, b.check), cmp.Compare(a.pool, b.pool)) }
	for _, b := range slices.SortedFunc(maps.Keys(ended), byName) {
		delete(m.breaches, b)
		reason := fmt.Sprintf("check %q is no longer breached in pool %s", b.check, b.pool)
		if verdicts[b.check] == "" {
			reason = fmt.Sprintf("check %q has been removed", b.check)
		}
		m.note(events.CheckRestored, b, reason)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.verdicts = verdicts
}

func (m *Monitor) note(what events.Type, b breach, reason string) {
	m.log.Warn().Str("check", b.check).Str("pool", b.pool).Str("reason", reason).Msg("the verdict on a check has changed")
	m.unlogged = append(m.unlogged, events.Event{Type: what, Pool: b.pool, Check: b.check, Reason: reason})
}
