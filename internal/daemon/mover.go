package daemon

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
	daemon *daemon
	poke   chan struct{}
	past   wait.Past
}

func newMover(d *daemon) *mover { return &mover{daemon: d, poke: make(chan struct{}, 1)} }

func (m *mover) wake() { wait.Signal(m.poke) }

func (m *mover) run(ctx context.Context) error {
	var poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-m.poke:
		case <-poll:
		}
		poll = nil
		if m.daemon.gate.mayAct() && m.step() {
			poll = time.After(movePoll)
		}
	}
}

// step records what is due, and reports whether any move is under way.
func (m *mover) step() bool {
	d := m.daemon
	moves := journal.Ask(d.journal, (*projector.State).Moves)
	var batch []events.Event
	for _, move := range moves {
		e := events.Event{Object: &events.Object{Ref: move.Owner}, Pool: move.Pool}
		switch {
		case d.reporter != nil && !d.announced(move):
			continue
		case move.Arrived.IsZero():
			e.Type = events.MoveArrived
		case time.Since(m.past.Of(move.Arrived, time.Now())) >= d.options.MoveDrain:
			e.Type = events.MoveDrained
		default:
			continue
		}
		batch = append(batch, e)
	}
	if _, err := d.journal.Append(nil, batch...); err != nil {
		d.log.Warn().Err(err).Msg("cannot record a move")
	}
	return len(moves) > 0
}
