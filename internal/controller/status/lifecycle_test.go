package status

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

func (b *bench) KeepsConditions() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.dropped
}

func (b *bench) SetConditions(_ context.Context, _ events.Ref, seen kube.Status, conditions []metav1.Condition, addrs *[]model.Address) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempts++
	if seen.Version != b.stored.Version {
		return kube.ErrOutdated
	}
	b.dropped = b.dropsConditions
	if !b.dropped {
		b.stored.Conditions = conditions
	}
	switch {
	case addrs != nil:
		b.store(*addrs)
	case !b.dropped:
		b.store(b.stored.Addresses)
	}
	if b.dropped {
		return kube.ErrNoConditions
	}
	return nil
}

func (b *bench) SetFinalizer(_ context.Context, _ events.Ref, _ kube.Status, present bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempts++
	b.stored.Finalizers = nil
	if present {
		b.stored.Finalizers = []string{kube.Finalizer}
	}
	b.store(b.stored.Addresses)
	return nil
}

func (b *bench) expectConditions(want string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	var got []string
	for _, c := range b.stored.Conditions {
		got = append(got, c.Type+"="+string(c.Status))
	}
	if fmt.Sprint(got) != want {
		b.t.Fatalf("the conditions are %v, want %s", got, want)
	}
}

func progressing(state events.RolloutState, at time.Time) *model.Status {
	s := setting(ours)
	s.Owned, s.PoolsListed, s.Progress = true, true, model.Progress{State: state, Revision: "abc", Published: at}
	return s
}

func TestConditionsFollowProgressAndLeaveOthers(t *testing.T) {
	onBench(t, func(b *bench) {
		b.ref.Kind = events.KindService
		at := time.Now()
		b.do(time.Hour, func() {
			b.stored.Conditions = []metav1.Condition{{Type: "Mesh", Status: metav1.ConditionTrue, Reason: "Joined"}}
			b.want = progressing(events.Published, at)
			b.store(nil)
		})
		b.expectConditions("[Mesh=True Published=True InSync=Unknown Tainted=False]")
		b.expect(ours, 1)

		b.do(time.Hour, func() { b.want = progressing(events.InSync, at) })
		b.expectConditions("[Mesh=True Published=True InSync=True Tainted=False]")
		b.do(time.Hour, func() {})
		b.expect(ours, 2)

		b.do(time.Hour, func() { b.want.Progress.State, b.want.Progress.Behind = events.Tainted, "refused" })
		b.expectConditions("[Mesh=True Published=False InSync=False Tainted=True]")

		b.do(time.Hour, func() { b.want = &model.Status{PoolsListed: true, Write: model.WithdrawAddresses, Addresses: ours} })
		b.expectConditions("[Mesh=True]")
		b.expect(nil, 5)
	})
}

func TestServerThatDropsConditionsIsNotFought(t *testing.T) {
	onBench(t, func(b *bench) {
		b.ref.Kind = events.KindService
		b.do(time.Second, func() {
			b.dropsConditions, b.want = true, progressing(events.InSync, time.Now())
			b.store(ours)
		})
		b.expect(ours, 1)
		b.do(time.Second, func() { b.want.Addresses = theirs })
		b.expect(theirs, 2)
		b.do(time.Hour, func() {})
		b.expect(theirs, 2)
	})
}

func TestNormalEventsComeOnceForEachChange(t *testing.T) {
	onBench(t, func(b *bench) {
		b.do(time.Minute, func() { b.want = progressing(events.InSync, time.Now().Add(-time.Hour)) })
		b.expectEvents(0) // it is from before the start

		at := time.Now()
		for _, state := range []events.RolloutState{events.Published, events.InSync, events.Unreachable, events.InSync} {
			b.do(time.Hour, func() { b.want = progressing(state, at) })
		}
		b.do(time.Hour, func() {
			b.want = progressing(events.InSync, time.Now())
			b.want.Progress.Behind = "its pool is pinned"
		})
		b.do(time.Hour, func() { b.want.Progress.Behind = "" })
		var got []string
		for _, e := range b.recorded {
			got = append(got, e.Type+" "+e.Reason)
		}
		if want := []string{"Normal Published", "Normal InSync"}; !slices.Equal(got, want) {
			t.Errorf("the Events are %q, want %q", got, want)
		}
	})
}

func TestWhoHasTheFinalizer(t *testing.T) {
	for name, c := range map[string]struct {
		option, had, terminating bool
		status                   model.Status
		want                     bool
	}{
		"one with entries gets it":             {option: true, status: model.Status{PoolsListed: true, Owned: true, HasEntries: true}, want: true},
		"not without the option":               {status: model.Status{PoolsListed: true, Owned: true, HasEntries: true}},
		"not one without entries":              {option: true, status: model.Status{PoolsListed: true, Owned: true}},
		"not one that is going":                {option: true, terminating: true, status: model.Status{PoolsListed: true, Owned: true, HasEntries: true}},
		"it goes with the entries":             {option: true, had: true, status: model.Status{PoolsListed: true, Owned: true}},
		"it stays while the pools are unknown": {option: true, had: true, terminating: true, want: true},
		"it stays while entries do":            {had: true, terminating: true, status: model.Status{PoolsListed: true, HasEntries: true}, want: true},
		"without the option, ours keep it":     {had: true, status: model.Status{PoolsListed: true, Owned: true}, want: true},
		"without the option, others lose it":   {had: true, status: model.Status{PoolsListed: true}},
		"a copy under an old name loses it":    {had: true, status: model.Status{UID: "u0", PoolsListed: true, HasEntries: true}},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				b.do(time.Hour, func() {
					b.reporter.config.Finalizers, b.want, b.stored.Terminating = c.option, &c.status, c.terminating
					if c.had {
						b.stored.Finalizers = []string{kube.Finalizer}
					}
					b.store(nil)
				})
				if got := b.stored.HasFinalizer(); got != c.want || b.attempts > 1 {
					t.Errorf("having it is %v after %d writes, want %v", got, b.attempts, c.want)
				}
			})
		})
	}
}
