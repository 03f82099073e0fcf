package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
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
	r := &Reader{path: path, source: &visitor{path: path, daemon: dial(filepath.Dir(path))}}
	if _, err := r.query(query{Bucket: metaBucket}); err != nil {
		return nil, r.wrap(err)
	}
	return r, nil
}

// InUse reports whether a process holds the store for writing now.
func (r *Reader) InUse() bool { return hasWriter(r.path) }

// fileOrDaemon does a job on the file or, if a daemon holds that, through the
// daemon.
func fileOrDaemon(onFile, throughDaemon func() error) error {
	for deadline := time.Now().Add(handover); ; time.Sleep(20 * time.Millisecond) {
		err := onFile()
		if !errors.Is(err, ErrInUse) {
			return err
		}
		if err := throughDaemon(); !errors.Is(err, errNoDaemon) {
			return err
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// visitor is the source of a process that does not hold the store.
type visitor struct {
	path   string
	daemon remote

	mu sync.Mutex
	// These describe the file as it was when its pages last passed.
	vetted os.FileInfo
	commit uint64
	unread unreadLeaves
}

func (v *visitor) answer(q query) (entries []entry, err error) {
	err = fileOrDaemon(func() error {
		db, err := openFile(v.path, false, v.vet)
		if err != nil {
			return err
		}
		entries, err = q.run(db)
		return errors.Join(err, db.Close())
	}, func() (err error) {
		entries, err = v.daemon.query(q)
		return err
	})
	return entries, err
}

func (v *visitor) vet(pages *pageFile) (unreadLeaves, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	info, err := pages.file.Stat()
	if err != nil {
		return unreadLeaves{}, err
	}
	if !os.SameFile(info, v.vetted) || !info.ModTime().Equal(v.vetted.ModTime()) || pages.txid != v.commit {
		if err := pages.check(forReading); err != nil {
			return unreadLeaves{}, err
		}
		v.vetted = info
		v.commit = pages.txid
		v.unread = pages.unread
	}
	return v.unread, nil
}

func (v *visitor) checkPages(ctx context.Context) error {
	return fileOrDaemon(func() error {
		file, err := lockFile(v.path, false)
		if err != nil {
			return err
		}
		defer unlock(file)
		pages, err := readHeader(file)
		if err != nil {
			return err
		}
		pages.pause = ctx.Err
		return pages.check(everyPage)
	}, func() error { return v.daemon.call(ctx, checkRoute, true, new(bool)) })
}
