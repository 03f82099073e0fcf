package rollout

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
)

func TestOnlyPlainAddressesAreListed(t *testing.T) {
	got := statsAddresses(&edgelbclient.Metadata{Stats: []edgelbclient.EndpointMetadata{
		{Port: 9090, Private: []string{"10.0.0.2", "::ffff:10.0.0.2", "10.0.0.1"}, Public: []string{"192.0.2.1"}},
		{Port: 9091, Public: []string{"2001:db8::1"}},
		{Port: 9090, Private: []string{"agent.test", "10.0.0.3/x?", "u@10.0.0.3", "0.0.0.0", "169.254.1.1", "224.0.0.1", "2001:db8::1%eth0", ""}},
		{Port: 0, Private: []string{"10.0.0.4"}},
		{Port: 65536 + 80, Private: []string{"10.0.0.4"}},
	}})
	if want := "[10.0.0.1:9090 10.0.0.2:9090 [2001:db8::1]:9091]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestOnlyAWholeConfigCountsAsAnAnswer(t *testing.T) {
	const text = "global\n  maxconn 1\n"
	for name, c := range map[string]struct {
		serve   http.HandlerFunc
		timeout time.Duration
		failure string
	}{
		"a config": {serve: func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }},
		"a redirect": {failure: "status 302", serve: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		}},
		"a page": {failure: "something other", serve: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<h1>Log in</h1>")
		}},
		"half a config": {failure: "does not answer", serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, text)
		}},
		"no end": {failure: "the limit is 16 MiB", serve: func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(text, 1<<12))
			}
		}},
		"a hang": {failure: "does not answer", timeout: 10 * time.Millisecond, serve: func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.serve)
			defer server.Close()
			k := newAsker()
			k.timeout = time.Minute
			if c.timeout != 0 {
				k.timeout = c.timeout
			}
			a := k.askAll(t.Context(), []netip.AddrPort{netip.MustParseAddrPort(server.Listener.Addr().String())})[0]
			if !strings.Contains(a.failure, c.failure) || (a.config == newConfig(text)) != (c.failure == "") {
				t.Errorf("got failure %q and %d bytes, want failure %q", a.failure, len(a.config.text), c.failure)
			}
		})
	}
}

type transportFunc func() io.Reader

func (f transportFunc) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(f())}, nil
}

// endless gives as many bytes as are left, and then stalls until it is released.
type endless struct {
	left              int
	stalled, released chan struct{}
}

func (e *endless) Read(p []byte) (int, error) {
	if e.left == 0 {
		close(e.stalled)
		<-e.released
		return 0, io.ErrUnexpectedEOF
	}
	n := min(len(p), e.left)
	e.left -= n
	return n, nil
}

func TestInstanceIsNotBlamedForOtherRepliesThatSpendTheBudget(t *testing.T) {
	text := "global\n" + strings.Repeat("  maxconn 1\n", 100_000)
	k, other := newAsker(), &endless{64 << 20, make(chan struct{}), make(chan struct{})}
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = k.replies.Read(other, 128<<20) })
	release := sync.OnceFunc(func() { close(other.released); reading.Wait() })
	defer release()
	<-other.stalled

	// ask has the other reply end before the given request.
	ask := func(freeAt int) answer {
		k.transport = transportFunc(func() io.Reader {
			freeAt--
			if freeAt == 0 {
				release()
			}
			return strings.NewReader(text)
		})
		return k.askAll(t.Context(), []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:1")})[0]
	}
	if a := ask(0); !strings.HasPrefix(a.failure, "was not read") || a.config != (config{}) {
		t.Errorf("while the budget stays spent, the instance %q, with %d bytes", a.failure, len(a.config.text))
	}
	if a := ask(2); a.failure != "" || a.config != newConfig(text) {
		t.Errorf("when the budget was spent for a moment, the instance %q, with %d bytes", a.failure, len(a.config.text))
	}
}
