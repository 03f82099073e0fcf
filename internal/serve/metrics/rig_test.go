package metrics

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/store"
)

// rig has metrics follow what is written in a diary.
type rig struct {
	*diary.Diary
	*Metrics
	t    testing.TB
	seen events.Seq
}

func newRig(t testing.TB) *rig {
	t.Helper()
	r := &rig{Diary: diary.New(t, t.TempDir()), t: t}
	s, err := store.Open(t.TempDir())
	r.must(err)
	t.Cleanup(func() { r.must(s.Close()) })
	j, err := journal.Open(s)
	r.must(err)
	g := gate.New(j, zerolog.Nop())
	r.Metrics = New(Config{
		Journal: j, Gate: g, Version: "v1.2.3", PoolsLimit: 1000,
		PoolsSize:  func() *pools.Size { return &pools.Size{Bytes: 700} },
		ArchiveLag: func() time.Duration { return time.Second },
		NotifyLag:  func() time.Duration { return time.Second },
		Verdicts:   func() map[string]check.Verdict { return map[string]check.Verdict{"admin": check.Holds} },
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// follow appends to the journal, as one batch, what the diary has gained. Its
// argument lets it wrap the step that did so.
func (r *rig) follow(events.Seq) {
	r.t.Helper()
	head, err := r.Head()
	r.must(err)
	var batch []events.Event
	for record, err := range r.Records(r.seen+1, head.Seq) {
		r.must(err)
		batch = append(batch, record.Event)
	}
	r.seen, err = r.config.Journal.Append(nil, batch...)
	r.must(err)
}

// scrape returns each series, as it is written, with its value.
func (r *rig) scrape() map[string]float64 {
	r.t.Helper()
	reply := httptest.NewRecorder()
	r.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK {
		r.t.Fatalf("the scrape gives %d: %s", reply.Code, reply.Body)
	}
	series := map[string]float64{}
	for line := range strings.Lines(reply.Body.String()) {
		if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			r.must(err)
			series[line[:at]] = value
		}
	}
	return series
}

func (r *rig) want(want map[string]float64) {
	r.t.Helper()
	got := r.scrape()
	for name, value := range want {
		if have, found := got[name]; !found || have != value {
			r.t.Errorf("%s is %v (found: %t), want %v", name, have, found, value)
		}
	}
}

// count returns how many series have a text in their name or labels.
func count(series map[string]float64, text string) (n int) {
	for name := range series {
		if strings.Contains(name, text) {
			n++
		}
	}
	return n
}
