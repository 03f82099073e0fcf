package check

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/store"
)

// These bound the searches for one check, and the versions that each reads.
const (
	maxCauses        = 100
	maxCauseVersions = 256
)

// findCause gives a new finding the change since which its example has had that
// problem. It has none if no version of the pool is to blame, or that is compacted.
func (c *checker) findCause(ctx context.Context, m *moment.Moment, l *ledger, f fault) error {
	if f.Example == "" || l.causes == maxCauses {
		return nil
	}
	l.causes++
	s := surveyor{legend: routes.NewLegend(m.State(), f.Pool)}
	hasProblem := func(v moment.Version) bool {
		frontend := sameFrontend(v.Pool.Redacted(), &f.frontend)
		to := s.legend.Destination(frontend, c.matcher.Decide(v.Pool.Redacted(), frontend, f.url))
		breaksSame := func(other Finding) bool { return other.Condition == f.Condition }
		if !slices.ContainsFunc(s.findingsOf(l.Check, routing.Case{}, to), breaksSame) {
			return false
		}
		// An earlier breach that let in other clients, or led elsewhere, has its own cause.
		switch f.Condition {
		case OnlyFrom:
			return to.Sources.Admits(f.Client)
		case GoesTo:
			isSameWrongTarget := func(target string) bool {
				return slices.Contains(f.targets, target) && !slices.Contains(l.GoesTo, target)
			}
			return slices.ContainsFunc(s.targetsOf(to), isSameWrongTarget)
		default:
			return true
		}
	}

	log := m.Log()
	after, err := moment.ReadVersion(log, f.Pool, f.version)
	if err != nil || !hasProblem(after) {
		return unlessCompacted(err)
	}
	for range maxCauseVersions {
		seq, err := log.LastReroute(f.Pool, f.url.Hosts(), after.Seq)
		if err = cmp.Or(err, ctx.Err()); err != nil || seq == 0 {
			return err
		}
		before, err := moment.ReadVersion(log, f.Pool, seq-1)
		if err != nil {
			return unlessCompacted(err)
		}
		if hasProblem(before) {
			after = before
			continue
		}
		if after, err = moment.ReadVersion(log, f.Pool, seq); err != nil {
			return err
		}
		step, err := why.NewStep(ctx, log, s.legend, f.Pool, seq, before.Pool, after.Pool)
		if err != nil {
			return err
		}
		finding := l.open[f.key]
		finding.Replica = m.Replica
		finding.Since, err = step.Change(ctx, sameFrontend(after.Pool.Redacted(), &f.frontend), f.url)
		return err
	}
	return nil
}

func unlessCompacted(err error) error {
	if errors.Is(err, store.ErrCompacted) {
		return nil
	}
	return err
}

// sameFrontend returns the one of a pool that listens where another does, or nil.
func sameFrontend(pool *edgelbclient.Pool, other *edgelbclient.Frontend) *edgelbclient.Frontend {
	if pool == nil {
		return nil
	}
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		samePort := f.Port() == other.Port() && (f.Port() != 0 || f.Name == other.Name)
		if samePort && f.BindAddress == other.BindAddress {
			return f
		}
	}
	return nil
}
