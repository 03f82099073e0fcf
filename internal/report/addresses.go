package report

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/kube"
	"github.com/edgesync/edgesync/internal/model"
)

const (
	// echoTimeout ends the wait for a version that may never come, as when
	// etcd has been restored to before our write.
	echoTimeout = time.Minute
	// The first repair of an overwritten status is made at once. The pause
	// before each later one doubles between these.
	firstRepairPause = time.Second
	lastRepairPause  = 2 * time.Minute
	// truce is the time without a write after which a fight is over.
	truce = 10 * time.Minute
	// fightRepairs is how many repairs make a fight worth a warning.
	fightRepairs = 3
)

// addressMemory is what was last done to an object's status.
type addressMemory struct {
	// spent is the version against which the last write was sent, at sentAt.
	// Writes are conditional, so another against it could only fail.
	spent  string
	sentAt time.Time
	// written is what the last SetAddresses wrote, at writtenAt, and repairs
	// how often in a row it had to be written again.
	written   []model.Address
	writtenAt time.Time
	repairs   int
	// withdrawn is what has been taken out. If it comes back, it is the new
	// controller's.
	withdrawn []model.Address
}

func (r *Reporter) syncAddresses(ctx context.Context, t task, m *addressMemory) (time.Duration, error) {
	if t.want.Write == model.LeaveAddresses {
		return 0, nil
	}
	// Until the watch moves on, the cache does not show what the status holds.
	if m.spent == t.seen.Version && time.Since(m.sentAt) < echoTimeout {
		return 0, errWaiting
	}
	if t.want.Write == model.WithdrawAddresses {
		return 0, r.withdraw(ctx, t, m)
	}
	m.withdrawn = nil
	if slices.Equal(t.seen.Addresses, t.want.Addresses) {
		return 0, nil
	}
	repair := slices.Equal(m.written, t.want.Addresses) && time.Since(m.writtenAt) < truce
	if wait := time.Until(m.writtenAt.Add(repairPause(m.repairs))); repair && wait > 0 {
		return wait, nil
	}
	err := r.client.SetAddresses(ctx, t.ref, t.seen, t.want.Addresses)
	if err == nil {
		m.written, m.writtenAt = slices.Clone(t.want.Addresses), time.Now()
		if m.repairs++; !repair {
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

// sent notes the answer to a write. Whether it took effect or found the object
// changed, the next step is to see the object's next version.
func (m *addressMemory) sent(t task, err error) error {
	if err != nil && !errors.Is(err, kube.ErrOutdated) {
		return err
	}
	m.spent, m.sentAt = t.seen.Version, time.Now()
	return errWaiting
}

func repairPause(repairs int) time.Duration {
	if repairs == 0 {
		return 0
	}
	return min(firstRepairPause<<min(repairs-1, 16), lastRepairPause)
}
