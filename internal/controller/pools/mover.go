package pools

import (
	"context"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// movePoll is how often a waiting move is looked at.
const movePoll = 250 * time.Millisecond

// mover records the steps of owners' moves between pools. The fold has no clock
// and does not see statuses, so it has to be told.
type mover struct {
	config *Config
	wake   chan struct{}
	past   wait.Past
}

func newMover(config *Config) *mover {
	m := &mover{config: config, wake: make(chan struct{}, 1)}
	config.Gate.Subscribe(func() { wait.Signal(m.wake) })
	config.Journal.Subscribe(func(_ []events.Event, changes projector.Changes) {
		if len(changes.Owners) > 0 {
			wait.Signal(m.wake)
		}
	})
	return m
}

func (m *mover) run(ctx context.Context) {
	var poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		case <-poll:
		}
		poll = nil
		if m.config.Gate.State().MayAct() && m.step() {
			poll = time.After(movePoll)
		}
	}
}

// step records what is due, and reports whether any move is under way.
func (m *mover) step() bool {
	moves := journal.Ask(m.config.Journal, (*projector.State).Moves)
	var batch []events.Event
	for _, move := range moves {
		e := events.Event{Object: &events.Object{Ref: move.Owner}, Pool: move.Pool}
		switch {
		case m.config.Announced != nil && !m.config.Announced(move):
			continue
		case move.Arrived.IsZero():
			e.Type = events.MoveArrived
		case time.Since(m.past.Of(move.Arrived, time.Now())) >= m.config.MoveDrain:
			e.Type = events.MoveDrained
		default:
			continue
		}
		batch = append(batch, e)
	}
	if _, err := m.config.Journal.Append(nil, batch...); err != nil {
		m.config.Log.Warn().Err(err).Msg("cannot record a move")
	}
	return len(moves) > 0
}
