package certs

import (
	"context"
	"errors"
	"net/http"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/keypair"
)

// errCannotTell is for an account that may not read secrets, as dklb's may not,
// where dklb's own note says that the secret is current.
var errCannotTell = errors.New("the secret cannot be read, and dklb noted it as current")

// Matches reports, without changing anything, whether a secret that dklb
// uploaded holds the pair that a Secret has now. After an error, the secret
// should be taken to match.
func Matches(ctx context.Context, secrets *edgelbclient.Secrets, path string, now *events.Secret) (bool, error) {
	value, err := secrets.Get(ctx, path)
	switch {
	case err == nil:
		digest := keypair.Digest(value)
		return digest == now.Digest || digest == now.DklbDigest, nil
	case errors.Is(err, edgelbclient.ErrNotFound):
		return false, nil
	case !isForbidden(err):
		return false, err
	case now.DklbCurrent && now.DklbDigest != "":
		return false, errCannotTell
	}
	return false, nil
}

func (k *Keeper) compare(ctx context.Context, pool string, c plan.StoredCertificate) error {
	now := journal.Ask(k.config.Journal, func(s *projector.State) *events.Object { return s.Object(c.Secret) })
	if now == nil || now.Secret.Digest != c.Digest {
		return nil // the next plan has the new version
	}
	matches, err := Matches(ctx, k.config.Secrets, c.Path, now.Secret)
	if errors.Is(err, errCannotTell) && k.config.Gate.State().MayAct() {
		matches, err = k.rewrite(ctx, c)
	}
	if err != nil {
		return err
	}
	return k.record(events.SecretCompared, pool, events.StoredSecret{Path: c.Path, Digest: c.Digest, Matches: matches})
}

// rewrite updates a secret to what it is noted to hold, to learn whether it
// exists. dklb notes a Secret as uploaded when it has done so for any one of the
// Ingresses that use it.
func (k *Keeper) rewrite(ctx context.Context, c plan.StoredCertificate) (exists bool, err error) {
	bundle, err := k.config.KeyPair(ctx, c.Secret, c.Digest)
	if err != nil {
		return false, err
	}
	err = k.config.Secrets.Update(ctx, c.Path, bundle)
	if errors.Is(err, edgelbclient.ErrNotFound) {
		return false, nil
	}
	if isForbidden(err) {
		return true, nil // the note is all there is to go by
	}
	return err == nil, err
}

// isForbidden tells a lack of rights from a login that failed.
func isForbidden(err error) bool {
	status, answered := errors.AsType[*edgelbclient.StatusError](err)
	return answered && status.Status == http.StatusForbidden && status.Method != http.MethodPost
}
