package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// overdue is how long a write may be due before that is a trouble.
const overdue = 20 * time.Second

// Trouble is one thing that is wrong with an object or, if Object is zero, with a pool.
type Trouble struct {
	Object events.Ref
	// Pool is empty for an object that is in none.
	Pool    string
	Reason  string
	Message string
	// Fix is the next step, unless Message gives it. Command is an operator's.
	Fix, Command string
	// Severe says that something which was asked for is not served.
	Severe bool
}

// Troubles returns what is wrong in a status, apart from its pins. Severe ones come
// first, and pools before objects.
func Troubles(m *moment.Moment, st *Status, now time.Time) ([]Trouble, error) {
	var all []Trouble
	for i := range st.Pools {
		pool := &st.Pools[i]
		own, err := pool.ownTroubles(m, now)
		if err != nil {
			return nil, err
		}
		all = append(all, own...)
		for _, k := range pool.Kept() {
			all = append(all, Trouble{
				Object: k.Owner, Pool: pool.Name, Reason: k.Kind.String(), Message: k.Reason,
				Fix: k.Advice, Command: k.Command, Severe: k.Kind == KeptTainted || k.Kind == KeptHeld,
			})
		}
		for _, p := range pool.OtherProblems() {
			all = append(all, troubleOf(pool.Name, p))
		}
	}
	for _, p := range st.Problems {
		all = append(all, troubleOf("", p))
	}
	slices.SortStableFunc(all, func(a, b Trouble) int {
		switch {
		case a.Severe == b.Severe:
			return cmp.Or(a.Object.Compare(b.Object), cmp.Compare(a.Pool, b.Pool))
		case a.Severe:
			return -1
		}
		return 1
	})
	return all, nil
}

// ownTroubles are those of the pool's writes and instances.
func (p *Pool) ownTroubles(m *moment.Moment, now time.Time) (found []Trouble, _ error) {
	if r := p.Rollout; r.State != events.InSync && r.Reason != "" {
		found = append(found, Trouble{
			Pool: p.Name, Reason: "NotInSync", Message: fmt.Sprintf("revision %s is %s: %s", r.Revision, r.State, r.Reason),
			Fix: "look at the pool's instances in DC/OS", Command: "edgesync doctor", Severe: r.State == events.Tainted,
		})
	}
	writing := Trouble{Pool: p.Name, Fix: "check that Edge-LB answers and that this daemon may write", Command: "edgesync doctor", Severe: true}
	switch p.State {
	case InStep:
		return found, nil
	case Failing:
		writing.Reason = "Failing"
		writing.Message = p.Failing
		return append(found, writing), nil
	}

	// The write has been due since the last event at least, or since its intent.
	since := m.Time
	if p.OpenIntent != 0 {
		intent, err := m.Log().Record(p.OpenIntent)
		if err != nil {
			return nil, err
		}
		since = intent.Time
	}
	daemon := m.State().Daemon()
	explained := cmp.Or(daemon.Held, daemon.Stale, daemon.Standby) != "" || slices.ContainsFunc(p.Problems, model.IsDelay)
	if explained || now.Sub(since) < overdue {
		return found, nil
	}
	writing.Reason = "Overdue"
	writing.Message = fmt.Sprintf("a change has waited for at least %s to be written", now.Sub(since).Truncate(time.Second))
	return append(found, writing), nil
}

func troubleOf(pool string, p events.Problem) Trouble {
	blocks := hasReason(model.TranslationError, model.PolicyBreach, model.NoHealthyServer, model.NoRoom, model.NodePortReused)
	return Trouble{Object: p.Owner, Pool: pool, Reason: p.Reason, Message: p.Message, Severe: model.IsUnserved(p) || blocks(p)}
}
