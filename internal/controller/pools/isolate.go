// Package pools finds out whose change a pool refuses, so that everyone else's
// can go ahead.
//
// Edge-LB refuses a whole pool for one fault, and so does HAProxy, later and in
// silence. A search lets half of the changed owners through at a time while the
// others keep what they had, until one is left, and taints that. A search lives
// in memory: after a restart the refusal comes again, and starts another.
package pools

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// Input is what a pool is planned from.
type Input struct {
	Desired *model.Pool
	Live    *edgelbclient.Pool
	// Failed is passed on to plan.Make.
	Failed map[string]error
	Sync   projector.Sync
	Now    time.Time
	// Deleted is when the pool last ceased to exist, if that is known.
	Deleted time.Time
	// Version returns an owner's version as of Desired, or "" if it has changed
	// since.
	Version func(events.Ref) string
	// Recorded returns the pool as an event recorded it live.
	Recorded func(events.Seq) (*edgelbclient.Pool, error)
}

// Output is a plan, or taints to record before planning again.
type Output struct {
	plan.Plan
	// Touched are the owners that the write is for.
	Touched []events.Ref
	// BackedOut has the owners that get their earlier entries back.
	BackedOut map[events.Ref]bool
	// Probe says that the plan holds changes back, so its problems are not all.
	Probe  bool
	Taints []events.Event
	// Settled is to be told how the write ended. If it returns true, the search
	// goes on with the next plan, and a refusal is no failure of the pool.
	Settled func(result events.Result, revision string, cause error) bool
}

// Isolator is safe for concurrent use, but not for one pool.
type Isolator struct {
	mu    sync.Mutex
	pools map[string]*pool
}

// pool is what is remembered of one pool between plans.
type pool struct {
	search *search
	// sent has the version of each owner that was last written.
	sent map[events.Ref]string
	// fault is set while the part that is not ours is known to be refused.
	fault *unmanagedFault
	// planned is when the pool was last planned.
	planned time.Time
	// founders counts the refused attempts to create the pool.
	founders int
	// refusedAlone has the taints that founders get if no other succeeds.
	refusedAlone map[events.Ref][]events.Event
	// verdict holds taints that the next plan has to record.
	verdict []events.Event
	// searched is the refused revision that the last search began with. If that
	// comes again, the search found nobody, and another would not either.
	searched string
}

type unmanagedFault struct {
	byProxy bool
	// version is the live one that was found at fault.
	version events.Seq
	reason  string
	found   time.Time
}

// faultLife is how long a fault of others' is believed. It rests on one refusal,
// which may have been a passing one.
const faultLife = 10 * time.Minute

// uninstallTime is how long a deleted pool's name may be refused for no fault of
// any owner's.
const uninstallTime = 10 * time.Minute

func (i *Isolator) pool(in *Input) *pool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.pools == nil {
		i.pools = map[string]*pool{}
	}
	name := in.Desired.Name
	if i.pools[name] == nil {
		for other, p := range i.pools {
			if in.Now.Sub(p.planned) > 24*time.Hour {
				delete(i.pools, other) // each resync plans every pool that is in use
			}
		}
		i.pools[name] = &pool{sent: map[events.Ref]string{}, refusedAlone: map[events.Ref][]events.Event{}}
	}
	i.pools[name].planned = in.Now
	return i.pools[name]
}

// Forget drops every search, as a restart would. Call it when someone else may
// have been writing the pools.
func (i *Isolator) Forget() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.pools)
}

// Plan returns what to do with a pool next.
func (i *Isolator) Plan(in Input) (Output, error) {
	p := i.pool(&in)
	if in.Live == nil || in.Desired.Pin != nil {
		p.search, p.fault = nil, nil
	}
	if in.Live != nil {
		p.forgetFounders()
	}
	if verdict := p.verdict; len(verdict) > 0 {
		p.verdict = nil
		return Output{Taints: verdict}, nil
	}
	p.reviewFault(&in)
	if rollout := in.Sync.Rollout; rollout.State == events.Tainted && rollout.Revision != p.searched && in.Sync.Unconfirmed.IsZero() &&
		p.search == nil && p.fault == nil && in.Live != nil && in.Desired.Pin == nil {
		base, err := in.Recorded(rollout.StuckAt)
		if err != nil {
			return Output{}, err
		}
		if base != nil {
			p.begin(&in, base, in.Live, &search{
				base: base, dirty: true, mark: rollout.Version, sent: maps.Clone(p.sent),
				revision: rollout.Revision, reason: "every instance of the pool refused the HAProxy config that came with it",
			})
		}
	}
	if p.search != nil {
		if out, searching := p.step(&in); searching {
			return out, nil
		}
		p.search = nil
		if len(p.verdict) > 0 {
			return i.Plan(in)
		}
	}
	return p.whole(&in), nil
}

// reviewFault forgets a fault of others' once they may have mended it, or
// once it is old.
func (p *pool) reviewFault(in *Input) {
	if f, rollout := p.fault, in.Sync.Rollout; f != nil &&
		(in.Now.Sub(f.found) >= faultLife || f.byProxy && rollout.State == events.InSync ||
			rollout.Version != f.version && rollout.Version != in.Sync.Written) {
		p.fault, p.searched = nil, ""
	}
}

// whole plans every change at once.
func (p *pool) whole(in *Input) Output {
	out := Output{Plan: plan.Make(in.Desired, in.Live, in.Failed)}
	if out.Action == events.Create && p.founders > 0 && in.Desired.Pin == nil {
		if founding, ok := p.found(in); ok {
			return founding
		}
	}
	if p.fault != nil {
		out.Problems = append(out.Problems, model.UnmanagedFault.Problem(events.Ref{},
			"pool %q is refused even with none of the new changes, so the fault is in what edgesync does not manage: %s. "+
				"\"edgesync history %[1]s\" shows what was changed by hand", in.Desired.Name, p.fault.reason))
	}
	if out.Action == "" {
		return out
	}
	out.Touched = plan.Touched(in.Desired, in.Live, out.Next)
	out.Settled = func(result events.Result, revision string, cause error) bool {
		sent := versions(in, out.Touched)
		p.remember(result, sent)
		switch {
		case result != events.Refused || in.Desired.Pin != nil || p.fault != nil && !p.fault.byProxy:
			return false
		case in.Live == nil:
			return p.creationRefused(in, out.Touched, sent, revision, cause)
		case out.Next == nil || revision == p.searched:
			return false
		}
		p.begin(in, in.Live, out.Next, &search{sent: sent, revision: revision, reason: refusal(cause)})
		return true
	}
	return out
}

func (p *pool) remember(result events.Result, sent map[events.Ref]string) {
	if result != events.Applied {
		return
	}
	p.forgetFounders()
	if p.fault != nil && !p.fault.byProxy {
		p.fault = nil
	}
	for ref, version := range sent {
		p.sent[ref] = version
		if version == projector.DeletedVersion {
			delete(p.sent, ref)
		}
	}
}

func versions(in *Input, owners []events.Ref) map[events.Ref]string {
	all := make(map[events.Ref]string, len(owners))
	for _, ref := range owners {
		all[ref] = in.Version(ref)
	}
	return all
}

func refusal(cause error) string {
	return "Edge-LB refused it: " + strings.TrimSuffix(cause.Error(), ".")
}

func taints(pool string, owners []events.Ref, sent map[events.Ref]string, revision, reason string) (batch []events.Event) {
	for _, ref := range owners {
		if sent[ref] == "" {
			return nil // it has been edited since, which may be the cure for all
		}
		batch = append(batch, events.Event{
			Type: events.OwnerTainted, Object: &events.Object{Ref: ref}, Pool: pool,
			Taint: &events.Taint{Version: sent[ref], Revision: revision, Reason: reason},
		})
	}
	return batch
}
