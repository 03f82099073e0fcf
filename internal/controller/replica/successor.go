package replica

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// A leader that is cut off from Edge-LB says so on the Lease. It resigns only once
// a standby has answered there that it gets through, so the Lease stays where it
// is while Edge-LB is down for all.
const (
	// cutOffAnnotation has the holder's process, since an older release that takes
	// the Lease leaves it in place.
	cutOffAnnotation = "edgesync.dcos.io/cut-off"
	// successorAnnotation has the standby's identity. Each renewal removes it.
	successorAnnotation = "edgesync.dcos.io/successor"
)

// volunteer offers this standby as the successor of a holder that is cut off.
func (e *Elector) volunteer(ctx context.Context, lease *coordinationv1.Lease) {
	wanted := e.sighting.cutOff && e.sighting.alive && lease.Annotations[successorAnnotation] == ""
	able := e.config.Reach() == gate.Reached && e.config.Unfit() == nil && e.judgeHolder() == ""
	if !wanted || !able {
		return
	}
	next := lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, successorAnnotation, e.self.identity)
	if _, err := e.config.Lease.Write(ctx, next); err != nil && !errors.Is(err, kube.ErrOvertaken) {
		e.config.Log.Warn().Err(err).Msg("cannot offer to succeed a leader that is cut off from Edge-LB")
	}
}

// mayTakeAt returns when this replica may take the Lease. One that is cut off
// lets the others go first, which may have to wait for a whole Lease.
func (e *Elector) mayTakeAt() time.Time {
	if e.config.Reach() == gate.CutOff {
		return e.sighting.free.Add(e.config.Duration + e.writeFor())
	}
	return e.sighting.free
}
