package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

// The least free space, and that which gives time to act.
const (
	leastRoom = 64 << 20
	ampleRoom = 512 << 20
)

const storeFile = "edgesync.db"

func size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 10<<20:
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
}

func (e *exam) disk(context.Context) []Result {
	const fix = "run as the daemon's user, and give --data-dir a folder that it can write"
	// The daemon would create the folder in the nearest one that exists.
	dir := filepath.Clean(e.DataDir)
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	switch {
	case err != nil:
		return fail(err.Error(), fix)
	case !info.IsDir():
		return fail(dir+" is not a folder", fix)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return fail(fmt.Sprintf("write in %s: %v", dir, err), fix)
	}
	// A copy that root has put there can be read, and so passes for sound.
	file := filepath.Join(e.DataDir, storeFile)
	if err := unix.Access(file, unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fail(fmt.Sprintf("write %s: %v", file, err), "run as the daemon's user, and make that user the file's owner")
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fail(fmt.Sprintf("measure the free space in %s: %v", dir, err), fix)
	}
	results := judgeRoom(dir, int64(stat.Bavail*uint64(stat.Bsize)), largestFile(e.DataDir))
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 && os.Geteuid() == 0 && dir == filepath.Clean(e.DataDir) {
		results = append(results, warn(fmt.Sprintf("%s belongs to user %d, but this runs as root, who can use files that the daemon cannot", dir, owner.Uid),
			"run as the daemon's user, as in: sudo -u edgesync edgesync doctor")...)
	}
	return results
}

// largestFile returns the size of the store or of a copy of it, or 0.
func largestFile(dir string) (size int64) {
	entries, _ := os.ReadDir(dir) // there may be no store yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size = max(size, info.Size())
		}
	}
	return size
}

func judgeRoom(dir string, free, stored int64) []Result {
	const fix = "make room on that disk, or move --data-dir to a larger one; --retention bounds the store"
	detail := fmt.Sprintf("%s has %s free", dir, size(free))
	switch {
	case free < leastRoom:
		return fail(detail+", and with a full disk no pool is updated", fix)
	case free < stored+leastRoom:
		return warn(fmt.Sprintf("%s, too little for the copy of the store (%s) that a compaction or an upgrade makes", detail, size(stored)), fix)
	case free < ampleRoom:
		return warn(detail, fix)
	}
	return pass("%s", detail)
}

func (e *exam) store(ctx context.Context) []Result {
	log, err := store.OpenReader(e.DataDir)
	if errors.Is(err, store.ErrNoStore) {
		return pass("%s has none yet; the daemon creates it", e.DataDir)
	}
	if err != nil {
		return unusable(err)
	}
	bound, err := log.Cluster()
	if err != nil {
		return unusable(err)
	}
	// Only the daemon knows of a quota, a limit or a fault that its writes meet.
	if health, _ := (admin.Client{Log: log}).Health(ctx); health.StoreFailing != "" {
		return fail("the running daemon says: "+health.StoreFailing, "mend that; the daemon then goes on by itself")
	}
	// Side by side, so that neither uses up the other's time.
	var verdict *journal.Verdict
	var verifying sync.WaitGroup
	verifying.Go(func() { verdict, err = journal.Verify(ctx, log) })
	ours, known := e.identify(ctx)
	verifying.Wait()
	if bound != (store.Cluster{}) && (bound.Name != ours.Name || known && bound != ours) {
		now := ours.String()
		if !known {
			now = fmt.Sprintf("%q", ours.Name)
		}
		return fail(fmt.Sprintf("the store belongs to %s, but this is %s", bound, now),
			"check --kubeconfig and --kubernetes-cluster-framework-name; a new cluster needs a new --data-dir")
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return warn("the store opens, but is too long to verify in time", `run "edgesync verify", or raise --timeout`)
	case err != nil:
		return unusable(err)
	case !verdict.OK:
		return fail("the store is damaged: "+verdict.Faults[0].Reason, `run "edgesync verify", which gives the way out`)
	}
	detail := fmt.Sprintf("sound up to sequence %d", verdict.Head.Seq)
	if !known {
		detail += "; its cluster could be compared by name alone"
	}
	if log.InUse() {
		detail += "; a daemon is running on it"
	}
	return pass("%s", detail)
}

// identify returns what the daemon would bind its store to, or just the name.
func (e *exam) identify(ctx context.Context) (ours store.Cluster, known bool) {
	ours.Name = e.Settings.Cluster
	c, err := e.cluster()
	if err == nil {
		ours.UID, err = c.ClusterUID(ctx)
	}
	return ours, err == nil || errors.Is(err, errFolder)
}

func unusable(err error) []Result {
	fix := "give --data-dir a folder of edgesync's own"
	switch {
	case errors.Is(err, store.ErrDamaged):
		fix = "restore a backup, or move the file aside: the daemon then lists the cluster afresh and keeps what the pools hold"
	case errors.Is(err, migrations.ErrNewer):
		fix = "run the release that wrote it, or a later one"
	case errors.Is(err, fs.ErrPermission):
		fix = "run as the user that owns the store"
	case errors.Is(err, store.ErrInUse):
		fix = "the process that holds the store does not answer on its socket; restart it"
	}
	return fail(err.Error(), fix)
}
