package store_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// One process appends. Any other reads, from the data folder or from a backup.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "edgesync-")
	check(err)
	defer os.RemoveAll(dir)

	s, err := store.Open(dir)
	check(err)
	_, err = s.Append(nil,
		events.Event{Type: events.ViewSynced},
		events.Event{Type: events.PoolObserved, Pool: "web", Live: &events.Version{Document: events.Whole(`{"name":"web"}`)}},
	)
	check(err)
	check(s.Close())

	r, err := store.OpenReader(dir)
	check(err)
	first, err := r.First()
	check(err)
	head, err := r.Head()
	check(err)
	for record, err := range r.Records(first.Seq, head.Seq) {
		check(err)
		fmt.Println(record.Seq, record.Type)
	}
	live, err := r.Live("web", head.Seq)
	check(err)
	fmt.Println(live.Text)
	// Output:
	// 1 view.synced
	// 2 pool.observed
	// {"name":"web"}
}

// A backup is a store file, which is read and checked like any other.
func ExampleReader_Verify() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "edgesync-")
	check(err)
	defer os.RemoveAll(dir)
	s, err := store.Open(filepath.Join(dir, "data"))
	check(err)
	defer s.Close()
	_, err = s.Append(nil, events.Event{Type: events.ViewSynced})
	check(err)

	path := filepath.Join(dir, "backup.db")
	taken, err := s.Backup(ctx, path, false)
	check(err)

	backup, err := store.OpenReader(path)
	check(err)
	head, err := backup.Verify(ctx, func(record *store.Record) error {
		fmt.Println(record.Seq, record.Type)
		return nil
	})
	check(err)
	fmt.Println("complete:", head.Hash == taken.Hash)
	// Output:
	// 1 view.synced
	// complete: true
}
