package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// daemonWait is how long a reader waits for a daemon that has locked the file
// but does not answer, because it is starting or stopping.
const daemonWait = 10 * time.Second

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
	r := &Reader{path: path, source: &externalSource{path: path, daemon: dial(filepath.Dir(path))}}
	if _, err := r.query(query{Bucket: metaBucket}); err != nil {
		return nil, r.wrap(err)
	}
	return r, nil
}

// InUse reports whether a process has the store open for writing now.
func (r *Reader) InUse() bool { return hasWriter(r.path) }

// fileOrDaemon calls onFile or, if a daemon has locked the file, throughDaemon.
func fileOrDaemon(onFile, throughDaemon func() error) error {
	for deadline := time.Now().Add(daemonWait); ; time.Sleep(20 * time.Millisecond) {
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

// externalSource is the source of a process that has not opened the store for
// writing.
type externalSource struct {
	path   string
	daemon remote

	mu sync.Mutex
	// These describe the file as it was when its pages were last checked.
	checked os.FileInfo
	commit  uint64
	unread  unreadLeaves
}

func (s *externalSource) answer(q query) (entries []entry, err error) {
	err = fileOrDaemon(func() error {
		db, err := openFile(s.path, false, s.checkFile)
		if err != nil {
			return err
		}
		entries, err = q.run(db)
		return errors.Join(err, db.Close())
	}, func() (err error) {
		entries, err = s.daemon.query(q)
		return err
	})
	return entries, err
}

// checkFile checks the pages, unless the file is unchanged since the last
// check.
func (s *externalSource) checkFile(pages *pageFile) (unreadLeaves, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := pages.file.Stat()
	if err != nil {
		return unreadLeaves{}, err
	}
	unchanged := os.SameFile(info, s.checked) && info.ModTime().Equal(s.checked.ModTime()) && pages.txid == s.commit
	if !unchanged {
		if err := pages.check(forReading); err != nil {
			return unreadLeaves{}, err
		}
		s.checked = info
		s.commit = pages.txid
		s.unread = pages.unread
	}
	return s.unread, nil
}

func (s *externalSource) checkPages(ctx context.Context) error {
	return fileOrDaemon(func() error {
		file, err := lockFile(s.path, false)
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
	}, func() error { return s.daemon.read(ctx, checkRoute, true, new(bool)) })
}

// Exists reports whether path is a file, or a folder with a store's file in it.
func Exists(path string) bool {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return true
	}
	_, err := os.Lstat(filepath.Join(path, fileName))
	return err == nil
}
