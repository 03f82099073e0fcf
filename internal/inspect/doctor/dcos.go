package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
)

const (
	noAccount = "there is no service account, so no certificate is served"
	// cleanupTime is for deleting the probe, also after an interrupt.
	cleanupTime = 10 * time.Second
)

// probePath returns a name that no secret has, where a pool's would be.
func probePath(group string) string {
	return path.Join(group, "edgesync-doctor", "probe-"+strings.ToLower(rand.Text()))
}

// logIn asks for a secret that does not exist. Whatever the store says to that
// but 401, the login has passed.
func (e *exam) logIn(ctx context.Context) error {
	_, err := e.Secrets.Get(ctx, probePath(e.Settings.PoolGroup))
	if status, ok := errors.AsType[*edgelbclient.StatusError](err); ok && status.Method == http.MethodGet && status.Status != http.StatusUnauthorized {
		return nil
	}
	return err
}

func (e *exam) login(context.Context) []Result {
	if e.Secrets == nil {
		return skip(noAccount)
	}
	err := e.loggedIn()
	if err == nil {
		return pass("the service account logs in")
	}
	fix := "check that --dcos-url leads to a master"
	switch {
	case errors.Is(err, edgelbclient.ErrDenied):
		fix = "check that the account exists in DC/OS with this key, and that this machine's clock is right"
	case untrusted(err):
		fix = trustFix
	}
	// The request that needed the login is of no interest.
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fail(err.Error(), fix)
}

func (e *exam) secretRights(ctx context.Context) []Result {
	switch {
	case e.Secrets == nil:
		return skip(noAccount)
	case e.Features.DryRun:
		return skip("a dry run writes no secret")
	case e.loggedIn() != nil:
		return skip("needs the login")
	}
	groups := []string{e.Settings.PoolGroup}
	pools, _ := e.ourPools() // another check reports that
	for _, pool := range pools {
		if pool.Namespace != nil && !slices.Contains(groups, *pool.Namespace) {
			groups = append(groups, *pool.Namespace)
		}
	}
	return forEach(groups, func(group string) []Result { return e.probeSecrets(ctx, group) })
}

// probeSecrets creates a secret only once it knows that it may delete it.
func (e *exam) probeSecrets(ctx context.Context, group string) []Result {
	probe := probePath(group)
	scope := path.Join("/", group, "*")
	refused := func(action string, err error) []Result {
		switch {
		case errors.Is(err, edgelbclient.ErrNoSecretStore):
			return fail("this cluster has no secret store, which is part of DC/OS Enterprise", "leave out the service account, and do without TLS")
		case errors.Is(err, edgelbclient.ErrDenied):
			return fail(fmt.Sprintf("may not %s secrets in %s", action, scope), "grant the account create and delete on dcos:secrets:default:"+scope)
		}
		return fail(err.Error(), "check the health of DC/OS's secret store, and run again")
	}
	if err := e.Secrets.Delete(ctx, probe); err != nil && !errors.Is(err, edgelbclient.ErrNotFound) {
		return refused("delete", err)
	}
	created := e.Secrets.Create(ctx, probe, []byte("A probe of edgesync doctor. It can be deleted."))
	if errors.Is(created, edgelbclient.ErrDenied) || errors.Is(created, edgelbclient.ErrNoSecretStore) {
		return refused("create", created)
	}

	// A write that has failed otherwise may still have taken effect.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	if err := e.Secrets.Delete(ctx, probe); err != nil && !errors.Is(err, edgelbclient.ErrNotFound) {
		return fail("the probe may be left behind: "+err.Error(), "dcos security secrets delete "+probe)
	}
	if created != nil {
		return refused("create", created)
	}
	return pass("created a probe in %s, and deleted it", scope)
}
