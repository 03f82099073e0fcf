package ingest

import (
	"cmp"
	"context"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/rights"
	"github.com/edgesync/edgesync/internal/source/watch"
)

// StartSettings returns the settings to log at a start, given those that are asked
// for and those that the log has. Companions stay as they were until the first
// list has reviewed the rights: to a log without its StatefulSets, the exposed
// ones would look deleted.
func StartSettings(settings, logged events.Settings) events.Settings {
	if settings.CompanionServices && logged.Cluster != "" {
		settings.CompanionServices = logged.CompanionServices
		settings.MissingRights = logged.MissingRights
	}
	return settings
}

// rightsReview keeps companions on for as long as RBAC allows them.
type rightsReview struct {
	Config
	features rights.Features
	// missing is the last answer. It stands while the server gives no other.
	missing string
	// told is the answer that the operator was last told of.
	told string
}

func newRightsReview(config Config) *rightsReview {
	r := &rightsReview{Config: config}
	r.features = rights.Features{TwinsOnly: config.Settings.Scope.IngressClass != "", DryRun: config.DryRun}
	if logged := journal.Ask(config.Journal, (*projector.State).Settings); !logged.CompanionServices {
		r.missing = cmp.Or(logged.MissingRights, kube.ReviewRight)
	}
	return r
}

func (r *rightsReview) review(ctx context.Context) watch.Access {
	missing, err := r.Cluster.Missing(ctx, rights.ForCompanions(r.features))
	if err == nil {
		r.missing = missing
	} else if ctx.Err() == nil {
		r.Log.Warn().Err(err).Msg("cannot review the rights for companion Services; they stay on or off as they are")
	}
	return watch.Access{StatefulSets: r.missing == "" && !r.features.TwinsOnly, Record: r.record}
}

func (r *rightsReview) record() error {
	settings := r.Settings
	settings.CompanionServices = r.missing == ""
	settings.MissingRights = r.missing
	if !journal.Ask(r.Journal, (*projector.State).Settings).Equal(settings) {
		if _, err := r.Journal.Append(nil, events.Event{Type: events.SettingsChanged, Settings: &settings}); err != nil {
			return err
		}
	}
	switch r.missing {
	case r.told:
	case "":
		r.Log.Info().Msg("companion Services are on, now that their rights are granted")
	default:
		r.Log.Warn().Str("missing", r.missing).Msg(`companion Services are off for lack of rights, so new ClusterIP backends are not served; ` +
			`apply what "edgesync manifests" prints, or set --companion-services=false`)
	}
	r.told = r.missing
	return nil
}
