package projector

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

// owner is an Ingress or a Service of ours, or the tombstone of one.
type owner struct {
	ownerFacts

	// object is nil for a tombstone.
	object *events.Object
	// config is shared and never changed. It is most of an owner's size, and so
	// is kept out of a tombstone, which has noConfig.
	config    *annotation.Config
	configErr error
	// translation is nil until it is asked for.
	translation *translation
	hosts       hostEntry
}

// ownerFacts is what only the owner's history tells.
type ownerFacts struct {
	events.Ref
	UIDs []string `json:",omitempty"`
	// UsedPorts has, by pool, the ports that an Ingress has asked for.
	UsedPorts map[string][]int `json:",omitempty"`
	// Cause is the last event that bore on its spec.
	Cause events.Seq
	// Served says that it has had an address, which rules out strategy Once.
	Served bool `json:",omitempty"`
	// ServedUnseen says that it had an address when a list first found it, and has
	// been in no pool since. The pool that it names may have been lost.
	ServedUnseen bool `json:",omitempty"`

	// Target is the pool that it belongs in. Arrived and Drained are the steps
	// of a move there.
	Target  string    `json:",omitempty"`
	Arrived time.Time `json:",omitzero"`
	Drained bool      `json:",omitempty"`

	// Home is the pool that it was found in while it named none. It stays there
	// even if someone removes its entries.
	Home string `json:",omitempty"`

	// Left is when it became a tombstone, or when a pool last dropped its entries.
	Left time.Time `json:",omitzero"`
	// Withdraw has the addresses to take off an object that is no longer ours.
	Withdraw []model.Address `json:",omitempty"`
	// Mains are the main Ingresses that a canary had when it became a tombstone.
	Mains []events.Ref `json:",omitempty"`
	// Fate says why a tombstone's entries are not simply removed.
	Fate Fate `json:",omitempty"`

	// Taint counts for as long as its version is the owner's.
	Taint *events.Taint `json:",omitempty"`
	// TaintedWith are the owners that were tainted by the same refusal, since
	// routes pass between them. When one's taint ends, so do the others'.
	TaintedWith []events.Ref `json:",omitempty"`
	// Written is the last write that changed its entries in Target.
	Written write `json:",omitzero"`
}

var noConfig annotation.Config

// newOwner returns a tombstone, until it reads an object.
func newOwner(facts ownerFacts) *owner { return &owner{ownerFacts: facts, config: &noConfig} }

// candidateOwner returns an owner for an object that is not in the log. It is
// part of no State.
func candidateOwner(obj *events.Object) *owner {
	config, err := annotation.Parse(obj)
	return &owner{ownerFacts: ownerFacts{Ref: obj.Ref}, object: obj, config: &config, configErr: err}
}

func (o *owner) present() bool { return o.object != nil }

// created is zero for a tombstone.
func (o *owner) created() time.Time {
	if !o.present() {
		return time.Time{}
	}
	return o.object.Created
}

// maxUIDs bounds the memory of an object that is recreated all day. UIDs only
// matter for the secrets that dklb named after them.
const maxUIDs = 4

func (s *State) setOwner(obj *events.Object, via events.Via) {
	o := s.owners[obj.Ref]
	if o == nil {
		o = newOwner(ownerFacts{Ref: obj.Ref})
		s.owners[obj.Ref] = o
	}
	if !o.present() || o.object.UID != obj.UID {
		o.Served = false
		o.ServedUnseen = s.wasServedUnseen(obj, via)
	}
	n := len(o.UIDs)
	isLastUID := n > 0 && o.UIDs[n-1] == obj.UID
	if obj.UID != "" && !isLastUID {
		o.UIDs = append(slices.Clone(o.UIDs[max(0, n-maxUIDs+1):]), obj.UID)
	}
	o.Served = o.Served || obj.Addressed
	suspected := o.Taint != nil || o.Written.BackedOut
	if suspected && (!o.present() || !sameSpec(o.object, obj)) {
		o.Taint, o.Written.BackedOut = nil, false
	}
	o.Left = time.Time{}
	o.Withdraw = nil
	o.Fate = ""
	o.Mains = nil
	s.unindexRules(o)
	s.setOwnerObject(o, obj)
	s.indexRules(o)
	namesAnotherPool := o.Target != "" && o.config.Pool != "" && o.config.Pool != o.Target
	if namesAnotherPool {
		o.ServedUnseen = false
	}
	s.touch(o)
}

// markGone makes an owner a tombstone.
func (s *State) markGone(o *owner, e *events.Event) {
	deleted := e.Type == events.ObjectDeleted || e.Object.Terminating
	o.Taint = nil
	if deleted && o.config.Retain && !o.isCanary() {
		o.Fate = Retained
	}
	o.Mains = refsOf(s.mainsOf(o))
	s.unindexRules(o)
	if !deleted {
		for _, main := range o.Mains {
			o.Withdraw = append(o.Withdraw, s.pools[s.owners[main].Target].addressesOf(main, events.AllAddresses)...)
		}
		for _, name := range s.poolsOf[o.Ref] {
			o.Withdraw = append(o.Withdraw, s.pools[name].addressesOf(o.Ref, events.AllAddresses)...)
		}
	}
	o.object, o.config, o.configErr, o.Left = nil, &noConfig, nil, e.Time
	s.touch(o)
}

// touch records that the current event bears on an owner's spec.
func (s *State) touch(o *owner) {
	if o == nil { // an object that waits for a finalizer can outlast its tombstone
		return
	}
	o.Cause = s.seq
	s.invalidate(o)
	for _, main := range s.mainsOf(o) {
		s.touch(main)
	}
}

func (s *State) invalidate(o *owner) {
	o.translation = nil
	s.place(o)
	s.placeTaintedWith(o)
}

// Cause returns the last event that bore on an owner's spec, or 0.
func (s *State) Cause(ref events.Ref) events.Seq {
	if o := s.owners[ref]; o != nil {
		return o.Cause
	}
	return 0
}

// UIDs returns the UIDs that an owner has had.
func (s *State) UIDs(ref events.Ref) []string {
	if o := s.owners[ref]; o != nil {
		return o.UIDs
	}
	return nil
}
