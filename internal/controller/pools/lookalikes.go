package pools

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

// newPoolAge is how long a pool's name is doubted. One that nobody has corrected
// by then is meant.
const newPoolAge = time.Hour

// lookalikes remembers which new pools are named almost like another.
type lookalikes struct {
	mu sync.Mutex
	// listed has the pools of the last list, since the log lacks the hand-made ones.
	listed []string
	byPool map[string]lookalike
}

type lookalike struct {
	other   string
	created time.Time
}

// Listed tells the Planner of all the pools that Edge-LB has.
func (p *Planner) Listed(pools []*edgelbclient.Pool) {
	names := make([]string, len(pools))
	for i, pool := range pools {
		names[i] = strings.Clone(pool.Name)
	}
	p.lookalikes.mu.Lock()
	defer p.lookalikes.mu.Unlock()
	p.lookalikes.listed = names
}

// doubtName returns the warnings about the name of a new pool.
func (p *Planner) doubtName(desired *model.Pool, action events.Action, now time.Time) []events.Problem {
	var logged []string
	if action == events.Create {
		logged = journal.Ask(p.config.Journal, existingPools)
	}
	l := &p.lookalikes
	l.mu.Lock()
	defer l.mu.Unlock()
	if action == events.Create {
		l.byPool[desired.Name] = lookalike{plan.Lookalike(desired, append(logged, l.listed...)), now}
	}
	found := l.byPool[desired.Name]
	if found.other == "" || action == events.Delete || now.Sub(found.created) > newPoolAge {
		delete(l.byPool, desired.Name)
		return nil
	}
	return plan.LookalikeProblems(desired, found.other)
}

func existingPools(s *projector.State) []string {
	return slices.DeleteFunc(s.Pools(), func(name string) bool { return !s.Sync(name).Exists })
}
