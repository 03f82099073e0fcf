package standin

import (
	"net/http"
	"slices"
	"time"
)

// A Request is one call of the API, whatever became of it.
type Request struct {
	Time   time.Time
	Method string
	Path   string
	// Pool is the pool concerned, if any. For POST and PUT it is the one that
	// the body names.
	Pool   string
	Header http.Header
}

// A Write is one POST, PUT or DELETE of a pool, whatever became of it. Its
// byte slices are shared and must not be changed.
type Write struct {
	Time   time.Time
	Method string
	Pool   string
	// Status is that of the answer, or 0 if there was none. Between taking
	// effect and being answered, a write shows the status of success.
	Status int
	// Message says why the write did not succeed.
	Message string
	Body    []byte
	// Applied says that the write took effect, which a failed one may have.
	Applied bool
	// Stored is the document that an applied POST or PUT left behind.
	Stored     []byte
	Relaunched bool
	// Refused says that the request itself was at fault: 400, 406, 415, 422, or
	// a null that crashed the handler. An injected Fault is no refusal.
	Refused bool
}

// Requests returns every request so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Writes returns every write so far, failed ones included, in the order in
// which they took effect or failed.
func (s *Server) Writes() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := make([]Write, len(s.writes))
	for i, w := range s.writes {
		writes[i] = *w
	}
	return writes
}

// Refused returns the writes that were refused. A correct client causes none.
func (s *Server) Refused() []Write {
	return slices.DeleteFunc(s.Writes(), func(w Write) bool { return !w.Refused })
}

// recordOutcome notes how a write is answered, before the client can learn it.
func (s *Server) recordOutcome(w *Write, answer reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Status, w.Message = answer.status, answer.message
	if !w.Applied {
		w.Time = time.Now()
		s.writes = append(s.writes, w)
	}
}
