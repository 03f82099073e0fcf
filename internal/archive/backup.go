package archive

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// Backup makes a store of a series up to one of its records, and returns the
// path of that file, which lasts until Close.
func (a *Archive) Backup(ctx context.Context, series Series, to events.Seq) (string, error) {
	origin, err := series.Log.Origin(ctx)
	if err != nil {
		return "", err
	}
	builder, err := newBuilder(a.dir, origin)
	if err != nil {
		return "", err
	}
	defer builder.Discard()
	checkpointLogged := origin.Last.Seq == 0
	var batch []store.Record
	for record, err := range series.Log.Records(origin.Last.Seq+1, to) {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return "", err
		}
		if record.Type == events.LogCompacted && record.Checkpoint.Seq == origin.Last.Seq {
			checkpointLogged = true
		}
		batch = append(batch, record)
		if len(batch) == 256 || record.Seq == to {
			if err := builder.Add(batch); err != nil {
				return "", err
			}
			batch = nil
		}
	}
	cluster, err := series.Log.Cluster()
	if err != nil {
		return "", err
	}
	log, err := builder.Finish(cluster)
	if err != nil {
		return "", err
	}
	if !checkpointLogged {
		err = logCheckpoint(filepath.Dir(log.Path()))
	}
	return log.Path(), err
}

// logCheckpoint makes the chain cover the checkpoint, in a store that ends before
// the record that did.
func logCheckpoint(dir string) error {
	s, err := store.Open(dir)
	if err != nil {
		return err
	}
	c, _, err := s.Checkpoint()
	if err == nil {
		_, err = s.Append(nil, events.Event{Type: events.LogCompacted, Checkpoint: &events.Checkpoint{Seq: c.Seq, Digest: c.Digest.String()}})
	}
	return errors.Join(err, s.Close())
}
