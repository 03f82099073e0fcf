package projector

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Secret is a certificate of ours in the DC/OS store that no pool is known to
// name.
type Secret struct {
	Path string
	// Pool is the one that it was uploaded for, or that last named it.
	Pool  string
	Since time.Time
	// PoolGone says that the pool was deleted after that.
	PoolGone bool `json:",omitempty"`
}

func (s *State) applySecret(e *events.Event) {
	switch path := e.Stored.Path; e.Type {
	case events.SecretUploading:
		s.secrets[path] = Secret{Path: path, Pool: e.Pool, Since: e.Time}
	case events.SecretForgotten:
		delete(s.secrets, path)
	case events.SecretCompared:
		if p := s.pools[e.Pool]; p != nil {
			p.compared[path] = *e.Stored
			s.changedPools.add(e.Pool)
		}
	}
}

func (s *State) applySecretUse(p *pool, e *events.Event, existed bool) {
	for _, path := range e.Live.Holdings.SecretsAdded {
		p.secrets.add(path)
	}
	for _, path := range e.Live.Holdings.SecretsDropped {
		delete(p.secrets, path)
		delete(p.compared, path)
		s.secrets[path] = Secret{Path: path, Pool: e.Pool, Since: e.Time}
	}
	for path, secret := range s.secrets {
		if _, used := p.secrets[path]; used {
			delete(s.secrets, path)
		} else if secret.Pool == e.Pool && existed && !p.Exists {
			secret.PoolGone = true
			s.secrets[path] = secret
		}
	}
}

// UnusedSecrets returns the secrets that are waiting to be deleted, by path.
func (s *State) UnusedSecrets() []Secret {
	var secrets []Secret
	for _, path := range slices.Sorted(maps.Keys(s.secrets)) {
		secrets = append(secrets, s.secrets[path])
	}
	return secrets
}

const noServiceAccount = "edgesync has no DC/OS service account to upload it with (set SERVICE_ACCOUNT_SECRET or --service-account-file)"

// defaultCertificate returns the certificate that the settings name, and why it is
// unusable if it is.
func (s *State) defaultCertificate() (c model.Certificate, fault string) {
	c = model.Certificate{Secret: s.settings.DefaultCertificate, Default: true}
	switch obj := s.objects[c.Secret]; {
	case c.Secret == events.Ref{}:
		return model.Certificate{}, ""
	case !s.settings.SecretStore:
		return c, noServiceAccount
	case obj == nil || obj.Secret == nil:
		return c, "it does not exist (create it, or correct --default-certificate)"
	case obj.Secret.Invalid != "":
		return c, obj.Secret.Invalid
	default:
		c.Digest, c.NotAfter = obj.Secret.Digest, obj.Secret.NotAfter
		return c, ""
	}
}
