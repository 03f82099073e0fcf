package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// DklbRenewPeriod is how often dklb renews its lock.
const DklbRenewPeriod = 2 * time.Second

const (
	lockAnnotation = "control-plane.alpha.kubernetes.io/leader"
	leastLease     = 15 * time.Second
	// A lock that has run out by less than skew may only seem so by another
	// machine's clock, and is watched for look before it is believed.
	skew = 10 * time.Minute
	look = 5 * time.Second
)

const (
	dklbUnknown   = "edgesync is checking whether dklb is running"
	dklbForbidden = "edgesync cannot tell whether dklb is running; allow it to get Endpoints kube-system/dklb"
)

// ExpectDklb holds all writes until [Gate.WatchDklb] has read dklb's lock.
func (g *Gate) ExpectDklb() { g.HoldUnrecorded(Dklb, dklbUnknown) }

// WatchDklb holds all writes for as long as dklb renews its lock. It returns nil
// when ctx ends.
func (g *Gate) WatchDklb(ctx context.Context, cluster *kube.Client) error {
	var lock DklbLock
	for {
		// After any other error, what was known stands.
		switch record, err := ReadDklbLock(ctx, cluster); {
		case err == nil:
			g.Hold(Dklb, lock.Observe(record, time.Now()))
		case apierrors.IsForbidden(err):
			g.Hold(Dklb, dklbForbidden)
		}
		if wait.Sleep(ctx, DklbRenewPeriod) != nil {
			return nil
		}
	}
}

// DklbRuns reports whether dklb holds its lock, or that lock may not be read.
func (s State) DklbRuns() bool { return s.Holds[Dklb] != "" && s.Holds[Dklb] != dklbUnknown }

// ReadDklbLock returns the record of dklb's lock, or "" if there is none.
func ReadDklbLock(ctx context.Context, cluster *kube.Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var endpoints corev1.Endpoints //nolint:staticcheck // it is where dklb keeps its lock
	err := cluster.Core().Get().Namespace("kube-system").Resource("endpoints").Name("dklb").Do(ctx).Into(&endpoints)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("get Endpoints kube-system/dklb: %w", err)
	}
	return endpoints.Annotations[lockAnnotation], nil
}

// DklbLock judges dklb's leader lock by whether it is seen to change. The zero value
// has seen nothing.
type DklbLock struct {
	record string
	holder string
	// until is when the lock counts as abandoned, by our own clock.
	until time.Time
	seen  bool
}

// Observe takes the lock's record, "" if there is none, and returns why nothing
// may be written, or "".
func (l *DklbLock) Observe(record string, now time.Time) string {
	if !l.seen || record != l.record {
		var lock struct {
			HolderIdentity       string
			LeaseDurationSeconds int
			RenewTime            time.Time
		}
		_ = json.Unmarshal([]byte(record), &lock) // what cannot be read has no holder
		lease := max(leastLease, time.Duration(lock.LeaseDurationSeconds)*time.Second)
		switch left := lock.RenewTime.Add(lease).Sub(now); {
		case lock.HolderIdentity == "":
			l.until = now
		case l.seen:
			l.until = now.Add(lease)
		case left > -skew:
			l.until = now.Add(min(max(left, look), lease))
		}
		l.record = record
		l.holder = lock.HolderIdentity
		l.seen = true
	}
	if !now.Before(l.until) {
		return ""
	}
	return fmt.Sprintf("dklb (%q) holds its lock, Endpoints kube-system/dklb, and two controllers would undo each other's work; "+
		"scale dklb to 0 to let edgesync take over", l.holder)
}

// Holder returns who had the lock when it was last observed, or "".
func (l *DklbLock) Holder() string { return l.holder }
