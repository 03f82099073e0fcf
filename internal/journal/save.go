package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/store"
)

const (
	// saveDelay keeps the storing of what is derived off the way from an event to
	// its write, and folds a burst into one.
	saveDelay = 2 * time.Second
	// A pool is stored whole, so after a large one the delay grows, up to a limit,
	// by a second for each saveRate bytes.
	saveRate, longestSaveDelay = 64 << 10, 30 * time.Second
	// headEvery is how often the head is logged while it moves.
	headEvery = 10 * time.Minute

	// A snapshot is due once the log has grown by snapshotRatio times the size of
	// the last, and by snapshotGap bytes. So snapshots add under 2% to the
	// log, and the fold from one costs about as much as restoring it.
	snapshotRatio = 64
	snapshotGap   = 512 << 10
)

// Run stores desired pools and snapshots soon after the log has grown, logs its
// head now and then, and keeps the heartbeat, until ctx ends.
func (j *Journal) Run(ctx context.Context, log zerolog.Logger) error {
	heads := time.NewTicker(headEvery)
	defer heads.Stop()
	beats := time.NewTicker(heartbeatEvery)
	defer beats.Stop()
	var due <-chan time.Time
	for dirty := j.dirty; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-heads.C:
			j.LogHead(log)
			continue
		case <-beats.C:
			j.beat()
			continue
		case <-dirty:
			dirty = nil
			due = time.After(min(saveDelay+time.Duration(j.savedBytes.Load()/saveRate)*time.Second, longestSaveDelay))
			continue
		case <-due:
			dirty = j.dirty
		}
		if err := j.Save(); errors.Is(err, store.ErrDamaged) {
			return err
		} else if err != nil {
			log.Warn().Err(err).Msg("cannot store desired pools or a snapshot")
		}
	}
}

// LogHead logs the head in the form that "verify --expect" takes, if it has
// moved since it was last logged.
func (j *Journal) LogHead(log zerolog.Logger) {
	j.mu.Lock()
	head := j.head
	moved := j.head.Seq != j.logged
	j.logged = head.Seq
	j.mu.Unlock()
	if moved {
		log.Info().Stringer("head", head).Msg("log head")
	}
}

// Save stores the desired pools that have changed, and a snapshot if one is due.
func (j *Journal) Save() error {
	j.saving.Lock()
	defer j.saving.Unlock()
	return errors.Join(j.saveDesired(), j.saveSnapshot())
}

func (j *Journal) saveDesired() error {
	// All are taken at one sequence. Asking for each by itself first fills the
	// fold's caches, and so keeps that turn with the lock short.
	for _, name := range Ask(j, func(*projector.State) []string { return slices.Collect(maps.Keys(j.unsaved)) }) {
		j.Read(func(s *projector.State) { s.Desired(name) })
	}
	desired := store.Desired{Projector: projector.Version, Pools: map[string][]byte{}}
	var pools []*model.Pool
	var names []string
	j.Read(func(s *projector.State) {
		desired.Seq = s.Seq()
		for name := range j.unsaved {
			pools = append(pools, s.Desired(name))
			names = append(names, name)
		}
		clear(j.unsaved)
	})
	if desired.Seq == j.saved && len(pools) == 0 {
		return nil
	}

	var err error
	j.savedBytes.Store(0)
	for i, pool := range pools {
		pools[i] = nil // so that not all are in memory twice
		if desired.Pools[pool.Name], err = Encode(pool); err != nil {
			break
		}
		j.savedBytes.Add(int64(len(desired.Pools[pool.Name])))
	}
	if err == nil {
		err = j.PutDesired(desired)
	}
	if err == nil {
		j.saved = desired.Seq
		return nil
	}
	j.Read(func(*projector.State) {
		for _, name := range names {
			j.unsaved[name] = true
		}
	})
	return err
}

func (j *Journal) saveSnapshot() error {
	var snapshot *projector.Snapshot
	var covered int
	j.Read(func(s *projector.State) {
		covered = j.sinceSnapshot
		if covered >= max(snapshotGap, snapshotRatio*j.snapshotSize) {
			snapshot = s.Snapshot()
		}
	})
	if snapshot == nil {
		return nil
	}
	data, err := snapshot.Encode()
	if err == nil {
		err = j.PutSnapshots(store.Projection{Seq: snapshot.Seq, Projector: projector.Version, Data: data})
	}
	if err == nil {
		j.Read(func(*projector.State) {
			j.sinceSnapshot -= covered
			j.snapshotSize = len(data)
		})
	}
	return err
}
