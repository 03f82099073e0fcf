package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// Stage says how far what an object asks for is. From Published on, it is live.
type Stage string

// The stages.
const (
	// Stuck is a change that does not go live unless somebody acts.
	Stuck Stage = "stuck"
	// Waiting is a change that is on its way.
	Waiting Stage = "waiting"
	// Published is a change that Edge-LB has, in a pool whose instances are not
	// checked, or have never been seen to run anything.
	Published Stage = "published"
	// InSync is a change that every instance runs.
	InSync Stage = "in-sync"
	// Removed is an object that is gone, with no entries left but those that it
	// asked to retain.
	Removed Stage = "removed"
)

// Verdict is the Stage of an object or, if Object is zero, of a pool.
type Verdict struct {
	Object   events.Ref `json:"object,omitzero"`
	Pool     string     `json:"pool,omitempty"`
	Stage    Stage      `json:"stage"`
	Revision string     `json:"revision,omitempty"`
	Reason   string     `json:"reason,omitempty"`
	// Problems are those that do not keep it from being live.
	Problems []events.Problem `json:"problems,omitempty"`
}

// Subject names the object or the pool.
func (v Verdict) Subject() string {
	if v.Object.Name == "" {
		return "pool " + v.Pool
	}
	return v.Object.String()
}

func (v Verdict) at(stage Stage, format string, args ...any) Verdict {
	v.Stage = stage
	v.Reason = fmt.Sprintf(format, args...)
	return v
}

// poolProgress is what a pool still has to do.
type poolProgress struct {
	state *projector.State
	projector.Sync
	name   string
	checks bool
	next   plan.Plan
	// unwritten are the owners that a write, due or under way, changes.
	unwritten []events.Ref
	// unproven are those whose live entries differ from the last good version's,
	// whoever wrote them.
	unproven []events.Ref
}

func newPoolProgress(m *moment.Moment, pool string, checks bool) (*poolProgress, error) {
	live, err := m.AsLive(pool)
	if err != nil {
		return nil, err
	}
	desired := m.State().Desired(pool)
	c := &poolProgress{state: m.State(), Sync: m.State().Sync(pool), name: pool, checks: checks, next: plan.Make(desired, live, nil)}
	if c.next.Action != "" {
		c.unwritten = plan.Touched(desired, live, c.next.Next)
	}
	if c.Good != 0 && c.Good != c.Rollout.Version {
		good, err := moment.ReadVersion(m.Log(), pool, c.Good)
		if err != nil {
			return nil, err
		}
		c.unproven = plan.Touched(desired, plan.AsLive(desired, good.Pool), live)
	}
	if c.OpenIntent != 0 {
		record, err := m.Log().Record(c.OpenIntent)
		if err != nil {
			return nil, err
		}
		for _, cause := range record.Intent.Causes {
			c.unwritten = append(c.unwritten, cause.Owner)
		}
	}
	return c, nil
}

// unsent is the verdict on a change that is not written yet.
func (c *poolProgress) unsent(v Verdict) Verdict {
	if pin := c.state.Pin(c.name); pin != nil {
		return v.at(Stuck, "pool %q is pinned to revision %s by %s; \"edgesync resume %s\" lifts that", c.name, pin.Pin.Revision, pin.By, c.name)
	}
	why := cmp.Or(c.state.Daemon().Stale, c.state.Daemon().Held, c.Failing, "its write is due")
	if standby := c.state.Daemon().Standby; standby != "" {
		why += "; this is a standby: " + standby
	}
	if i := slices.IndexFunc(v.Problems, hasReason(model.SecretReflectionError)); i >= 0 {
		why += "; " + v.Problems[i].Message
	}
	return v.at(Waiting, "pool %q does not have the change yet: %s", c.name, why)
}

// sent is the verdict on a change that Edge-LB has.
func (c *poolProgress) sent(v Verdict, state events.RolloutState) Verdict {
	switch {
	case c.checks && c.Good != 0 && c.Rollout.State == events.Unreachable:
		// Instances that are relaunched with a config which they refuse serve nothing.
		return v.at(Waiting, "pool %q has it, but its instances, which could be checked before, no longer can: %s", c.name, c.Rollout.Reason)
	case state == events.InSync:
		return v.at(InSync, "every instance of pool %q runs it", c.name)
	case !c.checks:
		return v.at(Published, "pool %q has it, and the daemon does not check instances", c.name)
	case state == events.Unreachable:
		return v.at(Published, "pool %q has it, but its instances cannot be checked: %s", c.name, c.Rollout.Reason)
	}
	return v.at(Waiting, "pool %q has it, but %s", c.name, cmp.Or(c.Rollout.Reason, "its instances have not been seen to run it"))
}

func hasReason(reasons ...model.Reason) func(events.Problem) bool {
	return func(p events.Problem) bool { return slices.Contains(reasons, model.Reason(p.Reason)) }
}

// owner is the verdict on an object that belongs in the pool.
func (c *poolProgress) owner(ref events.Ref) Verdict {
	status, _ := c.state.Status(ref)
	v := Verdict{Object: ref, Pool: c.name, Revision: status.Progress.Revision}
	// What the last plan found may be about its version before, so this plan's
	// findings take their place.
	found := c.state.Findings(c.name)
	v.Problems = slices.DeleteFunc(status.Problems, func(p events.Problem) bool {
		return p == projector.PoolFailure(ref, c.name, c.Failing) || slices.Contains(found, p) && !hasReason(model.SecretReflectionError, model.PoolNameWarning)(p)
	})
	v.Problems = append(v.Problems, slices.DeleteFunc(slices.Clone(c.next.Problems), func(p events.Problem) bool { return p.Owner != ref })...)
	slices.SortFunc(v.Problems, model.CompareProblems)
	v.Problems = slices.DeleteFunc(slices.Compact(v.Problems), model.IsNotice)

	stuck := slices.IndexFunc(v.Problems, hasReason(model.Tainted, model.RolledBack, model.TranslationPaused,
		model.TranslationError, model.ImportRefused, model.PortConflict, model.PolicyBreach))
	if stuck < 0 {
		stuck = slices.IndexFunc(v.Problems, func(p events.Problem) bool { return model.IsUnserved(p) && !c.mayPass(p) })
	}
	switch awaited := c.awaited(v); {
	case stuck >= 0:
		return v.at(Stuck, "%s: %s", v.Problems[stuck].Reason, v.Problems[stuck].Message)
	case slices.Contains(c.unwritten, ref):
		return c.unsent(v)
	case awaited != "":
		return v.at(Waiting, "%s", awaited)
	case status.Progress.State == "" && len(v.Problems) > 0:
		return v.at(Stuck, "pool %q does not serve it: %s: %s", c.name, v.Problems[0].Reason, v.Problems[0].Message)
	case status.Progress.State == "":
		return v.at(Stuck, "pool %q does not serve it, since it asks for no route", c.name)
	case slices.Contains(c.unproven, ref):
		return c.sent(v, c.Rollout.State)
	}
	return c.sent(v, status.Progress.State)
}

// mayPass reports whether a problem can end with nobody's help: an issuer makes
// the Secret only after the Ingress, and an upload is tried again.
func (c *poolProgress) mayPass(p events.Problem) bool {
	if !hasReason(model.SecretReflectionError)(p) || !c.state.Settings().SecretStore {
		return false
	}
	for _, tls := range c.state.Object(p.Owner).Ingress.TLS {
		secret := c.state.Object(events.Ref{Kind: events.KindSecret, Namespace: p.Owner.Namespace, Name: tls.Secret})
		if secret != nil && secret.Secret.Invalid != "" {
			return false
		}
	}
	return true
}

// awaited says which certificate or companion an object still lacks, or returns "".
func (c *poolProgress) awaited(v Verdict) string {
	var messages []string
	for _, p := range v.Problems {
		if hasReason(model.SecretReflectionError)(p) {
			messages = append(messages, p.Message)
		}
	}
	if len(messages) > 0 {
		return fmt.Sprintf("%s: %s", model.SecretReflectionError, strings.Join(messages, ". "))
	}
	if lacking := c.state.LackedBy(v.Object); len(lacking) > 0 {
		return fmt.Sprintf("edgesync has not made %s for it yet; if that lasts, its Events say why", lacking[0])
	}
	return ""
}

// removal is the verdict on an object that is gone.
func (c *poolProgress) removal(ref events.Ref) Verdict {
	v := Verdict{Object: ref, Pool: c.name}
	leftovers := c.state.Leftovers(c.name)
	_, tainted := c.state.Taints(c.name)[ref]
	switch {
	case slices.Contains(leftovers, projector.Leftover{Ref: ref, Fate: projector.Held}):
		return v.at(Stuck, "its removal from pool %q is held; \"edgesync approve\" lets it go ahead", c.name)
	case slices.Contains(leftovers, projector.Leftover{Ref: ref, Fate: projector.Retained}):
		return v.at(Removed, "its entries are retained in pool %q", c.name)
	case tainted:
		return v.at(Stuck, "its removal from pool %q is tainted; \"edgesync retry %s\" tries again", c.name, c.name)
	case slices.Contains(c.unwritten, ref) || c.state.Pin(c.name) != nil:
		return c.unsent(v)
	}
	if status, _ := c.state.Status(ref); status.Holds {
		if i := slices.IndexFunc(c.next.Problems, func(p events.Problem) bool { return p.Owner == ref }); i >= 0 {
			return v.at(Stuck, "%s: %s", c.next.Problems[i].Reason, c.next.Problems[i].Message)
		}
	}
	return v.at(Removed, "pool %q has no route of it", c.name)
}

// Progress says how far one object's last change is. exists says whether the
// cluster has the object, and checks whether the daemon checks instances.
func Progress(m *moment.Moment, ref events.Ref, exists, checks bool) (Verdict, error) {
	status, known := m.State().Status(ref)
	if m.State().Owns(ref) {
		c, err := newPoolProgress(m, status.Pool, checks)
		if err != nil {
			return Verdict{}, err
		}
		return c.owner(ref), nil
	}

	v := Verdict{Object: ref}
	if object := m.State().Object(ref); exists && (object == nil || !object.Terminating) {
		return v.at(Stuck, "it is not edgesync's to serve; check an Ingress's class, or a Service's type and loadBalancerClass"), nil
	}
	if !known {
		return v.at(Stuck, "there is no such object, and edgesync knows of none that was; check the name, and the cluster that it was applied to"), nil
	}
	v = v.at(Removed, "no pool has a route of it")
	for _, pool := range m.State().Pools() {
		if !slices.Contains(m.State().Owners(pool), ref) {
			continue
		}
		c, err := newPoolProgress(m, pool, checks)
		if err != nil {
			return Verdict{}, err
		}
		v = c.removal(ref)
		if v.Stage != Removed {
			break
		}
	}
	return v, nil
}

// PoolProgress returns the verdicts on those objects of a pool that are not
// live and not paused, and then the one on the pool.
func PoolProgress(m *moment.Moment, pool string, checks bool) ([]Verdict, error) {
	c, err := newPoolProgress(m, pool, checks)
	if err != nil {
		return nil, err
	}
	whole := Verdict{Pool: pool, Revision: c.Rollout.Revision}
	if m.State().Pin(pool) != nil {
		return []Verdict{c.unsent(whole)}, nil
	}
	var verdicts []Verdict
	for _, ref := range m.State().Owners(pool) {
		var v Verdict
		if status, _ := m.State().Status(ref); status.Pool == pool {
			v = c.owner(ref)
		} else if !m.State().Owns(ref) {
			v = c.removal(ref)
		}
		unserved := v.Stage == Stuck || v.Stage == Waiting && c.awaited(v) != ""
		if unserved && !slices.ContainsFunc(v.Problems, hasReason(model.TranslationPaused)) {
			verdicts = append(verdicts, v)
		}
	}
	switch {
	case c.next.Action != "" || c.OpenIntent != 0:
		whole = c.unsent(whole)
	case !c.Exists:
		whole = whole.at(Removed, "it does not exist")
	default:
		whole = c.sent(whole, c.Rollout.State)
	}
	return append(verdicts, whole), nil
}
