package projector

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/model"
)

// pool is what the log says of a live pool.
type pool struct {
	Sync
	holdings  map[events.Ref]events.Holding
	nodePorts map[int]int // how many holdings use each
	addresses map[string]events.FrontendAddresses
	findings  index[events.Ref, events.Problem]
	secrets   set[string]
	compared  map[string]events.StoredSecret
}

// Sync says how the work on one pool stands.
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
}

func newPool() *pool {
	return &pool{
		holdings:  map[events.Ref]events.Holding{},
		nodePorts: map[int]int{},
		addresses: map[string]events.FrontendAddresses{},
		findings:  index[events.Ref, events.Problem]{},
		secrets:   set[string]{},
		compared:  map[string]events.StoredSecret{},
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
	switch e.Type {
	case events.WriteIntended:
		p.OpenIntent = e.Seq
	case events.WriteSettled:
		if p.OpenIntent = 0; e.Outcome.Result == events.Applied {
			p.Written, p.WrittenAt = e.Seq, e.Time
		}
	case events.PoolAddressed:
		p.setAddresses(e.Addresses.Frontends)
		for ref := range p.holdings {
			s.changedOwners.add(ref)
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
	case events.PoolFailing, events.PoolRecovered:
		p.Failing = e.Reason
		maps.Copy(s.changedOwners, s.members[e.Pool])
	}
	if e.Live != nil {
		s.applyVersion(p, e)
	}
	if !p.Exists && p.OpenIntent == 0 && p.Failing == "" && len(p.findings) == 0 && len(p.holdings) == 0 {
		delete(s.pools, e.Pool)
	}
}

func (s *State) applyVersion(p *pool, e *events.Event) {
	existed := p.Exists
	p.Exists = e.Live.Document != nil
	change := e.Live.Holdings
	for _, ref := range change.Dropped {
		s.unhold(e.Pool, ref)
	}
	for _, h := range change.Set {
		s.unhold(e.Pool, h.Owner)
		s.hold(e.Pool, h)
	}

	for _, ref := range change.Dropped {
		switch o := s.owners[ref]; {
		case o == nil:
		case !o.present():
			o.Left = e.Time
		case !p.Exists && e.Type == events.PoolObserved:
			// Its status is about to lose the addresses that tell it so.
			o.Served, o.translation = true, nil
		}
		s.holdingChanged(e.Pool, ref)
	}
	for _, h := range change.Set {
		s.holdingChanged(e.Pool, h.Owner)
	}

	s.applySecretUse(p, e, existed)
	if !p.Exists {
		clear(p.addresses)
		clear(p.compared)
	}
}

func (s *State) holdingChanged(pool string, ref events.Ref) {
	s.changedPools.add(pool)
	if o := s.owners[ref]; o != nil {
		s.place(o)
	}
}

func (s *State) hold(name string, h events.Holding) {
	p := s.pools[name]
	p.holdings[h.Owner] = h
	s.held.add(h.Owner, name)
	for _, port := range h.NodePorts {
		p.nodePorts[port]++
		s.sentTo.add(port, name)
	}
}

func (s *State) unhold(name string, ref events.Ref) {
	p := s.pools[name]
	for _, port := range p.holdings[ref].NodePorts {
		if p.nodePorts[port]--; p.nodePorts[port] == 0 {
			delete(p.nodePorts, port)
			s.sentTo.remove(port, name)
		}
	}
	delete(p.holdings, ref)
	s.held.remove(ref, name)
}

func (p *pool) setAddresses(frontends []events.FrontendAddresses) {
	clear(p.addresses)
	for _, f := range frontends {
		p.addresses[f.Name] = f
	}
}

// serves reports whether the pool, which may be nil, has routes of the owner.
func (p *pool) serves(ref events.Ref) bool { return p != nil && len(p.holdings[ref].Frontends) > 0 }

// addressesOf returns where the pool, which may be nil, serves an owner: host
// names, then private and then public addresses, each sorted as text.
func (p *pool) addressesOf(ref events.Ref) []model.Address {
	if p == nil {
		return nil
	}
	var hostnames, private, public []string
	for _, name := range p.holdings[ref].Frontends {
		f := p.addresses[name]
		hostnames = append(hostnames, f.Hostnames...)
		private = append(private, f.Private...)
		public = append(public, f.Public...)
	}
	var addresses []model.Address
	add := func(a model.Address) {
		if !slices.Contains(addresses, a) {
			addresses = append(addresses, a)
		}
	}
	slices.Sort(hostnames)
	for _, hostname := range hostnames {
		add(model.Address{Hostname: hostname})
	}
	slices.Sort(private)
	slices.Sort(public)
	for _, ip := range slices.Concat(private, public) {
		add(model.Address{IP: ip})
	}
	return addresses
}

// Sync returns how the work on a pool stands.
func (s *State) Sync(name string) Sync {
	if p := s.pools[name]; p != nil {
		return p.Sync
	}
	return Sync{}
}

// Addresses returns where a pool's frontends were last said to be, by name.
func (s *State) Addresses(name string) []events.FrontendAddresses {
	var frontends []events.FrontendAddresses
	if p := s.pools[name]; p != nil {
		for _, frontend := range slices.Sorted(maps.Keys(p.addresses)) {
			frontends = append(frontends, p.addresses[frontend])
		}
	}
	return frontends
}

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
