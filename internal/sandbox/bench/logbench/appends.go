package logbench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/store"
)

// churnOf returns the records after the first write, in a log of about so many events.
func churnOf(ctx context.Context, sites int, length events.Seq) (records []store.Record, err error) {
	err = inScratch(func(dir string) error {
		log, err := Write(ctx, dir, sites, length)
		if err != nil {
			return err
		}
		reader, err := store.OpenReader(dir)
		if err != nil {
			return err
		}
		for record, err := range reader.Records(log.Listed+1, log.Head) {
			if err != nil {
				return err
			}
			records = append(records, record)
		}
		return nil
	})
	return records, err
}

func (z sizes) runAppend(ctx context.Context, o bench.Options) ([]bench.Row, error) {
	const singles, batch = 200, 1000
	records, err := churnOf(ctx, z.sites, 20_000)
	if err != nil {
		return nil, err
	}
	many := slices.Repeat(records, 10)
	var single, bare, short, long []time.Duration
	for range max(o.Runs, 3) {
		a, errSingle := timeAppends(records[:singles], 1, appendToStore)
		b, errBare := timeAppends(records[:singles], 1, appendToBolt)
		c, errShort := timeAppends(records, batch, appendToStore)
		d, errLong := timeAppends(many, batch, appendToStore)
		if err := errors.Join(errSingle, errBare, errShort, errLong, ctx.Err()); err != nil {
			return nil, err
		}
		single = append(single, a/singles)
		bare = append(bare, b/singles)
		short = append(short, c)
		long = append(long, d)
	}
	work := fmt.Sprintf("%s durable appends, %s to a commit, against a tenth as many", bench.Count(len(many)), bench.Count(batch))
	return []bench.Row{
		bench.Against("One durable append, against bare bbolt", bench.Median(single), bench.Median(bare), 2),
		bench.Against(work, bench.Median(long), bench.Median(short), linear),
	}, nil
}

// An appender opens a new file in a folder, and returns how to add to it and to
// close it.
type appender func(dir string) (add func([]store.Record) error, done func() error, err error)

func timeAppends(records []store.Record, batch int, open appender) (took time.Duration, err error) {
	err = inScratch(func(dir string) error {
		add, done, err := open(dir)
		if err != nil {
			return err
		}
		start := time.Now()
		for some := range slices.Chunk(records, batch) {
			if err = add(some); err != nil {
				break
			}
		}
		took = time.Since(start)
		return errors.Join(err, done())
	})
	return took, err
}

// appendToStore has the events encoded, hashed and indexed, with a cursor.
func appendToStore(dir string) (add func([]store.Record) error, done func() error, err error) {
	s, err := store.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	var batch []events.Event
	return func(records []store.Record) error {
		batch = batch[:0]
		for i := range records {
			batch = append(batch, records[i].Event)
		}
		_, err := s.Append(events.Cursors{events.KindIngress: fmt.Sprint(batch[0].Seq)}, batch...)
		return err
	}, s.Close, nil
}

// appendToBolt puts the bytes that the log would hold, ready made, into one bucket.
func appendToBolt(dir string) (add func([]store.Record) error, done func() error, err error) {
	db, err := bolt.Open(filepath.Join(dir, "bare.db"), 0o600, &bolt.Options{FreelistType: bolt.FreelistMapType, NoStatistics: true})
	if err != nil {
		return nil, nil, err
	}
	return func(records []store.Record) error {
		return db.Update(func(tx *bolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists([]byte("log"))
			for i := 0; err == nil && i < len(records); i++ {
				r := &records[i]
				bucket.FillPercent = 1
				err = bucket.Put(binary.BigEndian.AppendUint64(nil, uint64(r.Seq)), slices.Concat(r.Hash[:], r.JSON))
			}
			return err
		})
	}, db.Close, nil
}
