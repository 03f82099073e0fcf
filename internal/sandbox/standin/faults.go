package standin

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
)

// A Fault replaces the answer to some requests.
type Fault struct {
	// Method, Pool and Path select the requests; an empty one matches any.
	// Pool also matches the routes below a pool, such as /metadata.
	Method, Pool, Path string
	// Times is how many requests are affected. Zero means one, and a negative
	// number all of them until the fault is lifted.
	Times int

	// Status defaults to 500. With no ContentType and no Body, the answer is
	// Edge-LB's JSON error; a Body alone is sent as text.
	Status      int
	ContentType string
	Body        string
	// Drop closes the connection instead of answering.
	Drop bool
	// Hang holds the request until the client gives up or the fault is lifted,
	// and then closes the connection.
	Hang bool
	// AfterEffect serves the request first, so that a write takes effect.
	AfterEffect bool
}

type fault struct {
	Fault
	left   int
	lifted chan struct{}
}

type hooks struct {
	request func(Request)
	stored  func(Write)
	refuse  func(doc []byte) error
}

// Inject adds a fault and returns a function that lifts it. Where several
// match a request, the oldest applies.
func (s *Server) Inject(f Fault) (lift func()) {
	active := &fault{Fault: f, left: cmp.Or(f.Times, 1), lifted: make(chan struct{})}
	s.locked(func() { s.faults = append(s.faults, active) })
	return sync.OnceFunc(func() {
		s.locked(func() {
			s.faults = slices.DeleteFunc(s.faults, func(f *fault) bool { return f == active })
		})
		close(active.lifted)
	})
}

// SetOutage makes every route answer 503 in text, as Admin Router does while
// the API server is down. Pools go on serving, and no Fault is used up.
func (s *Server) SetOutage(down bool) { s.locked(func() { s.outage = down }) }

// OnRequest sets the function that is called before each request is served,
// which waits for it. Calls may overlap. Nil removes it.
func (s *Server) OnRequest(hook func(Request)) { s.locked(func() { s.hooks.request = hook }) }

// OnStored sets the function that is called when a POST, PUT or DELETE has
// taken effect and is not yet answered. It runs under the write lock, so it
// may use Put and Delete but must not write through the API. Nil removes it.
func (s *Server) OnStored(hook func(Write)) { s.locked(func() { s.hooks.stored = hook }) }

// RefuseWrites sets a further validation rule for POST and PUT. It sees the
// document as it would be stored, and its error becomes a 400. Nil removes it.
func (s *Server) RefuseWrites(hook func(doc []byte) error) {
	s.locked(func() { s.hooks.refuse = hook })
}

func (s *Server) currentHooks() hooks {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hooks
}

// takeFault uses up one occurrence of the fault that applies to r, if any.
func (s *Server) takeFault(r Request) *fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outage {
		return &fault{Fault: Fault{Status: http.StatusServiceUnavailable, Body: "Edge-LB is unavailable\n"}}
	}
	for i, f := range s.faults {
		if cmp.Or(f.Method, r.Method) != r.Method || cmp.Or(f.Pool, r.Pool) != r.Pool || cmp.Or(f.Path, r.Path) != r.Path {
			continue
		}
		f.left--
		if f.left == 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		return f
	}
	return nil
}

func (f *fault) reply() reply {
	const message = "injected fault"
	status := cmp.Or(f.Status, http.StatusInternalServerError)
	switch {
	case f.Drop || f.Hang:
		return reply{message: message}
	case f.ContentType == "" && f.Body == "":
		return errorf(status, message).reply()
	}
	return reply{status: status, contentType: cmp.Or(f.ContentType, mediaText), body: []byte(f.Body), message: message}
}
