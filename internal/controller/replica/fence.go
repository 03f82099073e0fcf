package replica

import (
	"context"
	"errors"
	"io"
	"net/http"
	gosync "sync"
	"time"

	"github.com/edgesync/edgesync/sync"
)

// ErrFenced is why a write was not sent, or was broken off.
var ErrFenced = errors.New("this replica is not sure that it still leads")

// Fence lets writes through only while the Lease is certain to outlast them. It
// goes by the clock, not by word from the election, since after a freeze a write
// may run before the election does.
//
// The zero Fence is always open, until it is given to [NewElector]. It is safe for
// concurrent use.
type Fence struct {
	mu    gosync.Mutex
	armed bool
	// term ends when the writes in flight have to. It is nil on a standby.
	term context.Context
	// until is the last moment at which a write may be sent.
	until time.Time
	// unanswered is when a write was last sent that got no answer.
	unanswered time.Time
}

func (f *Fence) set(term context.Context, until time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.term, f.until = term, until
}

func (f *Fence) shut() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed, f.term = true, nil
}

// Open reports whether a write may be sent now.
func (f *Fence) Open() bool {
	_, open := f.pass()
	return open
}

// pass returns a nil term if there is no election.
func (f *Fence) pass() (term context.Context, open bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.armed {
		return nil, true
	}
	return f.term, f.term != nil && !passed(f.until)
}

// passed asks both clocks. The monotonic one may stand still while a virtual
// machine is paused, and the wall clock can be set back.
func passed(t time.Time) bool {
	now := time.Now()
	return !now.Before(t) || !now.Round(0).Before(t.Round(0))
}

func (f *Fence) noteUnanswered() {
	f.mu.Lock()
	defer f.mu.Unlock()
	// It may have been sent as late as the fence was open.
	f.unanswered = time.Now()
	if f.term != nil && f.until.Before(f.unanswered) {
		f.unanswered = f.until
	}
}

// doubt returns how much longer a write that got no answer may take effect.
func (f *Fence) doubt() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return max(0, time.Until(f.unanswered.Add(sync.LateWrite)))
}

// Guard returns a copy of client whose writes have to pass the fence, and are
// broken off when this replica stops leading.
func (f *Fence) Guard(client *http.Client) *http.Client {
	guarded := *client
	if guarded.Transport == nil {
		guarded.Transport = http.DefaultTransport
	}
	guarded.Transport = fencedTransport{f, guarded.Transport}
	return &guarded
}

type fencedTransport struct {
	fence *Fence
	next  http.RoundTripper
}

func (t fencedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	term, open := t.fence.pass()
	switch {
	case req.Method == http.MethodGet, open && term == nil:
		return t.next.RoundTrip(req)
	case !open:
		if req.Body != nil {
			_ = req.Body.Close() // as a RoundTripper must
		}
		return nil, ErrFenced
	}

	ctx, cancel := context.WithCancelCause(req.Context())
	stop := context.AfterFunc(term, func() { cancel(ErrFenced) })
	finish := func() { stop(); cancel(nil) }
	req = req.WithContext(ctx)
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = fencedBody{req.Body, t.fence, term}
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		finish()
		t.fence.noteUnanswered()
		return nil, err
	}
	if resp.StatusCode > http.StatusInternalServerError {
		t.fence.noteUnanswered() // a proxy has given up, but Edge-LB may not have
	}
	resp.Body = finishingBody{resp.Body, finish}
	return resp, nil
}

// fencedBody asks the fence again as a request goes out, which a dial, a
// handshake or a freeze may have put off. A document cut short is not stored.
type fencedBody struct {
	io.ReadCloser
	fence *Fence
	term  context.Context
}

func (b fencedBody) Read(p []byte) (int, error) {
	if term, open := b.fence.pass(); !open || term != b.term {
		return 0, ErrFenced
	}
	return b.ReadCloser.Read(p)
}

type finishingBody struct {
	io.ReadCloser
	finish func()
}

func (b finishingBody) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}
