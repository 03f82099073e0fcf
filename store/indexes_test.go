package store

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

func rerouting(pool string, hosts ...string) events.Event {
	return events.Event{Type: events.PoolObserved, Pool: pool, Live: &events.Version{Reroutes: &events.Reroutes{Hosts: hosts}}}
}

func anyIndexed(r *rand.Rand) events.Event {
	pool, hosts := poolNames[r.IntN(len(poolNames))], []string{"a.test", "a.test.x", "*.test", "r"}
	switch r.IntN(12) {
	case 0:
		return events.Event{Type: events.PoolObserved, Pool: pool, Live: new(events.Version)}
	case 1, 2:
		return events.Event{Type: events.RolloutChecked, Pool: pool, Rollout: new(events.Rollout)}
	case 3:
		return events.Event{Type: events.OwnerTainted, Pool: pool, Object: new(events.Object), Taint: new(events.Taint)}
	case 4:
		return events.Event{Type: events.OperatorDecided, Pool: []string{pool, ""}[r.IntN(2)], Decision: &events.Decision{Verb: events.Retry}}
	case 5:
		return events.Event{Type: events.PoolFailing, Pool: pool}
	}
	return rerouting(pool, []string{hosts[r.IntN(4)], hosts[r.IntN(4)]}[:r.IntN(3)]...)
}

func TestIndexedSearchesFindWhatAScanFinds(t *testing.T) {
	t.Parallel()
	const length = 600
	s, r := openIn(t, t.TempDir()), rand.New(rand.NewPCG(1, 0))
	var batch []events.Event
	for range length {
		batch = append(batch, anyIndexed(r))
	}
	must(s.Append(nil, batch...))(t)
	hosts := []string{"a.test", "*.test"}
	for _, first := range []events.Seq{1, 200} {
		if first > 1 {
			must(s.Compact(t.Context(), cutBefore(t, s.Reader, first)))(t)
		}
		must(verify(s.Reader))(t)
		var last events.Seq
		var want, got []events.Seq
		for _, e := range collect(t, s.Records(first, length)) {
			if e.Pool == "web" && e.Live != nil &&
				(e.Live.Reroutes == nil || slices.ContainsFunc(hosts, func(h string) bool { return slices.Contains(e.Live.Reroutes.Hosts, h) })) {
				last = e.Seq
			}
			if found := must(s.LastReroute("web", hosts, e.Seq))(t); found != last {
				t.Fatalf("kept from %d: the last reroute up to %d is given as %d, want %d", first, e.Seq, found, last)
			}
			if e.Seq >= 20 && e.Seq <= 580 && (e.Pool == "web" || e.Pool == "") && e.Type != events.PoolFailing {
				want = append(want, e.Seq)
			}
		}
		for _, record := range collect(t, s.Timeline("web", 20, 580)) {
			got = append(got, record.Seq)
		}
		if !slices.Equal(got, want) {
			t.Errorf("kept from %d: the story is\n%v, want\n%v", first, got, want)
		}
	}
}

func TestRerouteIsFoundBeyondOneQuerysReach(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, rerouting("web", "a.test"), rerouting("web", "b.test")))(t)
	ok(t, s.update(func(tx *bolt.Tx) error {
		for seq := range events.Seq(rerouteBatch) {
			ok(t, tx.Bucket([]byte(poolBucket)).Put(poolKey("web", seq+3), []byte{0}))
		}
		return nil
	}))
	for _, from := range []events.Seq{rerouteBatch, rerouteBatch + 1, rerouteBatch + 2} {
		if found := must(s.LastReroute("web", []string{"a.test"}, from))(t); found != 1 {
			t.Errorf("from %d, the last reroute is given as %d, want 1", from, found)
		}
	}
}

func TestVerifyChecksIndexedHostsAndRulings(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, rerouting("web", "a.test"), events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: new(events.Rollout)}, note("the end")))(t)
	data := fileOf(t, s)
	for name, c := range map[string]struct {
		change func(*bolt.Tx) error
		bad    events.Seq
	}{
		"a host is changed":    {func(tx *bolt.Tx) error { flip(t, tx, poolBucket, poolKey("web", 1), 3); return nil }, 1},
		"a verdict is removed": {func(tx *bolt.Tx) error { return tx.Bucket([]byte(rulingBucket)).Delete(poolKey("web", 2)) }, 2},
		"a verdict is made up": {func(tx *bolt.Tx) error { return tx.Bucket([]byte(rulingBucket)).Put(poolKey("db", 2), []byte{0}) }, 0},
	} {
		dir := folderWith(t, data)
		edit(t, dir, c.change)
		wantBad(t, verifyFile(dir), c.bad, name)
	}
}

// A start does not read every leaf of an index, so an append has to.
func TestAppendRewritesNoDamagedLeafOfAnIndex(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	var batch []events.Event
	for range 400 {
		batch = append(batch, rerouting("a"), rerouting("web"), rerouting("z"))
	}
	must(s.Append(nil, batch...))(t)
	data, size := fileOf(t, s), os.Getpagesize()

	sound := openIn(t, folderWith(t, data))
	for range 400 {
		must(sound.Append(nil, rerouting("web", "b.test")))(t)
	}
	must(verify(sound.Reader))(t)

	// The leaf that takes the pool's next key claims the page after it too.
	leaf := bytes.Index(data, poolKey("web", 3*400-1)) / size * size
	native.PutUint32(data[leaf+12:], 1)
	dir := folderWith(t, data)
	_, err := openIn(t, dir).Append(nil, rerouting("web", "b.test"))
	wantError(t, err, ErrDamaged, "in use twice")
	if !bytes.Equal(must(os.ReadFile(filepath.Join(dir, fileName)))(t), data) {
		t.Error("the damaged file was written to")
	}
}
