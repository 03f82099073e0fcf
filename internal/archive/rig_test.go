package archive

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a store that is shipped to a folder.
type rig struct {
	t testing.TB
	Config
	*Shipper
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, Config: Config{Location: t.TempDir(), KeyFile: filepath.Join(t.TempDir(), KeyFileName), Replica: "master.1"}}
	r.open(t.TempDir())
	return r
}

// open starts a daemon on a data folder.
func (r *rig) open(dir string) {
	s, err := store.Open(dir)
	ok(r.t, err)
	r.t.Cleanup(func() { _ = s.Close() })
	r.Store = s
	r.restart()
}

func (r *rig) restart() {
	var err error
	r.Shipper, err = NewShipper(r.Config)
	ok(r.t, err)
}

func (r *rig) add(reasons ...string) {
	r.t.Helper()
	var batch []events.Event
	for _, reason := range reasons {
		batch = append(batch, events.Event{Type: events.ViewLost, Reason: reason})
	}
	_, err := r.Store.Append(nil, batch...)
	ok(r.t, err)
}

// shipEach makes a segment of each record.
func (r *rig) shipEach(reasons ...string) {
	r.t.Helper()
	for _, reason := range reasons {
		r.add(reason)
		ok(r.t, r.Ship(r.t.Context()))
	}
}

func (r *rig) path(segment uint64) string {
	return filepath.Join(r.Location, segmentName(r.last.Load().Series, segment))
}

func (r *rig) segment(number uint64) []byte {
	packed, err := os.ReadFile(r.path(number))
	ok(r.t, err)
	return packed
}

func (r *rig) read(keys ...string) []Series {
	r.t.Helper()
	a, err := Read(r.t.Context(), r.Location, keys...)
	ok(r.t, err)
	r.t.Cleanup(func() { _ = a.Close() })
	return a.Series
}

// want checks that the archive is sound, and the reasons in each of its series,
// in any order.
func (r *rig) want(series ...string) {
	r.t.Helper()
	want, got := map[string]int{}, map[string]int{}
	for _, reasons := range series {
		want[reasons]++
	}
	for _, s := range r.read() {
		if s.Fault != "" {
			r.t.Fatal(s.Fault)
		}
		var reasons []string
		_, err := s.Log.Verify(r.t.Context(), func(record *store.Record) error {
			reasons = append(reasons, fmt.Sprintf("%.8s", record.Reason))
			return nil
		})
		ok(r.t, err)
		got[strings.Join(reasons, " ")]++
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("series (-want +got):\n%s", diff)
	}
}

func (r *rig) compactBefore(seq events.Seq) error {
	last, err := r.Store.Record(seq - 1)
	ok(r.t, err)
	_, err = r.Store.Compact(r.t.Context(), store.Cut{Last: headOf(&last), Fold: []byte("fold"), Records: []events.Seq{1}})
	return err
}
