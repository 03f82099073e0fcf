package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// bucket holds objects under names with slashes.
type bucket interface {
	// put stores a whole object durably, or gives fs.ErrExist. It replaces none.
	put(ctx context.Context, name string, data []byte) error
	// get returns an object, cut off just after maxSegment bytes, or gives
	// fs.ErrNotExist.
	get(ctx context.Context, name string) ([]byte, error)
	// list visits the names of at least those objects that have no slash or one.
	list(ctx context.Context, visit func(name string)) error
}

// openBucket checks a location's form, and does not reach for it.
func openBucket(location string) (bucket, error) {
	switch {
	case strings.HasPrefix(location, s3Scheme):
		return openS3(location)
	case strings.Contains(location, "://"):
		return nil, errors.New("write a folder or s3://BUCKET/PREFIX; AWS_ENDPOINT_URL names another server than Amazon's")
	}
	return folder(location), nil
}

func readObject(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxSegment+1)) }

// folder is a bucket in a file system.
type folder string

func (f folder) put(ctx context.Context, name string, data []byte) error {
	_, err := abandonable(ctx, func() ([]byte, error) {
		path := filepath.Join(string(f), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			// An ErrExist from here would be taken for the object's.
			return nil, errors.New(err.Error())
		}
		if err := writeFile(path, data, linkNew); err != nil {
			return nil, err
		}
		return nil, syncDir(string(f))
	})
	return err
}

func (f folder) get(ctx context.Context, name string) ([]byte, error) {
	return abandonable(ctx, func() ([]byte, error) {
		path := filepath.Join(string(f), name)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", path)
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readObject(file)
	})
}

func (f folder) list(_ context.Context, visit func(string)) error {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		visit(entry.Name())
		if !entry.IsDir() || entry.Name() == "lost+found" {
			continue
		}
		inner, err := os.ReadDir(filepath.Join(string(f), entry.Name()))
		if err != nil {
			return err
		}
		for _, file := range inner {
			visit(entry.Name() + "/" + file.Name())
		}
	}
	return err
}

// abandonable returns when work does or ctx ends. A call to a network mount
// whose server is gone may never return, and must not keep a daemon from stopping.
func abandonable(ctx context.Context, work func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// writeFile makes a durable file of mode 0600, which place gives its name.
func writeFile(path string, data []byte, place func(temp, path string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := place(temp.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// linkNew gives a file a name that is not taken, or gives fs.ErrExist.
func linkNew(temp, path string) error {
	err := os.Link(temp, path)
	if err == nil {
		return nil
	}
	// Some network file systems have no links.
	if _, absent := os.Lstat(path); errors.Is(absent, fs.ErrNotExist) {
		return os.Rename(temp, path)
	}
	return err
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
