package ingest

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Begin binds the store to its cluster and records the start.
func (in *Ingester) Begin(ctx context.Context) error {
	if err := in.bind(ctx); err != nil {
		return err
	}
	batch := []events.Event{in.started()}
	logged := journal.Ask(in.config.Journal, (*projector.State).Settings)
	if settings := StartSettings(in.config.Settings, logged); !settings.Equal(logged) {
		batch = append(batch, events.Event{Type: events.SettingsChanged, Settings: &settings})
	}
	seq, err := in.config.Journal.Append(nil, batch...)
	if err != nil {
		return err
	}
	in.config.Log.Info().Str("version", in.config.Version).Str("cluster", in.config.Settings.Cluster).Uint64("seq", uint64(seq)).Msg("started")
	return nil
}

func (in *Ingester) started() events.Event {
	return events.Event{Type: events.DaemonStarted, Version: in.config.Version, LastAlive: in.config.Journal.LastAlive()}
}

// bind waits for the API server, and checks that it is the store's.
func (in *Ingester) bind(ctx context.Context) error {
	retry := backoff.NewExponentialBackOff(backoff.WithMaxInterval(3*time.Second), backoff.WithMaxElapsedTime(0))
	defer in.bindError.Store(nil)
	return backoff.RetryNotify(func() error {
		err := in.checkCluster(ctx)
		if isFatal(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(retry, ctx), func(err error, pause time.Duration) {
		in.bindError.Store(&err)
		in.markViewStale()
		in.config.Log.Warn().Err(err).Dur("retry", pause).Msg("cannot identify the cluster")
	})
}

// markViewStale records the start early if the last run was killed with a fresh
// view. Readers would take that view for this run's.
func (in *Ingester) markViewStale() {
	if !journal.Ask(in.config.Journal, func(s *projector.State) bool { return s.Seq() > 0 && s.Daemon().Stale == "" }) {
		return
	}
	if _, err := in.config.Journal.Append(nil, in.started()); err != nil {
		in.config.Log.Error().Err(err).Msg("cannot record the start")
	}
}

func (in *Ingester) checkCluster(ctx context.Context) (err error) {
	if in.config.RecordOnly {
		return nil // the store stays free for the first cluster that uses it
	}
	cluster := store.Cluster{Name: in.config.Settings.Cluster}
	if in.config.Cluster != nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if cluster.UID, err = in.config.Cluster.ClusterUID(ctx); err != nil {
			return err
		}
	}
	return in.config.Journal.Bind(cluster)
}

// reviewScope compares the options with what the store was last run with. It
// tells of the objects that are left behind, whose routes stay and are no longer
// looked after.
func (in *Ingester) reviewScope() (err error) {
	scope := in.config.Settings.Scope
	var namespaces []string
	in.config.Journal.Read(func(s *projector.State) {
		if cluster := s.Settings().Cluster; cluster != "" && in.config.RecordOnly {
			err = fmt.Errorf("the store in %s is that of cluster %q; give --record-only a --data-dir of its own, or use --dry-run",
				filepath.Dir(in.config.Journal.Path()), cluster)
			return
		}
		// Another class has other names, so the old entries would stay for ever.
		if was := s.Settings(); was.Cluster != "" && was.Scope.IngressClass != scope.IngressClass {
			err = fmt.Errorf("the store in %s is for --ingress-class %s; give that class, or give each class a --data-dir of its own",
				filepath.Dir(in.config.Journal.Path()), cmp.Or(was.Scope.IngressClass, model.DklbClass))
		}
		for _, ref := range s.AllOwners() {
			if s.Owns(ref) && !model.InScope(scope, ref.Namespace) {
				namespaces = append(namespaces, ref.Namespace)
			}
		}
	})
	if objects := len(namespaces); objects > 0 && err == nil {
		in.config.Log.Warn().Int("objects", objects).Strs("namespaces", slices.Compact(namespaces)).
			Msg("the namespace filter leaves objects behind; their routes stay as they are, so have another daemon serve them, or widen the filter")
	}
	return err
}
