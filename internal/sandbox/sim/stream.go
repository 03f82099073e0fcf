package sim

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// stream is the body of a watch.
type stream struct {
	server *apiServer
	kind   string
	ctx    context.Context
	cancel context.CancelFunc
	woken  chan struct{}
	ends   time.Time
	// failed is called when the client is told that the watch is lost.
	failed func()
	unread bytes.Buffer

	// The server's lock guards the rest.
	cursor int
	// One that is cut ends early, one that has expired gets a 410, and one that is
	// stalled says nothing ever again. Until heldUntil, changes wait.
	cut, expired, stalled bool
	heldUntil             time.Time
}

func (a *apiServer) watch(r *http.Request, failed func()) *http.Response {
	query := r.URL.Query()
	seconds, _ := strconv.Atoi(query.Get("timeoutSeconds"))
	s := &stream{
		server: a, kind: addressOf(r).Kind, woken: make(chan struct{}, 1), failed: failed,
		ends: time.Now().Add(time.Duration(seconds) * time.Second),
	}
	s.ctx, s.cancel = context.WithCancel(r.Context())
	s.cursor, _ = strconv.Atoi(query.Get("resourceVersion"))
	defer a.lock()()
	a.streams[s], s.expired = true, s.cursor < a.forgotten
	return &http.Response{
		StatusCode: http.StatusOK, Body: s, Request: r,
		Header: http.Header{"Content-Type": {runtime.ContentTypeProtobuf + ";stream=watch"}},
	}
}

// disturb changes the open watches of a kind, or with "" of all kinds, and
// reports whether there were any.
func (a *apiServer) disturb(kind string, change func(*stream)) (found bool) {
	defer a.lock()()
	for s := range a.streams {
		if kind == "" || s.kind == kind {
			change(s)
			s.wake()
			found = true
		}
	}
	return found
}

// forget drops the history, so that no watch can start in the past.
func (a *apiServer) forget() {
	defer a.lock()()
	a.forgotten = a.version
}

func (s *stream) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s *stream) Read(p []byte) (int, error) {
	for s.unread.Len() == 0 {
		if err := s.ctx.Err(); err != nil {
			return 0, err
		}
		wait, err := s.fill()
		if err != nil {
			return 0, err
		}
		if s.unread.Len() == 0 {
			select {
			case <-s.ctx.Done():
			case <-s.woken:
				time.Sleep(time.Millisecond) // on the wire
			case <-time.After(wait):
			}
		}
	}
	return s.unread.Read(p)
}

// fill takes up what there is to send, or says how long to wait at most.
func (s *stream) fill() (wait time.Duration, err error) {
	defer s.server.lock()()
	switch {
	case s.cut:
		s.failed()
		return 0, io.ErrUnexpectedEOF
	case s.stalled:
		return time.Hour, nil
	case s.expired:
		s.failed()
		s.send(watch.Error, statusOf(apierrors.NewResourceExpired("too old resource version")))
		s.stalled = true
		return 0, nil
	case time.Now().Before(s.heldUntil):
		return time.Until(s.heldUntil), nil
	}
	for _, c := range s.server.changes {
		if c.version > s.cursor && c.kind == s.kind {
			s.send(c.how, c.object)
			s.cursor = c.version
		}
	}
	wait = time.Until(s.ends)
	if wait <= 0 && s.unread.Len() == 0 {
		return 0, io.EOF
	}
	return wait, nil
}

func (s *stream) send(how watch.EventType, o runtime.Object) {
	frame, err := (&metav1.WatchEvent{Type: string(how), Object: runtime.RawExtension{Raw: encode(o)}}).Marshal()
	utilruntime.Must(err)
	s.unread.Write(binary.BigEndian.AppendUint32(nil, uint32(len(frame))))
	s.unread.Write(frame)
}

func (s *stream) Close() error {
	s.cancel()
	defer s.server.lock()()
	delete(s.server.streams, s)
	return nil
}
