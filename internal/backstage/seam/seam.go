// Package seam is what store and backstage share. Since store imports it, the
// types of store are type parameters here. Others use backstage.
package seam

import (
	"context"
	"errors"
	"iter"

	"github.com/edgesync/edgesync/events"
)

// ErrNoDaemon is returned by Call when no process holds the store.
var ErrNoDaemon = errors.New("no daemon is running")

// ErrUnmapped is returned for every use of a store after bbolt has failed to map
// its growing file. The file is sound, but has to be opened again.
var ErrUnmapped = errors.New("it could not be mapped into memory as it grew, and has to be opened again")

// Offered is a [Doors], which store sets when it is initialised.
var Offered any

// Doors leads from the public types of store to their other methods.
type Doors[R, S, Record, Head any] struct {
	Reader  func(*R) Reader[Record]
	Store   func(*S) Store[Head]
	Compact func(ctx context.Context, dir string, cut Cut[Head]) (Compaction, error)
}

// Reader is implemented, and each method documented, by store's readerSeam.
type Reader[Record any] interface {
	Call(ctx context.Context, request []byte) (answer []byte, err error)
	Desired() (Desired, error)
	Snapshots(from, to events.Seq) iter.Seq2[Projection, error]
	LastReroute(pool string, hosts []string, seq events.Seq) (events.Seq, error)
	Story(pool string, from, to events.Seq) iter.Seq2[Record, error]
	VersionsBack(pool string, from, to events.Seq) iter.Seq2[Record, error]
	PreviewCompaction(ctx context.Context, before events.Seq) (Compaction, error)
}

// Store is implemented, and each method documented, by store's storeSeam.
type Store[Head any] interface {
	OnCall(answer func(ctx context.Context, request []byte) ([]byte, error))
	PutDesired(d Desired) error
	PutSnapshots(snapshots ...Projection) error
	Compact(ctx context.Context, cut Cut[Head]) (Compaction, error)
	Fault() error
	FailedAppends() uint64
	Probe() error
	Usage() (size, free int64, err error)
}

// Projection is something derived from the log, which the store does not look
// into. It can always be made again. One that fails its checksum is read with
// no Projector and no Data.
type Projection struct {
	// Seq is the last event that it reflects.
	Seq events.Seq
	// Projector is the version of the code that made it, from 1 on. Another
	// version must not use it.
	Projector uint32
	Data      []byte
}

// Desired is the desired state of pools at one sequence.
type Desired struct {
	// Seq and Projector are as in a [Projection], and zero if nothing is stored.
	Seq       events.Seq
	Projector uint32
	// Pools has each pool's data by name.
	Pools map[string][]byte
}

// Cut says where to compact the log, and what to keep in place of its start.
type Cut[Head any] struct {
	// Last is the last record to remove. It is not the last of the log.
	Last Head
	// Fold is the fold of the log up to Last.
	Fold []byte
	// Versions are records up to Last whose pool documents are to stay readable.
	// Each pool's last live version and open intent always do.
	Versions []events.Seq
	// Records are others up to Last that are to stay readable. Those that hold a
	// pool's version, or are gone already, are passed over.
	Records []events.Seq
	// Logged has an [events.LogCompacted] appended as part of the compaction, by
	// which the chain covers the checkpoint.
	Logged bool
}

// Compaction says what a compaction does.
type Compaction struct {
	// Removed is how many records go, and First is the oldest that stays.
	Removed int64      `json:"removed"`
	First   events.Seq `json:"first"`
	// SizeBefore and SizeAfter are the file's, in bytes.
	SizeBefore int64 `json:"sizeBefore"`
	SizeAfter  int64 `json:"sizeAfter"`
}
