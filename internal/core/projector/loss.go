package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
)

// loss is what is remembered of a pool that has vanished under its owners. Their
// specs do not tell where it ran or what else it served, so it must not be made
// anew from them.
type loss struct {
	// Seq is the last at which it existed.
	Seq events.Seq
	// NodePorts count as used, so that the log shows who has them when it returns.
	NodePorts []int `json:",omitempty"`
}

// lossBy returns the loss that the pool's next event means, or the zero value.
func (p *pool) lossBy(e *events.Event) loss {
	vanishes := p.Exists && e.Live != nil && e.Live.Document == nil
	if !vanishes || p.Deleting {
		return loss{}
	}
	var ports []int
	for _, h := range p.entries {
		ports = append(ports, h.NodePorts...)
	}
	slices.Sort(ports)
	return loss{Seq: e.Seq - 1, NodePorts: slices.Compact(ports)}
}

// isWanted reports whether some owner asks for a port of the pool. If none does, it
// may be another replica that has deleted it.
func (s *State) isWanted(name string) bool {
	for ref := range s.members[name] {
		if o := s.owners[ref]; o.present() && len(s.request(o).Listeners) > 0 {
			return true
		}
	}
	return false
}

func (s *State) setLoss(name string, l loss) {
	p := s.pools[name]
	s.countPorts(name, p.Loss.NodePorts, -1)
	p.Loss = l
	s.countPorts(name, l.NodePorts, 1)
}

// forgetLossIfDeserted frees the name of a lost pool that nobody belongs in.
func (s *State) forgetLossIfDeserted(name string) {
	if s.IsLost(name) && len(s.members[name]) == 0 {
		s.setLoss(name, loss{})
		s.forgetIfBare(name)
	}
}

// IsLost reports whether a pool has vanished under its owners, and may yet return.
func (s *State) IsLost(name string) bool {
	p := s.pools[name]
	return p != nil && p.Loss.Seq != 0
}

// wasServedUnseen reports whether a new owner has an address that no pool in the
// log accounts for. One that a watch brings has it from another controller, and a
// manifest's status is not ours either.
func (s *State) wasServedUnseen(obj *events.Object, via events.Via) bool {
	listedInCluster := via == events.ViaList && obj.File == ""
	return listedInCluster && obj.Addressed && len(s.poolsOf[obj.Ref]) == 0
}

// awaitsLostPool reports whether an owner's pool is absent, and may once have
// served it. Its addresses are then all that tells so to a replica with no record.
func (s *State) awaitsLostPool(o *owner) bool {
	mayCreate := s.translate(o).NoCreate == ""
	return mayCreate && !s.Sync(o.Target).Exists && (o.ServedUnseen || s.IsLost(o.Target))
}
