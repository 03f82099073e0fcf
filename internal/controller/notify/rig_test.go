package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
)

const secretPath = "/hooks/s3cr3t"

// receiver is a webhook on loopback.
type receiver struct {
	*httptest.Server
	mu sync.Mutex
	// refuse, if set, answers in its place.
	refuse   http.HandlerFunc
	requests int
	texts    []string
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var body struct{ Text string }
		if err := json.NewDecoder(req.Body).Decode(&body); err != nil || req.URL.Path != secretPath {
			t.Errorf("%s %s: %v", req.Method, req.URL, err)
		}
		r.mu.Lock()
		r.requests++
		refuse := r.refuse
		if refuse == nil {
			r.texts = append(r.texts, body.Text)
		}
		r.mu.Unlock()
		if refuse != nil {
			refuse(w, req)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) refuseWith(f http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = f
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func (r *receiver) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

// take returns the messages since the last call.
func (r *receiver) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	texts := r.texts
	r.texts = nil
	return texts
}

// expect checks that one message has come, with these lines after their times, or
// that none has if there are no lines.
func (r *receiver) expect(t *testing.T, want ...string) {
	t.Helper()
	texts := r.take()
	if len(texts) != min(1, len(want)) {
		t.Fatalf("the messages are %q; want the lines %q", texts, want)
	}
	if len(texts) == 0 {
		return
	}
	all := strings.Split(texts[0], "\n")
	var got []string
	for _, line := range all[2 : len(all)-1] {
		_, rest, _ := strings.Cut(line, " ")
		got = append(got, rest)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
}

// rig is a daemon's log and its Notifier.
type rig struct {
	*diary.Diary
	t        *testing.T
	config   Config
	notifier *Notifier
	output   bytes.Buffer
}

func newRig(t *testing.T, to *receiver, shared ConfigMap) *rig {
	r := &rig{t: t, Diary: diary.New(t, t.TempDir())}
	r.config = Config{
		URLFile: filepath.Join(t.TempDir(), "url"), Sender: "edgesync", ConfigMap: shared, Log: zerolog.New(&r.output),
		Describe: func(e *events.Event) string { return history.Describe(e, history.Actor{}) },
		Explain: func(ctx context.Context, e *events.Event) (Change, error) {
			a, err := history.AuthorOf(ctx, r.Reader, e.Pool, e.Seq)
			return Change{Text: "by " + a.String(), SomeoneElse: a.SomeoneElse, Unsure: a.Unsure, Causes: a.Causes}, err
		},
	}
	r.setURL("\ufeff" + to.URL + secretPath + "\r\n")
	r.restart()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) setURL(text string) { r.must(os.WriteFile(r.config.URLFile, []byte(text), 0o600)) }

// restart drops the Notifier without a word, as a kill does.
func (r *rig) restart() {
	r.t.Helper()
	var err error
	r.config.Store = r.Reader
	r.notifier, err = New(r.config)
	r.must(err)
}

// stepIn takes a step as if some time had passed.
func (r *rig) stepIn(d time.Duration) { r.notifier.step(r.t.Context(), time.Now().Add(d)) }

func breach(check string) events.Event {
	return events.Event{Type: events.CheckBreached, Pool: "edge", Check: check, Reason: check}
}

// configMap fails while it has an error.
type configMap struct {
	data map[string]string
	err  error
}

func (c *configMap) Read(context.Context) (map[string]string, error) {
	return maps.Clone(c.data), c.err
}

func (c *configMap) Edit(_ context.Context, change func(map[string]string) error) error {
	if c.err != nil {
		return c.err
	}
	return change(c.data)
}
