package store

import (
	"errors"
	"fmt"
)

var (
	// ErrInUse is returned when another process holds the store.
	ErrInUse = errors.New("in use by another process")
	// ErrNoStore is returned by a reader of a folder that holds no store.
	ErrNoStore = errors.New("no edgesync store")
	// ErrDamaged is returned when the file, or the log in it, cannot be trusted.
	// Trying again does not help.
	ErrDamaged = errors.New("damaged")
	// ErrCompacted is returned for a sequence that compaction has removed.
	ErrCompacted = errors.New("removed by compaction")
	// ErrOtherCluster is returned by [Store.Bind] for a store of another cluster.
	ErrOtherCluster = errors.New("belongs to another cluster")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}
