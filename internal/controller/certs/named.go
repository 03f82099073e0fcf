package certs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// secondLook is longer than the moment for which Edge-LB may deny a pool.
const secondLook = 3 * time.Second

// named returns, for each secret that a pool names, that pool. The log follows
// only our pools, and any pool can name one of dklb's secrets. A deletion cannot
// be undone, so Edge-LB is asked twice.
func (k *Keeper) named(ctx context.Context, due []projector.Secret) (map[string]string, error) {
	named := map[string]string{}
	for _, pause := range []time.Duration{0, secondLook} {
		if err := wait.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		pools, err := k.listPools(ctx, due)
		if err != nil {
			return nil, fmt.Errorf("list pools: %w", err)
		}
		for _, pool := range pools {
			for _, s := range pool.Secrets {
				named[s.Secret] = pool.Name
			}
		}
	}
	return named, nil
}

// listPools returns Edge-LB's list, unless that can be shown to lack a pool.
func (k *Keeper) listPools(ctx context.Context, due []projector.Secret) ([]*edgelbclient.Pool, error) {
	expected := journal.Ask(k.config.Journal, func(s *projector.State) []string {
		return slices.DeleteFunc(s.Pools(), func(name string) bool { return !s.Sync(name).Exists })
	})
	for _, s := range due {
		expected = append(expected, s.Pool)
	}
	slices.Sort(expected)

	pools, err := k.config.EdgeLB.Pools(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(expected) {
		if slices.ContainsFunc(pools, func(p *edgelbclient.Pool) bool { return p.Name == name }) {
			continue
		}
		switch _, err := k.config.EdgeLB.Pool(ctx, name); {
		case err == nil:
			return nil, fmt.Errorf("the list lacks pool %q, which exists", name)
		case !errors.Is(err, edgelbclient.ErrNotFound):
			return nil, err
		}
	}
	return pools, nil
}
