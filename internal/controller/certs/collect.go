package certs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

// Run deletes unused secrets when they are due, until ctx ends.
func (k *Keeper) Run(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var pause time.Duration
	wake := k.wake
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-wake:
		case <-timer.C:
		}
		wake = k.wake
		if !k.config.Gate.State().MayAct() {
			continue
		}
		next, err := k.collect(ctx)
		if err != nil && ctx.Err() == nil {
			pause = min(max(2*pause, firstPause), lastPause)
			k.config.Log.Warn().Err(err).Dur("retry", pause).Msg("cannot delete an unused secret")
			next, wake = pause, nil
		} else {
			pause = 0
		}
		if next > 0 {
			timer.Reset(next)
		}
	}
}

// collect deletes what is due, and returns when the next secret will be.
func (k *Keeper) collect(ctx context.Context) (next time.Duration, err error) {
	k.mu.Lock()
	maps.DeleteFunc(k.uploaded, func(_ string, at time.Time) bool { return time.Since(at) > uploadTrust })
	k.mu.Unlock()

	var due []projector.Secret
	for _, s := range journal.Ask(k.config.Journal, (*projector.State).UnusedSecrets) {
		switch left := time.Until(k.past.Of(s.Since, time.Now()).Add(k.config.Grace)); {
		case left > 0 && !s.PoolGone:
			if next == 0 || left < next {
				next = left
			}
		case !k.awaited(s):
			due = append(due, s)
		}
	}
	if len(due) == 0 {
		return next, nil
	}

	named, err := k.named(ctx, due)
	if err != nil {
		return 0, err
	}
	var first error
	for _, s := range due {
		err := k.forget(ctx, s, named[s.Path])
		if err != nil && first == nil {
			first = fmt.Errorf("secret %s: %w", s.Path, err)
		}
		// Rights are granted by path, but any other fault would meet the rest too.
		if err != nil && !isForbidden(err) {
			break
		}
	}
	return next, first
}

// awaited reports whether a write may be about to name the secret.
func (k *Keeper) awaited(secret projector.Secret) bool {
	return journal.Ask(k.config.Journal, func(s *projector.State) bool {
		names := model.NamesFor(s.Settings())
		sync := s.Sync(secret.Pool)
		// A revision that the instances refuse is backed out to the one before.
		unproven := k.config.Checked && sync.Rollout.State == events.Published
		mayGoBack := sync.Good != 0 && (unproven || sync.Rollout.State == events.Tainted)
		pinned := slices.ContainsFunc(s.Pins(secret.Pool), func(d *events.Decision) bool { return slices.Contains(d.Pin.Secrets, secret.Path) })
		if mayGoBack || pinned || s.IsLost(secret.Pool) {
			return true
		}
		desired := s.Desired(secret.Pool)
		wanted := desired.Certificates(func(o *model.Owner) bool { return o.State == model.Active })
		hasTLS := slices.ContainsFunc(desired.Owners, func(o model.Owner) bool {
			return slices.ContainsFunc(o.Listeners, func(l model.Listener) bool { return l.Protocol == model.HTTPS })
		})
		return sync.OpenIntent != 0 || slices.ContainsFunc(wanted, func(c model.Certificate) bool {
			isServed := hasTLS || !c.Default
			return isServed && names.CertificateFile(c) == path.Base(secret.Path)
		})
	})
}

func (k *Keeper) forget(ctx context.Context, s projector.Secret, namedBy string) error {
	if err := k.changing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer k.changing.Release(1)
	k.mu.Lock()
	delete(k.uploaded, s.Path)
	k.mu.Unlock()
	if k.awaited(s) || !k.config.Gate.State().MayAct() || !slices.Contains(journal.Ask(k.config.Journal, (*projector.State).UnusedSecrets), s) {
		return nil
	}

	e := events.Event{Type: events.SecretForgotten, Pool: s.Pool, Stored: &events.StoredSecret{Path: s.Path}}
	if namedBy != "" {
		e.Reason = fmt.Sprintf("pool %q names it", namedBy)
	} else {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, _, isDklbs := model.SplitDklbFile(s.Path)
		switch err := k.config.Secrets.Delete(call, s.Path); {
		case isDklbs && isForbidden(err):
			// The right to delete at the store's root is too much to ask for.
			e.Reason = "the service account may not delete it; delete it by hand"
		case errors.Is(err, edgelbclient.ErrNoSecretStore):
			e.Reason = "DC/OS has no route to a secret store; if it had one, delete the secret by hand"
		case err != nil && !errors.Is(err, edgelbclient.ErrNotFound):
			return err
		}
	}
	if _, err := k.config.Journal.Append(nil, e); err != nil {
		return err
	}
	if e.Reason == "" {
		k.config.Log.Info().Str("pool", s.Pool).Str("secret", s.Path).Msg("certificate deleted")
	} else {
		k.config.Log.Warn().Str("pool", s.Pool).Str("secret", s.Path).Str("reason", e.Reason).Msg("certificate left in the secret store")
	}
	return nil
}
