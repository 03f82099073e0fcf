package watch

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/manifest"
)

const (
	pollInterval = 200 * time.Millisecond
	// absenceGrace is how long an object must be in no file to count as
	// deleted. It covers an editor's rename-and-replace, and a move between
	// files.
	absenceGrace = time.Second
	// maxSettleTime bounds the wait for files that keep changing.
	maxSettleTime = 3 * time.Second
)

// Folder is the source that follows the manifests in and below a folder. A
// file that cannot be used keeps its last objects. Its methods are safe for
// concurrent use.
type Folder struct {
	source
	// faults and secrets are copied from files for other goroutines.
	faults  atomic.Pointer[[]manifest.Error]
	secrets atomic.Pointer[map[events.Ref]manifest.File]

	// The rest belongs to the goroutine that calls Run.

	files *fileSet
	// absent has, for each object that is in no file, when that began.
	absent map[events.Ref]time.Time
}

// NewFolder returns a source that does nothing until Run.
func NewFolder(dir string, config Config) *Folder {
	f := &Folder{absent: map[events.Ref]time.Time{}}
	f.init(config)
	f.files = newFileSet(dir, f.cache.logged)
	f.faults.Store(new([]manifest.Error))
	f.secrets.Store(new(map[events.Ref]manifest.File))
	return f
}

// Run keeps the log in step with the folder until ctx ends, and then returns
// nil. It outlasts every failure, with a stale view. Call it once.
func (f *Folder) Run(ctx context.Context) error {
	f.run(ctx, f.follow)
	return nil
}

// Errors returns the fault of each file that cannot be used now, by name.
func (f *Folder) Errors() []manifest.Error { return slices.Clone(*f.faults.Load()) }

// KeyPair reads a Secret's file afresh and returns its chain and key as PEM.
// The error is [kube.ErrPairChanged] if the Secret no longer has that digest.
func (f *Folder) KeyPair(_ context.Context, ref events.Ref, digest string) ([]byte, error) {
	file, ok := (*f.secrets.Load())[ref]
	if !ok {
		return nil, fmt.Errorf("read %s: it is in no manifest: %w", ref, kube.ErrPairChanged)
	}
	return file.KeyPair(ref, digest)
}

// follow polls the folder and logs its changes. It returns why the view was lost.
func (f *Folder) follow(ctx context.Context) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	resync := time.NewTicker(f.config.Resync)
	defer resync.Stop()
	// Time for which the folder could not be seen is no evidence of absence.
	clear(f.absent)
	began := time.Now()
	via := events.ViaList
	first := true
	for {
		changed, err := f.files.scan()
		if err != nil {
			return err
		}
		if changed || first {
			f.updateCache(via)
			first = false
		}
		f.expire(via)
		settled := !f.files.unsettled && len(f.absent) == 0
		listIsComplete := settled || time.Since(began) > maxSettleTime
		if via == events.ViaList && listIsComplete {
			f.cache.reselectAll(via)
			via = events.ViaWatch
		}
		if via == events.ViaWatch {
			f.stage(nil)
			if err := f.flush(); err != nil {
				return err
			}
			f.turnFresh()
			if settled {
				f.answerQueries()
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-poll.C:
		case <-resync.C:
			f.files.forceReread()
		case q := <-f.queries:
			f.waiting = append(f.waiting, q)
			f.cache.reselectAll(via)
		case <-f.recheck:
			f.cache.reselectAll(via)
		}
	}
}

// updateCache gives the cache the objects that are in force.
func (f *Folder) updateCache(via events.Via) {
	faults := f.files.resolve()
	for _, fault := range faults {
		if !slices.Contains(*f.faults.Load(), fault) {
			f.config.Log.Warn().Str("file", fault.File).Int("line", fault.Line).Str("error", fault.Message).
				Msg("manifest cannot be used; it keeps its last objects")
		}
	}
	present := map[events.Ref]bool{}
	secrets := map[events.Ref]manifest.File{}
	for _, file := range f.files.byName {
		for _, d := range file.accepted {
			ref := d.Object.Ref
			present[ref] = true
			delete(f.absent, ref)
			f.cache.set(ref, d.Object, via)
			if ref.Kind == events.KindSecret {
				secrets[ref] = file.File
			}
		}
	}
	for ref := range f.cache.objects {
		if _, known := f.absent[ref]; !known && !present[ref] {
			f.absent[ref] = time.Now()
		}
	}
	f.secrets.Store(&secrets)
	f.faults.Store(&faults)
}

// expire deletes the objects that have stayed away. While a file is being
// written they get longer, as they may be on their way into it.
func (f *Folder) expire(via events.Via) {
	grace := absenceGrace
	now := time.Now()
	if f.files.unsettled {
		grace = maxSettleTime
	}
	for ref, since := range f.absent {
		if now.Sub(since) < grace {
			continue
		}
		delete(f.absent, ref)
		if !f.files.keepInUnusableFile(f.cache.objects[ref]) {
			f.cache.set(ref, nil, via)
		}
	}
}
