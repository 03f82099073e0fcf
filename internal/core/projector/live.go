package projector

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// pool is what the log says of a live pool.
type pool struct {
	Sync
	safety
	entries   map[events.Ref]events.Holding
	nodePorts map[int]int // how many entries, pins and earlier versions use each
	addresses map[string]events.FrontendAddresses
	findings  index[events.Ref, events.Problem]
	secrets   set[string]
	compared  map[string]events.StoredSecret
	troubled  troubles
	// pinned is derived from its pin and its objects'.
	pinned []pinnedServer
}

// Sync is the state of the work on one pool.
type Sync struct {
	// Exists says whether the pool was there when it was last read.
	Exists bool `json:"exists"`
	// OpenIntent is the write that is not yet settled, or 0.
	OpenIntent events.Seq `json:"openIntent,omitempty"`
	// Written is the outcome of our last write that took effect.
	Written   events.Seq `json:"written,omitempty"`
	WrittenAt time.Time  `json:"writtenAt,omitzero"`
	// Failing says why the pool cannot be brought in step.
	Failing string `json:"failing,omitempty"`

	// Rollout is about the live revision, and zero if the pool is absent.
	Rollout events.Rollout `json:"rollout,omitzero"`
	// PublishedAt is when the live revision was written or first seen.
	PublishedAt time.Time `json:"publishedAt,omitzero"`
	// Good is the event that recorded the last version which every instance was
	// seen to run.
	Good events.Seq `json:"good,omitempty"`
	// Relaunched is when the instances were last told to start afresh.
	Relaunched time.Time `json:"relaunched,omitzero"`
	// Unconfirmed is set while the instances may not match the stored document. It
	// is when Edge-LB stored our last write but reported a failure, which may have
	// been in passing it on to the pool's scheduler. Or it is when a deletion
	// failed: Edge-LB uninstalls a pool before it removes the document.
	Unconfirmed time.Time `json:"unconfirmed,omitzero"`
}

func newPool() *pool {
	return &pool{
		entries:   map[events.Ref]events.Holding{},
		nodePorts: map[int]int{},
		addresses: map[string]events.FrontendAddresses{},
		findings:  index[events.Ref, events.Problem]{},
		secrets:   set[string]{},
		compared:  map[string]events.StoredSecret{},
		troubled:  newTroubles(),
	}
}

func (s *State) pool(name string) *pool {
	if s.pools[name] == nil {
		s.pools[name] = newPool()
	}
	return s.pools[name]
}

func (s *State) applyPool(e *events.Event) {
	p := s.pool(e.Pool)
	lost := p.lossBy(e)
	switch e.Type {
	case events.WriteIntended:
		p.OpenIntent = e.Seq
		p.Writing = e.Intent.Causes
		p.Relaunching = e.Intent.Relaunch || e.Intent.Action == events.Create
		p.Deleting = e.Intent.Action == events.Delete
	case events.WriteSettled:
		p.OpenIntent = 0
		if e.Outcome.Result == events.Applied {
			s.applyWrite(p, e)
		} else if p.Deleting && e.Outcome.Result == events.NotApplied {
			p.Unconfirmed = e.Time
		}
		p.Writing = nil
		p.Relaunching = false
		p.Deleting = false
	case events.RolloutChecked:
		s.applyRollout(p, e)
	case events.HealthChanged:
		s.applyHealth(p, e.Health)
	case events.PoolAddressed:
		p.setAddresses(e.Addresses.Frontends)
		for ref := range p.entries {
			s.changedOwners.add(ref)
			if len(s.poolsOf[ref]) > 1 && s.owners[ref] != nil {
				s.place(s.owners[ref])
			}
		}
	case events.PoolChecked:
		for _, problem := range e.Findings.Cleared {
			p.findings.remove(problem.Owner, problem)
			s.changedOwners.add(problem.Owner)
		}
		for _, problem := range e.Findings.Raised {
			p.findings.add(problem.Owner, problem)
			s.changedOwners.add(problem.Owner)
		}
		if slices.ContainsFunc(e.Findings.Cleared, model.ConcernsAll) || slices.ContainsFunc(e.Findings.Raised, model.ConcernsAll) {
			maps.Copy(s.changedOwners, s.members[e.Pool])
		}
	case events.PoolFailing, events.PoolRecovered:
		p.Failing = e.Reason
		maps.Copy(s.changedOwners, s.members[e.Pool])
	}
	if e.Live != nil {
		s.applyVersion(p, e)
	}
	if lost.Seq != 0 && s.isWanted(e.Pool) {
		s.setLoss(e.Pool, lost)
	}
	s.forgetIfBare(e.Pool)
}

// forgetIfBare drops a pool that does not exist, once nothing is left to
// remember of it.
func (s *State) forgetIfBare(name string) {
	p := s.pools[name]
	hasWork := p.OpenIntent != 0 || p.Failing != "" || p.Pin != nil || s.hasObjectPin(name)
	hasRecords := len(p.findings) > 0 || len(p.entries) > 0 || p.Loss.Seq != 0
	if !p.Exists && !hasWork && !hasRecords {
		s.dropEarlierPorts(name)
		delete(s.pools, name)
	}
}

func (s *State) applyVersion(p *pool, e *events.Event) {
	delete(s.others, e.Pool)
	existed := p.Exists
	p.Exists = e.Live.Document != nil
	if p.Exists {
		s.setLoss(e.Pool, loss{})
	}
	s.changedPools.add(e.Pool)
	if existed && !p.Exists {
		maps.DeleteFunc(s.deleted, func(_ string, at time.Time) bool { return e.Time.Sub(at) > deletionMemory })
		s.deleted[e.Pool] = e.Time
	}
	change := e.Live.Holdings
	for _, ref := range change.Dropped {
		s.rememberEarlierPorts(e.Pool, ref)
		s.removeEntries(e.Pool, ref)
	}
	for _, h := range change.Set {
		s.learnRetention(p, h, e)
		s.rememberEarlierPorts(e.Pool, h.Owner)
		s.removeEntries(e.Pool, h.Owner)
		s.addEntries(e.Pool, h)
	}

	for _, ref := range change.Dropped {
		switch o := s.owners[ref]; {
		case o == nil:
		case !o.present():
			o.Left = e.Time
		case !p.Exists && e.Type == events.PoolObserved:
			// Someone else has deleted the pool. The addresses in the status are about
			// to go, and they were the only sign that the owner has been served.
			o.Served, o.translation = true, nil
		}
		s.entriesChanged(e.Pool, ref)
	}
	for _, h := range change.Set {
		s.entriesChanged(e.Pool, h.Owner)
	}

	s.applySecretUse(p, e, existed)
	s.applyRevision(p, e)
	if !p.Exists {
		clear(p.addresses)
		clear(p.compared)
		p.troubled = newTroubles()
		for ref := range p.entries {
			s.entriesChanged(e.Pool, ref) // where it belongs can depend on the addresses
		}
	}
}

func (s *State) entriesChanged(pool string, ref events.Ref) {
	s.changedPools.add(pool)
	s.tenantsChanged(pool)
	if o := s.owners[ref]; o != nil {
		s.place(o)
	}
}

func (s *State) addEntries(name string, h events.Holding) {
	p := s.pools[name]
	p.entries[h.Owner] = h
	s.poolsOf.add(h.Owner, name)
	if o := s.owners[h.Owner]; o != nil {
		o.ServedUnseen = false
	}
	s.countPorts(name, h.NodePorts, 1)
}

// countPorts adds to the number of uses that a pool has for some node ports.
func (s *State) countPorts(name string, ports []int, n int) {
	p := s.pools[name]
	for _, port := range ports {
		if p.nodePorts[port] == 0 || p.nodePorts[port]+n == 0 {
			s.changedPools.add(name)
		}
		p.nodePorts[port] += n
		if p.nodePorts[port] > 0 {
			s.sentTo.add(port, name)
		} else {
			delete(p.nodePorts, port)
			s.sentTo.remove(port, name)
		}
	}
}

func (s *State) removeEntries(name string, ref events.Ref) {
	p := s.pools[name]
	s.countPorts(name, p.entries[ref].NodePorts, -1)
	delete(p.entries, ref)
	s.poolsOf.remove(ref, name)
}

func (p *pool) setAddresses(frontends []events.FrontendAddresses) {
	clear(p.addresses)
	for _, f := range frontends {
		p.addresses[f.Name] = f
	}
}

// serves reports whether the pool, which may be nil, has routes of the owner.
func (p *pool) serves(ref events.Ref) bool { return p != nil && len(p.entries[ref].Frontends) > 0 }

// refuses reports whether the pool, which may be nil, lacks a port or a route that
// the owner asks for.
func (p *pool) refuses(ref events.Ref) bool {
	if p == nil {
		return false
	}
	for problem := range p.findings[ref] {
		switch model.Reason(problem.Reason) {
		case model.PortConflict, model.RouteConflict, model.HostConflict, model.RouteHidden, model.SecretReflectionError:
			return true
		}
	}
	return false
}

// delays reports whether the pool, which may be nil, has a change of the owner's wait.
func (p *pool) delays(ref events.Ref) bool {
	if p == nil {
		return false
	}
	for problem := range p.findings[ref] {
		if model.IsDelay(problem) {
			return true
		}
	}
	return false
}

// Sync returns the state of the work on a pool.
func (s *State) Sync(name string) Sync {
	if p := s.pools[name]; p != nil {
		return p.Sync
	}
	return Sync{}
}

// deletionMemory is the least time for which a pool's deletion is remembered.
const deletionMemory = time.Hour

// Deleted returns when a pool last ceased to exist. It is zero if the log does
// not say, and may be once that is over an hour ago.
func (s *State) Deleted(name string) time.Time { return s.deleted[name] }

// Findings returns the problems that the last plan for a pool found.
func (s *State) Findings(name string) []events.Problem {
	var problems []events.Problem
	if p := s.pools[name]; p != nil {
		for _, own := range p.findings {
			problems = slices.AppendSeq(problems, maps.Keys(own))
		}
	}
	slices.SortFunc(problems, model.CompareProblems)
	return problems
}

// PoolReasons counts, by reason, the problems of a pool that are no owner's.
func (s *State) PoolReasons(name string) map[string]int {
	p := s.pools[name]
	if p == nil || len(p.findings[events.Ref{}]) == 0 {
		return nil
	}
	reasons := map[string]int{}
	for problem := range p.findings[events.Ref{}] {
		reasons[problem.Reason]++
	}
	return reasons
}
