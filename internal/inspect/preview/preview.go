// Package preview works out what a daemon would do, without a store and without
// writing anything. It folds made-up events through the daemon's own projector,
// and plans each pool until nothing is left to do.
package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/certs"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/routes"
)

// Input is what a preview starts from.
type Input struct {
	Settings events.Settings
	// Objects are all that the cluster has, and Files those to lay over them.
	Objects, Files []events.Object
	// Decisions is the data of the ConfigMap through which replicas share them.
	Decisions map[string]string
	// EdgeLB and Secrets are only read. Secrets is nil without a secret store.
	EdgeLB  *edgelbclient.Client
	Secrets *edgelbclient.Secrets
	Now     time.Time
	// Checks, if there are any, are made of all pools as they would be.
	Checks []policy.Check
}

// Result is what would happen. No list in it is nil.
type Result struct {
	// Impact has the requests that would fare differently.
	Impact []impact.Class `json:"impact"`
	// Pools holds those that would change, by name.
	Pools []Pool `json:"pools"`
	// Companions holds the Services of edgesync's own that would change.
	Companions []Companion `json:"companions"`
	// InStep names the cluster's other pools.
	InStep []string `json:"inStep"`
	// Problems are those that would remain.
	Problems []events.Problem `json:"problems"`
	// Checked are the Ingresses and Services of the files that are ours to
	// serve, and Skipped the Ingresses that are not.
	Checked []events.Ref `json:"checked"`
	Skipped []events.Ref `json:"skipped"`
	// Invalid are the objects of the files that would be refused.
	Invalid []events.Ref `json:"invalid"`
	// Unserved are the others that would not get all that they ask for.
	Unserved []events.Ref `json:"unserved"`
	// Checks is nil unless some were given.
	Checks *check.Report `json:"checks,omitempty"`
}

// Pool is all that would happen to one pool.
type Pool struct {
	Name     string        `json:"name"`
	Action   events.Action `json:"action"`
	Relaunch bool          `json:"relaunch"`
	Changes  []diff.Change `json:"changes"`
	Uploads  []Upload      `json:"uploads,omitempty"`
	// Leaving are the objects that stay until their new pool has taken over.
	Leaving []events.Ref `json:"leaving,omitempty"`
	// Restricted are the objects that are open to all now, and whose source ranges
	// start to apply.
	Restricted []events.Ref `json:"restricted,omitempty"`
	// Guards are those that start to act on requests that the pool already serves.
	Guards []Guard `json:"guards,omitempty"`
}

// Upload is a Secret's way into the DC/OS store.
type Upload struct {
	Secret events.Ref `json:"secret"`
	Path   string     `json:"path"`
}

// maxRounds is far more than a move takes, which needs the most.
const maxRounds = 16

// simulatedPool is a pool's live version, and the last one that was planned.
type simulatedPool struct {
	Pool
	live, last *edgelbclient.Pool
	problems   []events.Problem
}

type simulation struct {
	*fold
	Input
	pools map[string]*simulatedPool
	// uncompared are problems about secrets that could not be compared.
	uncompared []events.Problem
}

// Make returns what a daemon that starts now, and then sees the files applied,
// would do.
func Make(ctx context.Context, in Input) (*Result, error) {
	applied, err := overlay(in.Objects, in.Files, in.Now)
	if err != nil {
		return nil, err
	}
	pools, err := in.EdgeLB.Pools(ctx)
	if err != nil {
		return nil, fmt.Errorf("list Edge-LB's pools: %w", err)
	}
	s := &simulation{fold: newFold(in.Settings, in.Now), Input: in, pools: map[string]*simulatedPool{}}
	s.findIdle(ctx, pools)
	for _, pool := range pools {
		s.pools[pool.Name] = &simulatedPool{live: pool, last: pool}
		if plan.Concerns(in.Settings, pool) {
			s.observe(pool.Name, pool)
		}
	}
	// The cluster's objects are logged first, so that one which the files give to
	// another class counts as removed.
	s.logList(in.Objects)
	s.inherit(in.Decisions)
	s.loadObjects(slices.Concat(in.Objects, applied))
	if err := s.settle(ctx); err != nil {
		return nil, err
	}
	return s.result()
}

func (s *simulation) settle(ctx context.Context) error {
	for range maxRounds {
		busy := false
		for _, name := range s.state.Pools() {
			wrote, err := s.step(ctx, name)
			if err != nil {
				return err
			}
			busy = busy || wrote
		}
		if !busy && !s.drain() {
			return nil
		}
	}
	return fmt.Errorf("the pools still change after %d writes each; this is a fault in edgesync, please report it", maxRounds)
}

// step makes at most one write to a pool, in memory.
func (s *simulation) step(ctx context.Context, name string) (wrote bool, err error) {
	if s.pools[name] == nil {
		s.pools[name] = new(simulatedPool)
	}
	c := s.pools[name]
	if c.Name == "" {
		c.Name = name
		s.observe(name, c.live)
	}
	next := plan.Make(s.state.Desired(name), c.last, nil)
	if len(next.Compare) > 0 {
		s.compare(ctx, name, next.Compare)
		next = plan.Make(s.state.Desired(name), c.last, nil)
	}
	c.problems = next.Problems
	if next.Action == "" {
		return false, ctx.Err()
	}
	if next.Action == events.Create {
		if version, _ := s.EdgeLB.APIVersion(ctx, name); version == "V1" {
			for _, ref := range s.state.Owners(name) {
				c.problems = append(c.problems, model.TranslationError.Problem(ref,
					"pool %q cannot be created: a V1 pool has its name; convert that to V2, or choose another name", name))
			}
			return false, nil
		}
	}
	for _, u := range next.Uploads {
		c.Uploads = append(c.Uploads, Upload{u.Secret, u.Path})
	}
	c.last = next.Next
	if next.Relaunch && c.live != nil {
		c.Relaunch = true
	}
	s.observe(name, c.last)
	return true, ctx.Err()
}

func (s *simulation) compare(ctx context.Context, pool string, stored []plan.StoredCertificate) {
	for _, c := range stored {
		call, cancel := context.WithTimeout(ctx, 10*time.Second)
		matches, err := certs.Matches(call, s.Secrets, c.Path, s.state.Object(c.Secret).Secret)
		cancel()
		if err != nil {
			matches = true
			s.uncompared = append(s.uncompared, model.SecretReflectionError.Problem(c.Secret,
				"this plan takes DC/OS secret %q to hold the same pair, but cannot tell: %v; if it does not, pool %q is relaunched", c.Path, err, pool))
		}
		s.apply(events.Event{Type: events.SecretCompared, Pool: pool, Stored: &events.StoredSecret{Path: c.Path, Digest: c.Digest, Matches: matches}})
	}
}

// drain ends every move, and reports whether there was one.
func (s *simulation) drain() bool {
	moves := s.state.Moves()
	for _, move := range moves {
		for _, name := range s.state.Pools() {
			if name != move.Pool && slices.Contains(s.state.Owners(name), move.Owner) {
				s.pools[name].Leaving = append(s.pools[name].Leaving, move.Owner)
			}
		}
		s.apply(events.Event{Type: events.MoveDrained, Pool: move.Pool, Object: &events.Object{Ref: move.Owner}})
	}
	return len(moves) > 0
}

func (s *simulation) result() (*Result, error) {
	problems := s.uncompared
	var pools []*simulatedPool
	var existing []string
	for name, c := range s.pools {
		if c.live != nil {
			existing = append(existing, name)
		}
		if c.Name != "" {
			pools = append(pools, c)
			problems = append(problems, c.problems...)
		}
	}
	slices.SortFunc(pools, func(a, b *simulatedPool) int { return strings.Compare(a.Name, b.Name) })

	for _, c := range pools {
		if c.live == nil && c.last != nil {
			desired := s.state.Desired(c.Name)
			problems = append(problems, plan.LookalikeProblems(desired, plan.Lookalike(desired, existing))...)
		}
	}
	r := s.judge(s.Files, problems)
	for _, c := range pools {
		switch {
		case c.last == nil && c.live == nil:
			continue
		case c.last == c.live:
			r.InStep = append(r.InStep, c.Name)
			continue
		case c.live == nil:
			c.Action = events.Create
		case c.last == nil:
			c.Action, c.Relaunch = events.Delete, false
		default:
			c.Action = events.Update
		}
		changes, classes, err := compare(s.state, c.Name, c.live, c.last)
		if err != nil {
			return nil, err
		}
		showPlaceholders(changes, classes)
		c.Changes = changes
		c.Restricted = plan.NewlyRestricted(model.NamesFor(s.Settings), c.live, c.last)
		c.Guards = newGuards(model.NamesFor(s.Settings), c.live, c.last)
		r.Pools = append(r.Pools, c.Pool)
		r.Impact = append(r.Impact, classes...)
	}
	impact.Sort(r.Impact)
	var err error
	r.Checks, err = s.check()
	return r, err
}

func (s *simulation) check() (*check.Report, error) {
	if len(s.Checks) == 0 {
		return nil, nil
	}
	var pools []*edgelbclient.Pool
	for _, c := range s.pools {
		if c.last == nil {
			continue
		}
		pool, err := redact.Pool(c.last)
		if err != nil {
			return nil, err
		}
		pools = append(pools, pool)
	}
	return check.Planned(s.state, pools, s.Checks), nil
}

// compare returns the differences between two versions of a pool, and the requests
// that fare differently, with no credential in them. Neither list is nil.
func compare(state *projector.State, pool string, before, after *edgelbclient.Pool) ([]diff.Change, []impact.Class, error) {
	before, errBefore := redact.Pool(before)
	after, errAfter := redact.Pool(after)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, nil, err
	}
	legend := routes.NewLegend(state, pool)
	classes := impact.Of(pool, impact.Version{Pool: before, Legend: legend}, impact.Version{Pool: after, Legend: legend})
	return append([]diff.Change{}, diff.Pools(before, after)...), classes, nil
}
