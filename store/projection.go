package store

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

// Projection is data derived from the log, which the store does not interpret.
// It can always be computed again. One that fails its checksum is read with a
// zero Projector and no Data.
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

// projectionHeader is a CRC-32 of the rest, Seq and Projector.
const projectionHeader = 4 + 8 + 4

func encodeProjection(p Projection) []byte {
	value := make([]byte, projectionHeader, projectionHeader+len(p.Data))
	binary.BigEndian.PutUint64(value[4:], uint64(p.Seq))
	binary.BigEndian.PutUint32(value[12:], p.Projector)
	value = append(value, p.Data...)
	binary.BigEndian.PutUint32(value, crc32.ChecksumIEEE(value[4:]))
	return value
}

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

// PutDesired updates the stored desired state to d.Seq in one transaction. It
// removes the pools whose data is empty, and leaves alone those that d does not
// name.
func (s *Store) PutDesired(d Desired) error {
	packed, err := pack(d.Pools)
	if err != nil {
		return err
	}
	return s.update(func(tx *bolt.Tx) (err error) {
		bucket := tx.Bucket([]byte(desiredBucket))
		for name, data := range packed {
			if len(data) == 0 {
				err = bucket.Delete([]byte(name))
			} else {
				err = bucket.Put([]byte(name), encodeProjection(Projection{Seq: d.Seq, Projector: d.Projector, Data: data}))
			}
			if err != nil {
				return err
			}
		}
		return tx.Bucket([]byte(metaBucket)).Put([]byte(desiredKey), encodeProjection(Projection{Seq: d.Seq, Projector: d.Projector}))
	})
}

// pack compresses each pool that has data. bbolt copies a value several times to
// store it, and again whenever its neighbour changes.
func pack(pools map[string][]byte) (map[string][]byte, error) {
	if len(pools) == 0 {
		return nil, nil
	}
	w, err := flate.NewWriter(nil, flate.BestSpeed)
	if err != nil {
		return nil, err
	}
	packed := make(map[string][]byte, len(pools))
	for name, data := range pools {
		var out bytes.Buffer
		w.Reset(&out)
		if len(data) > 0 {
			_, err := w.Write(data)
			if err = errors.Join(err, w.Close()); err != nil {
				return nil, fmt.Errorf("compress desired pool %q: %w", name, err)
			}
		}
		packed[name] = out.Bytes()
	}
	return packed, nil
}

// unpack decompresses one pool. It returns nil if the data is invalid.
func unpack(packed []byte) []byte {
	data, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	if err != nil {
		return nil
	}
	return data
}

// Desired returns the stored desired state. A pool that fails its checksum has
// no data.
func (r *Reader) Desired() (Desired, error) {
	entries, err := r.query(query{Bucket: desiredBucket, Also: []string{metaBucket}})
	mark := decodeProjection(pick(entries, metaBucket, desiredKey))
	d := Desired{Seq: mark.Seq, Projector: mark.Projector, Pools: map[string][]byte{}}
	for _, e := range entries {
		if e.Bucket == "" {
			d.Pools[string(e.Key)] = unpack(decodeProjection(e.Value).Data)
		}
	}
	return d, r.wrap(err)
}

// PutSnapshots stores snapshots of the fold, each under its sequence, in one
// transaction. One with no Data removes the snapshot at its sequence.
func (s *Store) PutSnapshots(snapshots ...Projection) error {
	return s.update(func(tx *bolt.Tx) (err error) {
		bucket := tx.Bucket([]byte(snapshotBucket))
		for _, p := range snapshots {
			if len(p.Data) == 0 {
				err = bucket.Delete(seqKey(p.Seq))
			} else {
				err = bucket.Put(seqKey(p.Seq), encodeProjection(p))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Snapshots yields the snapshots from one sequence to another, both included,
// newest first. It ends after the first error.
func (r *Reader) Snapshots(from, to events.Seq) iter.Seq2[Projection, error] {
	return func(yield func(Projection, error) bool) {
		for to >= max(from, 1) {
			entries, err := r.query(query{Bucket: snapshotBucket, From: seqKey(to), Reverse: true, Limit: 1})
			if err != nil {
				yield(Projection{}, r.wrap(err))
				return
			}
			if len(entries) == 0 {
				return
			}
			if key := entries[0].Key; len(key) != 8 || keySeq(key) > to {
				yield(Projection{}, r.wrap(damaged("the keys of the snapshots are broken")))
				return
			}
			p := decodeSnapshot(entries[0])
			if p.Seq < max(from, 1) || !yield(p, nil) {
				return
			}
			to = p.Seq - 1
		}
	}
}

func decodeSnapshot(e entry) Projection {
	if p := decodeProjection(e.Value); p.Seq == keySeq(e.Key) {
		return p
	}
	return Projection{Seq: keySeq(e.Key)}
}
