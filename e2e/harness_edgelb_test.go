package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// In these helpers a URL is "http://HOST/PATH", "https://HOST/PATH" or
// "tcp://:PORT", and want is a Service's label or, for an answer of HAProxy's
// own, a status such as "503".

// waitAnswer waits until a request through a pool gets that answer.
func (e *env) waitAnswer(pool, url, want string, headers ...string) (got world.Answer) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%s to answer %.200q in pool %q", want, url, pool), func(ctx context.Context) (err error) {
		if got, err = e.Request(ctx, pool, url, headers...); err == nil && got.String() != want {
			return fmt.Errorf("%s answers", got)
		}
		return err
	})
	return got
}

// checkAnswer requires that answer at the first try, once HAProxy runs what is
// stored. It is for what must not have changed.
func (e *env) checkAnswer(pool, url, want string, headers ...string) {
	e.t.Helper()
	e.must(func(ctx context.Context) error {
		if err := e.EdgeLB.Settle(ctx); err != nil {
			return err
		}
		if got, err := e.Request(ctx, pool, url, headers...); err != nil {
			e.t.Errorf("%.200q in pool %q: %v, want an answer from %s", url, pool, err, want)
		} else if got.String() != want {
			e.t.Errorf("%.200q in pool %q is answered by %s, want %s", url, pool, got, want)
		}
		return nil
	})
}

// waitPools waits until Edge-LB has just these pools.
func (e *env) waitPools(want ...string) {
	e.t.Helper()
	want = slices.Sorted(slices.Values(want))
	e.eventually(fmt.Sprintf("pools %q", want), func(context.Context) error {
		if got := e.EdgeLB.PoolNames(); !slices.Equal(got, want) {
			return fmt.Errorf("there are %q", got)
		}
		return nil
	})
}

// putPool creates or replaces a pool as an operator would.
func (e *env) putPool(doc string) {
	e.t.Helper()
	if err := e.EdgeLB.Put([]byte(doc)); err != nil {
		e.t.Fatalf("put pool: %v", err)
	}
}

// pool returns the stored document of a pool that has to exist.
func (e *env) pool(name string) string {
	e.t.Helper()
	doc, exists := e.EdgeLB.Pool(name)
	if !exists {
		e.t.Fatalf("there is no pool %q", name)
	}
	return string(doc)
}

// poolAddresses waits for a pool's metadata, and returns what by default belongs
// in the status of an object in it that has no cloud load balancer.
func (e *env) poolAddresses(pool string) []string {
	e.t.Helper()
	private, public := e.instanceAddresses(pool)
	if role := e.livePool(pool).Role; role == "" || role == "slave_public" {
		return public
	}
	return private
}

// instanceAddresses waits for a pool's metadata, and returns its addresses, sorted.
func (e *env) instanceAddresses(pool string) (private, public []string) {
	e.t.Helper()
	e.eventually("the metadata of pool "+pool, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.EdgeLB.URL()+"/v2/pools/"+pool+"/metadata", nil)
		if err != nil {
			return err
		}
		resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		var metadata struct {
			Stats []struct{ Private, Public []string }
		}
		if err := json.NewDecoder(resp.Body).Decode(&metadata); err != nil || len(metadata.Stats) == 0 {
			return fmt.Errorf("status %d and no endpoints", resp.StatusCode)
		}
		for _, end := range metadata.Stats {
			private, public = append(private, end.Private...), append(public, end.Public...)
		}
		slices.Sort(private)
		slices.Sort(public)
		return nil
	})
	return slices.Compact(private), slices.Compact(public)
}

// requests counts the calls of Edge-LB's API with this method and path.
func (e *env) requests(method, path string) int {
	return len(slices.DeleteFunc(e.EdgeLB.Requests(), func(r standin.Request) bool { return r.Method != method || r.Path != path }))
}

// waitRequests waits for n more calls with this method and path.
func (e *env) waitRequests(n int, method, path string) {
	e.t.Helper()
	want := e.requests(method, path) + n
	e.eventually(fmt.Sprintf("%d more of %s %s", n, method, path), func(context.Context) error {
		if got := e.requests(method, path); got < want {
			return fmt.Errorf("%d are missing", want-got)
		}
		return nil
	})
}

// quickResync is the flag for a test that calls waitResyncs.
const quickResync = "--resync-period=1s"

// waitResyncs waits until the daemon has been through a whole resync that began
// after the call, and is idle. It has then had its chance to write.
func (e *env) waitResyncs() {
	e.t.Helper()
	e.waitRequests(2, http.MethodGet, "/v2/pools")
	e.waitIdle()
}

// noWrites returns a check that Edge-LB has been sent no write since this call.
func (e *env) noWrites() (check func(when string)) {
	before := len(e.EdgeLB.Writes())
	return func(when string) {
		e.t.Helper()
		for _, w := range e.EdgeLB.Writes()[before:] {
			e.t.Errorf("%s, the daemon sent %s of pool %q: %s", when, w.Method, w.Pool, w.Body)
		}
	}
}
