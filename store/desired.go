package store

import (
	"encoding/binary"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

// Projection is something derived from the log, which the store does not look
// into. It can always be made again.
type Projection struct {
	// Seq is the last event that it reflects.
	Seq events.Seq
	// Projector is the version of the code that made it. Another version must
	// not use it.
	Projector uint32
	Data      []byte
}

// projectionHeader is a CRC-32 of the rest, Seq and Projector.
const projectionHeader = 4 + 8 + 4

func (p Projection) encode() []byte {
	value := make([]byte, projectionHeader, projectionHeader+len(p.Data))
	binary.BigEndian.PutUint64(value[4:], uint64(p.Seq))
	binary.BigEndian.PutUint32(value[12:], p.Projector)
	value = append(value, p.Data...)
	binary.BigEndian.PutUint32(value, crc32.ChecksumIEEE(value[4:]))
	return value
}

// decodeProjection returns the zero Projection, which matches no projector,
// for a value that is damaged.
func decodeProjection(value []byte) Projection {
	if len(value) < projectionHeader || binary.BigEndian.Uint32(value) != crc32.ChecksumIEEE(value[4:]) {
		return Projection{}
	}
	return Projection{
		Seq:       events.Seq(binary.BigEndian.Uint64(value[4:])),
		Projector: binary.BigEndian.Uint32(value[12:]),
		Data:      value[projectionHeader:],
	}
}

// PutDesired stores desired pools by name, in one transaction. A Projection
// with no Data removes its pool.
func (s *Store) PutDesired(pools map[string]Projection) error {
	return s.update(func(tx *bolt.Tx) (err error) {
		bucket := tx.Bucket([]byte(desiredBucket))
		for name, p := range pools {
			if len(p.Data) == 0 {
				err = bucket.Delete([]byte(name))
			} else {
				err = bucket.Put([]byte(name), p.encode())
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Desired returns the stored desired pools by name. One that is damaged comes
// back as the zero Projection.
func (r *Reader) Desired() (map[string]Projection, error) {
	entries, err := r.query(query{Bucket: desiredBucket})
	pools := make(map[string]Projection, len(entries))
	for _, e := range entries {
		pools[string(e.Key)] = decodeProjection(e.Value)
	}
	return pools, r.wrap(err)
}
