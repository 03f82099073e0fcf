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
	// cleanupTime is for deleting the test secret, also after an interrupt.
	cleanupTime = 10 * time.Second
)

// testSecretPath returns an unused name in the group of the pools' secrets.
func testSecretPath(group string) string {
	return path.Join(group, "edgesync-doctor", "probe-"+strings.ToLower(rand.Text()))
}

// logIn asks for a secret that does not exist. Any answer from the store but
// 401 means that the login has worked.
func (d *checker) logIn(ctx context.Context) error {
	_, err := d.Secrets.Get(ctx, testSecretPath(d.Settings.PoolGroup))
	status, ok := errors.AsType[*edgelbclient.StatusError](err)
	storeAnswered := ok && status.Method == http.MethodGet // the login is a POST
	if storeAnswered && status.Status != http.StatusUnauthorized {
		return nil
	}
	return err
}

func (d *checker) login(context.Context) []Result {
	if d.Secrets == nil {
		return skip(noAccount)
	}
	err := d.loggedIn()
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

func (d *checker) secretRights(ctx context.Context) []Result {
	switch {
	case d.Secrets == nil:
		return skip(noAccount)
	case d.Features.DryRun:
		return skip("a dry run writes no secret")
	case d.loggedIn() != nil:
		return skip("needs the login")
	}
	groups := []string{d.Settings.PoolGroup}
	pools, _ := d.ourPools() // another check reports that
	for _, pool := range pools {
		if pool.Namespace != nil && !slices.Contains(groups, *pool.Namespace) {
			groups = append(groups, *pool.Namespace)
		}
	}
	return forEach(groups, func(group string) []Result { return d.tryWriting(ctx, group) })
}

// tryWriting creates a secret only once it knows that it may delete it.
func (d *checker) tryWriting(ctx context.Context, group string) []Result {
	secret := testSecretPath(group)
	scope := path.Join("/", group, "*")
	refused := func(action string, err error) []Result {
		switch {
		case errors.Is(err, edgelbclient.ErrNoSecretStore):
			return fail("this cluster has no secret store, which is part of DC/OS Enterprise", "leave out the service account, and do without TLS")
		case errors.Is(err, edgelbclient.ErrDenied):
			return fail(fmt.Sprintf("may not %s secrets in %s", action, scope), "grant the account create, read and delete on dcos:secrets:default:"+scope)
		}
		return fail(err.Error(), "check the health of DC/OS's secret store, and run again")
	}
	if err := d.Secrets.Delete(ctx, secret); err != nil && !errors.Is(err, edgelbclient.ErrNotFound) {
		return refused("delete", err)
	}
	created := d.Secrets.Create(ctx, secret, []byte("A test secret of edgesync doctor. It can be deleted."))
	if errors.Is(created, edgelbclient.ErrDenied) || errors.Is(created, edgelbclient.ErrNoSecretStore) {
		return refused("create", created)
	}

	// A write that has failed otherwise may still have taken effect.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	if err := d.Secrets.Delete(ctx, secret); err != nil && !errors.Is(err, edgelbclient.ErrNotFound) {
		return fail("the test secret may be left behind: "+err.Error(), "dcos security secrets delete "+secret)
	}
	if created != nil {
		return refused("create", created)
	}
	if _, err := d.Secrets.Get(ctx, secret); errors.Is(err, edgelbclient.ErrDenied) {
		return warn("may not read secrets in "+scope+", so a lost one that cannot be uploaded again goes unreported",
			"grant the account read on dcos:secrets:default:"+scope)
	}
	return pass("created a test secret in %s, and deleted it", scope)
}
