package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

func (d *checker) store(ctx context.Context) []Result {
	log, err := store.OpenReader(d.DataDir)
	if errors.Is(err, store.ErrNoStore) {
		return pass("%s has none yet; the daemon creates it", d.DataDir)
	}
	if err != nil {
		return unusable(err)
	}
	bound, err := log.Cluster()
	if err != nil {
		return unusable(err)
	}
	// Only the daemon knows whether its writes fail, as on a quota.
	if health, _ := (admin.Client{Log: log}).Health(ctx); health.StoreFailing != "" {
		return fail("the running daemon says: "+health.StoreFailing, "mend that; the daemon then goes on by itself")
	}
	// Side by side, so that neither uses up the other's time.
	var verdict *journal.Verdict
	var verifying sync.WaitGroup
	verifying.Go(func() { verdict, err = journal.Verify(ctx, log) })
	ours, known := d.identify(ctx)
	verifying.Wait()
	matches := bound.Name == ours.Name
	if known {
		matches = bound == ours
	}
	if bound != (store.Cluster{}) && !matches {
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
func (d *checker) identify(ctx context.Context) (ours store.Cluster, known bool) {
	ours.Name = d.Settings.Cluster
	c, err := d.cluster()
	if err == nil {
		ours.UID, err = c.ClusterUID(ctx)
	}
	return ours, err == nil || errors.Is(err, errFolder)
}

func unusable(err error) []Result {
	fix := "give --data-dir a folder of edgesync's own"
	switch {
	case errors.Is(err, store.ErrDamaged):
		fix = "restore a backup, or move the file aside: the daemon then lists the cluster afresh and keeps the pools' entries"
	case errors.Is(err, migrations.ErrNewer):
		fix = "run the release that wrote it, or a later one"
	case errors.Is(err, fs.ErrPermission):
		fix = "run as the user that owns the store"
	case errors.Is(err, store.ErrInUse):
		fix = "the process that holds the store does not answer on its socket; restart it"
	}
	return fail(err.Error(), fix)
}
