package store

import (
	"errors"
	"fmt"

	"github.com/edgesync/edgesync/events"
)

var (
	// ErrInUse is returned when another process has locked the store.
	ErrInUse = errors.New("in use by another process")
	// ErrNoStore is returned by a reader of a folder that holds no store.
	ErrNoStore = errors.New("no edgesync store")
	// ErrDamaged is returned when the file, or the log in it, cannot be trusted.
	// Trying again does not help.
	ErrDamaged = errors.New("damaged")
	// ErrInDoubt is returned for every append after one that failed at its last
	// fsync and shows in the file all the same. The file is sound, but the
	// follower has missed those records, so the store has to be opened again.
	ErrInDoubt = errors.New("a write that the disk reported as failed is in the log all the same")
	// ErrUnmapped is returned for every use of a store after bbolt has failed to
	// map its growing file. The file is sound, but has to be opened again.
	ErrUnmapped = errors.New("it could not be mapped into memory as it grew, and has to be opened again")
	// ErrCompacted is returned for a sequence that compaction has removed.
	ErrCompacted = errors.New("removed by compaction")
	// ErrReplaced is returned by [Reader.Holds] for a log that has been
	// shortened or rewritten, as by the restore of a backup.
	ErrReplaced = errors.New("the log has been replaced or shortened")
	// ErrOtherCluster is returned by [Store.Bind] for a store of another cluster.
	ErrOtherCluster = errors.New("belongs to another cluster")
)

// DamageError is an [ErrDamaged] that says where the damage is.
type DamageError struct {
	// Seq is the record at fault, or 0 if the damage is not that of one record.
	Seq    events.Seq
	Reason string
}

func (e *DamageError) Error() string { return ErrDamaged.Error() + ": " + e.Reason }

// Unwrap returns [ErrDamaged].
func (e *DamageError) Unwrap() error { return ErrDamaged }

func damaged(format string, args ...any) error {
	return &DamageError{Reason: fmt.Sprintf(format, args...)}
}

// badRecord completes a sentence that starts with "record N".
func badRecord(seq events.Seq, format string, args ...any) error {
	return &DamageError{Seq: seq, Reason: fmt.Sprintf("record %d %s", seq, fmt.Sprintf(format, args...))}
}
