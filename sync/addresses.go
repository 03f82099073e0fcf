package sync

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	gosync "sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/system/wait"
)

const (
	// settling is how long addresses are followed closely after a write that
	// starts or moves instances.
	settling = 20 * time.Second
	// patience is how long missing addresses are asked for between resyncs. An
	// old Edge-LB never has any.
	patience = 10 * time.Minute
)

// addresses records where one pool can be reached. It works beside the pool's
// loop, so that slow metadata never delays a route.
type addresses struct {
	config *Config
	name   string
	log    zerolog.Logger
	wakeUp chan struct{}

	mu gosync.Mutex
	// frontends has the pool's frontends, true for one that a cloud load
	// balancer listens for.
	frontends map[string]bool
	role      string
	// Until eager, it keeps asking even if no address is missing. Until patient,
	// it keeps asking if one is.
	eager, patient time.Time
}

func newAddresses(config *Config, name string, log zerolog.Logger) *addresses {
	return &addresses{config: config, name: name, log: log, wakeUp: make(chan struct{}, 1)}
}

// watch says what the pool, which may be nil, looks like now.
func (a *addresses) watch(live *edgelbclient.Pool) {
	frontends := map[string]bool{}
	role := ""
	if live != nil {
		role = strings.Clone(cmp.Or(live.Role, model.PublicRole))
		for i := range live.HAProxy.Frontends {
			frontends[strings.Clone(live.HAProxy.Frontends[i].EffectiveName())] = false
		}
		for _, b := range live.CloudProvider.AWS.ELBs {
			for _, l := range b.Listeners {
				frontends[strings.Clone(l.LinkFrontend)] = true
			}
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !reflect.DeepEqual(frontends, a.frontends) || role != a.role {
		a.frontends = frontends
		a.role = role
		a.patient = time.Now().Add(patience)
		wait.Signal(a.wakeUp)
	}
}

func (a *addresses) refresh() { wait.Signal(a.wakeUp) }

func (a *addresses) expectChange() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.eager = time.Now().Add(settling)
	a.patient = time.Now().Add(patience)
	wait.Signal(a.wakeUp)
}

func (a *addresses) run(ctx context.Context) {
	retry := newBackOff()
	retry.Multiplier = 1.5
	timer := time.NewTimer(time.Hour)
	timer.Stop()
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wakeUp:
			retry.Reset()
		case <-timer.C:
		}
		a.mu.Lock()
		frontends := a.frontends
		role := a.role
		eager := a.eager
		patient := a.patient
		a.mu.Unlock()
		if len(frontends) == 0 {
			continue
		}
		complete, err := a.update(ctx, frontends, role)
		if err != nil && ctx.Err() == nil && !errors.Is(err, edgelbclient.ErrNotReady) {
			a.log.Debug().Err(err).Msg("no addresses for the pool")
		}
		now := time.Now()
		stillMissing := !complete && now.Before(patient)
		if stillMissing || now.Before(eager) {
			timer.Reset(retry.NextBackOff())
		}
	}
}

// update records the addresses if they differ. After an error the old ones
// stand.
func (a *addresses) update(ctx context.Context, frontends map[string]bool, role string) (complete bool, err error) {
	metadata, err := a.config.Client.Metadata(ctx, a.name)
	if err != nil {
		return false, err
	}
	found := routing.Addresses(metadata)
	for i := range found {
		found[i].Cloud = frontends[found[i].Name]
		found[i].PoolRole = role
	}
	if !reflect.DeepEqual(found, a.config.Planner.Recorded(a.name).Addresses) {
		e := events.Event{Type: events.PoolAddressed, Pool: a.name, Addresses: &events.Addresses{Frontends: found}}
		if _, err := a.config.Store.Append(nil, e); err != nil {
			return false, err
		}
	}
	reached := 0
	for _, f := range found {
		if cloud, exists := frontends[f.Name]; exists && (!cloud || len(f.Hostnames) > 0) {
			reached++
		}
	}
	return reached == len(frontends), nil
}
