package status

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

var (
	web    = events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: "web"}
	ours   = []model.Address{{Hostname: "lb.example"}, {IP: "127.0.0.2"}}
	theirs = []model.Address{{IP: "127.0.0.3"}}
)

// bench is an API server with one object, a watch that can lag, and a
// reporter, all under a fake clock.
type bench struct {
	t        *testing.T
	reporter *Reporter
	ref      events.Ref

	mu             sync.Mutex
	want           *model.Status
	stored, cached kube.Status
	lagging        bool
	// rival has every write overwritten at once.
	rival    bool
	refusal  error
	attempts int
	recorded []*corev1.Event
	listener func(events.Ref)
	// eventGate, unless nil, holds up every Event until it is closed.
	eventGate chan struct{}
	// dropsConditions is a server before 1.20, and dropped says that it has shown it.
	dropsConditions, dropped bool
	// gone says that the object has been deleted.
	gone bool
	// standing holds the Events that exist, by name.
	standing map[string]*corev1.Event
	// cleanups counts the lists and deletions of Events, which cleanupRefusal fails.
	cleanups       int
	cleanupRefusal error
}

func onBench(t *testing.T, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, ref: web, stored: kube.Status{UID: "u1", Version: "1"}, standing: map[string]*corev1.Event{}}
		b.cached = b.stored
		b.reporter = newReporter(b, b, reporterConfig{Status: func(events.Ref) (model.Status, bool) {
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.want == nil {
				return model.Status{}, false
			}
			return *b.want, true
		}})
		start(t, b.reporter.Run)
		synctest.Wait()
		test(b)
	})
}

// start runs something until stop is called or the test ends.
func start(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// do makes a change, enqueues the object, and lets some time pass.
func (b *bench) do(duration time.Duration, change func()) {
	b.mu.Lock()
	change()
	b.mu.Unlock()
	b.reporter.Enqueue(b.ref)
	time.Sleep(duration)
	synctest.Wait()
}

func (b *bench) expect(addrs []model.Address, attempts int) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.stored.Addresses, addrs) || b.attempts != attempts {
		b.t.Fatalf("the status holds %v after %d attempts, want %v after %d", b.stored.Addresses, b.attempts, addrs, attempts)
	}
}

func (b *bench) expectEvents(n int) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.recorded) != n {
		b.t.Fatalf("%d Events were recorded, want %d", len(b.recorded), n)
	}
}

// store needs the lock.
func (b *bench) store(addrs []model.Address) {
	version, _ := strconv.Atoi(b.stored.Version)
	b.stored.Version, b.stored.Addresses = strconv.Itoa(version+1), addrs
	if !b.lagging {
		b.cached = b.stored
		b.listener(b.ref)
	}
}

func (b *bench) SetAddresses(_ context.Context, _ events.Ref, seen kube.Status, addrs []model.Address) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempts++
	if b.refusal != nil {
		return b.refusal
	}
	if seen.Version != b.stored.Version {
		return kube.ErrOutdated
	}
	b.store(addrs)
	if b.rival {
		b.store(theirs)
	}
	return nil
}

func (b *bench) RemoveAddresses(ctx context.Context, ref events.Ref, seen kube.Status, addrs []model.Address) error {
	return b.SetAddresses(ctx, ref, seen, slices.DeleteFunc(slices.Clone(seen.Addresses), func(a model.Address) bool { return slices.Contains(addrs, a) }))
}

func (b *bench) Marked() []events.Ref { return nil }

func (b *bench) RecordEvent(_ context.Context, event *corev1.Event) error {
	b.mu.Lock()
	gate, err := b.eventGate, b.refusal
	if err == nil {
		b.recorded = append(b.recorded, event)
		b.standing[event.Name] = event
	}
	b.mu.Unlock()
	if gate != nil {
		<-gate
	}
	return err
}

func (b *bench) Resource(_ context.Context, kind events.Kind) (kube.Resource, error) {
	return kube.Resource{Kind: kind, APIVersion: kube.NetworkingV1}, nil
}

func (b *bench) Status(events.Ref) (kube.Status, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cached, !b.gone
}

func (b *bench) OnStatus(listener func(events.Ref)) func() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listener = listener
	return func() {}
}

func setting(addrs []model.Address, problems ...events.Problem) *model.Status {
	return &model.Status{Write: model.SetAddresses, Addresses: addrs, Problems: problems}
}

func TestNothingIsWrittenWithoutCause(t *testing.T) {
	for name, want := range map[string]*model.Status{
		"no status":           nil,
		"left alone":          {Write: model.LeaveAddresses, Addresses: ours},
		"already so":          setting(theirs),
		"another UID":         {UID: "u0", Write: model.SetAddresses, Addresses: ours, Problems: []events.Problem{{Reason: "Old"}}},
		"nothing to take out": {Write: model.WithdrawAddresses, Addresses: ours},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				b.do(time.Hour, func() { b.want = want; b.store(theirs) })
				b.expect(theirs, 0)
				b.expectEvents(0)
			})
		})
	}
}

func TestNoSecondWriteWhileTheFirstIsOnItsWayBack(t *testing.T) {
	onBench(t, func(b *bench) {
		b.do(time.Second, func() { b.lagging, b.want = true, setting(ours) })
		b.do(watchTimeout/2, func() {})
		b.expect(ours, 1)
		if b.reporter.Carries(web, ours) {
			t.Error("Carries is true before the watch has seen the write")
		}
		// The cache happens to show what is wanted now, but it is behind.
		b.do(time.Second, func() { b.want = setting(nil) })
		b.do(time.Second, func() { b.lagging, b.cached = false, b.stored })
		b.expect(nil, 2)
	})
}

func TestWriteThatMeetsANewerVersionIsRepeated(t *testing.T) {
	onBench(t, func(b *bench) {
		b.do(time.Second, func() { b.lagging, b.want = true, setting(ours); b.store(nil) })
		b.expect(nil, 1)
		// Nothing announces a version with the same addresses.
		b.mu.Lock()
		b.lagging, b.cached = false, b.stored
		b.mu.Unlock()
		time.Sleep(5 * time.Second)
		b.expect(ours, 2)
		if !b.reporter.Carries(web, ours[1:]) || b.reporter.Carries(web, theirs) || b.reporter.Carries(web, nil) {
			t.Error("Carries does not go by the addresses in the status")
		}
	})
}

func TestOverwrittenStatusIsRepairedWithoutAFastFight(t *testing.T) {
	onBench(t, func(b *bench) {
		b.do(0, func() { b.want = setting(ours) })
		b.do(0, func() { b.store(theirs) })
		b.expect(ours, 2)
		// Pauses of 1, 2, 4, 8 and 16 seconds fit in a minute.
		b.do(time.Minute, func() { b.rival = true; b.store(theirs) })
		b.expect(theirs, 7)
		b.do(0, func() { b.rival, b.want = false, setting(ours[:1]) })
		b.expect(ours[:1], 8)
	})
}

func TestAddressesAreWithdrawnOnce(t *testing.T) {
	onBench(t, func(b *bench) {
		b.do(time.Minute, func() {
			b.want = &model.Status{Write: model.WithdrawAddresses, Addresses: ours}
			b.store(slices.Concat(ours, theirs))
		})
		b.expect(theirs, 1)
		b.do(time.Hour, func() { b.store(ours) })
		b.expect(ours, 1)
	})
}

func TestFailuresBackOffAndRecover(t *testing.T) {
	onBench(t, func(b *bench) {
		// Tries come at 0, 0.1, 0.3, 0.7, 1.5, 3.1 and 6.3 seconds.
		b.do(10*time.Second, func() { b.refusal, b.want = errors.New("forbidden"), setting(ours, events.Problem{Reason: "A"}) })
		b.expect(nil, 7)
		b.mu.Lock()
		b.refusal = nil
		b.mu.Unlock()
		time.Sleep(lastRetry)
		b.expect(ours, 8)
		b.expectEvents(1)
	})
}

func TestEventLastsAsLongAsItsProblem(t *testing.T) {
	onBench(t, func(b *bench) {
		first, second := events.Problem{Reason: "A", Message: "one"}, events.Problem{Reason: "A", Message: "two"}
		b.do(time.Minute, func() { b.want = setting(nil, first, first) })
		b.expectEvents(1)
		b.do(time.Minute, func() { b.want = setting(nil, first, second) })
		b.expectEvents(2)
		b.do(refreshInterval, func() {})
		b.expectEvents(4)
		b.do(3*time.Hour, func() { b.want = setting(nil) })
		b.expectEvents(4)
		b.do(0, func() { b.want = setting(nil, first) })
		b.do(0, func() { b.cached.UID = "u2" })
		b.expectEvents(6)
		name := func(i int) string { return b.recorded[i].Name }
		if name(0) == name(1) || name(0) != name(2) || name(0) != name(4) || name(0) == name(5) {
			t.Errorf("names do not follow object and problem: %v", b.recorded)
		}
	})
}

func TestAddressesNeverWaitBehindEvents(t *testing.T) {
	onBench(t, func(b *bench) {
		gate := make(chan struct{})
		defer close(gate)
		b.do(0, func() { b.eventGate, b.want = gate, setting(nil, events.Problem{Reason: "A"}) })
		for i := range 100 {
			b.reporter.Enqueue(events.Ref{Kind: events.KindService, Name: strconv.Itoa(i)})
		}
		b.do(burstPause, func() {})
		b.do(0, func() { b.want = setting(ours) })
		b.expect(ours, 1)
	})
}

func TestCrowdWaitsForItsPoolsToBePlanned(t *testing.T) {
	onBench(t, func(b *bench) {
		refs := make([]events.Ref, burst)
		for i := range refs {
			refs[i] = events.Ref{Kind: events.KindService, Name: strconv.Itoa(i)}
		}
		b.reporter.Enqueue(refs...)
		synctest.Wait()
		b.do(0, func() { b.want = setting(ours) })
		b.expect(nil, 0)
		b.do(burstPause, func() {})
		b.expect(ours, 1)
	})
}

func TestEventFitsTheServersLimits(t *testing.T) {
	for shift := range 4 {
		got := eventMessage(strings.Repeat("a", shift) + "\xff\n" + strings.Repeat("😀", 300))
		if len(got) > maxMessageBytes || len(got) < maxMessageBytes-4 || !utf8.ValidString(got) || strings.Contains(got, "\n") {
			t.Errorf("message of %d bytes: %q", len(got), got)
		}
		name := eventName(&corev1.Event{InvolvedObject: corev1.ObjectReference{Name: "aaaa"[shift:] + strings.Repeat("a-a.", 62) + "a"}}, "")
		if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
			t.Errorf("name %q: %v", name, faults)
		}
	}
}
