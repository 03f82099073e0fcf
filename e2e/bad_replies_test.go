package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
)

// A manner sends, in its own way, the reply that the real server has given.
type manner func(w http.ResponseWriter, r *http.Request, right *httptest.ResponseRecorder)

func hang(_ http.ResponseWriter, r *http.Request, _ *httptest.ResponseRecorder) { <-r.Context().Done() }

// trickle never pauses for long, and never ends.
func trickle(w http.ResponseWriter, r *http.Request, _ *httptest.ResponseRecorder) {
	for pace := time.Tick(200 * time.Millisecond); r.Context().Err() == nil; <-pace {
		_, _ = io.WriteString(w, " ")
		_ = http.NewResponseController(w).Flush()
	}
}

func webPage(w http.ResponseWriter, _ *http.Request, _ *httptest.ResponseRecorder) {
	_, _ = io.WriteString(w, "<!DOCTYPE html><title>Log in</title>")
}

func cutShort(w http.ResponseWriter, _ *http.Request, right *httptest.ResponseRecorder) {
	if body := right.Body.Bytes(); len(body) > 0 {
		w.Header().Set("Content-Type", right.Header().Get("Content-Type"))
		w.WriteHeader(right.Code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
	}
	panic(http.ErrAbortHandler)
}

var blanks = bytes.Repeat([]byte(" "), 256<<10)

func endless(w http.ResponseWriter, _ *http.Request, right *httptest.ResponseRecorder) {
	for _, err := w.Write(right.Body.Bytes()); err == nil; {
		_, err = w.Write(blanks)
	}
}

// spoiler stands before Edge-LB, DC/OS and the pools' stats ports.
type spoiler struct {
	// choose returns nil for a reply that is to pass.
	choose func(route string) manner
}

var routeNames = regexp.MustCompile(`(/pools/)[^/]+|(/secret/default/).*`)

func (s spoiler) serve(w http.ResponseWriter, r *http.Request, server http.Handler) {
	right := httptest.NewRecorder()
	server.ServeHTTP(right, r)
	if spoil := s.choose(r.Method + " " + routeNames.ReplaceAllString(r.URL.Path, "$1$2*")); spoil != nil {
		spoil(w, r, right)
		return
	}
	maps.Copy(w.Header(), right.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(right.Code)
	_, _ = w.Write(right.Body.Bytes())
}

func (s spoiler) listen(t *testing.T, server http.Handler) (host string) {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, server) }))
	context.AfterFunc(t.Context(), func() { _ = front.Config.Close() })
	return front.Listener.Addr().String()
}

func proxyTo(target *url.URL) *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = &http.Transport{DisableKeepAlives: true}, log.New(io.Discard, "", 0)
	return proxy
}

// beforeEdgeLB returns the flag that sends the daemon through s, to Edge-LB and
// to the stats ports that the metadata names.
func (s spoiler) beforeEdgeLB(e *env) string {
	edgeLB := proxyTo(orFatal(url.Parse(e.EdgeLB.URL()))(e.t))
	var fronts sync.Map
	edgeLB.ModifyResponse = func(resp *http.Response) error {
		if !strings.HasSuffix(resp.Request.URL.Path, "/metadata") || resp.StatusCode != http.StatusOK {
			return nil
		}
		return editStats(resp, func(host string) string {
			front, _ := fronts.LoadOrStore(host, sync.OnceValue(func() string { return s.listen(e.t, proxyTo(&url.URL{Scheme: "http", Host: host})) }))
			return front.(func() string)()
		})
	}
	return "--edgelb-host=" + s.listen(e.t, edgeLB)
}

func editStats(resp *http.Response, move func(host string) string) error {
	var metadata edgelbclient.Metadata
	if err := errors.Join(json.NewDecoder(resp.Body).Decode(&metadata), resp.Body.Close()); err != nil {
		return err
	}
	for i, end := range metadata.Stats {
		front := netip.MustParseAddrPort(move(net.JoinHostPort(end.Private[0], strconv.Itoa(end.Port))))
		metadata.Stats[i].Private, metadata.Stats[i].Port = []string{front.Addr().String()}, int(front.Port())
	}
	text, err := json.Marshal(metadata)
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(text)), -1
	resp.Header.Del("Content-Length")
	return err
}

// The first reply on each route is bad, after the request has had its effect.
// Two manners cost a time-out a route, and need EDGESYNC_TEST_SLOW.
func TestBadReplyOnEachRouteIsOutlasted(t *testing.T) {
	t.Parallel()
	manners := map[string]manner{"a web page": webPage, "cut short": cutShort, "endless": endless}
	if os.Getenv("EDGESYNC_TEST_SLOW") != "" {
		manners["none"], manners["a trickle"] = hang, trickle
	}
	for name, bad := range manners {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outlastBadReplies(newEnv(t, setup{dcos: true, bulk: name == "endless"}), bad)
		})
	}
}

func outlastBadReplies(e *env, bad manner) {
	var spoilt sync.Map
	s := spoiler{func(route string) manner {
		if _, again := spoilt.LoadOrStore(route, true); again {
			return nil
		}
		return bad
	}}
	waitSpoilt := func(routes ...string) {
		e.t.Helper()
		for _, route := range routes {
			e.eventually("a call of "+route, func(context.Context) error {
				if _, called := spoilt.Load(route); !called {
					return errors.New("there was none")
				}
				return nil
			})
		}
	}
	web, cert := service{name: "web"}, newSecret(e.t, "cert", "store.test")
	store := secured(site("store", "edge", web), cert)
	e.apply(web, site("store", "edge", web))
	e.launch(append(e.interceptDCOS(s.serve), s.beforeEdgeLB(e), "--secret-grace=1s", "--resync-period=5s")...)
	waitSpoilt("GET /v2/pools", "GET /v2/pools/*", "POST /v2/pools", "GET /v2/pools/*/metadata", "GET /v2/pools/*/lbconfig", "GET /_haproxy_getconfig")
	e.waitRollout(0, events.InSync)
	e.checkAnswer("edge", "http://store.test/", web.label())

	e.apply(cert, store)
	waitSpoilt("POST /acs/api/v1/auth/login", "PUT /secrets/v1/secret/default/*", "PUT /v2/pools/*")
	e.waitCertificate("edge", "store.test", cert, web)
	e.EdgeLB.AddV1Pool("legacy")
	blocked := site("blocked", "legacy", web)
	e.apply(blocked)
	waitSpoilt("GET /pools/*")
	e.waitSays("V1")

	e.remove(store, blocked)
	waitSpoilt("DELETE /v2/pools/*", "DELETE /secrets/v1/secret/default/*")
	e.waitPools("legacy")
	e.waitCopies(cert, 0)
	e.waitIdle()
	if slices.ContainsFunc(e.log(), func(event events.Event) bool { return event.Type == events.OwnerTainted }) {
		e.t.Error("an object was blamed")
	}
	for _, w := range e.EdgeLB.Writes() {
		if w.Pool == "edge" && w.Method != http.MethodDelete && (!w.Applied || !bytes.Contains(w.Stored, []byte("store[.]test"))) {
			e.t.Errorf("a write failed, or lacks the route: %s %s %s", w.Method, w.Message, w.Body)
		}
	}
	e.verifiedHead()
}

func TestEndlessRepliesToManyPoolsTakeBoundedMemory(t *testing.T) {
	t.Parallel()
	const pools, mostMiB = 16, 400
	e := newEnv(t, setup{bulk: true})
	web := service{name: "web"}
	e.apply(web)
	for i := range pools {
		e.apply(site(fmt.Sprint("site-", i), fmt.Sprint("pool-", i), web))
	}
	// An empty list would be checked by reading the pools one by one.
	e.putPool(`{"apiVersion": "V2", "name": "other", "haproxy": {}}`)
	// The replies wait for each other, so that all flow at once.
	var asked atomic.Int32
	var ended sync.WaitGroup
	ended.Add(pools)
	flow, over := make(chan struct{}), make(chan struct{})
	go func() { ended.Wait(); close(over) }()
	s := spoiler{func(route string) manner {
		if route != "GET /v2/pools/*" {
			return nil
		}
		switch n := asked.Add(1); {
		case n > pools:
			return nil
		case n == pools:
			close(flow)
		}
		return func(w http.ResponseWriter, r *http.Request, right *httptest.ResponseRecorder) {
			defer ended.Done()
			select {
			case <-flow:
				endless(w, r, right)
			case <-r.Context().Done():
			}
		}
	}}
	e.run(s.beforeEdgeLB(e), "--reload-grace=0")
	e.must(func(ctx context.Context) error {
		select {
		case <-over:
			return nil
		case <-ctx.Done():
			return errors.New("the daemon keeps reading")
		}
	})
	// The runtime never gives addresses back, so this is the heap at its largest.
	peak := int(e.waitSeries("go_memstats_heap_sys_bytes", isPositive)) >> 20
	e.t.Logf("the heap grew to %d MiB", peak)
	if peak > mostMiB {
		t.Errorf("that is over %d MiB", mostMiB)
	}
	e.waitIdle()
	if got := e.EdgeLB.PoolNames(); len(got) != pools+1 {
		t.Errorf("the pools are %q", got)
	}
}
