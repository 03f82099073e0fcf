package watch

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

// throttle answers watches, and perhaps lists, as a server's flow control does.
type throttle struct {
	lists bool

	mu      sync.Mutex
	refused []time.Time
}

func (t *throttle) refuse() *http.Response {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refused = append(t.refused, time.Now())
	return &http.Response{
		StatusCode: http.StatusTooManyRequests,
		Header:     http.Header{"Retry-After": {"2"}, "Content-Type": {"text/plain"}},
		Body:       io.NopCloser(strings.NewReader("Too many requests, please try again later.")),
	}
}

// lastPause waits for three refusals, and returns the time between the last two.
func (t *throttle) lastPause(test *testing.T) (pause time.Duration) {
	eventually(test, "it has asked again", func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		n := len(t.refused)
		if n >= 3 {
			pause = t.refused[n-1].Sub(t.refused[n-2])
		}
		return n >= 3
	})
	return pause
}

func testThrottledWatch(t *testing.T, r *rig) { testThrottle(t, r, &throttle{}, "watch") }
func testThrottledList(t *testing.T, r *rig)  { testThrottle(t, r, &throttle{lists: true}, "list") }

func testThrottle(t *testing.T, r *rig, throttled *throttle, via string) {
	crt, key := keypairtest.New(t, "shop.example")
	web := func(secrets string) string {
		return ingressYAML(r.namespace, "web", ourClass, "a", "tls: ["+secrets+"]")
	}
	r.apply(secretYAML(r.namespace, "tls", crt, key) + web("{secretName: tls}"))
	r.start()
	r.expect("added Secret/tls list", "added Ingress/web list", "fresh")
	r.stop()

	r.wire.throttle.Store(throttled)
	r.start()
	r.expect("fresh")
	lists := r.wire.lists.Load()
	r.apply(secretYAML(r.namespace, "tls", crt, "not a key") + serviceYAML(r.namespace, "db", "LoadBalancer", 0))
	r.expect("added Service/db watch")
	r.apply(web("{secretName: tls}, {secretName: missing}"))
	r.expect("changed Ingress/web watch")
	if pause := throttled.lastPause(t); pause < 2*time.Second {
		t.Errorf("it asked again after %s", pause)
	}
	if more := r.wire.lists.Load() - lists; more > 0 {
		t.Errorf("Ingresses were listed %d times more", more)
	}

	r.wire.throttle.Store(nil)
	r.expect("changed Secret/tls " + via)
}
