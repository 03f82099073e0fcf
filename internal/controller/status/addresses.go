package status

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

const (
	// watchTimeout ends the wait for a version that may never come, as when
	// etcd has been restored to before our write.
	watchTimeout = time.Minute
	// The first repair of an overwritten status is made at once. The pause
	// before each later one doubles between these.
	firstRepairPause = time.Second
	lastRepairPause  = 2 * time.Minute
	// fightMemory is the time without a write after which a fight is over.
	fightMemory = 10 * time.Minute
	// fightRepairs is how many repairs make a fight worth a warning.
	fightRepairs = 3
)

// lastWrite is the version against which the last write was sent, and when.
// Writes are conditional, so another against it could only fail.
type lastWrite struct {
	version string
	sentAt  time.Time
}

// awaitsWatch reports whether the cache is known not to show the object as it is.
func (w *lastWrite) awaitsWatch(t task) bool {
	return w.version == t.seen.Version && time.Since(w.sentAt) < watchTimeout
}

// sent notes the answer to a write. Whether it took effect or found the object
// changed, the next step is to see the object's next version.
func (w *lastWrite) sent(t task, err error) error {
	if err != nil && !errors.Is(err, kube.ErrOutdated) {
		return err
	}
	w.version = t.seen.Version
	w.sentAt = time.Now()
	return errWaiting
}

// addressMemory is what was last done to an object's status.
type addressMemory struct {
	lastWrite
	// written and progress are what the last write stood for, at writtenAt, and
	// repairs how often in a row it had to be made again.
	written   []model.Address
	progress  model.Progress
	writtenAt time.Time
	repairs   int
	// withdrawn is what has been taken out. If it comes back, it is the new
	// controller's.
	withdrawn []model.Address
}

// syncStatus writes addresses and conditions, in one request if both differ.
func (r *Reporter) syncStatus(ctx context.Context, t task, m *addressMemory) (time.Duration, error) {
	conditions, newConditions := r.nextConditions(t)
	if t.want.Write == model.LeaveAddresses && !newConditions {
		return 0, nil
	}
	if m.awaitsWatch(t) {
		return 0, errWaiting
	}
	var addrs *[]model.Address
	switch t.want.Write {
	case model.WithdrawAddresses:
		if err := r.withdraw(ctx, t, m); err != nil {
			return 0, err
		}
	case model.SetAddresses:
		m.withdrawn = nil
		if t.seen.VIP || !slices.Equal(t.seen.Addresses, t.want.Addresses) {
			addrs = &t.want.Addresses
		}
	}
	if addrs == nil && !newConditions {
		return 0, nil
	}

	sameProgress := !newConditions || m.progress == t.want.Progress
	repair := sameProgress && slices.Equal(m.written, t.want.Addresses) && time.Since(m.writtenAt) < fightMemory
	if wait := time.Until(m.writtenAt.Add(repairPause(m.repairs))); repair && wait > 0 {
		return wait, nil
	}
	var err error
	if !newConditions {
		err = r.client.SetAddresses(ctx, t.ref, t.seen, *addrs)
	} else if err = r.client.SetConditions(ctx, t.ref, t.seen, conditions, addrs); errors.Is(err, kube.ErrNoConditions) {
		err = nil
		if addrs == nil {
			return 0, nil // nothing has changed, so no version is to come
		}
	}
	if err == nil {
		m.written = slices.Clone(t.want.Addresses)
		m.progress = t.want.Progress
		m.writtenAt = time.Now()
		m.repairs++
		if !repair {
			m.repairs = 0
		}
		if m.repairs == fightRepairs {
			r.config.Log.Warn().Stringer("object", t.ref).
				Msg("something else keeps overwriting the status; check whether another controller claims this object")
		}
	}
	return 0, m.sent(t, err)
}

func (r *Reporter) withdraw(ctx context.Context, t task, m *addressMemory) error {
	m.written, m.writtenAt = nil, time.Time{}
	if slices.Equal(m.withdrawn, t.want.Addresses) {
		return nil
	}
	if !slices.ContainsFunc(t.seen.Addresses, func(a model.Address) bool { return slices.Contains(t.want.Addresses, a) }) {
		m.withdrawn = slices.Clone(t.want.Addresses)
		return nil
	}
	err := r.client.RemoveAddresses(ctx, t.ref, t.seen, t.want.Addresses)
	if err == nil {
		m.withdrawn = slices.Clone(t.want.Addresses)
	}
	return m.sent(t, err)
}

func repairPause(repairs int) time.Duration {
	if repairs == 0 {
		return 0
	}
	return min(firstRepairPause<<min(repairs-1, 16), lastRepairPause)
}
