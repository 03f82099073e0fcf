package edgelbclient_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/edgesync/edgesync/edgelbclient"
)

// inMemory serves requests without a socket, so that a fake clock can run.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

const memoryURL = "http://127.0.0.1"

func TestRedirectsAreNotFollowed(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		rec := record(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/login?token=hunter2", status)
		})
		given := new(http.Client)
		c := newClient(t, edgelbclient.Config{BaseURL: rec.URL, HTTPClient: given})
		for name, call := range calls {
			if err := call(t.Context(), c); err == nil || !strings.HasSuffix(err.Error(), "not followed, to /login") {
				t.Errorf("%s after %d: error is %v", name, status, err)
			}
		}
		if n := len(rec.requests()); n != len(calls) {
			t.Errorf("status %d: %d requests for %d calls", status, n, len(calls))
		}
		if given.CheckRedirect != nil {
			t.Error("the caller's client was changed")
		}
	}
}

func TestWriteIsNotRepeatedWhenAReusedConnectionDrops(t *testing.T) {
	for _, name := range writeCalls {
		rec := record(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				panic(http.ErrAbortHandler)
			}
			answer(200, textType, "pong")(w, r)
		})
		c := newClient(t, edgelbclient.Config{BaseURL: rec.URL, HTTPClient: rec.Client()})
		if err := c.Ping(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := calls[name](t.Context(), c); err == nil || len(rec.requests()) != 2 {
			t.Errorf("%s: error is %v after %v", name, err, rec.requests())
		}
	}
}

// net/http's HTTP/2 client sends a request again when its stream is refused,
// whatever the method, and does so after pauses that make a write stale.
func TestWriteIsNotRepeatedWhenItsStreamIsRefused(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var streams atomic.Int32
	var wg sync.WaitGroup
	refuse := func(conn net.Conn) {
		defer conn.Close()
		defer context.AfterFunc(t.Context(), func() { conn.Close() })()
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		for err := framer.WriteSettings(); err == nil; {
			var frame http2.Frame
			if frame, err = framer.ReadFrame(); err == nil && frame.Header().Type == http2.FrameHeaders {
				streams.Add(1)
				err = framer.WriteRSTStream(frame.Header().StreamID, http2.ErrCodeRefusedStream)
			}
		}
	}
	wg.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			wg.Go(func() { refuse(conn) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})

	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	c := newClient(t, edgelbclient.Config{BaseURL: "http://" + listener.Addr().String(), HTTPClient: &http.Client{Transport: transport}})
	for _, name := range writeCalls {
		err := calls[name](t.Context(), c)
		if n := streams.Swap(0); err == nil || n != 1 {
			t.Errorf("%s: error is %v after %d streams", name, err, n)
		}
	}
}

func TestEndlessReplyIsCutOff(t *testing.T) {
	for status, want := range map[int]string{200: "the reply is too large", 404: "status 404"} {
		c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			answer(status, jsonType, `{"code":404,"message":"no pool"}`)(w, r)
			padding := []byte(strings.Repeat(" ", 1<<16))
			for err := error(nil); err == nil; {
				_, err = w.Write(padding)
			}
		})
		if _, err := c.Pool(t.Context(), "web"); !matchesOnly(err, nil) || !strings.Contains(err.Error(), want) {
			t.Errorf("status %d: error is %v, and matches %v", status, err, sentinelOf(err))
		}
	}
}

func TestTimeouts(t *testing.T) {
	for set, want := range map[time.Duration]time.Duration{0: 30 * time.Second, time.Minute: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			hang := inMemory(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			c := newClient(t, edgelbclient.Config{BaseURL: memoryURL, HTTPClient: &http.Client{Transport: hang}, Timeout: set})
			start := time.Now()
			err := c.DeletePool(t.Context(), "web")
			if took := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || took != want {
				t.Errorf("time-out %v: error is %v after %v", set, err, took)
			}
		})
	}
}

func TestTimeoutCoversAReplyThatStalls(t *testing.T) {
	rec := record(t, func(w http.ResponseWriter, r *http.Request) {
		answer(200, jsonType, "[")(w, r)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	c := newClient(t, edgelbclient.Config{BaseURL: rec.URL, Timeout: 100 * time.Millisecond})
	if _, err := c.Pools(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error is %v", err)
	}
}

func TestBearerToken(t *testing.T) {
	rec := record(t, answer(401, htmlType, "<title>Unauthorized</title>"))
	ping := func(token string) error {
		return newClient(t, edgelbclient.Config{BaseURL: rec.URL, Auth: edgelbclient.BearerToken(token)}).Ping(t.Context())
	}
	if err := ping("hunter2\nX-More: 1"); err == nil || strings.Contains(err.Error(), "hunter2") || len(rec.requests()) != 0 {
		t.Errorf("a malformed token: error is %v after %d requests", err, len(rec.requests()))
	}
	if err := ping("hunter2"); !errors.Is(err, edgelbclient.ErrDenied) || len(rec.requests()) != 1 {
		t.Errorf("a refused token: error is %v after %d requests", err, len(rec.requests()))
	}
	if auth := edgelbclient.BearerToken(" "); auth != nil {
		t.Errorf("an empty token gives %v", auth)
	}
}
