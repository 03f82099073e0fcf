package companions

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// rig is a cluster that counts its writes, and a log that never hears of them.
type rig struct {
	*Reconciler
	sync.Mutex
	desired          companion.Desired
	mayWrite, mayAct bool
	refusal          error
	puts, removals   int
	stored           map[events.Ref]kube.LiveBook
}

var (
	web  = events.Ref{Kind: events.KindService, Namespace: "ns", Name: "web"}
	twin = events.Object{Ref: companion.TwinRef(web, ""), Service: &events.Service{Companion: &events.Companion{Role: events.CompanionTwin, Parent: "web"}}}
)

func locked[T any](r *rig, f func() T) func() T {
	return func() T {
		r.Lock()
		defer r.Unlock()
		return f()
	}
}

func (r *rig) PutService(context.Context, *events.Object) (bool, error) {
	return true, locked(r, func() error { r.puts++; return r.refusal })()
}

func (r *rig) RemoveService(context.Context, *events.Object) error {
	return locked(r, func() error { r.removals++; r.desired.Unused = nil; return nil })()
}

func (r *rig) Books(context.Context) (map[events.Ref]kube.LiveBook, error) {
	return locked(r, func() map[events.Ref]kube.LiveBook { return maps.Clone(r.stored) })(), nil
}

func (r *rig) PutBook(_ context.Context, want *companion.Book) (kube.LiveBook, error) {
	return locked(r, func() kube.LiveBook {
		r.puts++
		r.stored[want.Ref] = kube.LiveBook{Companion: want.Companion, Data: want.Data(r.stored[want.Ref].Data)}
		return r.stored[want.Ref]
	})(), nil
}

func (r *rig) DeleteCompanion(_ context.Context, ref events.Ref, _, _ string) error {
	return locked(r, func() error { delete(r.stored, ref); return nil })()
}

func start(t *testing.T) *rig {
	r := &rig{stored: map[events.Ref]kube.LiveBook{}}
	r.Reconciler = newReconciler(parts{
		Client: r, Resync: time.Minute, OnProblems: func(...events.Ref) {},
		Desired:  locked(r, func() companion.Desired { return r.desired }),
		MayWrite: locked(r, func() bool { return r.mayWrite }),
		MayAct:   locked(r, func() bool { return r.mayWrite && r.mayAct }),
	})
	go r.Run(t.Context()) //nolint:errcheck // it returns nil, and the bubble waits for it
	return r
}

// after makes a change and lets that much time pass.
func (r *rig) after(d time.Duration, change func()) {
	r.Lock()
	change()
	r.Unlock()
	r.wake()
	time.Sleep(d)
	synctest.Wait()
}

func TestWritesWaitForTheGateAndDeletionsForThePools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, old := start(t), &events.Object{Ref: companion.PodRef(web, 4)}
		r.after(time.Hour, func() {
			r.desired = companion.Desired{Services: []companion.DesiredService{{Object: twin}}, Unused: []*events.Object{old}}
		})
		if r.puts+r.removals > 0 {
			t.Fatal("it wrote while the gate was shut")
		}
		r.after(time.Hour, func() { r.mayWrite = true })
		if r.puts == 0 || r.removals > 0 {
			t.Fatalf("%d writes and %d deletions before the pools were read", r.puts, r.removals)
		}
		r.after(deleteDelay-time.Second, func() { r.mayAct = true })
		r.after(0, func() { r.desired.Unused = nil })
		r.after(deleteDelay-time.Second, func() { r.desired.Unused = []*events.Object{old} })
		if r.removals > 0 {
			t.Fatal("it deleted a Service that was in use a moment ago")
		}
		r.after(time.Second, func() {})
		if r.removals != 1 {
			t.Fatalf("%d deletions, want 1", r.removals)
		}
	})
}

func TestATwinsPortLingersLikeAService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		r.after(time.Hour, func() {
			r.mayWrite, r.desired.Services = true, []companion.DesiredService{{Object: twin, Narrows: true}}
		})
		r.after(deleteDelay-time.Second, func() { r.mayAct = true })
		if r.puts > 0 {
			t.Fatal("it took away a port that may have been in use a moment ago")
		}
		r.after(time.Second, func() {})
		if r.puts != 1 {
			t.Fatalf("%d writes, want 1", r.puts)
		}
	})
}

func TestARefusalBacksOffIsToldAndHoldsNoPoolUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, lacking := start(t), []events.Ref{twin.Ref}
		if !r.Awaits("edge", lacking) {
			t.Error("a pool does not wait for a twin that is on its way")
		}
		r.after(0, func() {
			r.mayWrite, r.refusal = true, errors.New("exceeded quota")
			r.desired.Services = []companion.DesiredService{{Object: twin, Concerned: []events.Ref{web}}}
		})
		if p := r.Problems(web); len(p) != 1 || p[0].Reason != "CompanionFailed" || r.Awaits("edge", lacking) {
			t.Errorf("the problems are %v, or the pool still waits", p)
		}
		for range 600 {
			r.after(100*time.Millisecond, func() {})
		}
		if r.puts > 10 {
			t.Errorf("%d tries in a minute", r.puts)
		}
		r.after(lastRetry, func() { r.refusal = nil })
		if len(r.Problems(web)) > 0 {
			t.Errorf("the problems are still %v", r.Problems(web))
		}
		r.Awaits("edge", lacking)
		r.after(maxWait, func() {})
		if r.Awaits("edge", lacking) {
			t.Error("a pool waits without end")
		}
	})
}

func TestAWriteWaitsAnewOnlyWhileCompanionsArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, lacking := start(t), []events.Ref{twin.Ref, web}
		r.Awaits("edge", lacking)
		r.after(maxWait, func() {})
		r.Written("edge")
		if r.Awaits("edge", lacking) || r.Awaits("edge", lacking[:1]) {
			t.Error("a pool waits again although none has arrived, or longer than the limit")
		}
		r.Written("edge")
		if !r.Awaits("edge", lacking[:1]) {
			t.Error("a pool does not wait for the rest")
		}
	})
}

func TestAnAddressBookIsRepairedAndOutlastsARelaunchAndAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ref := start(t), companion.AddressesRef(web)
		book := func(address string) []companion.Book {
			return []companion.Book{{Ref: ref, Companion: events.Companion{Role: companion.AddressesRole, Parent: "web"}, Entries: map[string]string{"web-0.80": address}}}
		}
		check := func(when string, puts int) {
			t.Helper()
			if got := r.stored[ref].Data["web-0.80"]; got != "10.0.0.1:8000" || r.puts != puts {
				t.Errorf("%s it has %q after %d writes, want %d", when, got, r.puts, puts)
			}
		}
		r.after(0, func() { r.desired.ManagesBooks = true })
		r.after(time.Hour, func() { r.mayWrite, r.mayAct, r.desired.Books = true, true, book("10.0.0.1:8000") })
		check("at first", 1)
		r.after(2*time.Minute, func() { delete(r.stored, ref) })
		check("after a deletion by hand", 2)
		r.after(time.Hour, func() { r.desired.Books = book("") })
		check("during a relaunch", 2)
		r.after(time.Hour, func() { r.desired = companion.Desired{} })
		check("while companions are off", 2)
		r.after(time.Hour, func() { r.desired = companion.Desired{ManagesBooks: true, KeptParents: []events.Ref{web}} })
		check("while paused", 2)
		r.after(0, func() { r.desired.KeptParents = nil })
		if len(r.stored) > 0 {
			t.Error("it stays when it is no longer wanted")
		}
	})
}
