package daemon

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/edgesync/edgesync/internal/controller/gate"
)

const (
	dklbUnknown   = "edgesync is checking whether dklb is running"
	dklbForbidden = "edgesync cannot tell whether dklb is running; allow it to get Endpoints kube-system/dklb"
)

// watchDklb holds all writes for as long as dklb renews its lock.
func (d *daemon) watchDklb(ctx context.Context) error {
	var lock gate.DklbLock
	held := ""
	for {
		record, err := gate.ReadDklbLock(ctx, d.cluster)
		// After any other error, what was known stands.
		if err == nil || apierrors.IsForbidden(err) {
			reason := dklbForbidden
			if !apierrors.IsForbidden(err) {
				reason = lock.Observe(record, time.Now())
			}
			d.gate.setHold(holdDklb, reason)
			if reason != held || d.loggedHold() == dklbUnknown {
				d.recordHold()
			}
			held = reason
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(gate.DklbRenewPeriod):
		}
	}
}
