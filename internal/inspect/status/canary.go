package status

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// canaryProgress is the verdict on a canary, which is live once its main Ingresses are.
func canaryProgress(m *moment.Moment, st model.Status, checks bool) (Verdict, error) {
	isFault := hasReason(model.TranslationError, model.TranslationPaused)
	if at := slices.IndexFunc(st.Problems, func(p events.Problem) bool { return isFault(p) || model.IsUnserved(p) }); at >= 0 {
		v := Verdict{Object: st.Owner, Pool: st.Pool, Problems: st.Problems}
		return v.at(Stuck, "%s: %s", st.Problems[at].Reason, st.Problems[at].Message), nil
	}
	return mainsProgress(m, st.Owner, checks)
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
		v = pp.owner(main)
		v.Object = canary
		if v.Stage == Waiting || v.Stage == Stuck {
			break
		}
	}
	return v, nil
}
