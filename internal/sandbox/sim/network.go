package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

// These addresses only tell a process's transport which handler is meant.
const (
	apiServerURL = "http://127.0.0.1:1"
	edgeLBURL    = "http://127.0.0.1:2"
	dcosURL      = "http://127.0.0.1:3"
)

var (
	errDropped = errors.New("connection reset by peer")
	errDead    = errors.New("the process is dead")
)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// exchange is a request whose body has left the process.
type exchange struct {
	*http.Request
	body []byte
}

// carrier returns a transport that hands a live process's requests to carry.
func (p *process) carrier(carry func(exchange) (*http.Response, error)) transport {
	return func(r *http.Request) (_ *http.Response, err error) {
		x := exchange{Request: r}
		if r.Body != nil {
			x.body, err = io.ReadAll(r.Body)
			_ = r.Body.Close()
		}
		if err = errors.Join(err, r.Context().Err()); err != nil {
			return nil, err
		}
		if !p.tell(func() {}) {
			return nil, errDead
		}
		return carry(x)
	}
}

// serve returns nil if the handler drops the connection.
func (x exchange) serve(handler http.Handler) (answer *httptest.ResponseRecorder) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // it is no error, but a panic's value
			answer = nil
		} else if cause != nil {
			panic(cause)
		}
	}()
	r := x.WithContext(x.Context())
	r.Body = io.NopCloser(bytes.NewReader(x.body))
	answer = httptest.NewRecorder()
	handler.ServeHTTP(answer, r)
	return answer
}

func failure(status int) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	http.Error(answer, "injected fault", status)
	return answer
}

func wait(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}

// deliver brings an answer back, and calls arrived if the process gets it.
func (p *process) deliver(x exchange, answer *httptest.ResponseRecorder, arrived func()) (*http.Response, error) {
	switch err := wait(x.Context(), p.latency()); {
	case err != nil:
		return nil, err
	case answer == nil:
		return nil, errDropped
	case !p.tell(arrived):
		return nil, errDead
	}
	return &http.Response{StatusCode: answer.Code, Header: answer.Header(), Body: io.NopCloser(answer.Body), ContentLength: -1, Request: x.Request}, nil
}

func hang(x exchange) (*http.Response, error) {
	<-x.Context().Done()
	return nil, x.Context().Err()
}

func (p *process) toAPIServer(x exchange) (*http.Response, error) {
	if err := wait(x.Context(), p.latency()); err != nil {
		return nil, err
	}
	at := addressOf(x.Request)
	query := x.URL.Query()
	isList := query.Has("limit")
	isWatch := query.Has("watch")
	isWrite := x.Method != http.MethodGet && !isAccessReview(x.Request)
	lost := func() {
		if at.Kind != "ConfigMap" {
			p.tell(p.judge.LostWatch)
		}
	}
	switch {
	case p.suffers(partition):
		return hang(x)
	case p.suffers(apiOutage):
		if isWatch {
			lost()
		}
		return nil, errDropped
	case isWatch:
		return p.api.watch(x.Request, lost), nil
	case isList && p.suffers(failedList), isWrite && at.Kind != "Lease" && p.suffers(failedReport):
		return p.deliver(x, failure(http.StatusInternalServerError), func() {})
	}
	answer := x.serve(p.api)
	if isWrite && answer.Code == http.StatusOK {
		p.reached(afterWriteOf + at.Kind)
	}
	if isList && p.suffers(slowList) {
		_ = wait(x.Context(), 3*time.Second) // deliver tells
	}
	return p.deliver(x, answer, func() {
		if isList {
			p.judge.Listed(at.Kind)
		}
	})
}

func (p *process) toEdgeLB(x exchange) (*http.Response, error) {
	if x.Method != http.MethodGet {
		return p.writePool(x)
	}
	if err := wait(x.Context(), p.latency()); err != nil {
		return nil, err
	}
	dir, name := path.Split(x.URL.Path)
	isPool := dir == "/v2/pools/"
	if p.suffers(edgeLBOutage) || (isPool || name == "pools") && p.suffers(failedRead) {
		return p.deliver(x, failure(http.StatusServiceUnavailable), func() {})
	}
	answer := x.serve(p.edgeLB.API())
	if name == "pools" && p.suffers(slowPoolList) {
		_ = wait(x.Context(), 3*time.Second) // deliver tells
	}
	return p.deliver(x, answer, func() {
		if isPool && answer.Code == http.StatusOK {
			p.judge.Read(name, answer.Body.Bytes())
		} else if isPool {
			p.judge.Read(name, nil)
		}
	})
}

func (p *process) writePool(x exchange) (*http.Response, error) {
	named := struct{ Name string }{path.Base(x.URL.Path)}
	_ = json.Unmarshal(x.body, &named) // a deletion has no body
	var write *checker.Write
	if !p.tell(func() { write = p.judge.Sends(named.Name, x.body) }) {
		return nil, errDead
	}
	// What has been sent arrives, whatever becomes of the sender.
	time.Sleep(p.latency())
	p.reached(beforePoolWrite)
	if p.suffers(editInWindow) {
		p.editPool(named.Name, addHandRule(0))
	}
	apply := func() *httptest.ResponseRecorder {
		p.editing.Lock()
		defer p.editing.Unlock()
		before := p.edgeLB.Relaunches(named.Name)
		answer := x.serve(p.edgeLB.API())
		if answer != nil && answer.Code < http.StatusMultipleChoices {
			stored, _ := p.edgeLB.Pool(named.Name)
			write.Stored(stored, p.edgeLB.Relaunches(named.Name) > before)
			p.count("write")
		}
		p.tracef("%s sends %s %s: %s", p.name, x.Method, named.Name, sentOf(x, answer))
		return answer
	}

	switch {
	case p.suffers(edgeLBOutage), p.suffers(failedWrite):
		return p.deliver(x, failure(http.StatusInternalServerError), func() {})
	case p.suffers(writeTimesOut):
		return hang(x)
	case p.suffers(lateWrite):
		p.background.Go(func() {
			time.Sleep(time.Second + 2000*p.latency())
			apply()
		})
		return nil, errDropped
	}
	answer := apply()
	if answer == nil || answer.Code >= http.StatusMultipleChoices {
		return p.deliver(x, answer, func() {})
	}
	p.reached(afterPoolWrite)
	switch {
	case p.suffers(storedButFailed):
		return p.deliver(x, failure(http.StatusInternalServerError), func() {})
	case p.suffers(storedButTimesOut):
		return hang(x)
	}
	return p.deliver(x, answer, write.Acknowledged)
}

func (p *process) toDCOS(x exchange) (*http.Response, error) {
	secret := strings.TrimPrefix(x.URL.Path, "/secrets/v1/secret/default/")
	if x.Method == http.MethodPut && !p.tell(func() { p.judge.Uploads(secret) }) {
		return nil, errDead
	}
	time.Sleep(p.latency())
	if p.suffers(secretStoreOutage) {
		return p.deliver(x, failure(http.StatusServiceUnavailable), func() {})
	}
	answer := x.serve(p.dcosAPI)
	if x.Method != http.MethodGet && answer.Code < http.StatusMultipleChoices {
		value, _ := p.dcos.Secret(secret)
		p.checker.CertificateIs(secret, value)
		p.tracef("%s sends %s %s", p.name, x.Method, secret)
		p.reached(afterWriteOf + "certificate")
	}
	return p.deliver(x, answer, func() {})
}

func (p *process) toInstance(x exchange) (*http.Response, error) {
	return p.deliver(x, x.serve(p.edgeLB.Stats()), func() {})
}
