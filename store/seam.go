package store

import "github.com/edgesync/edgesync/internal/backstage/seam"

// These have the methods that only edgesync needs, and that are no promise. It
// reaches them through internal/backstage.
type (
	readerSeam struct{ *Reader }
	storeSeam  struct{ *Store }
)

func init() {
	seam.Offered = seam.Doors[Reader, Store, Record, Head]{
		Reader:  func(r *Reader) seam.Reader[Record] { return readerSeam{r} },
		Store:   func(s *Store) seam.Store[Head] { return storeSeam{s} },
		Compact: compactFolder,
	}
}
