package daemon

import (
	"context"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/notify"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/text/display"
)

// wireNotifier makes the notifier, with the history's sentences. It returns its
// lag, or nil if nobody is to be told.
func (d *daemon) wireNotifier() (lag func() time.Duration, err error) {
	o, log := &d.options, d.journal.Reader
	if o.NotifyURLFile == "" {
		if err := notify.Forget(log); err != nil {
			d.log.Warn().Err(err).Msg("cannot remove the cursor of notifications")
		}
		return nil, nil
	}
	config := notify.Config{
		Store: log, URLFile: o.NotifyURLFile, DryRun: o.DryRun, RecordOnly: o.RecordOnly, Log: d.log,
		Sender:   display.Join("edgesync", display.Labelled("cluster", o.Settings.Cluster), display.Labelled("on", o.Identity)),
		Describe: func(e *events.Event) string { return history.Describe(e, history.Actor{}) },
		Explain: func(ctx context.Context, e *events.Event) (notify.Change, error) {
			r, err := history.RevisionAt(ctx, log, e.Pool, e.Seq)
			return notify.Change{
				Text: strings.Join(r.Remarks(), "; "), SomeoneElse: r.Author.SomeoneElse, Unsure: r.Author.Unsure, Causes: r.Author.Causes,
			}, err
		},
	}
	if d.cluster != nil && o.Lease.Name != "" && !o.DryRun {
		config.ConfigMap = d.cluster.ConfigMap(o.DecisionsNamespace, o.DecisionsName)
	}
	notifier, err := notify.New(config)
	if err != nil {
		return nil, err
	}
	d.add(notifier.Run)
	return notifier.Lag, nil
}
