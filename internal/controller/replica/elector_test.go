package replica_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/source/kube"
	syncer "github.com/edgesync/edgesync/sync"
)

// These tests run on a fake clock, so their times are exact. The whole-program
// tests use real API servers.

// server keeps one Lease, with an API server's compare-and-set.
type server struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
}

func (s *server) get() *coordinationv1.Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lease
}

func (s *server) set(lease *coordinationv1.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease = lease
}

// candidate is one process, and its way to the server.
type candidate struct {
	*server
	fence replica.Fence
	// cut makes its requests hang, and deaf makes its writes seem to fail.
	cut, deaf, unfit atomic.Bool
	// noEdgeLB cuts it off from Edge-LB.
	noEdgeLB atomic.Bool
	role     atomic.Pointer[replica.Role]
	reopened atomic.Int32
	stop     func()
}

func (r *candidate) String() string { return "ns/lease" }

func (r *candidate) reach(ctx context.Context) error {
	if r.cut.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (r *candidate) Read(ctx context.Context) (*coordinationv1.Lease, error) {
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	if lease := r.get(); lease != nil {
		return lease.DeepCopy(), nil
	}
	return new(coordinationv1.Lease), nil
}

func (r *candidate) Write(ctx context.Context, next *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lease == nil && next.ResourceVersion != "" || r.lease != nil && r.lease.ResourceVersion != next.ResourceVersion {
		return nil, kube.ErrOvertaken
	}
	r.version++
	r.lease = next.DeepCopy()
	r.lease.ResourceVersion = strconv.Itoa(r.version)
	if r.deaf.Swap(false) {
		return nil, errors.New("the answer was lost")
	}
	return r.lease.DeepCopy(), nil
}

func (s *server) start(t *testing.T, identity, store, settings string) *candidate {
	r := &candidate{server: s}
	elector := replica.NewElector(replica.ElectorConfig{
		Lease: r, Identity: identity, Store: store, Settings: settings, Duration: replica.DefaultDuration, Fence: &r.fence,
		Unfit: func() error {
			if r.unfit.Load() {
				return errors.New("the disk is full")
			}
			return nil
		},
		Reach: func() gate.Reach {
			if r.noEdgeLB.Load() {
				return gate.CutOff
			}
			return gate.Reached
		},
		OnChange: func(s replica.Role) { r.role.Store(&s) },
		OnReopen: func() { r.reopened.Add(1) },
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { elector.Run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	t.Cleanup(r.stop)
	synctest.Wait()
	return r
}

const tick = 50 * time.Millisecond

// until returns how long it takes for a fence to be open, or closed.
func (r *candidate) until(t *testing.T, open bool) time.Duration {
	t.Helper()
	began := time.Now()
	for r.fence.Open() != open {
		time.Sleep(tick)
		if time.Since(began) > time.Minute {
			t.Fatalf("the fence never came to be open: %t", open)
		}
	}
	return time.Since(began)
}

// pair runs a test with a leader and a standby that have settled.
func pair(t *testing.T, test func(t *testing.T, s *server, a, b *candidate)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		a, b := s.start(t, "a", "store-a", ""), s.start(t, "b", "store-b", "")
		time.Sleep(time.Minute + tick/2)
		if got := *b.role.Load(); !a.fence.Open() || b.fence.Open() || got != (replica.Role{Holder: "a"}) {
			t.Fatalf("open: a %t, b %t; b stands at %+v", a.fence.Open(), b.fence.Open(), got)
		}
		test(t, s, a, b)
	})
}

func TestCutOffLeaderStopsInTimeForItsLastWriteToLand(t *testing.T) {
	pair(t, func(t *testing.T, _ *server, a, b *candidate) {
		term := a.role.Load().Term
		a.cut.Store(true)
		closed := a.until(t, false)
		gap := b.until(t, true)
		if gap < syncer.LateWrite-tick || closed+gap > 17*time.Second {
			t.Errorf("a wrote for %s more, and b began %s after that", closed, gap)
		}
		if term.Err() == nil {
			t.Error("a's term has not ended")
		}
		a.cut.Store(false)
		time.Sleep(time.Minute)
		if got := *a.role.Load(); a.fence.Open() || got != (replica.Role{Holder: "b"}) {
			t.Errorf("a stands at %+v, want b's standby", got)
		}
	})
}

func TestShortOutagePausesWritesAndKeepsTheTerm(t *testing.T) {
	pair(t, func(t *testing.T, _ *server, a, _ *candidate) {
		term := a.role.Load().Term
		a.cut.Store(true)
		a.until(t, false)
		a.cut.Store(false)
		a.until(t, true)
		if term.Err() != nil || a.reopened.Load() != 1 {
			t.Errorf("the term: %v; told of %d reopenings, want 1", term.Err(), a.reopened.Load())
		}
	})
}

func TestRenewalThatSeemedToFailKeepsTheTerm(t *testing.T) {
	pair(t, func(t *testing.T, _ *server, a, _ *candidate) {
		term := a.role.Load().Term
		a.deaf.Store(true)
		time.Sleep(time.Minute)
		if term.Err() != nil {
			t.Error("the term has ended")
		}
	})
}

func TestLeaseIsHandedOver(t *testing.T) {
	for name, leave := range map[string]func(*candidate){
		"on a stop":           func(a *candidate) { a.stop() },
		"by an unfit replica": func(a *candidate) { a.unfit.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			pair(t, func(t *testing.T, _ *server, a, b *candidate) {
				leave(a)
				a.until(t, false)
				if took := b.until(t, true); took > time.Second+tick {
					t.Errorf("b leads after %s", took)
				}
			})
		})
	}
}

func TestLeaseGoesOnlyToAReplicaThatReachesEdgeLB(t *testing.T) {
	pair(t, func(t *testing.T, s *server, a, b *candidate) {
		c := s.start(t, "c", "store-c", "")
		term := a.role.Load().Term
		for _, r := range []*candidate{a, b, c} {
			r.noEdgeLB.Store(true)
		}
		time.Sleep(time.Hour)
		if term.Err() != nil {
			t.Fatal("a's term has ended, although nobody reaches Edge-LB")
		}

		// A write without an answer makes the successor wait.
		_ = a.send(http.MethodPut, func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
		c.noEdgeLB.Store(false)
		if took := c.until(t, true); took > replica.DefaultDuration {
			t.Errorf("c leads after %s", took)
		}
		a.noEdgeLB.Store(false)
		time.Sleep(time.Hour)
		if got := *s.get().Spec.LeaseTransitions; got != 2 || !c.fence.Open() {
			t.Errorf("the Lease has had %d holders; c leads: %t", got, c.fence.Open())
		}
	})
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (r *candidate) send(method string, server transport) error {
	req, err := http.NewRequestWithContext(context.Background(), method, "http://edgelb.test/", io.NopCloser(strings.NewReader("{}")))
	if err != nil {
		return err
	}
	resp, err := r.fence.Guard(&http.Client{Transport: server}).Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func accept(r *http.Request) (*http.Response, error) {
	_, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestHandoverWaitsForAWriteThatGotNoAnswer(t *testing.T) {
	status := func(code int) transport {
		return func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: code, Body: http.NoBody}, nil
		}
	}
	for name, c := range map[string]struct {
		answer transport
		wait   time.Duration
	}{
		"a broken connection": {func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }, syncer.LateWrite},
		"a proxy's 502":       {status(http.StatusBadGateway), syncer.LateWrite},
		"a proxy's 504":       {status(http.StatusGatewayTimeout), syncer.LateWrite},
		"Edge-LB's own 500":   {status(http.StatusInternalServerError), 0},
	} {
		t.Run(name, func(t *testing.T) {
			pair(t, func(t *testing.T, _ *server, a, b *candidate) {
				if err := a.send(http.MethodPut, c.answer); errors.Is(err, replica.ErrFenced) {
					t.Fatal(err)
				}
				a.stop()
				if took := b.until(t, true); took < c.wait || took > c.wait+2*time.Second {
					t.Errorf("b leads after %s", took)
				}
			})
		})
	}
}

func TestFenceStopsWrites(t *testing.T) {
	pair(t, func(t *testing.T, _ *server, a, b *candidate) {
		if err := errors.Join(a.send(http.MethodPut, accept), b.send(http.MethodGet, accept)); err != nil {
			t.Errorf("the leader's write and the standby's read: %v", err)
		}
		if err := b.send(http.MethodDelete, accept); !errors.Is(err, replica.ErrFenced) {
			t.Errorf("the standby's write: %v", err)
		}

		a.cut.Store(true)
		slow, hung := make(chan error), make(chan error)
		go func() {
			slow <- a.send(http.MethodPut, func(r *http.Request) (*http.Response, error) {
				time.Sleep(6 * time.Second)
				return accept(r)
			})
		}()
		go func() {
			hung <- a.send(http.MethodPut, func(r *http.Request) (*http.Response, error) {
				<-r.Context().Done()
				return nil, context.Cause(r.Context())
			})
		}()
		if err := <-slow; !errors.Is(err, replica.ErrFenced) {
			t.Errorf("a write that was slow to go out: %v", err)
		}
		if err := <-hung; !errors.Is(err, replica.ErrFenced) || b.fence.Open() {
			t.Errorf("a write in flight: %v; b leads by then: %t", err, b.fence.Open())
		}
	})
}

func TestOnlyTheSameStoreAndIdentityTakeALeaseBack(t *testing.T) {
	for _, c := range []struct {
		identity, store string
		atOnce          bool
	}{{"a", "store-a", true}, {"a", "other", false}, {"other", "store-a", false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			pair(t, func(t *testing.T, s *server, a, b *candidate) {
				b.stop()
				a.cut.Store(true) // as good as dead
				if took := s.start(t, c.identity, c.store, "").until(t, true); c.atOnce && took != 0 || !c.atOnce && took < replica.DefaultDuration {
					t.Errorf("it leads after %s", took)
				}
			})
		})
	}
}

func TestStandbyReportsWhatIsWrongWithTheLeader(t *testing.T) {
	for want, c := range map[string]struct{ identity, settings string }{"--pod-name": {"a", ""}, "other settings": {"c", "changed"}} {
		t.Run(want, func(t *testing.T) {
			pair(t, func(t *testing.T, s *server, _, _ *candidate) {
				other := s.start(t, c.identity, "store-c", c.settings)
				time.Sleep(time.Minute)
				if got := other.role.Load(); other.fence.Open() || !strings.Contains(got.Fault, want) {
					t.Errorf("it stands at %+v", got)
				}
			})
		})
	}
}

func TestDeletedOrRestoredLeaseIsNotFree(t *testing.T) {
	released := &coordinationv1.Lease{}
	released.ResourceVersion = "old"
	for name, lease := range map[string]*coordinationv1.Lease{"deleted": nil, "restored to when nobody held it": released} {
		t.Run(name, func(t *testing.T) {
			pair(t, func(t *testing.T, s *server, a, b *candidate) {
				a.cut.Store(true)
				s.set(lease)
				if gap := b.until(t, true); gap < replica.DefaultDuration {
					t.Errorf("b leads after %s", gap)
				}
			})
		})
	}
}

func TestLeaderPutsADeletedLeaseBack(t *testing.T) {
	pair(t, func(t *testing.T, s *server, a, b *candidate) {
		term := a.role.Load().Term
		s.set(nil)
		time.Sleep(time.Minute)
		if term.Err() != nil || b.fence.Open() {
			t.Errorf("a's term: %v; b leads: %t", term.Err(), b.fence.Open())
		}
	})
}

func TestCopyOfAFolderHasAnotherStoreID(t *testing.T) {
	dir, copied := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	id := replica.StoreID(dir)
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	if again, other := replica.StoreID(dir), replica.StoreID(copied); again != id || other == id {
		t.Errorf("the folder is %s and then %s, and its copy %s", id, again, other)
	}
}
