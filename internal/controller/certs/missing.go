package certs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// An instance reads its secrets only as it starts. One that the store has lost
// goes unnoticed until then, and keeps it from starting.

// Problems returns a problem for each secret of a live pool, which may be nil,
// that the store was last seen to lack. From now on Audit looks for those secrets.
func (k *Keeper) Problems(pool string, live *edgelbclient.Pool) (problems []events.Problem) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if live == nil || len(live.Secrets) == 0 {
		delete(k.inUse, pool)
		return nil
	}
	var paths []string
	for _, s := range live.Secrets {
		paths = append(paths, strings.Clone(s.Secret)) // or it would keep the whole pool in memory
		if slices.Contains(k.missing[pool], s.Secret) {
			problems = append(problems, model.MissingSecret.Problem(events.Ref{},
				"pool %q names the secret %q, which DC/OS lacks, so an instance that stops cannot start again; "+
					"put back the secret or the Kubernetes Secret that it came from, or remove what uses it", pool, s.Secret))
		}
	}
	if k.inUse[pool] == nil {
		wait.Signal(k.newPool)
	}
	k.inUse[pool] = paths
	return problems
}

// Audit looks for each pool's secrets in the store, at first sight and then at
// that interval, until ctx ends. It uploads a lost one again if it can, and calls
// changed with each pool whose Problems are different.
func (k *Keeper) Audit(ctx context.Context, every time.Duration, changed func(pools ...string)) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		all := false
		select {
		case <-ctx.Done():
			return
		case <-k.newPool:
		case <-ticker.C:
			all = true
		}
		for _, pool := range k.poolsToAudit(all) {
			if k.audit(ctx, pool) {
				changed(pool)
			}
		}
	}
}

// poolsToAudit forgets the pools that are no longer ours, and returns all the
// others, or just those that have never been audited.
func (k *Keeper) poolsToAudit(all bool) (pools []string) {
	ours := journal.Ask(k.config.Journal, (*projector.State).Pools)
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.inUse, func(pool string, _ []string) bool { return !slices.Contains(ours, pool) })
	maps.DeleteFunc(k.missing, func(pool string, _ []string) bool { return k.inUse[pool] == nil })
	for _, pool := range ours {
		_, audited := k.missing[pool]
		isDue := all || !audited
		if isDue && k.inUse[pool] != nil {
			pools = append(pools, pool)
		}
	}
	return pools
}

func (k *Keeper) audit(ctx context.Context, pool string) (changed bool) {
	k.mu.Lock()
	paths, before := k.inUse[pool], k.missing[pool]
	k.mu.Unlock()

	var missing []string
	for _, path := range paths {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := k.config.Secrets.Get(call, path)
		lost := errors.Is(err, edgelbclient.ErrNotFound) && !k.putBack(call, pool, path)
		if errors.Is(err, edgelbclient.ErrDenied) {
			k.putBack(call, pool, path) // an upload changes nothing if the secret is there
		}
		cancel()
		// Any other failure tells nothing new.
		stillLost := err != nil && !errors.Is(err, edgelbclient.ErrNotFound) && slices.Contains(before, path)
		if lost || stillLost {
			missing = append(missing, path)
		}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	k.missing[pool] = missing
	return !slices.Equal(before, missing)
}

// putBack uploads a lost secret again, if its Secret still has that key pair.
func (k *Keeper) putBack(ctx context.Context, pool, path string) bool {
	if k.changing.Acquire(ctx, 1) != nil {
		return false
	}
	defer k.changing.Release(1)
	certificates := k.certificatesAt(pool, []string{path})
	if len(certificates) == 0 || !k.config.Gate.State().MayWrite() {
		return false
	}
	err := k.upload(ctx, pool, certificates[0])
	if err != nil {
		k.config.Log.Warn().Err(err).Str("secret", path).Msg("cannot put back a lost secret")
	}
	return err == nil
}
