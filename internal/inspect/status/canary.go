package status

import (
	"cmp"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// canaryProgress is the verdict on a canary, which is live once its main Ingresses are.
func canaryProgress(m *moment.Moment, st model.Status, checks bool) (Verdict, error) {
	if v, stuck := stuckCanary(st); stuck {
		return v, nil
	}
	return mainsProgress(m, st.Owner, checks)
}

// stuckCanary returns the verdict on a canary that a problem of its own holds up.
func stuckCanary(st model.Status) (_ Verdict, stuck bool) {
	isFault := hasReason(model.TranslationError, model.TranslationPaused)
	at := slices.IndexFunc(st.Problems, func(p events.Problem) bool { return isFault(p) || model.IsUnserved(p) })
	if at < 0 {
		return Verdict{}, false
	}
	v := Verdict{Object: st.Owner, Pool: st.Pool, Problems: st.Problems}
	return v.at(Stuck, "%s: %s", st.Problems[at].Reason, st.Problems[at].Message), true
}

// LoneCanaries returns the verdicts on those that have no main Ingress and are not paused.
func LoneCanaries(m *moment.Moment) []Verdict { return stuckAmong(m, m.State().LoneCanaries()) }

// stuckCanaries returns the verdicts on those of a pool that are stuck and not paused.
func stuckCanaries(m *moment.Moment, pool string) []Verdict {
	var canaries []events.Ref
	for _, ref := range m.State().Owners(pool) {
		canaries = append(canaries, m.State().CanariesOf(ref)...)
	}
	slices.SortFunc(canaries, events.Ref.Compare)
	return stuckAmong(m, slices.Compact(canaries))
}

func stuckAmong(m *moment.Moment, canaries []events.Ref) (verdicts []Verdict) {
	for _, ref := range canaries {
		st, _ := m.State().Status(ref)
		if v, stuck := stuckCanary(st); stuck && !slices.ContainsFunc(v.Problems, hasReason(model.TranslationPaused)) {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// mainsProgress gives a canary the verdict on the first of its main Ingresses
// that is not live, or else on the last. It is zero if there are none.
func mainsProgress(m *moment.Moment, canary events.Ref, checks bool) (v Verdict, _ error) {
	for _, main := range m.State().MainsOf(canary) {
		st, _ := m.State().Status(main)
		if !m.State().Owns(main) || m.State().IsCanary(main) {
			continue // it has changed since the canary went
		}
		pp, err := newPoolProgress(m, st.Pool, checks)
		if err != nil {
			return v, err
		}
		if !m.State().Owns(canary) && pp.pinDrops(main, canary) {
			if slices.Contains(pp.unwritten, main) {
				return Verdict{Object: canary, Pool: pp.name}.at(Waiting, "pool %q does not have its removal yet", pp.name), nil
			}
			continue
		}
		v = pp.owner(main)
		v.Object = canary
		if v.Stage == Waiting || v.Stage == Stuck {
			break
		}
	}
	return v, nil
}

// pinDrops reports whether an Ingress is pinned, but not to a canary that is gone.
// A pin keeps one that was gone already when it was made.
func (pp *poolProgress) pinDrops(main, canary events.Ref) bool {
	d := cmp.Or(pp.state.ObjectPin(main), pp.state.Pin(pp.name))
	if d == nil {
		return false
	}
	existed := slices.ContainsFunc(d.Pin.Objects, func(o events.PinnedObject) bool { return o.Ref == canary })
	return existed || !slices.Contains(plan.OwnersIn(pp.state.Settings(), d.Pin), canary)
}
