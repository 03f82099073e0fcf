package projector

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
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
