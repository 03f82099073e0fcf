// Package certs keeps certificates in the DC/OS secret store: it uploads one
// before a pool names it, and deletes it once none has for a while. Keys pass
// through here and are never kept.
package certs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// Config holds a Keeper's parts.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	Secrets *edgelbclient.Secrets
	EdgeLB  *edgelbclient.Client
	// KeyPair fetches a Secret's PEM bundle, provided that it has that digest.
	KeyPair func(ctx context.Context, secret events.Ref, digest string) ([]byte, error)
	// Grace is how long a secret outlives its last use. Instances that have not
	// been relaunched yet may be started again with it.
	Grace time.Duration
	// Checked says that each revision gets a verdict from its pool's instances.
	Checked bool
	Log     zerolog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	config Config
	wake   chan struct{}
	// newPool wakes Audit.
	newPool chan struct{}
	// changing keeps a deletion from overtaking an upload.
	changing *semaphore.Weighted
	past     wait.Past

	mu       sync.Mutex
	uploaded map[string]time.Time
	failures map[string]failure
	// inUse has the paths that each pool names, and missing those of them that
	// the store lacks.
	inUse, missing map[string][]string
}

// failure is a path that is left alone for a while.
type failure struct {
	// err is the first of a run, so that the Event does not change at each try.
	err   error
	pause time.Duration
	until time.Time
}

const (
	// uploadTrust is how long an upload is relied on for a write.
	uploadTrust = 30 * time.Second
	// callTimeout bounds how long the secret store can hold up a pool's routes.
	callTimeout = 5 * time.Second
	firstPause  = time.Second
	lastPause   = 30 * time.Second
)

// New returns a Keeper that deletes nothing until Run.
func New(config Config) *Keeper {
	k := &Keeper{
		config: config, wake: make(chan struct{}, 1), changing: semaphore.NewWeighted(1),
		uploaded: map[string]time.Time{}, failures: map[string]failure{},
		newPool: make(chan struct{}, 1), inUse: map[string][]string{}, missing: map[string][]string{},
	}
	config.Journal.Subscribe(func([]events.Event, projector.Changes) { wait.Signal(k.wake) })
	config.Gate.Subscribe(func() { wait.Signal(k.wake) })
	return k
}

// Forget has every certificate uploaded again before a write relies on it. Call it
// when another replica may have been deleting them.
func (k *Keeper) Forget() {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.uploaded)
}

// Failed returns, by path, why uploads are not being tried now, and how soon the
// first of them will be.
func (k *Keeper) Failed() (failed map[string]error, soonest time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for path, f := range k.failures {
		wait := time.Until(f.until)
		if wait < -lastPause {
			delete(k.failures, path) // nobody has tried again
		}
		if wait > 0 {
			if failed == nil {
				failed = map[string]error{}
				soonest = wait
			}
			failed[path] = f.err
			soonest = min(soonest, wait)
		}
	}
	return failed, soonest
}

// Prepare returns the work that has to come before a plan's write, or nil. It
// skips what Failed returned for that plan. The work fails only if the log does;
// other failures show in Failed.
func (k *Keeper) Prepare(pool string, p *plan.Plan, failed map[string]error, mayWrite bool) func(context.Context) error {
	compare := slices.DeleteFunc(slices.Clone(p.Compare), func(c plan.StoredCertificate) bool { return failed[c.Path] != nil })
	var uploads []plan.StoredCertificate
	if p.Action != "" {
		uploads = slices.Concat(p.Uploads, k.neededAgain(pool, p))
		k.mu.Lock()
		uploads = slices.DeleteFunc(uploads, func(c plan.StoredCertificate) bool {
			return failed[c.Path] != nil || time.Since(k.uploaded[c.Path]) < uploadTrust
		})
		k.mu.Unlock()
	}
	switch {
	case len(compare) > 0:
		return func(ctx context.Context) error { return k.each(ctx, pool, compare, k.compare) }
	case len(uploads) > 0 && mayWrite:
		return func(ctx context.Context) error {
			if err := k.changing.Acquire(ctx, 1); err != nil {
				return err
			}
			defer k.changing.Release(1)
			return k.each(ctx, pool, uploads, func(ctx context.Context, pool string, c plan.StoredCertificate) error {
				if slices.Contains(p.Uploads, c) {
					if err := k.announce(pool, c); err != nil {
						return err
					}
				}
				return k.upload(ctx, pool, c)
			})
		}
	}
	return nil
}

// neededAgain returns the certificates of ours that a pool has already, if the
// plan relaunches it. An instance reads its secrets only as it starts, so one
// that was deleted by hand goes unnoticed until then, and keeps it from starting.
func (k *Keeper) neededAgain(pool string, p *plan.Plan) []plan.StoredCertificate {
	if !p.Relaunch || len(p.Next.Secrets) == 0 {
		return nil
	}
	var paths []string
	for _, s := range p.Next.Secrets {
		if !slices.ContainsFunc(p.Uploads, func(c plan.StoredCertificate) bool { return c.Path == s.Secret }) {
			paths = append(paths, s.Secret)
		}
	}
	return k.certificatesAt(pool, paths)
}

// certificatesAt returns the certificates of a pool that belong at
// these paths.
func (k *Keeper) certificatesAt(pool string, paths []string) (found []plan.StoredCertificate) {
	byFile := map[string]string{}
	for _, secret := range paths {
		byFile[path.Base(secret)] = secret
	}
	desired := journal.Ask(k.config.Journal, func(s *projector.State) *model.Pool { return s.Desired(pool) })
	names := model.NamesFor(desired.Settings)
	for _, c := range desired.Certificates(func(*model.Owner) bool { return true }) {
		if file := names.CertificateFile(c); byFile[file] != "" {
			found = append(found, plan.StoredCertificate{Path: byFile[file], Certificate: c})
			delete(byFile, file)
		}
	}
	return found
}

// logError marks a failure to append, which is not the secret's fault.
type logError struct{ error }

func (k *Keeper) each(ctx context.Context, pool string, list []plan.StoredCertificate,
	do func(context.Context, string, plan.StoredCertificate) error,
) error {
	var err error
	errs := make([]error, len(list))
	for i, c := range list {
		// A store that hangs on one would hang on the rest.
		if !errors.Is(err, context.DeadlineExceeded) {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			err = do(call, pool, c)
			cancel()
		}
		if failure, isOfLog := errors.AsType[logError](err); isOfLog {
			return failure.error
		}
		errs[i] = err
	}
	for i, c := range list {
		k.remember(c.Path, errs[i])
	}
	return ctx.Err()
}

func (k *Keeper) remember(path string, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil {
		delete(k.failures, path)
		k.uploaded[path] = time.Now()
		return
	}
	f, again := k.failures[path]
	if !again {
		f.err = err
		if !errors.Is(err, errCannotTell) {
			k.config.Log.Warn().Err(err).Str("secret", path).Msg("cannot use the secret store")
		}
	}
	f.pause = min(max(2*f.pause, firstPause), lastPause)
	if errors.Is(err, context.DeadlineExceeded) {
		f.pause = lastPause
	}
	f.until = time.Now().Add(f.pause)
	k.failures[path] = f
}

func (k *Keeper) record(typ events.Type, pool string, stored events.StoredSecret) error {
	if _, err := k.config.Journal.Append(nil, events.Event{Type: typ, Pool: pool, Stored: &stored}); err != nil {
		return logError{fmt.Errorf("record secret %s: %w", stored.Path, err)}
	}
	return nil
}

// announce records a secret before it exists, so that no crash can leave one
// behind that nobody will delete.
func (k *Keeper) announce(pool string, c plan.StoredCertificate) error {
	if slices.ContainsFunc(journal.Ask(k.config.Journal, (*projector.State).UnusedSecrets), func(s projector.Secret) bool {
		return s.Path == c.Path && !s.PoolGone
	}) {
		return nil
	}
	return k.record(events.SecretUploading, pool, events.StoredSecret{Path: c.Path, Digest: c.Digest})
}

func (k *Keeper) upload(ctx context.Context, pool string, c plan.StoredCertificate) error {
	bundle, err := k.config.KeyPair(ctx, c.Secret, c.Digest)
	if err != nil {
		return fmt.Errorf("read it: %w", err)
	}
	// The path has the digest in it, so one that exists holds this pair.
	switch err := k.config.Secrets.Create(ctx, c.Path, bundle); {
	case errors.Is(err, edgelbclient.ErrDenied):
		return fmt.Errorf("upload it: %w (check the service account, and grant it create and delete on dcos:secrets:default:/%s/*)",
			err, k.poolGroup())
	case errors.Is(err, edgelbclient.ErrExists):
		return nil
	case err != nil:
		return fmt.Errorf("upload it: %w", err)
	}
	k.config.Log.Info().Str("pool", pool).Str("secret", c.Path).Msg("certificate uploaded")
	return nil
}

func (k *Keeper) poolGroup() string {
	return journal.Ask(k.config.Journal, (*projector.State).Settings).PoolGroup
}
