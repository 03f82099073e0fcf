// Package projector folds the log into desired pools and each object's status.
//
// It is pure: what a State answers depends only on the events that it has been
// given, never on a clock, on map order or on when it was asked.
package projector

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Version changes whenever the same log would fold to anything else, so that
// what an earlier projector stored is made again.
const Version = 3

// State is the fold of the log up to some sequence. It is not safe for
// concurrent use, since even its queries fill caches.
type State struct {
	facts

	// Indexes of facts.
	users                refIndex[events.Ref]          // Service or Secret to the objects that name it
	nodePorts            refIndex[int]                 // node port to the Services that have it
	members              index[string, events.Ref]     // pool to the owners that belong in it
	poolsOf              nameIndex[events.Ref]         // owner to the pools that have entries of it
	sentTo               nameIndex[int]                // node port to the pools that send to it
	companionsAndParents index[string, events.Ref]     // namespace to companions and the objects that can have some
	pinnedTo             index[events.Ref, pinnedPort] // Service to the ports of it that pins send to
	restricted           index[string, events.Ref]     // namespace to its Ingresses that ask for a guard
	byRule               refIndex[ruleKey]             // host to the Ingresses of ours that name it
	moving               set[events.Ref]
	hosts                hostIndex
	quotas               quotas
	parsed               parseCache
	// worklist has what CompanionWork has to look at. It is nil if that is everything.
	worklist set[events.Ref]

	changedPools  set[string]
	changedOwners set[events.Ref]
	// changedGuards has the namespaces in which a restricted Ingress has changed.
	changedGuards set[string]
	// checkedPools has the pools whose rollout has been checked since the last
	// TakeChanges, each with its last good version before that.
	checkedPools map[string]events.Seq
}

// facts is all that a State remembers. The rest is derived from it.
type facts struct {
	seq      events.Seq
	settings events.Settings
	daemon   Daemon
	objects  map[events.Ref]*events.Object
	owners   map[events.Ref]*owner
	pools    map[string]*pool
	secrets  map[string]Secret
	probes   map[probeKey]bool
	decided  []decisionMark
	// objectPins has the rollbacks of single objects.
	objectPins map[events.Ref]objectPin
	// deleted has, for each pool that went recently, when it was first missed.
	deleted map[string]time.Time
	// others has the API version of each pool that is only recorded, and unread why
	// those of a version cannot be read.
	others, unread map[string]string
}

type probeKey struct {
	Service events.Ref
	Port    int
}

// New returns the fold of an empty log.
func New() *State {
	return &State{
		parsed: parseCache{},
		facts: facts{
			objects: map[events.Ref]*events.Object{},
			owners:  map[events.Ref]*owner{},
			pools:   map[string]*pool{},
			secrets: map[string]Secret{},
			probes:  map[probeKey]bool{},
			deleted: map[string]time.Time{},
			others:  map[string]string{},
			unread:  map[string]string{},

			objectPins: map[events.Ref]objectPin{},
		},
		users:                refIndex[events.Ref]{},
		nodePorts:            refIndex[int]{},
		members:              index[string, events.Ref]{},
		poolsOf:              nameIndex[events.Ref]{},
		sentTo:               nameIndex[int]{},
		companionsAndParents: index[string, events.Ref]{},
		restricted:           index[string, events.Ref]{},
		byRule:               refIndex[ruleKey]{},
		changedGuards:        set[string]{},
		moving:               set[events.Ref]{},
		hosts:                hostIndex{fixed: refIndex[hostKey]{}, automatic: refIndex[hostKey]{}, due: set[events.Ref]{}, changed: set[hostKey]{}},
		changedPools:         set[string]{},
		changedOwners:        set[events.Ref]{},
		checkedPools:         map[string]events.Seq{},
	}
}

// Apply folds in the next event. It costs what the event touches, whatever the
// size of the state. Pools are put together only when asked for.
func (s *State) Apply(e *events.Event) {
	s.seq = e.Seq
	switch e.Type {
	case events.SettingsChanged:
		s.settings = *e.Settings
		s.worklist = nil
		s.applyScope()
		s.indexPins()
		if s.settings.Unchecked {
			for _, p := range s.pools {
				p.troubled = newTroubles() // nothing would ever log their recovery
			}
		}
		for _, o := range s.owners {
			s.touch(o)
		}
	case events.ObjectAdded, events.ObjectChanged:
		s.setObject(e.Object.Ref, e.Object, e)
	case events.ObjectDeleted, events.ObjectReleased:
		s.setObject(e.Object.Ref, nil, e)
	case events.DaemonStarted, events.DaemonStopped, events.ViewLost, events.ViewSynced, events.WritesHeld, events.WritesResumed,
		events.LeadTaken:
		s.daemon.apply(e)
	case events.LeadLeft:
		s.daemon.apply(e)
		s.forgetBackOuts()
	case events.StoreRestored:
		s.daemon.apply(e)
		s.doubtPins()
	case events.OwnerTainted:
		s.applyTaint(e)
	case events.RemovalsHeld:
		s.applyHeldRemovals(e)
	case events.TaintLifted, events.RemovalsSeen, events.RemovalsRetained:
		s.applyShared(e)
	case events.OperatorDecided:
		s.applyDecision(e)
	case events.PoolRecorded, events.PoolsUnread:
		s.applyOthers(e)
	case events.BackendProbed:
		s.applyProbe(e)
	case events.MoveArrived, events.MoveDrained:
		s.applyMove(e)
	case events.SecretUploading, events.SecretCompared, events.SecretForgotten:
		s.applySecret(e)
	default:
		if e.Pool != "" {
			s.applyPool(e)
		}
	}
	s.placeByHost()
	if e.Seq%sweepEvery == 0 {
		s.sweep(e.Time)
	}
}

// Seq returns the sequence of the last event.
func (s *State) Seq() events.Seq { return s.seq }

// Settings returns the settings that the log last recorded.
func (s *State) Settings() events.Settings { return s.settings }

// Objects returns the objects that are in the log, in order.
func (s *State) Objects() []events.Object {
	objects := make([]events.Object, 0, len(s.objects))
	for _, ref := range sortedRefs(s.objects) {
		objects = append(objects, *s.objects[ref])
	}
	return objects
}

// Changes names what may answer differently than before.
type Changes struct {
	// Pools are those whose desired state may have changed.
	Pools []string
	// Owners are those whose status may have changed.
	Owners []events.Ref
}

// TakeChanges returns what has changed since it was last called.
func (s *State) TakeChanges() Changes {
	s.reviewQuotas()
	s.markRolloutChanges()
	s.markGuardChanges()
	s.markCanaryChanges()
	c := Changes{Pools: slices.Sorted(maps.Keys(s.changedPools)), Owners: sortedRefs(s.changedOwners)}
	s.changedPools = set[string]{}
	s.changedOwners = set[events.Ref]{}
	return c
}
