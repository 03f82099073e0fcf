package store

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"hash/crc32"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Checkpoint stands in for the records that compaction has removed. It is zero
// for a log that is whole.
type Checkpoint struct {
	// Head describes the last of them. The chain goes on from its hash.
	Head
	// Digest covers what is kept in their place: the fold, and the records
	// that pool documents build on.
	Digest Hash `json:"digest"`

	foldDigest Hash
}

// checkpointSize is that of Seq, Time, the three hashes and a CRC-32 of those.
const checkpointSize = 8 + 8 + 3*sha256.Size + 4

func (c Checkpoint) encode() []byte {
	value := binary.BigEndian.AppendUint64(seqKey(c.Seq), uint64(c.Time.UnixNano()))
	value = slices.Concat(value, c.Hash[:], c.Digest[:], c.foldDigest[:])
	return binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE(value))
}

func decodeCheckpoint(value []byte) (Checkpoint, error) {
	if value == nil {
		return Checkpoint{}, nil
	}
	const end = checkpointSize - 4
	if len(value) != checkpointSize || binary.BigEndian.Uint32(value[end:]) != crc32.ChecksumIEEE(value[:end]) {
		return Checkpoint{}, damaged("the checkpoint does not match its checksum")
	}
	at := time.Unix(0, int64(binary.BigEndian.Uint64(value[8:]))).UTC()
	return Checkpoint{
		Head:   Head{Seq: keySeq(value[:8]), Time: at, Hash: Hash(value[16:])},
		Digest: Hash(value[16+sha256.Size:]), foldDigest: Hash(value[16+2*sha256.Size:]),
	}, nil
}

func (c Checkpoint) removed(seq events.Seq) error {
	return fmt.Errorf("record %d was %w; the oldest that is kept is %d", seq, ErrCompacted, c.Seq+1)
}

func (r *Reader) checkpoint() (Checkpoint, error) {
	value, err := r.get(metaBucket, []byte(checkpointKey))
	if err != nil {
		return Checkpoint{}, err
	}
	return decodeCheckpoint(value)
}

// Checkpoint returns the log's checkpoint, and the fold that compaction stored
// with it.
func (r *Reader) Checkpoint() (Checkpoint, []byte, error) {
	c, fold, err := r.readCheckpoint()
	return c, fold, r.wrap(err)
}

func (r *Reader) readCheckpoint() (Checkpoint, []byte, error) {
	entries, err := r.query(query{Bucket: metaBucket, Limit: 1, Also: []string{metaBucket, checkpointBucket}})
	if err != nil {
		return Checkpoint{}, nil, err
	}
	c, err := decodeCheckpoint(pick(entries, metaBucket, checkpointKey))
	fold := pick(entries, checkpointBucket, foldKey)
	compacted := c.Seq != 0 || fold != nil
	if err == nil && compacted && sha256.Sum256(fold) != c.foldDigest {
		return Checkpoint{}, nil, damaged("the checkpoint at %d does not match its digest", c.Seq)
	}
	return c, fold, err
}

// checkpointDigest makes a Checkpoint from its parts.
type checkpointDigest struct {
	partial Checkpoint
	sum     hash.Hash
}

func newCheckpointDigest(last Head, fold []byte) checkpointDigest {
	d := checkpointDigest{Checkpoint{Head: last, foldDigest: sha256.Sum256(fold)}, sha256.New()}
	d.sum.Write(d.partial.encode())
	return d
}

// add takes the next carried record.
func (d checkpointDigest) add(record *Record) {
	link := record.Hash.next(record.JSON)
	d.sum.Write(link[:])
}

func (d checkpointDigest) checkpoint() Checkpoint {
	d.sum.Sum(d.partial.Digest[:0])
	return d.partial
}

// First describes the oldest record that is kept, which is the oldest moment
// that can be asked for. It is zero for an empty log.
func (r *Reader) First() (Head, error) {
	first, err := r.readEnd(query{Bucket: logBucket, Limit: 1})
	return first, r.wrap(err)
}
