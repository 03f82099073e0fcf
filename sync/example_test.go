package sync_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/store"
	"github.com/edgesync/edgesync/sync"
)

// sizes is a Planner that wants each pool to have a number of instances.
type sizes map[string]int

func (s sizes) Pools([]*edgelbclient.Pool) []string  { return slices.Collect(maps.Keys(s)) }
func (s sizes) ForPool(pool string) sync.PoolPlanner { return size{pool, s[pool]} }

// It owns nothing inside a pool, and remembers nothing of the log.
func (s sizes) Holdings(string, *edgelbclient.Pool) events.Holdings { return events.Holdings{} }
func (s sizes) Recorded(pool string) sync.Recorded                  { return sync.Recorded{Needed: s[pool] > 0} }

// size is the PoolPlanner of one of those pools.
type size struct {
	pool  string
	count int
}

func (s size) Reset()                    {}
func (s size) Settled(sync.Outcome) bool { return false }

func (s size) Plan(live *edgelbclient.Pool) sync.Step {
	action, next := events.Create, edgelbclient.Pool{Name: s.pool}
	if live != nil {
		action, next = events.Update, *live // a copy keeps what others have put there
	}
	next.Count = new(s.count)
	if live != nil && next.Equal(live) {
		return sync.Step{}
	}
	return sync.Step{Intent: events.Intent{Action: action}, Next: &next}
}

// Run a Syncer with a Planner of your own, until its first attempt has ended.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	edgeLB, err := standin.Start(standin.Options{}) // a real one is at https://MASTER/service/edgelb
	check(err)
	defer edgeLB.Close()
	client, err := edgelbclient.New(edgelbclient.Config{BaseURL: edgeLB.URL()})
	check(err)

	dir, err := os.MkdirTemp("", "edgesync-")
	check(err)
	defer os.RemoveAll(dir)
	s, err := store.Open(dir)
	check(err)
	defer s.Close()
	check(s.Follow(0, func(records []store.Record) {
		for _, record := range records {
			switch record.Type {
			case events.WriteIntended:
				fmt.Println(record.Pool, record.Intent.Action)
			case events.WriteSettled:
				fmt.Println(record.Pool, record.Outcome.Result)
			}
		}
	}))

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	check(sync.New(sync.Config{
		Store: s, Client: client, Planner: sizes{"web": 2},
		OnAttempt: func(string, time.Duration, error) { stop() },
	}).Run(ctx))
	// Output:
	// web create
	// web applied
}
