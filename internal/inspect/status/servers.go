package status

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// WithServers revises an in-sync verdict, given the backends of its pool that
// lack a healthy server right now. An object with such a backend is waiting,
// since its pods may yet get ready. For a pool, those objects come first.
func WithServers(m *moment.Moment, v Verdict, lacking []events.BackendHealth) (verdicts []Verdict) {
	// What the log says of health is older.
	v.Problems = slices.DeleteFunc(v.Problems, hasReason(model.NoHealthyServer))
	for _, h := range lacking {
		waiting := v
		if v.Object != h.Owner || h.Owner == (events.Ref{}) {
			st, _ := m.State().Status(h.Owner)
			paused := slices.ContainsFunc(st.Problems, hasReason(model.TranslationPaused))
			if v.Object.Name != "" || !m.State().Owns(h.Owner) || paused {
				continue
			}
			waiting = Verdict{Object: h.Owner, Pool: v.Pool, Revision: st.Progress.Revision}
		}
		if h.State == events.Unhealthy {
			waiting = waiting.at(Waiting, "%s: %s", model.NoHealthyServer, model.HealthProblem(v.Pool, h).Message)
		} else {
			waiting = waiting.at(Waiting, "pool %q runs it, but no server of %s has passed a health check yet", v.Pool, h.Service)
		}
		if v.Object.Name != "" {
			return []Verdict{waiting}
		}
		verdicts = append(verdicts, waiting)
	}
	return append(verdicts, v)
}
