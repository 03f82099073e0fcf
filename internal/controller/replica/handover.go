package replica

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// review is how often the log is looked at while objects change.
const review = 2 * time.Second

// editBurst is how many edits may follow one another before each waits a review.
const editBurst = 10

// handoverConfig holds a handover's parts.
type handoverConfig struct {
	Journal *journal.Journal
	// Edit changes the ConfigMap's data.
	Edit func(ctx context.Context, change func(data map[string]string) error) error
	// Store names this replica.
	Store string
	// Leads says whether this replica has taken over, and Current whether its log
	// is up to date on the cluster and the pools.
	Leads, Current func() bool
	// Flush waits for a fresh view of the cluster.
	Flush func(context.Context) error
	Log   zerolog.Logger
}

// handover shares between replicas what only one of their logs may know: taints,
// held and retained removals, and deletions that are not yet carried out. It uses
// the ConfigMap of operators' decisions, and is safe for concurrent use.
type handover struct {
	config handoverConfig
	wakeUp chan struct{}
	dirty  atomic.Bool
	past   wait.Past
	// edits slows a quarrel with a daemon that was given the same ConfigMap.
	edits *rate.Limiter
	// adopting orders the looks at the log with the appends that follow them.
	adopting sync.Mutex
	latest   atomic.Pointer[contents]
}

// contents is the ConfigMap as it was last seen.
type contents struct {
	data      map[string]string
	decisions []*events.Decision
}

// newHandover returns a handover that does nothing until it is told of the ConfigMap.
func newHandover(config handoverConfig) *handover {
	return &handover{config: config, wakeUp: make(chan struct{}, 1), edits: rate.NewLimiter(rate.Every(review), editBurst)}
}

// See takes the ConfigMap's data, once its decisions are in the log.
func (h *handover) See(data map[string]string, decisions []*events.Decision) {
	h.latest.Store(&contents{data, decisions})
	h.Wake()
}

// recorded is told of each batch that is appended.
func (h *handover) recorded(batch []events.Event, _ projector.Changes) {
	for i := range batch {
		if typ := batch[i].Type; typ == events.OwnerTainted || typ == events.RemovalsHeld {
			h.Wake()
		}
		h.dirty.Store(true)
	}
}

// Wake has the handover look again now. It never blocks.
func (h *handover) Wake() { wait.Signal(h.wakeUp) }

// Adopt puts into the log what the last leader left. A replica calls it before
// it leads.
func (h *handover) Adopt(ctx context.Context) error {
	seen := h.latest.Load()
	if seen == nil || seen.data[leaderKey] == "" {
		return nil
	}
	if err := h.config.Flush(ctx); err != nil {
		return err
	}
	return h.adopt()
}

func (h *handover) adopt() error {
	h.adopting.Lock()
	defer h.adopting.Unlock()
	seen := h.latest.Load()
	if !h.config.Leads() {
		batch := journal.Ask(h.config.Journal, func(s *projector.State) []events.Event {
			return AdoptNote(s, seen.data, seen.decisions, h.config.Store)
		})
		if _, err := h.config.Journal.Append(nil, batch...); err != nil {
			return err
		}
	}
	batch := journal.Ask(h.config.Journal, func(s *projector.State) []events.Event { return AdoptRemovals(s, seen.data, time.Now()) })
	_, err := h.config.Journal.Append(nil, batch...)
	return err
}

// Run keeps the ConfigMap and the log in step until ctx ends, and then returns
// nil.
func (h *handover) Run(ctx context.Context) error {
	ticker := time.NewTicker(review)
	defer ticker.Stop()
	var failure string
	for wakeUp := h.wakeUp; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-wakeUp:
		case <-ticker.C:
			if !h.dirty.Load() {
				continue
			}
		}
		h.dirty.Store(false)
		settled, err := h.exchange(ctx)
		if !settled {
			h.dirty.Store(true)
		}
		if err == nil {
			wakeUp = h.wakeUp
			failure = ""
			continue
		}
		wakeUp = nil // only the ticker brings a retry
		if ctx.Err() == nil && err.Error() != failure {
			failure = err.Error()
			h.config.Log.Warn().Err(err).Msg("cannot share taints and removals with other replicas")
		}
	}
}

// exchange adopts the others' notes and writes this replica's. It reports whether
// there is nothing more to do until something changes.
func (h *handover) exchange(ctx context.Context) (settled bool, err error) {
	seen := h.latest.Load()
	if seen == nil || !h.config.Current() {
		return seen == nil, nil
	}
	if err := h.adopt(); err != nil {
		return false, err
	}
	own := journal.Ask(h.config.Journal, (*projector.State).Safeguards)
	next := maps.Clone(seen.data)
	if next == nil {
		next = map[string]string{}
	}
	h.write(next, &own, seen.decisions)
	if !maps.Equal(next, seen.data) {
		if !h.edits.Allow() {
			return false, nil
		}
		err = h.config.Edit(ctx, func(data map[string]string) error {
			h.write(data, &own, seen.decisions)
			return nil
		})
	}
	removalsWait := slices.ContainsFunc(own.Departures, func(gone projector.Departure) bool { return gone.Fate == "" })
	return err == nil && !removalsWait, err
}

// write puts this replica's part into the data. While there has never been
// anything to say it adds nothing.
func (h *handover) write(data map[string]string, own *projector.Safeguards, decisions []*events.Decision) {
	now := time.Now()
	key := removalsKey + h.config.Store
	waiting := removals{Made: now}
	for _, gone := range own.Departures {
		if gone.Fate == "" && now.Sub(h.past.Of(gone.Since, now)) >= overdue && len(waiting.Owners) < maxOwners {
			waiting.Owners = append(waiting.Owners, gone.Owner)
		}
	}
	if last := parse[removals](data[key]); len(waiting.Owners) == 0 {
		delete(data, key)
	} else if last == nil || !slices.Equal(last.Owners, waiting.Owners) || now.Sub(last.Made) > removalsLife/2 {
		data[key] = format(&waiting)
	}

	if !h.config.Leads() {
		return
	}
	if n := noteOf(h.config.Store, own, decisions); !n.empty() || data[leaderKey] != "" {
		data[leaderKey] = format(n)
	}
	maps.DeleteFunc(data, func(key, value string) bool {
		if !strings.HasPrefix(key, removalsKey) {
			return false
		}
		r := parse[removals](value)
		return r == nil || r.expired(now)
	})
}
