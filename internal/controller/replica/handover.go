// Package replica shares between replicas what only one of their logs may
// know: taints, held and retained removals, and deletions that are not yet
// carried out. It uses the ConfigMap of operators' decisions.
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

// HandoverConfig holds a Handover's parts.
type HandoverConfig struct {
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

// Handover is one replica's side of the handover. It is safe for concurrent use.
type Handover struct {
	config HandoverConfig
	poke   chan struct{}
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

// NewHandover returns a Handover that does nothing until it is told of the ConfigMap.
func NewHandover(config HandoverConfig) *Handover {
	return &Handover{config: config, poke: make(chan struct{}, 1), edits: rate.NewLimiter(rate.Every(review), editBurst)}
}

// See takes the ConfigMap's data, once its decisions are in the log.
func (d *Handover) See(data map[string]string, decisions []*events.Decision) {
	d.latest.Store(&contents{data, decisions})
	d.Wake()
}

// Recorded is told of each event that is appended.
func (d *Handover) Recorded(e *events.Event) {
	if e.Type == events.OwnerTainted || e.Type == events.RemovalsHeld {
		d.Wake()
	}
	d.dirty.Store(true)
}

// Wake has the Handover look again now. It never blocks.
func (d *Handover) Wake() { wait.Signal(d.poke) }

// Adopt puts into the log what the last leader left. A replica calls it before
// it leads.
func (d *Handover) Adopt(ctx context.Context) error {
	seen := d.latest.Load()
	if seen == nil || seen.data[leaderKey] == "" {
		return nil
	}
	if err := d.config.Flush(ctx); err != nil {
		return err
	}
	return d.adopt()
}

func (d *Handover) adopt() error {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	seen := d.latest.Load()
	if !d.config.Leads() {
		batch := journal.Ask(d.config.Journal, func(s *projector.State) []events.Event {
			return AdoptNote(s, seen.data, seen.decisions, d.config.Store)
		})
		if _, err := d.config.Journal.Append(nil, batch...); err != nil {
			return err
		}
	}
	batch := journal.Ask(d.config.Journal, func(s *projector.State) []events.Event { return AdoptRemovals(s, seen.data, time.Now()) })
	_, err := d.config.Journal.Append(nil, batch...)
	return err
}

// Run keeps the ConfigMap and the log in step until ctx ends, and then returns
// nil.
func (d *Handover) Run(ctx context.Context) error {
	ticker := time.NewTicker(review)
	defer ticker.Stop()
	var failure string
	for poke := d.poke; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-poke:
		case <-ticker.C:
			if !d.dirty.Load() {
				continue
			}
		}
		d.dirty.Store(false)
		settled, err := d.exchange(ctx)
		if !settled {
			d.dirty.Store(true)
		}
		poke = d.poke
		if err == nil {
			failure = ""
		} else if poke = nil; ctx.Err() == nil && err.Error() != failure {
			failure = err.Error()
			d.config.Log.Warn().Err(err).Msg("cannot share taints and removals with other replicas")
		}
	}
}

// exchange reports whether all is said until something changes.
func (d *Handover) exchange(ctx context.Context) (settled bool, err error) {
	seen := d.latest.Load()
	if seen == nil || !d.config.Current() {
		return seen == nil, nil
	}
	if err := d.adopt(); err != nil {
		return false, err
	}
	own := journal.Ask(d.config.Journal, (*projector.State).Safeguards)
	next := maps.Clone(seen.data)
	if next == nil {
		next = map[string]string{}
	}
	d.write(next, &own, seen.decisions)
	if !maps.Equal(next, seen.data) {
		if !d.edits.Allow() {
			return false, nil
		}
		err = d.config.Edit(ctx, func(data map[string]string) error {
			d.write(data, &own, seen.decisions)
			return nil
		})
	}
	return err == nil && !slices.ContainsFunc(own.Departures, func(gone projector.Departure) bool { return gone.Fate == "" }), err
}

// write puts this replica's part into the data. While there has never been
// anything to say it adds nothing.
func (d *Handover) write(data map[string]string, own *projector.Safeguards, decisions []*events.Decision) {
	now := time.Now()
	key := removalsKey + d.config.Store
	waiting := removals{Made: now}
	for _, gone := range own.Departures {
		if gone.Fate == "" && now.Sub(d.past.Of(gone.Since, now)) >= overdue && len(waiting.Owners) < maxOwners {
			waiting.Owners = append(waiting.Owners, gone.Owner)
		}
	}
	if last := parse[removals](data[key]); len(waiting.Owners) == 0 {
		delete(data, key)
	} else if last == nil || !slices.Equal(last.Owners, waiting.Owners) || now.Sub(last.Made) > removalsLife/2 {
		data[key] = format(&waiting)
	}

	if !d.config.Leads() {
		return
	}
	if n := noteOf(d.config.Store, own, decisions); !n.empty() || data[leaderKey] != "" {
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
