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
	"github.com/edgesync/edgesync/internal/journal"
)

// poolProgress is what a pool still has to do.
type poolProgress struct {
	state *projector.State
	projector.Sync
	name string
	// checks says that the daemon checks what the instances run.
	checks bool
	next   plan.Plan
	// unwritten are the owners that a write, due or under way, changes.
	unwritten []events.Ref
	// unproven are the owners whose live entries differ from the last good version's,
	// whoever wrote them.
	unproven []events.Ref
}

func newPoolProgress(m *moment.Moment, pool string, checks bool) (*poolProgress, error) {
	live, err := m.AsLive(pool)
	if err != nil {
		return nil, err
	}
	desired := m.State().Desired(pool)
	if err := journal.RecallLost(m.Log(), desired); err != nil {
		return nil, err
	}
	pp := &poolProgress{state: m.State(), Sync: m.State().Sync(pool), name: pool, checks: checks, next: plan.Make(desired, live, nil)}
	if pp.next.Action != "" {
		pp.unwritten = plan.Touched(desired, live, pp.next.Next)
	}
	if pp.Good != 0 && pp.Good != pp.Rollout.Version {
		good, err := moment.ReadVersion(m.Log(), pool, pp.Good)
		if err != nil {
			return nil, err
		}
		pp.unproven = plan.Touched(desired, plan.AsLive(desired, good.Pool), live)
	}
	if pp.OpenIntent != 0 {
		record, err := m.Log().Record(pp.OpenIntent)
		if err != nil {
			return nil, err
		}
		for _, cause := range record.Intent.Causes {
			pp.unwritten = append(pp.unwritten, cause.Owner)
		}
	}
	return pp, nil
}

// unsent is the verdict on a change that is not written yet.
func (pp *poolProgress) unsent(v Verdict) Verdict {
	deletion := v.Object != events.Ref{} && !pp.state.Owns(v.Object) && slices.Contains(pp.unwritten, v.Object)
	if pin := pp.state.Pin(pp.name); pin != nil && !deletion {
		return v.at(Stuck, "pool %q is pinned to revision %s by %s; \"edgesync resume %s\" lifts that", pp.name, pin.Pin.Revision, pin.By, pp.name)
	}
	why := cmp.Or(pp.state.Daemon().Stale, pp.state.Daemon().Held, pp.Failing, pp.delay(v.Object), "its write is due")
	if standby := pp.state.Daemon().Standby; standby != "" {
		why += "; this is a standby: " + standby
	}
	if i := slices.IndexFunc(v.Problems, hasReason(model.SecretReflectionError)); i >= 0 {
		why += "; " + v.Problems[i].Message
	}
	return v.at(Waiting, "pool %q does not have the change yet: %s", pp.name, why)
}

// delay says why the daemon has an object's change wait, or anyone's if ref is zero.
func (pp *poolProgress) delay(ref events.Ref) string {
	for _, p := range pp.state.Findings(pp.name) {
		switch {
		case !model.IsDelay(p):
		case p.Owner == ref:
			return p.Message
		case ref == events.Ref{}:
			return fmt.Sprintf("%s: %s", p.Owner, p.Message)
		}
	}
	return ""
}

// sent is the verdict on a change that Edge-LB has.
func (pp *poolProgress) sent(v Verdict, state events.RolloutState) Verdict {
	switch {
	case pp.checks && pp.Good != 0 && pp.Rollout.State == events.Unreachable:
		// Instances that are relaunched with a config which they refuse serve nothing.
		return v.at(Waiting, "pool %q has it, but its instances, which could be checked before, no longer can: %s", pp.name, pp.Rollout.Reason)
	case state == events.InSync:
		return v.at(InSync, "every instance of pool %q runs it", pp.name)
	case !pp.checks:
		return v.at(Published, "pool %q has it, and the daemon does not check instances", pp.name)
	case state == events.Unreachable:
		return v.at(Published, "pool %q has it, but its instances cannot be checked: %s", pp.name, pp.Rollout.Reason)
	}
	return v.at(Waiting, "pool %q has it, but %s", pp.name, cmp.Or(pp.Rollout.Reason, "its instances have not been seen to run it"))
}

func hasReason(reasons ...model.Reason) func(events.Problem) bool {
	return func(p events.Problem) bool { return slices.Contains(reasons, model.Reason(p.Reason)) }
}

// owner is the verdict on an object that belongs in the pool.
func (pp *poolProgress) owner(ref events.Ref) Verdict {
	st, _ := pp.state.Status(ref)
	v := Verdict{Object: ref, Pool: pp.name, Revision: st.Progress.Revision}
	// The logged findings may be about the object's previous version, so those of
	// a fresh plan replace them.
	found := pp.state.Findings(pp.name)
	v.Problems = slices.DeleteFunc(st.Problems, func(p events.Problem) bool {
		// Only the daemon's own plan can find these.
		daemonOnly := model.IsDelay(p) || hasReason(model.SecretReflectionError, model.PoolNameWarning)(p)
		replanned := slices.Contains(found, p) && !daemonOnly
		return replanned || p == projector.PoolFailure(ref, pp.name, pp.Failing)
	})
	v.Problems = append(v.Problems, slices.DeleteFunc(slices.Clone(pp.next.Problems), func(p events.Problem) bool { return p.Owner != ref })...)
	slices.SortFunc(v.Problems, model.CompareProblems)
	v.Problems = slices.DeleteFunc(slices.Compact(v.Problems), model.IsNotice)

	stuck := slices.IndexFunc(v.Problems, hasReason(model.Tainted, model.RolledBack, model.TranslationPaused,
		model.TranslationError, model.ImportRefused, model.PortConflict, model.PolicyBreach))
	if stuck < 0 {
		stuck = slices.IndexFunc(v.Problems, func(p events.Problem) bool { return model.IsUnserved(p) && !pp.mayClear(p) })
	}
	switch awaited := pp.awaited(v); {
	case stuck >= 0:
		return v.at(Stuck, "%s: %s", v.Problems[stuck].Reason, v.Problems[stuck].Message)
	case slices.Contains(pp.unwritten, ref):
		return pp.unsent(v)
	case awaited != "":
		return v.at(Waiting, "%s", awaited)
	case st.Progress.State == "" && len(v.Problems) > 0:
		return v.at(Stuck, "pool %q does not serve it: %s: %s", pp.name, v.Problems[0].Reason, v.Problems[0].Message)
	case st.Progress.State == "":
		return v.at(Stuck, "pool %q does not serve it, since it asks for no route", pp.name)
	case slices.Contains(pp.unproven, ref):
		return pp.sent(v, pp.Rollout.State)
	}
	return pp.sent(v, st.Progress.State)
}

// mayClear reports whether a problem can end with nobody's help: an issuer makes
// the Secret only after the Ingress, and an upload is tried again.
func (pp *poolProgress) mayClear(p events.Problem) bool {
	if !hasReason(model.SecretReflectionError)(p) || !pp.state.Settings().SecretStore {
		return false
	}
	for _, tls := range pp.state.Object(p.Owner).Ingress.TLS {
		secret := pp.state.Object(events.Ref{Kind: events.KindSecret, Namespace: p.Owner.Namespace, Name: tls.Secret})
		if secret != nil && secret.Secret.Invalid != "" {
			return false
		}
	}
	return true
}

// awaited says which certificate or companion an object still lacks, or returns "".
func (pp *poolProgress) awaited(v Verdict) string {
	var messages []string
	for _, p := range v.Problems {
		if hasReason(model.SecretReflectionError)(p) {
			messages = append(messages, p.Message)
		}
	}
	if len(messages) > 0 {
		return fmt.Sprintf("%s: %s", model.SecretReflectionError, strings.Join(messages, ". "))
	}
	if lacking := pp.state.LackedBy(v.Object); len(lacking) > 0 {
		return fmt.Sprintf("edgesync has not made %s for it yet; if that lasts, its Events say why", lacking[0])
	}
	return ""
}

// removal is the verdict on an object that is gone.
func (pp *poolProgress) removal(ref events.Ref) Verdict {
	v := Verdict{Object: ref, Pool: pp.name}
	leftovers := pp.state.Leftovers(pp.name)
	_, tainted := pp.state.Taints(pp.name)[ref]
	switch {
	case slices.Contains(leftovers, projector.Leftover{Ref: ref, Fate: projector.Held}):
		return v.at(Stuck, "its removal from pool %q is held; \"edgesync approve\" lets it go ahead", pp.name)
	case slices.Contains(leftovers, projector.Leftover{Ref: ref, Fate: projector.Retained}):
		return v.at(Removed, "its entries are retained in pool %q", pp.name)
	case tainted:
		return v.at(Stuck, "its removal from pool %q is tainted; \"edgesync retry %s\" tries again", pp.name, pp.name)
	case slices.Contains(pp.unwritten, ref) || pp.state.PinKeeps(pp.name, ref):
		return pp.unsent(v)
	}
	if st, _ := pp.state.Status(ref); st.HasEntries {
		if i := slices.IndexFunc(pp.next.Problems, func(p events.Problem) bool { return p.Owner == ref }); i >= 0 {
			return v.at(Stuck, "%s: %s", pp.next.Problems[i].Reason, pp.next.Problems[i].Message)
		}
	}
	return v.at(Removed, "pool %q has no route of it", pp.name)
}

// Progress says how far one object's last change is. exists says whether the
// cluster has the object, and checks whether the daemon checks instances.
func Progress(m *moment.Moment, ref events.Ref, exists, checks bool) (Verdict, error) {
	st, known := m.State().Status(ref)
	if m.State().IsCanary(ref) {
		return canaryProgress(m, st, checks)
	}
	if m.State().Owns(ref) {
		pp, err := newPoolProgress(m, st.Pool, checks)
		if err != nil {
			return Verdict{}, err
		}
		return pp.owner(ref), nil
	}

	v := Verdict{Object: ref}
	object := m.State().Object(ref)
	terminating := object != nil && object.Terminating
	if exists && !terminating {
		return v.at(Stuck, "it is not edgesync's to serve; check an Ingress's class, or a Service's type and loadBalancerClass"), nil
	}
	if !known {
		return v.at(Stuck, "there is no such object, and edgesync knows of none that was; check the name, and the cluster that it was applied to"), nil
	}
	if waiting, err := mainsProgress(m, ref, checks); err != nil || waiting.Stage == Waiting || waiting.Stage == Stuck {
		return waiting, err
	}
	v = v.at(Removed, "no pool has a route of it")
	for _, pool := range m.State().Pools() {
		if !slices.Contains(m.State().Owners(pool), ref) {
			continue
		}
		pp, err := newPoolProgress(m, pool, checks)
		if err != nil {
			return Verdict{}, err
		}
		v = pp.removal(ref)
		if v.Stage != Removed {
			break
		}
	}
	return v, nil
}

// PoolProgress returns the verdicts on those objects of a pool that are not
// live, paused or pinned, and then the one on the pool.
func PoolProgress(m *moment.Moment, pool string, checks bool) ([]Verdict, error) {
	pp, err := newPoolProgress(m, pool, checks)
	if err != nil {
		return nil, err
	}
	whole := Verdict{Pool: pool, Revision: pp.Rollout.Revision}
	if m.State().Pin(pool) != nil {
		return []Verdict{pp.unsent(whole)}, nil
	}
	verdicts := stuckCanaries(m, pool)
	for _, ref := range m.State().Owners(pool) {
		var v Verdict
		if st, _ := m.State().Status(ref); st.Pool == pool && !m.State().IsCanary(ref) {
			v = pp.owner(ref)
		} else if !m.State().Owns(ref) {
			v = pp.removal(ref)
		}
		lacksSomething := v.Stage == Waiting && pp.awaited(v) != ""
		unserved := v.Stage == Stuck || lacksSomething
		onPurpose := slices.ContainsFunc(v.Problems, hasReason(model.TranslationPaused)) || m.State().ObjectPin(ref) != nil
		if unserved && !onPurpose {
			verdicts = append(verdicts, v)
		}
	}
	switch {
	case pp.next.Action != "" || pp.OpenIntent != 0:
		whole = pp.unsent(whole)
	case !pp.Exists:
		whole = whole.at(Removed, "it does not exist")
	default:
		whole = pp.sent(whole, pp.Rollout.State)
	}
	return append(verdicts, whole), nil
}
