package store

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// handover is how long a reader waits for a daemon that holds the file but
// does not answer yet, or not any more.
const handover = 10 * time.Second

// OpenReader returns a Reader of the store at path, which is a data folder or
// a store file such as a backup.
//
// Each read goes to the daemon if one is running, and otherwise opens the file
// read-only for that read alone. So a Reader outlives the daemon's restarts,
// and never keeps one from starting.
func OpenReader(path string) (*Reader, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		path = filepath.Join(path, fileName)
	}
	daemon := dial(filepath.Dir(path))
	r := &Reader{path: path}
	r.query = func(q query) ([]entry, error) {
		for deadline := time.Now().Add(handover); ; time.Sleep(20 * time.Millisecond) {
			entries, err := queryFile(path, q)
			if !errors.Is(err, ErrInUse) {
				return entries, err
			}
			if entries, err := daemon.query(q); !errors.Is(err, errNoDaemon) {
				return entries, err
			}
			if time.Now().After(deadline) {
				return nil, err
			}
		}
	}
	if _, err := r.query(query{Bucket: metaBucket}); err != nil {
		return nil, r.wrap(err)
	}
	return r, nil
}

func queryFile(path string, q query) ([]entry, error) {
	db, err := openFile(path, true, time.Nanosecond) // zero would wait for ever
	if err != nil {
		return nil, err
	}
	entries, err := q.run(db)
	return entries, errors.Join(err, db.Close())
}

// InUse reports whether a process holds the store for writing now.
func (r *Reader) InUse() bool {
	_, err := queryFile(r.path, query{Bucket: metaBucket, Limit: 1})
	return errors.Is(err, ErrInUse)
}
