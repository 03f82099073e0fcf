package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
)

// Cut says where to compact the log, and what to keep in place of its start.
type Cut struct {
	// Last is the last record to remove. At least one record must follow it.
	Last Head
	// Fold is the fold of the log up to Last.
	Fold []byte
	// Versions are records up to Last whose pool documents are to stay readable.
	// Each pool's last live version and open intent always do.
	Versions []events.Seq
	// Records are further records up to Last that are to stay readable. Any
	// that carries a pool's version, or was removed earlier, is ignored.
	Records []events.Seq
	// Logged appends an [events.LogCompacted] as part of the compaction, so
	// that the hash chain covers the checkpoint.
	Logged bool
}

// Compaction is the result, or the preview, of a compaction.
type Compaction struct {
	// Removed is how many records go, and First is the oldest that stays.
	Removed int64      `json:"removed"`
	First   events.Seq `json:"first"`
	// SizeBefore and SizeAfter are the file's, in bytes.
	SizeBefore int64 `json:"sizeBefore"`
	SizeAfter  int64 `json:"sizeAfter"`
}

// PreviewCompaction says what removing the records before a sequence would do.
// SizeAfter is an estimate.
func (r *Reader) PreviewCompaction(ctx context.Context, before events.Seq) (Compaction, error) {
	c, _, err := r.planCompaction(ctx, before, Cut{})
	return c, r.wrap(err)
}

func (r *Reader) planCompaction(ctx context.Context, before events.Seq, keep Cut) (c Compaction, carried []events.Seq, err error) {
	old, err := r.checkpoint()
	if err != nil {
		return c, nil, err
	}
	head, err := r.readHead()
	if err != nil {
		return c, nil, err
	}
	info, err := os.Stat(r.path)
	switch {
	case err != nil:
		return c, nil, err
	case before <= old.Seq+1:
		return Compaction{First: min(old.Seq+1, head.Seq), SizeBefore: info.Size(), SizeAfter: info.Size()}, nil, nil
	case before > head.Seq:
		return c, nil, fmt.Errorf("compact before %d: the log ends at %d, and its last record always stays", before, head.Seq)
	}
	mark, err := r.archiveMark()
	if err != nil {
		return c, nil, err
	}
	if keep := mark.Keep(before); keep < before {
		return c, nil, fmt.Errorf("compact before %d: the records from %d on are not in the archive yet", before, keep)
	}
	c = Compaction{Removed: int64(before - old.Seq - 1), First: before, SizeBefore: info.Size()}
	if carried, err = r.toCarry(before-1, keep.Versions); err != nil {
		return c, nil, err
	}
	others, err := r.carriable(before-1, keep.Records)
	if err != nil {
		return c, nil, err
	}
	carried = slices.Compact(slices.Sorted(slices.Values(append(carried, others...))))
	c.SizeAfter, err = r.estimateCopySize(ctx, before, carried)
	return c, carried, err
}

// carriable returns those of seqs that are up to at, still exist, and carry no
// version of a pool, with their attributions. They need no other record to be
// readable.
func (r *Reader) carriable(at events.Seq, seqs []events.Seq) (carried []events.Seq, err error) {
	for _, seq := range seqs {
		records, err := r.fetch(seq)
		if errors.Is(err, ErrCompacted) || seq > at {
			continue
		} else if err != nil {
			return nil, err
		}
		if _, isVersion := versionKindOf(&records[0].Event); !isVersion {
			carried = append(carried, seq)
		}
		latest, _, err := r.latestAttributions(seq, 1)
		if err != nil {
			return nil, err
		}
		if attribution := latest[seq]; attribution != 0 && attribution <= at {
			carried = append(carried, attribution)
		}
	}
	return carried, nil
}

// toCarry returns the records that make up each pool's last live version and
// its open intent at a sequence, and the given versions.
func (r *Reader) toCarry(at events.Seq, versions []events.Seq) (carried []events.Seq, err error) {
	for _, seq := range versions {
		records, err := r.fetch(seq)
		if errors.Is(err, ErrCompacted) || seq > at {
			continue
		} else if err != nil {
			return nil, err
		}
		seqs, err := r.chain(records[0].Pool, seq, 0)
		if err != nil {
			return nil, err
		}
		carried = append(carried, seqs...)
	}
	pools, err := r.poolNames()
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		for _, wanted := range []versionKind{liveVersion, 0} {
			seqs, err := r.chain(pool, at, wanted)
			if err != nil {
				return nil, err
			}
			carried = append(carried, seqs...)
		}
	}
	slices.Sort(carried)
	return slices.Compact(carried), nil
}

// CompactDir is [Store.Compact] for a process that has not opened the store in
// dir. If a daemon has it open, the daemon does the work.
func CompactDir(ctx context.Context, dir string, cut Cut) (c Compaction, err error) {
	path := filepath.Join(dir, fileName)
	err = fileOrDaemon(func() error {
		if hasWriter(path) {
			return ErrInUse
		}
		s, err := openStore(path)
		if err != nil {
			return err
		}
		removeLeftovers(dir, scratchPattern, 0)
		c, err = s.compact(ctx, cut)
		return errors.Join(err, s.Close())
	}, func() error { return dial(dir).call(ctx, migrations.Current(), compactRoute, cut, &c) })
	return c, (&Reader{path: path}).wrap(err)
}

// Compact replaces the start of the log by a checkpoint. The hashes of the
// other records do not change.
//
// It writes a new file and moves that into place, so a crash leaves either the
// old store or the new one. Appends wait only while the last few records are
// copied.
func (s *Store) Compact(ctx context.Context, cut Cut) (Compaction, error) {
	c, err := s.compact(ctx, cut)
	return c, s.wrap(err)
}

func (s *Store) compact(ctx context.Context, cut Cut) (Compaction, error) {
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	result, carried, err := s.planCompaction(ctx, cut.Last.Seq+1, cut)
	if err != nil || result.Removed == 0 {
		return result, err
	}
	if len(cut.Fold) == 0 {
		return Compaction{}, errors.New("compact: the checkpoint needs a fold")
	}
	// A new checkpoint would hide any damage to the old one.
	if _, err := s.verifyCheckpoint(ctx, func(*Record) error { return nil }); err != nil {
		return Compaction{}, err
	}
	if err := s.holds(cut.Last); err != nil {
		return Compaction{}, err
	}
	dir := filepath.Dir(s.path)
	if err := requireSpace(dir, result.SizeAfter+int64(len(cut.Fold)), s.measureDisk); err != nil {
		return Compaction{}, err
	}

	db, err := newFile(dir, scratchPattern, s.sameFormat)
	if err != nil {
		return Compaction{}, err
	}
	keepOwner(db.file, s.path)
	c := &copier{from: s.Reader, to: db}
	// unused is the file to close: the new one, or after the swap the old.
	unused := db
	defer func() {
		_ = unused.Close()
		_ = os.Remove(db.file.Name())
	}()
	checkpoint, err := c.begin(cut.Last, cut.Fold, carried)
	if err != nil {
		return Compaction{}, err
	}
	var closing []events.Event
	if cut.Logged {
		closing = []events.Event{{Type: events.LogCompacted, Checkpoint: &events.Checkpoint{Seq: checkpoint.Seq, Digest: checkpoint.Digest.String()}}}
	}
	if err := s.catchUp(ctx, c); err != nil {
		return Compaction{}, err
	}
	old, err := s.swapAndAppend(ctx, c, closing)
	if err != nil {
		return Compaction{}, err
	}
	unused = old
	info, err := db.file.Stat()
	if err != nil {
		return Compaction{}, err
	}
	result.SizeAfter = info.Size()
	return result, nil
}

// catchUp copies until little is left, or until it is plain that the log grows
// as fast as it is copied.
func (s *Store) catchUp(ctx context.Context, c *copier) error {
	for range 8 {
		head, err := s.readHead()
		if err != nil {
			return err
		}
		behind := head.Seq - c.head.Seq
		if err := c.extend(ctx, head.Seq); err != nil || behind < firstBatch {
			return err
		}
	}
	return nil
}

// swapAndAppend is swap with a batch of events that only the new file gets, so
// that a crash keeps both the compaction and the batch, or neither.
func (s *Store) swapAndAppend(ctx context.Context, c *copier, batch []events.Event) (old *database, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records, err := s.makeRecords(batch)
	if err == nil {
		old, err = s.swap(ctx, c, records)
	}
	if err == nil {
		s.appended(records)
	}
	return old, err
}

// swap finishes the copy while nothing is written, adds records to it, and puts
// it in the place of the store's file, which it returns.
func (s *Store) swap(ctx context.Context, c *copier, records []Record) (old *database, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := c.finish(ctx); err != nil {
		return nil, err
	}
	if c.head.Hash != s.head.Hash {
		return nil, s.unexpectedEnd(c.head.Seq)
	}
	if err := c.put(records); err != nil {
		return nil, err
	}
	if err := os.Rename(c.to.file.Name(), s.path); err != nil {
		return nil, err
	}
	s.swapping.Lock()
	defer s.swapping.Unlock()
	old, s.db = s.db, c.to
	s.renamed = syncDir(filepath.Dir(s.path)) != nil
	return old, nil
}
