package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// maxSeries limits how many stores one archive makes a reader build.
const maxSeries = 1000

// Archive is an archive as stores in a temporary folder.
type Archive struct {
	// Series has at least one, in the order of their folders' names.
	Series []Series
	dir    string
}

// Series is one hash chain. A replica starts a new one whenever it cannot go on
// with its last, so two may have the same Replica and the same first records.
type Series struct {
	Name    string        `json:"name"`
	Replica string        `json:"replica"`
	Cluster store.Cluster `json:"cluster"`
	// Segments is how many have passed. They have the records from First to
	// Head, and the last was signed at Sealed.
	Segments uint64     `json:"segments"`
	First    events.Seq `json:"first"`
	Head     store.Head `json:"head"`
	Sealed   time.Time  `json:"sealed,omitzero"`
	// Keys have signed them, in this order.
	Keys []string `json:"keys"`
	// Fault says what is wrong with the series, if anything is.
	Fault string `json:"fault,omitempty"`
	// Log has the records up to Head. It is nil if no segment has passed.
	Log *store.Reader `json:"-"`
}

// Is reports whether a location is an archive, or one series of one, rather than
// a store.
func Is(location string) bool {
	if strings.HasPrefix(location, s3Scheme) {
		return true
	}
	if store.Exists(location) {
		return false
	}
	last, _ := lastSegments(context.Background(), folder(location))
	return len(last) > 0
}

// Open is [Read] for a caller that cannot use an archive with a fault.
func Open(ctx context.Context, location string, keys ...string) (*Archive, error) {
	a, err := Read(ctx, location, keys...)
	if err != nil {
		return nil, err
	}
	for _, series := range a.Series {
		if series.Fault != "" {
			_ = a.Close()
			return nil, fmt.Errorf("archive %s: series %q: %s\nhint: \"edgesync verify\" checks every series; name the folder of a sound one",
				location, series.Name, series.Fault)
		}
	}
	return a, nil
}

// Read checks each series and rebuilds it up to its first fault. A series must
// start under one of the public keys, or under one that it was rotated to. With
// no keys, any will do. An error means that it could not tell.
func Read(ctx context.Context, location string, keys ...string) (*Archive, error) {
	if err := checkPublicKeys(keys); err != nil {
		return nil, err
	}
	a := new(Archive)
	if err := a.read(ctx, location, keys); err != nil {
		_ = a.Close()
		return nil, fmt.Errorf("archive %s: %w", location, err)
	}
	return a, nil
}

func (a *Archive) read(ctx context.Context, location string, keys []string) error {
	b, err := openBucket(location)
	if err != nil {
		return err
	}
	last, err := lastSegments(ctx, b)
	switch {
	case err != nil:
		return err
	case len(last) == 0:
		return errors.New(`it has no segments; name what "edgesync run" has as --archive, or one series in that`)
	case len(last) > maxSeries:
		return fmt.Errorf("it has more than the limit of %d series; name the folder of one", maxSeries)
	}
	a.dir, err = os.MkdirTemp("", "edgesync-archive-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder with room for its stores", err)
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		r := &seriesReader{bucket: b, folder: name, trusted: keys, scratch: a.dir}
		if err := r.read(ctx, last[name]); err != nil {
			return err
		}
		a.Series = append(a.Series, r.Series)
	}
	return nil
}

// lastSegments returns the highest number in each folder that has segments.
func lastSegments(ctx context.Context, b bucket) (map[string]uint64, error) {
	last := map[string]uint64{}
	err := b.list(ctx, func(name string) {
		if series, number := parseSegmentName(name); number > 0 && len(last) <= maxSeries {
			last[series] = max(last[series], number)
		}
	})
	return last, err
}

// Close removes the stores.
func (a *Archive) Close() error { return os.RemoveAll(a.dir) }
