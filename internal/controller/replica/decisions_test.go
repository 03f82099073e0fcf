package replica

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/cluster/clustertest"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/store"
)

var shop = []events.Ref{{Kind: events.KindIngress, Namespace: "shop", Name: "store"}}

func rollback(id, pool string, made time.Time, filler string) *events.Decision {
	return &events.Decision{ID: id, Verb: events.Rollback, Made: made, Pool: pool, Pin: &events.Pin{
		Revision: "abcd", NodePorts: []int{30001}, Entries: fmt.Sprintf(`{"name":%q,"note":%q}`, pool, filler),
	}}
}

func newTestFeed(t *testing.T, configMap ConfigMap) *decisionFeed {
	t.Helper()
	s, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	j, err := journal.Open(s)
	if err != nil {
		t.Fatal(err)
	}
	return newDecisionFeed(feedConfig{
		Journal: j, ConfigMap: configMap, Flush: func(context.Context) error { return nil },
		ExpectNodePorts: func([]int) {}, OnRead: func(error) {}, Leads: func() bool { return true },
	})
}

func (f *decisionFeed) pin(pool string) *events.Decision {
	return journal.Ask(f.config.Journal, func(s *projector.State) *events.Decision { return s.Pin(pool) })
}

func TestPinsAreCompressedAndBounded(t *testing.T) {
	now, data := time.Now(), map[string]string{}
	large := rollback("1", "web", now, strings.Repeat("backend ", 1<<18))
	if err := put(data, large, now); err != nil {
		t.Fatal(err)
	}
	if got, faults := DecodeDecisions(data); len(got) != 1 || got[0].Pin.Entries != large.Pin.Entries {
		t.Fatalf("the pin does not come back: %v", faults)
	}
	var noise strings.Builder
	for noise.Len() < 2<<20 {
		noise.WriteString(rand.Text())
	}
	if err := put(data, rollback("2", "api", now, noise.String()), now); err == nil || !strings.Contains(err.Error(), "holds 1024 KiB") {
		t.Errorf("a pin past the limit gives %v", err)
	}
}

func TestOnlyOldDecisionsThatActOnceAreDropped(t *testing.T) {
	now, data := time.Now(), map[string]string{"once.unreadable": "?", "README": "hands off"}
	old := now.Add(-2 * projector.DecisionLife)
	for _, d := range []*events.Decision{
		rollback("1", "web", old, ""),
		{ID: "2", Verb: events.Resume, Made: old, Pool: "api"},
		{ID: "3", Verb: events.Prune, Made: old, Owners: shop},
		{ID: "4", Verb: events.Approve, Made: now, Owners: shop},
	} {
		if err := put(data, d, now); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := slices.Sorted(maps.Keys(data)), []string{"README", "once.4", "once.unreadable", "pool.api", "pool.web"}; !slices.Equal(got, want) {
		t.Errorf("the keys are %q, want %q", got, want)
	}
}

func TestDamagedEntriesAreSkipped(t *testing.T) {
	sound, _ := encode(rollback("1", "web", time.Now(), ""))
	const head = `{"id":"2","made":"2026-01-01T00:00:00Z",`
	damaged := map[string]string{
		"pool.cut":     sound[:len(sound)/2],
		"pool.moved":   sound,
		"pool.null":    "null",
		"pool.pinless": head + `"verb":"rollback","pool":"pinless"}`,
		"pool.plain":   head + `"verb":"rollback","pool":"plain","pin":{},"packedEntries":"e30="}`,
		"once.2":       head + `"verb":"prune"}`,
		"once.verb":    head + `"verb":"dance","pool":"web"}`,
	}
	data := maps.Clone(damaged)
	data["pool.web"] = sound
	if got, faults := DecodeDecisions(data); len(got) != 1 || len(faults) != len(damaged) {
		t.Errorf("%d decisions were taken, with the faults %v", len(got), faults)
	}
}

func TestNodePortsAreLookedUpBeforeThePinIsLogged(t *testing.T) {
	b, flushed := newTestFeed(t, nil), false
	var expected []int
	b.config.ExpectNodePorts = func(ports []int) { expected = ports }
	b.config.Flush = func(context.Context) error {
		flushed = slices.Contains(expected, 30001) && b.pin("web") == nil
		return nil
	}
	if err := b.Submit(t.Context(), rollback("1", "web", time.Now(), "")); err != nil || !flushed || b.pin("web") == nil {
		t.Errorf("error %v; flushed first: %v; pin: %v", err, flushed, b.pin("web"))
	}
}

func TestAnExpiredDecisionIsNotCarriedOut(t *testing.T) {
	b := newTestFeed(t, nil)
	d := &events.Decision{ID: "1", Verb: events.Prune, Made: time.Now().Add(-2 * projector.DecisionLife), Owners: shop}
	if err := b.enter(t.Context(), d); err != nil || b.decided(d) {
		t.Errorf("error %v; in the log: %v", err, b.decided(d))
	}
}

func TestDecisionThatIsConfirmedAfterItsHourIsRefused(t *testing.T) {
	d := &events.Decision{ID: "1", Verb: events.Prune, Made: time.Now().Add(-projector.DecisionLife - time.Minute), Owners: shop}
	if err := newTestFeed(t, nil).Submit(t.Context(), d); err == nil || !strings.Contains(err.Error(), "again") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestReplicasShareDecisions(t *testing.T) {
	client, err := kube.NewClient(clustertest.Start(t, cluster.Options{Version: tools.NewKubernetes}).RESTConfig())
	if err != nil {
		t.Fatal(err)
	}
	configMap := client.ConfigMap("kube-system", "edgesync")
	boards := []*decisionFeed{newTestFeed(t, configMap), newTestFeed(t, configMap)}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running, deciding sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for _, b := range boards {
		running.Go(func() { _ = b.Run(ctx) })
	}
	submit := func(b *decisionFeed, d *events.Decision) {
		if err := b.Submit(ctx, d); err != nil {
			t.Error(err)
		}
	}

	// They come all at once, and from a clock that is ahead.
	const pools = 8
	for i := range pools {
		deciding.Go(func() {
			submit(boards[i%2], rollback(fmt.Sprint(i), fmt.Sprint("p", i), time.Now().Add(time.Hour), ""))
		})
	}
	deciding.Wait()
	submit(boards[1], &events.Decision{ID: "resume", Verb: events.Resume, Made: time.Now(), Pool: "p0"})
	submit(boards[0], &events.Decision{ID: "last", Verb: events.Retry, Made: time.Now(), Owners: shop})
	for n, b := range boards {
		for i := range pools {
			if pinned := b.pin(fmt.Sprint("p", i)) != nil; pinned != (i > 0) {
				t.Errorf("on replica %d, pool p%d being pinned is %v", n, i, pinned)
			}
		}
	}
}
