package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/edgesync/edgesync/events"
)

// Files in the data folder.
const (
	fileName   = "edgesync.db"
	socketName = "edgesync.sock"
)

// Buckets. A sequence in a key or a value is 8 bytes, big-endian.
const (
	// metaBucket holds the format, which package migrations owns, and all the
	// keys below except foldKey.
	metaBucket = "meta"
	// logBucket maps a sequence to the record's hash and then its JSON, which
	// may be compressed: see encodeRecord.
	logBucket = "log"
	// cursorBucket maps a kind to the resource version that its watch resumes at.
	cursorBucket = "cursors"
	// poolBucket indexes the events that carry or end a pool's document. It
	// maps the pool's name, a zero byte and a sequence to a versionKind and,
	// for a live version, the host mark of each host that it reroutes.
	poolBucket = "pool-index"
	// rulingBucket indexes verdicts, taints and decisions, with keys like those of
	// poolBucket. A decision that is about no one pool is under the empty name.
	// It has attributions too, under attributionKey. Each value is a zero byte.
	rulingBucket = "ruling-index"
	// clockBucket has the sequence of each record that is older than the one
	// before it. Between two of them, times do not decrease.
	clockBucket = "clock-steps"
	// desiredBucket maps a pool's name to an encoded Projection.
	desiredBucket = "desired"
	// snapshotBucket maps a sequence to an encoded Projection of the whole log.
	snapshotBucket = "snapshots"
	// checkpointBucket holds foldKey, once the log has been compacted.
	checkpointBucket = "checkpoint"
	// carriedBucket is like logBucket, for the records before the checkpoint
	// that later pool documents and outcomes build on, or that a Cut named.
	// Each value ends with the SHA-256 of what comes before in it.
	carriedBucket = "carried"
)

var buckets = []string{
	metaBucket, logBucket, cursorBucket, poolBucket, rulingBucket, clockBucket, desiredBucket, snapshotBucket,
	checkpointBucket, carriedBucket,
}

// Keys.
const (
	// clusterKey holds a Cluster as JSON.
	clusterKey = "cluster"
	// headKey holds the last record's sequence and hash, so that its loss shows.
	headKey = "head"
	// desiredKey holds a Projection with no data, which gives the sequence and
	// the projector that desiredBucket reflects.
	desiredKey = "desired"
	// archiveKey holds an ArchiveMark as JSON.
	archiveKey = "archive"
	// checkpointKey holds an encoded Checkpoint.
	checkpointKey = "checkpoint"
	// foldKey holds the fold of the log up to the checkpoint.
	foldKey = "fold"
)

// versionKind says what an indexed event holds.
type versionKind byte

const (
	wholeVersion versionKind = 1 << iota // its document needs no base
	liveVersion                          // it was read from Edge-LB, not intended
	noDocument                           // the pool is, or is to be, absent
)

func seqKey(seq events.Seq) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(seq))
}

// keySeq returns the sequence at the end of a key.
func keySeq(key []byte) events.Seq {
	if len(key) < 8 {
		return 0
	}
	return events.Seq(binary.BigEndian.Uint64(key[len(key)-8:]))
}

func poolKey(pool string, seq events.Seq) []byte {
	return binary.BigEndian.AppendUint64(append([]byte(pool), 0), uint64(seq))
}

// keyPool returns the pool of a key that poolKey made.
func keyPool(key []byte) (pool string, ok bool) {
	end := len(key) - 9
	if end < 0 || key[end] != 0 {
		return "", false
	}
	return string(key[:end]), true
}

// Hash is the SHA-256 of the hash before it and a record's JSON. The first
// record follows the zero Hash.
type Hash [sha256.Size]byte

// String returns the hash in hex.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText returns the hash in hex.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads a hash in hex.
func (h *Hash) UnmarshalText(text []byte) error {
	sum, err := hex.AppendDecode(nil, text)
	if err != nil || len(sum) != len(h) {
		return fmt.Errorf("a hash is %d hex digits", 2*len(h))
	}
	*h = Hash(sum)
	return nil
}

func (h Hash) next(record []byte) (next Hash) {
	sum := sha256.New()
	sum.Write(h[:])
	sum.Write(record)
	sum.Sum(next[:0])
	return next
}
