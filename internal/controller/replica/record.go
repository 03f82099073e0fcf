package replica

import (
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An identity is only a name, and two processes can be given the same. These
// annotations tell them apart.
const (
	storeAnnotation    = "edgesync.dcos.io/store"
	processAnnotation  = "edgesync.dcos.io/process"
	settingsAnnotation = "edgesync.dcos.io/settings"
)

// record is what a Lease says. Its identity is empty if nobody holds it.
type record struct {
	identity, store, process, settings string

	duration    time.Duration
	transitions int32
	// renewed is by the holder's clock, and so is only ever compared for equality.
	renewed int64
	// cutOff says that the holder cannot reach Edge-LB.
	cutOff bool
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func recordOf(lease *coordinationv1.Lease) record {
	cutOff := lease.Annotations[cutOffAnnotation]
	return record{
		identity:    value(lease.Spec.HolderIdentity),
		store:       lease.Annotations[storeAnnotation],
		process:     lease.Annotations[processAnnotation],
		settings:    lease.Annotations[settingsAnnotation],
		duration:    time.Duration(value(lease.Spec.LeaseDurationSeconds)) * time.Second,
		transitions: value(lease.Spec.LeaseTransitions),
		renewed:     value(lease.Spec.RenewTime).UnixMicro(),
		cutOff:      cutOff != "" && cutOff == lease.Annotations[processAnnotation],
	}
}

// into returns a copy of a Lease that says r, as of now.
func (r record) into(lease *coordinationv1.Lease, now time.Time) *coordinationv1.Lease {
	next := lease.DeepCopy()
	next.ManagedFields = nil // the server keeps them
	if r.transitions != value(next.Spec.LeaseTransitions) || next.Spec.AcquireTime == nil {
		next.Spec.AcquireTime = new(metav1.NewMicroTime(now))
	}
	next.Spec.HolderIdentity = &r.identity
	next.Spec.RenewTime = new(metav1.NewMicroTime(now))
	next.Spec.LeaseDurationSeconds = new(max(1, int32(math.Ceil(r.duration.Seconds()))))
	next.Spec.LeaseTransitions = &r.transitions
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, storeAnnotation, r.store)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, processAnnotation, r.process)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, settingsAnnotation, r.settings)
	delete(next.Annotations, successorAnnotation)
	delete(next.Annotations, cutOffAnnotation)
	if r.cutOff {
		next.Annotations[cutOffAnnotation] = r.process
	}
	return next
}

// sighting is what a standby knows of the Lease. Clocks of other machines are
// not trusted: a holder is alive for as long as its record is seen to change.
type sighting struct {
	record
	seen bool
	// free is when the Lease may be taken.
	free time.Time
	// alive says that the holder has been seen to renew.
	alive bool
}

// see takes in the Lease as it was read at that time, by the process whose own
// record is self.
func (s *sighting) see(r, self record, exists bool, now time.Time) {
	before := *s
	if before.seen && r == before.record {
		return
	}
	*s = sighting{record: r, seen: true, free: now.Add(r.duration)}
	switch {
	case before.seen && (!exists || r.transitions < before.transitions):
		// It was deleted, or etcd was restored. Whoever led may not know yet.
		s.free = now.Add(max(self.duration, before.duration))
	case r.identity == "", r.process == self.process:
		s.free = now
	case !before.seen && r.store == self.store && r.identity == self.identity:
		// This process has the store's lock, so the holder is dead.
		s.free = now
	default:
		s.alive = before.seen && r.process == before.process
	}
}
