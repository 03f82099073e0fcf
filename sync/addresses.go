package sync

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	gosync "sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/pattern"
	"github.com/edgesync/edgesync/internal/wait"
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
	poke   chan struct{}

	mu gosync.Mutex
	// frontends has the pool's frontends, true for one that a cloud load
	// balancer listens for.
	frontends map[string]bool
	// Until eager it asks even if nothing is missing; until patient, if
	// something is.
	eager, patient time.Time
}

func newAddresses(config *Config, name string, log zerolog.Logger) *addresses {
	return &addresses{config: config, name: name, log: log, poke: make(chan struct{}, 1)}
}

// watch says what the pool, which may be nil, looks like now.
func (a *addresses) watch(live *edgelbclient.Pool) {
	frontends := map[string]bool{}
	if live != nil {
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
	if !reflect.DeepEqual(frontends, a.frontends) {
		a.frontends, a.patient = frontends, time.Now().Add(patience)
		wait.Signal(a.poke)
	}
}

func (a *addresses) refresh() { wait.Signal(a.poke) }

func (a *addresses) expectChange() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.eager, a.patient = time.Now().Add(settling), time.Now().Add(patience)
	wait.Signal(a.poke)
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
		case <-a.poke:
			retry.Reset()
		case <-timer.C:
		}
		a.mu.Lock()
		frontends, eager, patient := a.frontends, a.eager, a.patient
		a.mu.Unlock()
		if len(frontends) == 0 {
			continue
		}
		complete, err := a.update(ctx, frontends)
		if err != nil && ctx.Err() == nil && !errors.Is(err, edgelbclient.ErrNotReady) {
			a.log.Debug().Err(err).Msg("no addresses for the pool")
		}
		if now := time.Now(); now.Before(eager) || !complete && now.Before(patient) {
			timer.Reset(retry.NextBackOff())
		}
	}
}

// update records the addresses if they differ. After an error the old ones
// stand.
func (a *addresses) update(ctx context.Context, frontends map[string]bool) (complete bool, err error) {
	metadata, err := a.config.Client.Metadata(ctx, a.name)
	if err != nil {
		return false, err
	}
	found := addressesIn(metadata)
	if _, recorded := a.config.Planner.Recorded(a.name); !reflect.DeepEqual(found, recorded) {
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

// addressesIn returns, by name, the frontends that have an address which
// Kubernetes would take into a status.
func addressesIn(m *edgelbclient.Metadata) []events.FrontendAddresses {
	var all []events.FrontendAddresses
	for _, frontend := range m.Frontends {
		f := events.FrontendAddresses{Name: frontend.Name}
		for _, end := range frontend.Endpoints {
			f.Ports = append(f.Ports, end.Port)
			f.Private, f.Public = appendIPs(f.Private, end.Private), appendIPs(f.Public, end.Public)
		}
		for _, b := range m.AWS.ELBs {
			listens := slices.ContainsFunc(b.Listeners, func(l edgelbclient.ListenerMetadata) bool { return l.LinkFrontend == f.Name })
			name := strings.TrimSuffix(strings.ToLower(b.DNS), ".")
			if _, err := netip.ParseAddr(name); listens && err != nil && pattern.CheckHost(name) == nil && !pattern.IsWildcard(name) {
				f.Hostnames = append(f.Hostnames, name)
			}
		}
		f.Ports, f.Hostnames, f.Private, f.Public = tidy(f.Ports), tidy(f.Hostnames), tidy(f.Private), tidy(f.Public)
		if len(f.Hostnames)+len(f.Private)+len(f.Public) > 0 {
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(a, b events.FrontendAddresses) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b events.FrontendAddresses) bool { return a.Name == b.Name })
}

func appendIPs(list, candidates []string) []string {
	for _, text := range candidates {
		if ip, err := netip.ParseAddr(text); err == nil && ip.Zone() == "" && !ip.IsUnspecified() {
			list = append(list, ip.Unmap().String())
		}
	}
	return list
}

func tidy[T int | string](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}
