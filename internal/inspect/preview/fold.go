package preview

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/impact"
)

// fold stands in for a daemon's log.
type fold struct {
	// offline says that the cluster may hold objects that the fold does not.
	offline bool
	state   *projector.State
	now     time.Time
	// idle has the pools that are known to have no address.
	idle map[string]bool
	fakeCluster
}

func newFold(settings events.Settings, now time.Time) *fold {
	f := &fold{state: projector.New(), now: now, idle: map[string]bool{}}
	f.apply(events.Event{Type: events.SettingsChanged, Settings: &settings})
	return f
}

func (f *fold) apply(batch ...events.Event) {
	for _, e := range batch {
		e.Seq = f.state.Seq() + 1
		e.Time = f.now
		f.state.Apply(&e)
	}
}

// inherit logs what a daemon takes from the decisions' ConfigMap before its first
// write. Like a daemon, it skips what is damaged.
func (f *fold) inherit(data map[string]string) {
	decisions, _ := replica.DecodeDecisions(data)
	f.apply(replica.AdoptDecisions(f.state, decisions, f.now)...)
	f.apply(replica.AdoptNote(f.state, data, decisions, "")...)
	f.apply(replica.AdoptRemovals(f.state, data, f.now)...)
}

// logList logs what a list of these objects would.
func (f *fold) logList(all []events.Object) {
	selected := kinds.Select(all, f.state.Settings(), f.state.NodePortInUse, f.state.PinnedServices()...)
	stays := make(map[events.Ref]bool, len(selected))
	for i := range selected {
		stays[selected[i].Ref] = true
		f.apply(events.Event{Type: events.ObjectChanged, Object: &selected[i]})
	}
	for _, logged := range f.state.Objects() {
		if !stays[logged.Ref] {
			f.apply(events.Event{Type: events.ObjectReleased, Object: &events.Object{Ref: logged.Ref}})
		}
	}
}

// observe logs a version of a pool, which is absent if nil.
func (f *fold) observe(name string, pool *edgelbclient.Pool) {
	holdings, secrets := plan.Holdings(model.NamesFor(f.state.Settings()), pool, f.state.UIDs)
	version := &events.Version{Holdings: f.state.HoldingsChange(name, holdings, secrets)}
	// A move waits for an address, and any will do.
	addresses := new(events.Addresses)
	if pool != nil {
		version.Document = new(events.Document) // the fold never opens it
	}
	if pool != nil && !f.idle[name] {
		for i := range pool.HAProxy.Frontends {
			addresses.Frontends = append(addresses.Frontends,
				events.FrontendAddresses{Name: pool.HAProxy.Frontends[i].EffectiveName(), Hostnames: []string{name}})
		}
	}
	f.apply(events.Event{Type: events.PoolObserved, Pool: name, Live: version})
	f.apply(events.Event{Type: events.PoolAddressed, Pool: name, Addresses: addresses})
}

// judge returns a Result with no pools: every object's problems beside the
// given ones, and the verdict on the files.
func (f *fold) judge(files []events.Object, problems []events.Problem) *Result {
	for _, ref := range f.state.AllOwners() {
		status, _ := f.state.StatusAt(ref, f.now)
		problems = append(problems, status.Problems...)
	}
	problems = slices.Concat(problems, f.state.ExposureProblems(), f.clashes)
	problems = slices.DeleteFunc(problems, model.IsNotice)
	if f.offline {
		problems = slices.DeleteFunc(problems, func(p events.Problem) bool { return p.Reason == string(model.NoStatefulSet) })
		problems = append(problems, f.backtrackingPaths()...)
	}
	slices.SortFunc(problems, model.CompareProblems)
	refused := map[events.Ref]bool{}
	unserved := map[events.Ref]bool{}
	for _, p := range problems {
		unserved[p.Owner] = unserved[p.Owner] || model.IsUnserved(p)
		refused[p.Owner] = refused[p.Owner] || p.Reason == string(model.TranslationError) || p.Reason == string(model.PolicyBreach)
	}

	r := &Result{
		Impact: []impact.Class{},
		Pools:  []Pool{}, Companions: f.companions(), InStep: []string{}, Problems: append([]events.Problem{}, slices.Compact(problems)...),
		Checked: []events.Ref{}, Skipped: []events.Ref{}, Invalid: []events.Ref{}, Unserved: []events.Ref{},
	}
	for _, file := range latest(files) {
		switch {
		case f.state.Owns(file.Ref), annotation.Exposes(&file):
			r.Checked = append(r.Checked, file.Ref)
		case file.Ingress != nil:
			r.Skipped = append(r.Skipped, file.Ref)
		}
		// A Secret is logged only if an Ingress of ours names it.
		invalidSecret := file.Secret != nil && file.Secret.Invalid != "" && f.state.Object(file.Ref) != nil
		if refused[file.Ref] || invalidSecret {
			r.Invalid = append(r.Invalid, file.Ref)
		} else if unserved[file.Ref] && file.Secret == nil {
			r.Unserved = append(r.Unserved, file.Ref)
		}
	}
	return r
}
