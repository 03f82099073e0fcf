package certs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

const (
	followEvery = time.Hour
	// unreadableLife is how long past its grace a standby remembers a secret that
	// the account may not look at.
	unreadableLife = 7 * 24 * time.Hour
)

// Follow has a standby forget the secrets that the leader has deleted, until ctx
// ends. Those that remain are deleted if this replica comes to lead. It changes
// nothing in the secret store.
func (k *Keeper) Follow(ctx context.Context) error {
	ticker := time.NewTicker(followEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		for _, s := range journal.Ask(k.config.Journal, (*projector.State).UnusedSecrets) {
			if err := k.follow(ctx, s); err != nil {
				if ctx.Err() == nil {
					k.config.Log.Warn().Err(err).Str("secret", s.Path).Msg("cannot tell whether an unused secret is deleted")
				}
				break
			}
		}
	}
}

func (k *Keeper) follow(ctx context.Context, s projector.Secret) error {
	overdue := time.Since(s.Since) - k.config.Grace
	if overdue < 0 || k.config.Gate.State().Leads {
		return nil
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	e := events.Event{Type: events.SecretForgotten, Pool: s.Pool, Stored: &events.StoredSecret{Path: s.Path}}
	switch _, err := k.config.Secrets.Get(call, s.Path); {
	case errors.Is(err, edgelbclient.ErrNotFound):
	case !isForbidden(err):
		return err
	case overdue < unreadableLife:
		return nil
	default:
		e.Reason = "the service account may not read it, so it is left to the leader"
	}
	if k.config.Gate.State().Leads || !slices.Contains(journal.Ask(k.config.Journal, (*projector.State).UnusedSecrets), s) {
		return nil
	}
	_, err := k.config.Journal.Append(nil, e)
	return err
}
