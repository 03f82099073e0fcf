package standin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func expectWrites(t *testing.T, writes []Write, want ...string) {
	t.Helper()
	var got []string
	for _, w := range writes {
		line := fmt.Sprintf("%s %s %d", w.Method, w.Pool, w.Status)
		if w.Applied {
			line += " applied"
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestWritesAreRecordedButHandEditsAreNot(t *testing.T) {
	s := start(t, Options{})
	api(t, s, "POST /v2/pools", simple)
	stored, _ := s.Pool("web")
	api(t, s, "POST /v2/pools", simple)
	api(t, s, "PUT /v2/pools/elsewhere", inPool(`"ports":[1,1],`))
	api(t, s, "GET /v2/pools/web", "")
	must(t, s.Put([]byte(`{"name":"hand"}`)))
	if s.Put([]byte(`{"name":"Hand"}`)) == nil || !s.Delete("hand") || s.Delete("hand") {
		t.Error("hand edits are not validated or not reported")
	}
	api(t, s, "DELETE /v2/pools/web", "")

	expectWrites(t, s.Writes(), "POST web 200 applied", "POST web 409", "PUT web 400", "DELETE web 204 applied")
	expectWrites(t, s.Refused(), "PUT web 400")
	if w := s.Writes()[0]; string(w.Body) != simple || !bytes.Equal(w.Stored, stored) || w.Time.IsZero() {
		t.Errorf("got %+v", w)
	}
	if r := s.Requests(); len(r) != 5 || r[3].Method != http.MethodGet || r[3].Pool != "web" {
		t.Errorf("got requests %+v", r)
	}
}

func TestOneLockHoldsUpAllWritesAndNoRead(t *testing.T) {
	s := start(t, Options{})
	s.OnStored(func(Write) {
		s.SetWriteTimeout(time.Millisecond)
		api(t, s, "POST /v2/pools", `{"name":"other"}`).expect(t, 500, "timed out")
		api(t, s, "POST /v2/pools", simple).expect(t, 409, "")
		api(t, s, "GET /v2/pools/web", "").expect(t, 200, "")
	})
	api(t, s, "POST /v2/pools", simple).expect(t, 200, "")
	expectWrites(t, s.Writes(), "POST web 200 applied", "POST other 500", "POST web 409")
}

func TestRacingPostsBothSucceed(t *testing.T) {
	s := start(t, Options{})
	s.RefuseWrites(func([]byte) error {
		s.RefuseWrites(nil)
		api(t, s, "POST /v2/pools", inPool(`"mem":1,`)).expect(t, 200, "")
		return nil
	})
	api(t, s, "POST /v2/pools", inPool(`"mem":2,`)).expect(t, 200, "")
	api(t, s, "GET /v2/pools/web", "").expect(t, 200, `"mem":2,`)
}

func TestATimedOutWriteIsStoredButATimedOutDeleteIsNot(t *testing.T) {
	s := start(t, Options{WriteLatency: time.Hour, WriteTimeout: 100 * time.Millisecond})
	api(t, s, "POST /v2/pools", simple).expect(t, 500, "timed out")
	api(t, s, "DELETE /v2/pools/web", "").expect(t, 500, "timed out")
	api(t, s, "GET /v2/pools/web", "").expect(t, 200, "")
	expectWrites(t, s.Writes(), "POST web 500 applied", "DELETE web 500")

	const latency = 20 * time.Millisecond
	s.SetWriteTimeout(0)
	s.SetWriteLatency(latency)
	began := time.Now()
	api(t, s, "DELETE /v2/pools/web", "").expect(t, 204, "")
	if took := time.Since(began); took < latency {
		t.Errorf("the write took %s", took)
	}
}

func TestANameIsHeldWhileItUninstalls(t *testing.T) {
	s := start(t, Options{UninstallTime: time.Hour})
	api(t, s, "POST /v2/pools", simple).expect(t, 200, "")
	api(t, s, "DELETE /v2/pools/web", "").expect(t, 204, "")
	api(t, s, "GET /v2/pools/web", "").expect(t, 404, "")
	api(t, s, "POST /v2/pools", simple).expect(t, 409, "uninstalled")
	s.SetUninstallTime(0)
	api(t, s, "POST /v2/pools", simple).expect(t, 200, "")
}

func TestAllPoolsShareTheStorageLimit(t *testing.T) {
	s := start(t, Options{StorageLimit: 800})
	api(t, s, "POST /v2/pools", `{"name":"one"}`).expect(t, 200, "")
	api(t, s, "PUT /v2/pools/one", `{"name":"one"}`).expect(t, 200, "")
	api(t, s, "POST /v2/pools", `{"name":"two"}`).expect(t, 500, "of 800")
}

func TestFaults(t *testing.T) {
	s := start(t, Options{})
	must(t, s.Put([]byte(simple)))
	const get = "GET /v2/pools/web"

	s.Inject(Fault{Method: http.MethodGet, Pool: "web", Times: 2, Status: 404, ContentType: "text/html", Body: "<html>"})
	api(t, s, "GET /v2/pools/other", "").expect(t, 404, `"code"`)
	api(t, s, "PUT /v2/pools/web", simple).expect(t, 200, "")
	s.SetOutage(true)
	api(t, s, get, "").expect(t, 503, "unavailable")
	s.SetOutage(false)
	api(t, s, get, "").expect(t, 404, "<html>")
	if got := api(t, s, get, "").header.Get("Content-Type"); got != "text/html" {
		t.Errorf("got %q on the second request", got)
	}
	api(t, s, get, "").expect(t, 200, "")

	lift := s.Inject(Fault{Path: "/ping", Times: -1, Drop: true})
	api(t, s, get, "").expect(t, 200, "")
	api(t, s, "GET /ping", "").expect(t, 0, "")
	api(t, s, "GET /ping", "").expect(t, 0, "")
	lift()
	api(t, s, "GET /ping", "").expect(t, 200, "")

	s.Inject(Fault{Pool: "new", Status: 400})
	s.Inject(Fault{Pool: "new", AfterEffect: true})
	api(t, s, "POST /v2/pools", `{"name":"new"}`).expect(t, 400, `"code":400`)
	api(t, s, "POST /v2/pools", `{"name":"new"}`).expect(t, 500, `"code":500`)
	api(t, s, "GET /v2/pools/new", "").expect(t, 200, "")
	expectWrites(t, s.Writes(), "PUT web 200 applied", "POST new 400", "POST new 500 applied")
	expectWrites(t, s.Refused())
}

func TestAHungRequestEndsWhenLifted(t *testing.T) {
	s := start(t, Options{})
	lift := s.Inject(Fault{Hang: true, Times: -1, AfterEffect: true})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	fetch(ctx, http.MethodGet, s.URL()+"/ping", "").expect(t, 0, "deadline")
	s.OnStored(func(Write) { lift() })
	api(t, s, "POST /v2/pools", simple).expect(t, 0, "EOF")
	expectWrites(t, s.Writes(), "POST web 0 applied")
}

func TestHooks(t *testing.T) {
	s := start(t, Options{})
	s.OnRequest(func(r Request) {
		if err := s.Put([]byte(`{"name":"` + r.Pool + `"}`)); err != nil {
			t.Error(err)
		}
	})
	api(t, s, "GET /v2/pools/web", "").expect(t, 200, "")
	s.OnRequest(nil)

	s.RefuseWrites(func(doc []byte) error {
		if bytes.Contains(doc, []byte("roundrobin")) {
			return errors.New("not on this cluster")
		}
		return nil
	})
	api(t, s, "PUT /v2/pools/web", simple).expect(t, 400, "not on this cluster")
	api(t, s, "PUT /v2/pools/web", `{"name":"web"}`).expect(t, 200, "")
	expectWrites(t, s.Refused(), "PUT web 400")
}
