package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/edgesync/edgesync/store"
)

// fetchAhead is how many segments are fetched at once.
const fetchAhead = 8

// fault is something wrong with a segment, as opposed to a failure to read it.
type fault struct{ error }

func faultf(format string, args ...any) error { return fault{fmt.Errorf(format, args...)} }

// seriesReader checks a series' segments in order, and builds a store of them.
type seriesReader struct {
	bucket  bucket
	folder  string
	trusted []string
	scratch string

	Series
	builder *store.Builder
}

func (r *seriesReader) read(ctx context.Context, last uint64) error {
	r.Series = Series{Name: r.folder, Keys: []string{}}
	defer func() {
		if r.builder != nil {
			r.builder.Discard()
		}
	}()
	err := r.addAll(ctx, last)
	if _, isFault := errors.AsType[fault](err); isFault {
		r.Fault = fmt.Sprintf("segment %d: %v", r.Segments+1, err)
	} else if err != nil {
		return fmt.Errorf("read %s: %w", segmentName(r.folder, r.Segments+1), err)
	}
	if r.Segments == 0 {
		return nil
	}
	r.Log, err = r.builder.Finish(r.Cluster)
	return err
}

// addAll asks for each number, since a listing that is made while a daemon
// ships may skip one.
func (r *seriesReader) addAll(ctx context.Context, last uint64) error {
	for r.Segments < last {
		count := min(fetchAhead, last-r.Segments)
		packed, failures := make([][]byte, count), make([]error, count)
		var fetching sync.WaitGroup
		for i := range count {
			fetching.Go(func() { packed[i], failures[i] = r.bucket.get(ctx, segmentName(r.folder, r.Segments+1+i)) })
		}
		fetching.Wait()
		for i, err := range failures {
			if errors.Is(err, fs.ErrNotExist) {
				return faultf("it is missing, and the last is %d", last)
			}
			if err == nil {
				err = r.add(packed[i])
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *seriesReader) add(packed []byte) error {
	lines, s, err := unpackSegment(packed)
	if err != nil {
		return fault{err}
	}
	if err := r.checkSeal(s); err != nil {
		return err
	}
	if err := r.addRecords(lines, s.Head); err != nil {
		return err
	}
	if r.lastKey() != s.Key {
		r.Keys = append(r.Keys, s.Key)
	}
	r.Name, r.Replica, r.Cluster = s.Series, s.Replica, s.Cluster
	r.Segments, r.Sealed = s.Segment, s.Time
	return nil
}

func (r *seriesReader) lastKey() string {
	if len(r.Keys) == 0 {
		return ""
	}
	return r.Keys[len(r.Keys)-1]
}

// checkSeal checks that a seal is the next of this series, under a key that may
// sign it. A key that was rotated away no longer may.
func (r *seriesReader) checkSeal(s seal) error {
	first := r.Segments == 0
	switch {
	case first && len(r.trusted) > 0 && !descends(s.Key, r.trusted, s.Rotations):
		return faultf("it is signed by %s, which is not a key that was given, nor rotated from one", s.Key)
	case !first && !descends(s.Key, []string{r.lastKey()}, s.Rotations):
		return faultf("it is signed by %s, which is not the key of the segment before, nor rotated from that", s.Key)
	case !first && s.Series != r.Name:
		return faultf("it belongs to series %q", s.Series)
	case s.Segment != r.Segments+1:
		return faultf("it is out of place: it was signed as segment %d", s.Segment)
	}
	return nil
}

func (r *seriesReader) addRecords(lines []byte, signed store.Head) error {
	origin, records, err := parseLines(lines)
	head := r.Head
	if len(records) > 0 {
		head = headOf(&records[len(records)-1])
	}
	switch {
	case err != nil:
		return fault{err}
	case head.Seq == 0 || head.Seq != signed.Seq || head.Hash != signed.Hash:
		return faultf("it does not end at the head that was signed, %s", signed)
	case r.builder != nil && origin.Last.Seq != 0:
		return faultf("it has a checkpoint, which only the first may")
	case r.builder == nil:
		r.First = origin.Last.Seq + 1
		r.builder, err = newBuilder(r.scratch, origin)
	}
	if err == nil {
		err = r.builder.Add(records)
	}
	if damage, isDamage := errors.AsType[*store.DamageError](err); isDamage {
		return faultf("%s", damage.Reason)
	}
	if err == nil {
		r.Head = head
	}
	return err
}

func newBuilder(scratch string, origin store.Origin) (*store.Builder, error) {
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return nil, err
	}
	return store.NewBuilder(dir, origin)
}
