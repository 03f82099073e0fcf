package standin

import (
	"context"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	mediaJSON = "application/json"
	mediaText = "text/plain"
)

// A reply is a whole answer. With status 0 the connection is dropped.
type reply struct {
	status      int
	contentType string
	body        []byte
	message     string // for the history, if this is a failure
}

func jsonReply(status int, v any) reply {
	return reply{status: status, contentType: mediaJSON, body: append(mustMarshal(v), '\n')}
}

// encodedReply spares a large document the encoder's check, which the benchmark
// would count as part of a read.
func encodedReply(document []byte) reply {
	return reply{status: http.StatusOK, contentType: mediaJSON, body: append(slices.Clip(document), '\n')}
}

func textReply(status int, body string) reply {
	return reply{status: status, contentType: mediaText, body: []byte(body)}
}

func (e *apiError) reply() reply {
	r := jsonReply(e.status, struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{e.code, e.message})
	r.message = e.message
	return r
}

// A call is a request on its way through the server.
type call struct {
	Request
	ctx   context.Context
	name  string // the pool in the URL
	body  []byte
	write *Write // set if this is a write of a pool
}

// A route is the methods of one path.
type route struct {
	server  *Server
	media   string // produced, and consumed if there is a body
	methods map[string]func(*call) reply
	writes  bool // methods other than GET write a pool
}

// serve keeps Close waiting until the request is done with.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
	s.wg.Add(1)
	s.mu.Unlock()
	defer s.wg.Done()
	s.routes.ServeHTTP(w, r)
}

func (rt route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := rt.server
	c, err := rt.newCall(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	s.locked(func() { s.requests = append(s.requests, c.Request) })
	if hook := s.currentHooks().request; hook != nil {
		hook(c.Request)
	}

	var answer reply
	f := s.takeFault(c.Request)
	if f == nil || f.AfterEffect {
		answer = rt.dispatch(c)
		if c.write != nil {
			s.locked(func() { c.write.Refused = isRefusal(answer.status) })
		}
	}
	if f != nil {
		answer = f.reply()
	}
	if c.write != nil {
		s.recordOutcome(c.write, answer)
	}
	if f != nil && f.Hang {
		select {
		case <-f.lifted:
		case <-c.ctx.Done():
		case <-s.ctx.Done():
		}
	}
	if answer.status == 0 {
		panic(http.ErrAbortHandler)
	}
	if answer.contentType != "" {
		w.Header().Set("Content-Type", answer.contentType)
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

func isRefusal(status int) bool {
	return slices.Contains([]int{
		0, http.StatusBadRequest, http.StatusNotAcceptable,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
	}, status)
}

func (rt route) newCall(r *http.Request) (*call, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	name := r.PathValue("name")
	c := &call{
		Request: Request{Time: time.Now(), Method: r.Method, Path: r.URL.Path, Pool: name, Header: r.Header.Clone()},
		ctx:     r.Context(),
		name:    name,
		body:    body,
	}
	if rt.writes && r.Method != http.MethodGet && rt.methods[r.Method] != nil {
		var named struct{ Name string }
		if r.Method != http.MethodDelete && json.Unmarshal(body, &named) == nil && named.Name != "" {
			c.Pool = named.Name
		}
		c.write = &Write{Method: r.Method, Pool: c.Pool, Body: body}
	}
	return c, nil
}

// dispatch does what go-swagger does ahead of a handler. Its own errors are
// JSON on every route, so a JSON 404 can also mean a mistyped path.
func (rt route) dispatch(c *call) reply {
	handler := rt.methods[c.Method]
	sent, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type"))
	switch {
	case rt.methods == nil:
		return errorf(http.StatusNotFound, "no route for path %s", c.Path).reply()
	case handler == nil:
		return errorf(http.StatusMethodNotAllowed, "%s does not take %s", c.Path, c.Method).reply()
	case len(c.body) > 0 && sent != rt.media:
		return errorf(http.StatusUnsupportedMediaType, "the body must be %s, not %q", rt.media, sent).reply()
	case !accepts(c.Header, rt.media):
		return errorf(http.StatusNotAcceptable, "only %s is available", rt.media).reply()
	}
	return handler(c)
}

func accepts(header http.Header, media string) bool {
	offers := strings.Join(header.Values("Accept"), ",")
	family, _, _ := strings.Cut(media, "/")
	for offer := range strings.SplitSeq(offers, ",") {
		name, params, _ := mime.ParseMediaType(offer)
		if params["q"] != "0" && (name == media || name == family+"/*" || name == "*/*") {
			return true
		}
	}
	return offers == ""
}
