package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

// Backup writes the store, as of one commit, to a file of mode 0600 that
// appears whole or not at all, and returns the head of the copy. It checks the
// chain on its way, and blocks no append. The copy has the store's format.
//
// Unless replace is set, a file that exists gives [fs.ErrExist]. A store that
// is in use is never replaced.
func (r *Reader) Backup(ctx context.Context, path string, replace bool) (Head, error) {
	if err := r.checkTarget(path, replace); err != nil {
		return Head{}, fmt.Errorf("back up to %s: %w", path, err)
	}
	dir := filepath.Dir(path)
	removeLeftovers(dir, partialPattern, partialLife)
	file, head, err := r.copyInto(ctx, dir)
	if err != nil {
		return Head{}, fmt.Errorf("back up %s to %s: %w", r.path, path, err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	// A hard link would never replace a file, but not every file system has
	// links. So check the target again just before the rename.
	if err = errors.Join(file.Sync(), file.Close(), r.checkTarget(path, replace)); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return Head{}, fmt.Errorf("back up to %s: %w", path, err)
	}
	return head, syncDir(dir)
}

func (r *Reader) checkTarget(path string, replace bool) error {
	target, err := os.Stat(path)
	switch own, _ := os.Stat(r.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !target.Mode().IsRegular():
		return errors.New("it is not a regular file; name a file")
	case os.SameFile(target, own) || hasWriter(path):
		return errors.New("it is a store that is in use; name another file")
	case !replace:
		return fs.ErrExist
	}
	return nil
}

// BackupTo is [Reader.Backup] to a stream. The copy is first made in the folder
// for temporary files or, where there is none, beside the store, so w may be as
// slow as it likes.
func (r *Reader) BackupTo(ctx context.Context, w io.Writer) (Head, error) {
	dir := os.TempDir()
	if scratch, err := os.CreateTemp(dir, partialPattern); err != nil {
		dir = filepath.Dir(r.path)
	} else {
		_, _ = scratch.Close(), os.Remove(scratch.Name())
	}
	removeLeftovers(dir, partialPattern, partialLife)
	file, head, err := r.copyInto(ctx, dir)
	if err == nil {
		defer func() { _ = file.Close() }()
		_ = os.Remove(file.Name()) // it stays readable while it is open
		_, err = io.Copy(w, interruptible{ctx, file})
	}
	if err != nil {
		return Head{}, fmt.Errorf("back up %s: %w", r.path, err)
	}
	return head, nil
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// copyInto returns a copy in dir, open at its start. The caller removes it.
func (r *Reader) copyInto(ctx context.Context, dir string) (file *os.File, head Head, err error) {
	for {
		before, err := r.checkpoint()
		if err != nil {
			return nil, Head{}, err
		}
		if file, head, err = r.tryCopy(ctx, dir); err == nil {
			return file, head, nil
		}
		if after, failed := r.checkpoint(); failed != nil || after.Seq == before.Seq {
			return nil, Head{}, err
		}
		// A compaction took away what was being copied.
	}
}

func (r *Reader) tryCopy(ctx context.Context, dir string) (file *os.File, head Head, err error) {
	var carried []events.Seq
	checkpoint, err := r.verifyCheckpoint(ctx, func(record *Record) error {
		carried = append(carried, record.Seq)
		return nil
	})
	if err != nil {
		return nil, head, err
	}
	fold, err := r.get(checkpointBucket, []byte(foldKey))
	if err != nil {
		return nil, head, err
	}
	estimate, err := r.estimateCopySize(ctx, checkpoint.Seq+1, carried)
	if err == nil {
		err = requireSpace(dir, estimate, measureDisk)
	}
	if err != nil {
		return nil, head, err
	}

	db, err := newFile(dir, partialPattern, r.sameFormat)
	if err != nil {
		return nil, head, err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(db.file.Name())
		}
	}()
	db.NoSync, db.NoGrowSync = true, true // Backup syncs the finished file
	c := &copier{from: r, to: db}
	copied, err := c.begin(checkpoint.Head, fold, carried)
	if err == nil && copied.Digest != checkpoint.Digest {
		err = ErrReplaced
	}
	if err == nil {
		err = c.finish(ctx)
	}
	var size int64
	if err == nil {
		err = db.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil })
	}
	if err = errors.Join(err, db.Close()); err != nil {
		return nil, head, err
	}
	if err = os.Truncate(db.file.Name(), size); err != nil {
		return nil, head, err
	}
	file, err = os.OpenFile(db.file.Name(), os.O_RDWR, 0)
	return file, c.head, err
}
