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

// churnOf returns a log of about so many events, and its records after the first
// write.
func churnOf(ctx context.Context, sites int, length events.Seq) (log *Log, records []store.Record, err error) {
	err = inScratch(func(dir string) error {
		if log, err = Write(ctx, dir, sites, length); err != nil {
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
	return log, records, err
}

func (z sizes) runAppend(ctx context.Context, o bench.Options) (rows []bench.Row, err error) {
	_, records, err := churnOf(ctx, z.sites, 2*z.short)
	if err != nil {
		return nil, err
	}
	for _, batch := range []int{1, 10, 100, 1000} {
		some := records[:min(len(records), 200*batch)]
		var ours, bare []time.Duration
		for range max(o.Runs, 3) {
			a, errOurs := timeAppends(some, batch, appendToStore)
			b, errBare := timeAppends(some, batch, appendToBolt)
			if err := errors.Join(errOurs, errBare, ctx.Err()); err != nil {
				return rows, err
			}
			ours = append(ours, a)
			bare = append(bare, b)
		}
		rate := func(times []time.Duration) string {
			return bench.Count(int(float64(len(some))/bench.Median(times).Seconds())) + " events/s"
		}
		ratio := float64(bench.Median(bare)) / float64(bench.Median(ours))
		rows = append(rows, bench.Row{
			Work:     fmt.Sprintf("Durable appends, %s to a commit, against bare bbolt", bench.Count(batch)),
			Measured: rate(ours), Floor: rate(bare), Ratio: ratio, Target: "0.5× or more", Met: ratio >= 0.5,
		})
	}
	return rows, nil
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

// runGrowth compares what a change adds to the log of a pool with what it adds to
// that of a pool a tenth its size. Both logs have several whole copies.
func (z sizes) runGrowth(ctx context.Context, _ bench.Options) ([]bench.Row, error) {
	var each, document [2]int
	for i, sites := range []int{z.sites, z.sites / 10} {
		log, records, err := churnOf(ctx, sites, 3*z.short)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			each[i] += len(r.Hash) + len(r.JSON)
		}
		each[i] /= log.Changes
		document[i] = len(log.Document)
	}
	ratio := float64(each[0]) / float64(each[1])
	return []bench.Row{{
		Work:     fmt.Sprintf("Log for one change and its write, in a pool of %d KB against one of %d KB", document[0]/1000, document[1]/1000),
		Measured: bench.Count(each[0]) + " B", Floor: bench.Count(each[1]) + " B", Ratio: ratio, Target: "1.5× or less", Met: ratio <= 1.5,
	}}, nil
}
