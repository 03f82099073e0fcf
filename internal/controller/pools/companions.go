package pools

import (
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/sync"
)

// companionRecheck is how soon a write that waits for a companion is looked at
// again, should no event bring that about.
const companionRecheck = 500 * time.Millisecond

// withholdForCompanions holds a write back while node ports that it needs are on their way.
func (p *pool) withholdForCompanions(step *sync.Step) {
	if p.awaitsCompanions() && step.Intent.Action != "" && !step.Withhold {
		step.Withhold = true
		step.Again = companionRecheck
		p.withheldAt = time.Now()
	}
}

func (p *pool) awaitsCompanions() bool {
	if p.config.Companions == nil {
		return false
	}
	lacking := journal.Ask(p.config.Journal, func(s *projector.State) []events.Ref { return s.Lacking(p.name) })
	return p.config.Companions.Awaits(p.name, lacking)
}
