package status

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

var problemA, problemB = events.Problem{Reason: "A", Message: "one"}, events.Problem{Reason: "B", Message: "two"}

func (b *bench) ListEvents(context.Context, fields.Selector) (all []corev1.Event, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups++
	for _, event := range b.standing {
		all = append(all, *event)
	}
	return all, b.cleanupRefusal
}

func (b *bench) DeleteEvent(_ context.Context, _, name string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups++
	if b.cleanupRefusal == nil {
		delete(b.standing, name)
	}
	return b.cleanupRefusal
}

func (b *bench) expectStanding(want ...string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	var got []string
	for _, event := range b.standing {
		got = append(got, event.Type+" "+event.Reason)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		b.t.Fatalf("the cluster has the Events %q, want %q", got, want)
	}
}

// inherit adds the Warning that another process wrote for a class. It needs the lock.
func (b *bench) inherit(class string, problem events.Problem) {
	other := &Reporter{config: reporterConfig{Class: class}}
	event := other.newEvent(task{ref: b.ref, seen: b.cached}, corev1.EventTypeWarning, problem)
	event.Name = other.problemEventName(event)
	b.standing[event.Name] = event
}

func TestEventIsDeletedWhenItsProblemEnds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*bench)
		want   []string
	}{
		"one is mended":           {func(b *bench) { b.want = setting(nil, problemB) }, []string{"Warning B"}},
		"the object is not ours":  {func(b *bench) { b.want = new(model.Status) }, nil},
		"the object is deleted":   {func(b *bench) { b.gone = true }, nil},
		"the object is made anew": {func(b *bench) { b.cached.UID = "u2" }, []string{"Warning A", "Warning B"}},
		"another replica leads":   {func(b *bench) { b.want = nil }, []string{"Warning A", "Warning B"}},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				b.do(time.Minute, func() { b.want = setting(nil, problemA, problemB) })
				b.do(0, func() { c.change(b) })
				b.expectStanding(c.want...)
			})
		})
	}
}

func TestSweepDeletesOnlyOurEventsOfEndedProblems(t *testing.T) {
	onBench(t, func(b *bench) {
		b.reporter.Sweep()
		b.do(sweepDelay/2, func() {
			b.want = setting(nil)
			b.inherit("", problemA)
			b.inherit("", problemB)
			b.inherit("internal", events.Problem{Reason: "C"})
		})
		// The first plan finds it again.
		b.do(0, func() { b.want = setting(nil, problemB) })
		b.expectStanding("Warning A", "Warning B", "Warning C")
		b.do(sweepDelay, func() {})
		b.expectStanding("Warning B", "Warning C")
		b.expectEvents(1)
	})
}

func TestSweepRestoresAnEventThatAnotherLeaderDeleted(t *testing.T) {
	onBench(t, func(b *bench) {
		b.do(time.Minute, func() { b.want = setting(nil, problemA) })
		b.reporter.Sweep()
		b.do(time.Minute, func() { clear(b.standing) })
		b.expectStanding("Warning A")
	})
}

func TestNoticeIsANormalEventThatReplacesTheOldWarning(t *testing.T) {
	onBench(t, func(b *bench) {
		notice := model.NoDefaultBackendSpecified.Problem(web, "none")
		b.reporter.Sweep()
		b.do(time.Minute, func() {
			b.inherit("", notice)
			b.want = setting(nil, notice)
		})
		b.expectStanding("Normal NoDefaultBackendSpecified")
	})
}

func TestFailedCleanupIsRetried(t *testing.T) {
	onBench(t, func(b *bench) {
		b.do(time.Minute, func() { b.want = setting(nil, problemA) })
		b.reporter.Sweep()
		b.do(time.Minute, func() {
			b.inherit("", problemB)
			b.cleanupRefusal, b.want = errors.New("timeout"), setting(nil)
		})
		b.expectStanding("Warning A", "Warning B")
		b.do(time.Minute, func() { b.cleanupRefusal = nil })
		b.expectStanding()
	})
}

func TestForbiddenCleanupIsNotRetried(t *testing.T) {
	onBench(t, func(b *bench) {
		b.reporter.Sweep()
		b.do(time.Minute, func() {
			b.cleanupRefusal = apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("no right"))
			b.want = setting(nil, problemA)
		})
		b.do(time.Hour, func() { b.want = setting(nil, problemB) })
		b.expectStanding("Warning A", "Warning B")
		if b.cleanups != 2 {
			t.Errorf("%d requests, want one list and one deletion", b.cleanups)
		}
	})
}
