// Package backstage gives edgesync's own packages the parts of store that are
// not public API: what is derived from the log, compaction, the audit's indexes,
// the disk's health and calls to the daemon. They may change in any release.
package backstage

import (
	"context"

	"github.com/edgesync/edgesync/internal/backstage/seam"
	"github.com/edgesync/edgesync/store"
)

// The types of those parts.
//
//nolint:revive // each is described in package seam
type (
	Projection = seam.Projection
	Desired    = seam.Desired
	Cut        = seam.Cut[store.Head]
	Compaction = seam.Compaction
)

// ErrNoDaemon is returned by Call when no process holds the store.
var ErrNoDaemon = seam.ErrNoDaemon

// ErrUnmapped is the fault of a sound store that has to be opened again.
var ErrUnmapped = seam.ErrUnmapped

var doors = seam.Offered.(seam.Doors[store.Reader, store.Store, store.Record, store.Head])

// Reader returns the other methods of r.
func Reader(r *store.Reader) seam.Reader[store.Record] { return doors.Reader(r) }

// Store returns the other methods of s.
func Store(s *store.Store) seam.Store[store.Head] { return doors.Store(s) }

// Compact compacts the store in dir, whether or not a daemon holds it.
func Compact(ctx context.Context, dir string, cut Cut) (Compaction, error) {
	return doors.Compact(ctx, dir, cut)
}
