package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	dklbLockAnnotation = "control-plane.alpha.kubernetes.io/leader"
	dklbUnknown        = "edgesync is checking whether dklb is running"
	dklbForbidden      = "edgesync cannot tell whether dklb is running; allow it to get Endpoints kube-system/dklb"
	// dklb renews its lock every 2 seconds, for a lease of 15.
	dklbPoll  = 2 * time.Second
	dklbLease = 15 * time.Second
	// A lock that has run out by less than dklbSkew may only seem so by another
	// machine's clock, and is watched for dklbLook before it is believed.
	dklbSkew = 10 * time.Minute
	dklbLook = 5 * time.Second
)

// dklbLock judges dklb's leader lock by whether it is seen to change.
type dklbLock struct {
	record string
	holder string
	// until is when the lock counts as abandoned, by our own clock.
	until time.Time
	seen  bool
}

// observe takes the lock's record, "" if there is none, and returns why nothing
// may be written, or "".
func (l *dklbLock) observe(record string, now time.Time) string {
	if !l.seen || record != l.record {
		var lock struct {
			HolderIdentity       string
			LeaseDurationSeconds int
			RenewTime            time.Time
		}
		_ = json.Unmarshal([]byte(record), &lock) // what cannot be read has no holder
		lease := max(dklbLease, time.Duration(lock.LeaseDurationSeconds)*time.Second)
		switch left := lock.RenewTime.Add(lease).Sub(now); {
		case lock.HolderIdentity == "":
			l.until = now
		case l.seen:
			l.until = now.Add(lease)
		case left > -dklbSkew:
			l.until = now.Add(min(max(left, dklbLook), lease))
		}
		l.record, l.holder, l.seen = record, lock.HolderIdentity, true
	}
	if !now.Before(l.until) {
		return ""
	}
	return fmt.Sprintf("dklb (%q) holds its lock, Endpoints kube-system/dklb, and two controllers would undo each other's work; "+
		"scale dklb to 0 to let edgesync take over", l.holder)
}

// watchDklb holds all writes for as long as dklb renews its lock.
func (d *daemon) watchDklb(ctx context.Context) error {
	var lock dklbLock
	held := ""
	for {
		call, cancel := context.WithTimeout(ctx, 10*time.Second)
		var endpoints corev1.Endpoints //nolint:staticcheck // it is where dklb keeps its lock
		err := d.cluster.Core().Get().Namespace("kube-system").Resource("endpoints").Name("dklb").Do(call).Into(&endpoints)
		cancel()

		// After any other error, what was known stands.
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			reason := dklbForbidden
			if !apierrors.IsForbidden(err) {
				reason = lock.observe(endpoints.Annotations[dklbLockAnnotation], time.Now())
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
		case <-time.After(dklbPoll):
		}
	}
}
