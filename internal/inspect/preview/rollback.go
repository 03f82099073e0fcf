package preview

import (
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// Rollback proposes to pin a pool or, unless only is zero, that object in it, to
// the revision that a prefix or a sequence names.
func (p *Proposal) Rollback(pool string, only events.Ref, to string) error {
	if err := p.now.CheckPool(pool); err != nil {
		return err
	}
	if p.state.OtherAPIVersion(pool) != "" {
		return fmt.Errorf("pool %q is someone else's, and edgesync only records it; \"edgesync show %[1]s --applied --at MOMENT\" prints a version to put back by hand", pool)
	}
	if only != (events.Ref{}) && !p.state.Owns(only) {
		return fmt.Errorf("%s does not exist, or is not edgesync's; check its name in \"edgesync status %s\", or apply it again", only, pool)
	}
	if mains := p.state.MainsOf(only); len(mains) > 0 {
		return fmt.Errorf("%s is a canary, and has no entries of its own; roll back %s, or delete the canary", only, mains[0])
	}
	versions, err := indexRevisions(p.log, pool, p.now.Seq)
	if err != nil {
		return err
	}
	version, err := versions.find(to)
	if err != nil {
		return err
	}
	revision := version.Event.Live.Revision
	if err := versions.checkUntainted(revision); err != nil {
		return err
	}
	then, err := redact.Parse(version.Text)
	if err != nil {
		return err
	}
	pin, err := p.pinOf(pool, only, then, version.Event.Seq, revision)
	if err != nil {
		return fmt.Errorf("pool %q cannot go back to revision %s: %w", pool, revision, err)
	}
	for _, ref := range plan.OwnersIn(p.state.Settings(), pin) {
		if p.state.Owns(ref) {
			pin.Objects = append(pin.Objects, events.PinnedObject{Ref: ref, UID: p.state.Object(ref).UID})
		}
	}
	if only != (events.Ref{}) && len(pin.Objects) == 0 {
		return fmt.Errorf("%s has no route in revision %s of pool %q; choose another from \"edgesync history %[3]s\", or delete the object", only, revision, pool)
	}
	live, err := p.now.Document(pool, true)
	if err != nil {
		return err
	}
	p.Needs = admin.Needs{NodePorts: pin.NodePorts, Services: p.state.ServicesOf(pin), Secrets: slices.DeleteFunc(slices.Clone(pin.Secrets), func(path string) bool {
		return live != nil && slices.ContainsFunc(live.Secrets, func(s edgelbclient.PoolSecret) bool { return s.Secret == path })
	})}
	if live != nil {
		now, err := p.pinOf(pool, only, live, p.now.Seq, "")
		if err != nil {
			return err
		}
		p.Needs.Growth = int64(len(pin.Entries) - len(now.Entries))
	}
	if only == (events.Ref{}) {
		p.add(events.Decision{Verb: events.Rollback, Pool: pool, Pin: pin})
	} else {
		p.add(events.Decision{Verb: events.RollbackObject, Pool: pool, Owners: []events.Ref{only}, Pin: pin})
	}
	return nil
}

// pinOf returns the pin of a pool, or of only one object, for the version that was
// live at a sequence.
func (p *Proposal) pinOf(pool string, only events.Ref, version *edgelbclient.Pool, at events.Seq, revision string) (*events.Pin, error) {
	if only == (events.Ref{}) {
		return plan.PinOf(p.state.Desired(pool), version, revision)
	}
	then, err := moment.At(p.log, at)
	if err != nil {
		return nil, err
	}
	desired := then.State().Desired(pool)
	desired.Settings = p.state.Settings()
	return plan.ObjectPinOf(desired, version, revision, only)
}

// Resume proposes to lift a pool's pin or, unless only is zero, that object's, if
// there is one.
func (p *Proposal) Resume(pool string, only events.Ref) error {
	if d := p.state.ObjectPin(only); d != nil && d.Pool != pool {
		return fmt.Errorf("%s is pinned in pool %q, not in %q; run %q", only, d.Pool, pool, model.ResumeCommand(d.Pool, only))
	}
	pins := p.state.Pins(pool)
	switch at := slices.IndexFunc(pins, func(d *events.Decision) bool { return d.Object() == only }); {
	case len(pins) == 0:
		return p.now.CheckPool(pool)
	case at < 0 && only == events.Ref{}:
		return fmt.Errorf("pool %q is not pinned as a whole, but %s is; run %q", pool, pins[0].Object(), model.ResumeCommand(pool, pins[0].Object()))
	case at < 0 && p.state.Pin(pool) != nil:
		return fmt.Errorf("%s has no pin of its own, but the whole pool has; run %q", only, model.ResumeCommand(pool, events.Ref{}))
	case at < 0:
	case only == events.Ref{}:
		p.add(events.Decision{Verb: events.Resume, Pool: pool})
	default:
		p.add(events.Decision{Verb: events.ResumeObject, Pool: pool, Owners: []events.Ref{only}})
	}
	return nil
}

// refusal returns an error if a rollback would take what has passed to another
// namespace. For one object's, the plan has found that out.
func (p *Proposal) refusal(d *events.Decision, live *edgelbclient.Pool, next plan.Plan) error {
	if d.Verb == events.Rollback && live != nil && next.Next != nil {
		for _, pair := range plan.Handovers(model.NamesFor(p.state.Settings()), live, next.Next) {
			holder, taker := pair[0], pair[1]
			if holder.Namespace != taker.Namespace && p.state.Owns(holder) {
				return fmt.Errorf("pool %q cannot go back to revision %s: %s would take requests that %s serves now; "+
					"choose a later revision, roll back one object with --object, or delete the latter first", d.Pool, d.Pin.Revision, taker, holder)
			}
		}
	}
	for _, problem := range next.Problems {
		reason := model.Reason(problem.Reason)
		isConflict := reason == model.HostConflict || reason == model.PortConflict
		if d.Verb == events.RollbackObject && d.Object() == problem.Owner && isConflict {
			return fmt.Errorf("%s: %s", problem.Owner, problem.Message)
		}
	}
	return nil
}

// namespacesOf returns those of some owners, which are in order.
func namespacesOf(owners []events.Ref) (namespaces []string) {
	for _, ref := range owners {
		namespaces = append(namespaces, ref.Namespace)
	}
	return slices.Compact(namespaces)
}
