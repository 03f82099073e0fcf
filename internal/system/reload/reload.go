// Package reload keeps what is made from credential files up to date with them.
package reload

import (
	"crypto/sha256"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// interval is the least time between two looks at the files.
const interval = time.Second

// maxFile is more than any loader takes.
const maxFile = 32 << 20

// A Loader makes a value from files. It calls uses with each file's path before
// it reads that file, so that no change goes unnoticed. Its errors are logged.
type Loader[T any] func(uses func(path string)) (T, error)

// Value is the last thing that a Loader made without an error. It is safe for
// concurrent use, and starts no goroutine.
type Value[T any] struct {
	load Loader[T]
	log  zerolog.Logger

	mu      sync.Mutex
	current T
	// digests are of contents, since times and sizes can stay as they were.
	digests map[string][sha256.Size]byte
	checked time.Time
	failure string
}

// New loads the first value. The log calls it by name.
func New[T any](name string, log zerolog.Logger, load Loader[T]) (*Value[T], error) {
	v := &Value[T]{load: load, log: log.With().Str("credential", name).Logger(), checked: time.Now()}
	if err := v.reload(); err != nil {
		return nil, err
	}
	return v, nil
}

// Current returns the value, made afresh if a file has changed. While the files
// are unusable, as in the middle of a renewal, it returns the last good one.
func (v *Value[T]) Current() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Since(v.checked) < interval {
		return v.current
	}
	v.checked = time.Now()
	if !v.changed() {
		v.failure = ""
		return v.current
	}
	switch err := v.reload(); {
	case err == nil:
		v.failure = ""
		v.log.Info().Msg("credential reloaded")
	case err.Error() != v.failure:
		v.failure = err.Error()
		v.log.Warn().Err(err).Msg("cannot reload a credential; the last one stays")
	}
	return v.current
}

func (v *Value[T]) reload() error {
	digests := map[string][sha256.Size]byte{}
	value, err := v.load(func(path string) {
		if path != "" {
			digests[path] = digest(path)
		}
	})
	if err == nil {
		v.current, v.digests = value, digests
	}
	return err
}

func (v *Value[T]) changed() bool {
	for path, old := range v.digests {
		if digest(path) != old {
			return true
		}
	}
	return false
}

// digest hashes a file. It is zero for an unreadable file, and for a pipe, which
// reading would empty.
func digest(path string) (sum [sha256.Size]byte) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return sum
	}
	f, err := os.Open(path)
	if err != nil {
		return sum
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(f, maxFile)); err == nil {
		hash.Sum(sum[:0])
	}
	return sum
}
