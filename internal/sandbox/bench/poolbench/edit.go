package poolbench

import (
	"context"
	"encoding/binary"
	"errors"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/bench"
)

// edit weighs what the edit of one path among 1,000 adds to the log, with its
// write and the instances' verdict.
func edit(ctx context.Context, o bench.Options) (rows []bench.Row, err error) {
	const paths, limit = 1000, 8000
	for _, c := range []struct {
		work string
		apps []app
	}{
		{"Log for the edit of one path, among 1,000 Ingresses", appsOn(1, 0, paths)},
		{"Log for the edit of one path, among 1,000 of one Ingress", []app{{pool: "pool-0", morePaths: paths - 1}}},
	} {
		size, err := editSize(ctx, o, c.apps)
		if err != nil {
			return rows, err
		}
		rows = append(rows, bench.AtMost(c.work, size, limit, " B"))
	}
	return rows, nil
}

func editSize(ctx context.Context, o bench.Options, apps []app) (int, error) {
	r, err := newRig(ctx, o, true)
	if err != nil {
		return 0, err
	}
	defer r.close()
	if err := r.api.create(ctx, apps); err != nil {
		return 0, err
	}
	if _, err := r.startServing(ctx, o, apps, nil); err != nil {
		return 0, err
	}
	if _, err := r.awaitRest(ctx); err != nil {
		return 0, err
	}
	before, err := r.site.records()
	if err != nil {
		return 0, err
	}
	if _, err := r.changeEach(ctx, []app{apps[len(apps)/2]}, editedPattern, r.api.editPath); err != nil {
		return 0, err
	}
	if err := r.site.daemon.Stop(ctx); err != nil {
		return 0, err
	}
	return storedAfter(r.site.DataDir(), before[len(before)-1].Seq)
}

// storedAfter returns the bytes that the file has for the records after one.
func storedAfter(dir string, seq events.Seq) (size int, err error) {
	db, err := bolt.Open(filepath.Join(dir, "edgesync.db"), 0o600, &bolt.Options{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	err = db.View(func(tx *bolt.Tx) error {
		log := tx.Bucket([]byte("log")).Cursor()
		for key, value := log.Seek(binary.BigEndian.AppendUint64(nil, uint64(seq+1))); key != nil; key, value = log.Next() {
			size += len(key) + len(value)
		}
		return nil
	})
	return size, errors.Join(err, db.Close())
}
