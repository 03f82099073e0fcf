package projector

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Snapshot is the facts of a State, and nothing that can be derived from them.
// It shares only immutable data with its State, so it may be encoded while the
// State folds more events.
//
// A checkpoint is a Snapshot whose events are gone, so every later projector
// has to start from it. Hence the rule for this type and the types in it:
// fields are only ever added, never renamed, removed or given another meaning,
// and the zero value of a new field must be right for a log that predates it.
type Snapshot struct {
	// Projector is the Version that made it, for a Restore that has to convert.
	Projector int
	Seq       events.Seq
	Settings  events.Settings
	Daemon    Daemon
	Objects   []*events.Object     `json:",omitempty"`
	Owners    []ownerSnapshot      `json:",omitempty"`
	Pools     []poolSnapshot       `json:",omitempty"`
	Secrets   []Secret             `json:",omitempty"`
	Probes    []probeSnapshot      `json:",omitempty"`
	Decided   []decisionMark       `json:",omitempty"`
	Deleted   map[string]time.Time `json:",omitempty"`
	Others    map[string]string    `json:",omitempty"`
	Unread    map[string]string    `json:",omitempty"`

	ObjectPins []objectPin `json:",omitempty"`
}

type ownerSnapshot struct {
	ownerFacts
	Tombstone bool `json:",omitempty"`
}

type poolSnapshot struct {
	Name      string
	Sync      Sync
	Safety    safety                     `json:",omitzero"`
	Holdings  []events.Holding           `json:",omitempty"`
	Addresses []events.FrontendAddresses `json:",omitempty"`
	Findings  []events.Problem           `json:",omitempty"`
	Secrets   []string                   `json:",omitempty"`
	Compared  []events.StoredSecret      `json:",omitempty"`
	Troubled  []events.BackendHealth     `json:",omitempty"`
}

type probeSnapshot struct {
	probeKey
	TLS bool `json:",omitempty"`
}

// Snapshot copies the facts. It leaves the costly part to [Snapshot.Encode].
func (s *State) Snapshot() *Snapshot {
	snap := &Snapshot{
		Projector: Version, Seq: s.seq, Settings: s.settings, Daemon: s.daemon,
		Objects: slices.Collect(maps.Values(s.objects)),
		Owners:  make([]ownerSnapshot, 0, len(s.owners)),
		Secrets: s.UnusedSecrets(),
		Decided: slices.Clone(s.decided),
		Deleted: maps.Clone(s.deleted),
		Others:  maps.Clone(s.others),
		Unread:  maps.Clone(s.unread),
	}
	for _, o := range s.owners {
		snap.Owners = append(snap.Owners, ownerSnapshot{o.ownerFacts, !o.present()})
	}
	for name, p := range s.pools {
		snap.Pools = append(snap.Pools, poolSnapshot{
			Name: name, Sync: p.Sync, Safety: p.safety,
			Holdings:  slices.Collect(maps.Values(p.entries)),
			Addresses: s.Addresses(name),
			Findings:  s.Findings(name),
			Secrets:   slices.Sorted(maps.Keys(p.secrets)),
			Compared:  slices.Collect(maps.Values(p.compared)),
			Troubled:  s.Troubled(name),
		})
	}
	for _, ref := range sortedRefs(s.objectPins) {
		snap.ObjectPins = append(snap.ObjectPins, s.objectPins[ref])
	}
	for key, tls := range s.probes {
		snap.Probes = append(snap.Probes, probeSnapshot{key, tls})
	}
	return snap
}

// Restore returns the State of an encoded Snapshot, with every pool and owner
// marked as changed. A snapshot of this Version gives exactly the State that
// was copied. One of another Version gives what this projector derives from its
// facts.
func Restore(data []byte) (*State, error) {
	snap, err := decodeSnapshot(data)
	if err != nil {
		return nil, fmt.Errorf("decode the fold: %w", err)
	}

	s := New()
	s.seq = snap.Seq
	s.settings = snap.Settings
	s.daemon = snap.Daemon
	s.decided = snap.Decided
	maps.Copy(s.deleted, snap.Deleted)
	maps.Copy(s.others, snap.Others)
	maps.Copy(s.unread, snap.Unread)
	for _, obj := range snap.Objects {
		if err := (&events.Event{Type: events.ObjectAdded, Object: obj}).Validate(); err != nil {
			return nil, errors.New("the fold has an object without its spec")
		}
		s.objects[obj.Ref] = obj
		s.index(obj)
	}
	for _, p := range snap.Pools {
		if err := s.restorePool(&p); err != nil {
			return nil, err
		}
	}
	for _, pin := range snap.ObjectPins {
		if pin.Decision == nil || pin.Decision.Pin == nil {
			return nil, errors.New("the fold pins an object to nothing")
		}
		s.addObjectPin(pin)
	}
	for _, secret := range snap.Secrets {
		s.secrets[secret.Path] = secret
	}
	for _, probe := range snap.Probes {
		s.probes[probe.probeKey] = probe.TLS
	}
	for _, saved := range snap.Owners {
		o := newOwner(saved.ownerFacts)
		if !saved.Tombstone {
			obj := s.objects[o.Ref]
			canOwn := obj != nil && (obj.Ingress != nil || obj.Service != nil)
			if !canOwn {
				return nil, fmt.Errorf("the fold has no object for %s", o.Ref)
			}
			s.setOwnerObject(o, obj)
			s.indexRules(o)
		}
		s.owners[o.Ref] = o
		s.place(o)
	}
	s.indexPins()
	s.placeByHost()
	return s, nil
}

func (s *State) restorePool(saved *poolSnapshot) error {
	p := s.pool(saved.Name)
	p.Sync, p.safety = saved.Sync, saved.Safety
	for _, h := range saved.Holdings {
		s.addEntries(saved.Name, h)
	}
	if p.Pin != nil {
		if p.Pin.Pin == nil {
			return fmt.Errorf("the fold pins pool %q to nothing", saved.Name)
		}
		s.countPorts(saved.Name, p.Pin.Pin.NodePorts, 1)
	}
	s.countPorts(saved.Name, p.Earlier, 1)
	s.countPorts(saved.Name, p.Loss.NodePorts, 1)
	p.setAddresses(saved.Addresses)
	for _, problem := range saved.Findings {
		p.findings.add(problem.Owner, problem)
	}
	for _, path := range saved.Secrets {
		p.secrets.add(path)
	}
	for _, secret := range saved.Compared {
		p.compared[secret.Path] = secret
	}
	for _, h := range saved.Troubled {
		p.troubled.add(h)
	}
	s.changedPools.add(saved.Name)
	return nil
}
