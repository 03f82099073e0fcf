package pools

import (
	"maps"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/sync"
)

// Edge-LB refuses a whole pool for one fault, and so does HAProxy, later and in
// silence. A search lets half of the changed owners through at a time while the
// others keep what they had, until one is left, and taints that. A search lives
// in memory: after a restart the refusal comes again, and starts another.

// Input is what a pool is planned from.
type Input struct {
	Desired *model.Pool
	Live    *edgelbclient.Pool
	// Failed is passed on to plan.Make.
	Failed map[string]error
	Sync   projector.Sync
	Now    time.Time
	// RelaunchTime is how long a relaunch may take to show that it fails.
	RelaunchTime time.Duration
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
	// IsTrial says that the plan holds changes back, so it lacks their problems.
	IsTrial bool
	// Searching, if set, is the problem to show for as long as the trials last.
	Searching *events.Problem
	Taints    []events.Event

	// These tell Settled what the write was for. search is set for a trial of a
	// search, and creators for one that creates the pool.
	in       *Input
	search   *search
	trying   []unit
	creators []model.Owner

	delays
}

// Isolator plans one pool, and finds out whose change that pool refuses, so that
// everyone else's can go ahead. The zero value is ready.
type Isolator struct {
	search *search
	// sent has the version of each owner that was last written.
	sent map[events.Ref]string
	// fault is set while the part that is not ours is known to be refused.
	fault *unmanagedFault
	// creations counts the refused attempts to create the pool.
	creations int
	// refusedAlone has the taints that owners get if none can create the pool.
	refusedAlone map[events.Ref][]events.Event
	// verdict holds taints that the next plan has to record.
	verdict []events.Event
	// searched is the refused revision that the last search began with. If that
	// comes again, the search found nobody, and another would not either.
	searched string
}

// unmanagedFault is a refusal that came even with none of our changes.
type unmanagedFault struct {
	byInstances bool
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

// Plan returns what to do with the pool next.
func (p *Isolator) Plan(in Input) (Output, error) {
	if p.sent == nil {
		p.sent = map[events.Ref]string{}
		p.refusedAlone = map[events.Ref][]events.Event{}
	}
	maySearch := in.Live != nil && in.Desired.Pin == nil
	if !maySearch {
		p.search, p.fault = nil, nil
	}
	if in.Live != nil {
		p.forgetCreations()
	}
	if verdict := p.verdict; len(verdict) > 0 {
		p.verdict = nil
		return Output{Taints: verdict}, nil
	}
	p.reviewFault(&in)
	if maySearch {
		if err := p.searchIfInstancesRefuse(&in); err != nil {
			return Output{}, err
		}
	}
	if p.search != nil {
		if out, searching := p.step(&in); searching {
			return out, nil
		}
		p.search = nil
		if len(p.verdict) > 0 {
			return p.Plan(in)
		}
	}
	return p.whole(&in), nil
}

// searchIfInstancesRefuse begins a search if Edge-LB took the live revision and
// HAProxy did not.
func (p *Isolator) searchIfInstancesRefuse(in *Input) error {
	rollout := in.Sync.Rollout
	configRefused := rollout.State == events.Tainted && rollout.Away == 0
	if configRefused && p.search != nil && p.search.relaunch {
		p.search = nil // the instances are back, and any change may be the one that they refuse
	}
	newlyRefused := rollout.State == events.Tainted && rollout.Revision != p.searched
	// After an unconfirmed write, the instances may not have heard of the revision.
	if !newlyRefused || !in.Sync.Unconfirmed.IsZero() || p.search != nil || p.fault != nil {
		return nil
	}
	base, err := in.Recorded(rollout.StuckAt)
	if err != nil || base == nil {
		return err
	}
	reason := "every instance of the pool refused the HAProxy config that came with it"
	if !configRefused {
		reason = "an instance of the pool did not return from the relaunch that came with it; its agent may lack a port, CPUs or memory"
	}
	p.begin(in, base, in.Live, &search{
		relaunch:    !configRefused,
		base:        base,
		liveRefused: true,
		mark:        rollout.Version,
		sent:        maps.Clone(p.sent),
		revision:    rollout.Revision,
		reason:      reason,
	})
	if p.search.relaunch && len(p.search.suspects) == 0 {
		p.search = nil // it was relaunched by hand
	}
	return nil
}

// Settled is told how the write of an Output ended. If it returns true, the search
// goes on with the next plan, and a refusal is no failure of the pool.
func (p *Isolator) Settled(out *Output, outcome sync.Outcome) bool {
	switch {
	case out.search != nil:
		return p.trialSettled(out, outcome)
	case out.creators != nil:
		return p.creationSettled(out, outcome)
	}
	in := out.in
	sent := versions(in, out.Touched)
	p.remember(outcome.Result, sent)
	knownFault := p.fault != nil && !p.fault.byInstances
	switch {
	case outcome.Result != events.Refused, in.Desired.Pin != nil, knownFault:
		return false
	case in.Live == nil:
		return p.creationRefused(in, out.Touched, sent, outcome)
	case out.Next == nil, outcome.Revision == p.searched:
		return false
	}
	p.begin(in, in.Live, out.Next, &search{sent: sent, revision: outcome.Revision, reason: refusal(outcome.Err)})
	return true
}

// reviewFault forgets a fault of others' once they may have mended it, or
// once it is old.
func (p *Isolator) reviewFault(in *Input) {
	if p.fault == nil {
		return
	}
	rollout := in.Sync.Rollout
	old := in.Now.Sub(p.fault.found) >= faultLife
	loaded := p.fault.byInstances && rollout.State == events.InSync
	editedByOthers := rollout.Version != p.fault.version && rollout.Version != in.Sync.Written
	if old || loaded || editedByOthers {
		p.fault = nil
		p.searched = ""
	}
}

// whole plans every change at once.
func (p *Isolator) whole(in *Input) Output {
	out := Output{Plan: plan.Make(in.Desired, in.Live, in.Failed), in: in}
	if out.Action == events.Create && p.creations > 0 && in.Desired.Pin == nil {
		if alone, ok := p.createAlone(in); ok {
			return alone
		}
	}
	if p.fault != nil {
		out.Problems = append(out.Problems, model.UnmanagedFault.Problem(events.Ref{},
			"pool %q is refused even with none of the new changes, so the fault is in what edgesync does not manage: %s. "+
				"\"edgesync history %[1]s\" shows what was changed by hand", in.Desired.Name, p.fault.reason))
	}
	if out.Action != "" {
		out.Touched = plan.Touched(in.Desired, in.Live, out.Next)
	}
	return out
}

func (p *Isolator) remember(result events.Result, sent map[events.Ref]string) {
	if result != events.Applied {
		return
	}
	p.forgetCreations()
	if p.fault != nil && !p.fault.byInstances {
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
