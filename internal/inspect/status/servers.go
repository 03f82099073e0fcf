package status

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// justBefore is how long before a wait began a change counts as waited for.
const justBefore = time.Minute

// WithServers revises an in-sync verdict, given the backends of its pool that
// lack a healthy server right now. An object with such a backend is waiting,
// since its pods may yet get ready. Pools are shared, so a pool waits only for
// the objects that changed just before the wait began, or since. Those come first.
func WithServers(m *moment.Moment, v Verdict, lacking []events.BackendHealth, began time.Time) (verdicts []Verdict) {
	// What the log says of health is older.
	v.Problems = slices.DeleteFunc(v.Problems, hasReason(model.NoHealthyServer))
	forPool := v.Object.Name == ""
	for _, h := range lacking {
		st, _ := m.State().Status(h.Owner)
		paused := slices.ContainsFunc(st.Problems, hasReason(model.TranslationPaused))
		switch {
		case !forPool && h.Owner == v.Object:
			return []Verdict{awaitingServer(v, h)}
		case !forPool, !m.State().Owns(h.Owner), paused:
		case lastChange(m, h.Owner).After(began.Add(-justBefore)):
			verdicts = append(verdicts, awaitingServer(Verdict{Object: h.Owner, Pool: v.Pool, Revision: st.Progress.Revision}, h))
		case h.State == events.Unhealthy:
			v.Problems = append(v.Problems, model.HealthProblem(v.Pool, h))
		}
	}
	return append(verdicts, v)
}

func awaitingServer(v Verdict, h events.BackendHealth) Verdict {
	if h.State == events.Unhealthy {
		return v.at(Waiting, "%s: %s", model.NoHealthyServer, model.HealthProblem(v.Pool, h).Message)
	}
	return v.at(Waiting, "pool %q runs it, but no server of %s has passed a health check yet", v.Pool, h.Service)
}

// lastChange returns when an owner's entries were last written or, since a standby
// knows no write, when it was last seen to change. A list does not date a change.
func lastChange(m *moment.Moment, owner events.Ref) time.Time {
	st, _ := m.State().Status(owner)
	cause, err := m.Log().Record(m.State().Cause(owner)) // it fails for a compacted one
	if err == nil && cause.Via != events.ViaList && cause.Time.After(st.Progress.Published) {
		return cause.Time
	}
	return st.Progress.Published
}
