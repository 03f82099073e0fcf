package edgelbclient_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/dcos"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func startEdgeLB() (baseURL string, stop func()) {
	server := must(standin.Start(standin.Options{}))
	return server.URL(), server.Close
}

// site is the stand-in Edge-LB behind the stand-in DC/OS master, and clients
// of both that share a login.
type site struct {
	edgelb  *standin.Server
	master  *dcos.Server
	account []byte
	client  *edgelbclient.Client
	secrets *edgelbclient.Secrets
}

func newSite(t *testing.T, opts dcos.Options) *site {
	t.Helper()
	s := &site{edgelb: must(standin.Start(standin.Options{KeepUnknownFields: true}))}
	t.Cleanup(s.edgelb.Close)
	opts.EdgeLB = s.edgelb.URL()
	s.master = must(dcos.Start(opts))
	t.Cleanup(s.master.Close)
	s.account = must(s.master.NewAccount("edgesync"))

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.master.CAPEM())
	httpClient := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	t.Cleanup(httpClient.CloseIdleConnections)
	auth := must(edgelbclient.NewLogin(s.master.URL(), httpClient, func() (*edgelbclient.ServiceAccount, error) {
		return edgelbclient.ParseServiceAccount(s.account)
	}))
	s.client = newClient(t, edgelbclient.Config{BaseURL: s.master.URL() + dcos.EdgeLBPath, HTTPClient: httpClient, Auth: auth})
	s.secrets = must(edgelbclient.NewSecrets(edgelbclient.Config{BaseURL: s.master.URL(), HTTPClient: httpClient, Auth: auth}))
	return s
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails expects an error that matches only the sentinel, or none if it is nil.
func fails(t *testing.T, err, sentinel error) {
	t.Helper()
	if !matchesOnly(err, sentinel) {
		t.Fatalf("error is %v and matches %v, want one that matches %v", err, sentinelOf(err), sentinel)
	}
}

func webPool() *edgelbclient.Pool {
	p := new(edgelbclient.Pool)
	if err := p.UnmarshalJSON([]byte(`{"name": "web", "later": 12345678901234567890, "haproxy": {
		"stats": {"bindPort": 0}, "frontends": [{"name": "http", "bindPort": 80, "protocol": "HTTP"}]}}`)); err != nil {
		panic(err)
	}
	return p
}

func TestLifeOfAPool(t *testing.T) {
	ctx, s := t.Context(), newSite(t, dcos.Options{})
	c := s.client
	succeeds(t, c.Ping(ctx))
	if version := must(c.Version(ctx)); version != standin.Version {
		t.Errorf("version is %q", version)
	}
	if pools := must(c.Pools(ctx)); len(pools) != 0 {
		t.Errorf("pools are %v", pools)
	}
	for _, name := range []string{"Pool", "APIVersion", "Metadata", "UpdatePool", "DeletePool"} {
		fails(t, calls[name](ctx, c), edgelbclient.ErrNotFound)
	}

	s.edgelb.SetMetadataDelay(time.Hour)
	fails(t, c.CreatePool(ctx, &edgelbclient.Pool{Name: "Not_A_Name"}), edgelbclient.ErrInvalid)
	succeeds(t, c.CreatePool(ctx, webPool()))
	fails(t, c.CreatePool(ctx, webPool()), edgelbclient.ErrExists)
	fails(t, errorOf(c.Metadata(ctx, "web")), edgelbclient.ErrNotReady)
	s.edgelb.SetMetadataDelay(0)
	succeeds(t, s.edgelb.Settle(ctx))
	if m := must(c.Metadata(ctx, "web")); len(m.Frontends) != 1 || m.Frontends[0].Name != "http" || len(m.Frontends[0].Endpoints[0].Private) == 0 {
		t.Errorf("metadata is %+v", m)
	}
	if config := must(c.LBConfig(ctx, "web")); !strings.Contains(config, "frontend http") {
		t.Errorf("haproxy.cfg is %q", config)
	}

	pool := must(c.Pool(ctx, "web"))
	pool.Count = new(3)
	succeeds(t, c.UpdatePool(ctx, pool))
	if pools := must(c.Pools(ctx)); len(pools) != 1 || !pools[0].Equal(pool) {
		t.Errorf("pools are %+v, want %+v", pools, pool)
	}
	if stored, _ := s.edgelb.Pool("web"); !strings.Contains(string(stored), "12345678901234567890") {
		t.Errorf("an unknown field is gone from %s", stored)
	}
	pool.HAProxy.Frontends[0].Protocol = "SMTP"
	fails(t, c.UpdatePool(ctx, pool), edgelbclient.ErrInvalid)

	succeeds(t, c.DeletePool(ctx, "web"))
	if names := s.edgelb.PoolNames(); len(names) != 0 || s.master.Logins() != 1 {
		t.Errorf("pools %v are left after %d logins", names, s.master.Logins())
	}
}

func TestTemplates(t *testing.T) {
	ctx, c := t.Context(), newSite(t, dcos.Options{}).client
	succeeds(t, c.CreatePool(ctx, webPool()))
	stock := must(c.DefaultTemplate(ctx))
	if got := must(c.Template(ctx, "web")); got != stock || stock == "" {
		t.Errorf("a new pool's template is %q, want the default", got)
	}
}

func TestV1PoolIsToldFromAMissingOne(t *testing.T) {
	ctx, s := t.Context(), newSite(t, dcos.Options{})
	s.edgelb.AddV1Pool("old")
	succeeds(t, s.client.CreatePool(ctx, webPool()))
	fails(t, errorOf(s.client.Pool(ctx, "old")), edgelbclient.ErrNotFound)
	for name, want := range map[string]string{"old": "V1", "web": "V2"} {
		if got := must(s.client.APIVersion(ctx, name)); got != want {
			t.Errorf("pool %s is %s, want %s", name, got, want)
		}
	}
}

func TestMissingEdgeLBIsNotAMissingPool(t *testing.T) {
	s := newSite(t, dcos.Options{})
	succeeds(t, s.master.SetEdgeLB(""))
	astray := newClient(t, edgelbclient.Config{BaseURL: s.edgelb.URL() + "/api"})
	for _, call := range calls {
		fails(t, call(t.Context(), s.client), nil)
		fails(t, call(t.Context(), astray), nil)
	}
}

func TestFailedWriteIsSentOnce(t *testing.T) {
	for name, fault := range map[string]standin.Fault{"a 500": {}, "a dropped connection": {Drop: true}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, dcos.Options{})
			fault.AfterEffect = true
			s.edgelb.Inject(fault)
			fails(t, s.client.CreatePool(t.Context(), webPool()), nil)
			if writes := s.edgelb.Writes(); len(writes) != 1 || !writes[0].Applied {
				t.Errorf("writes are %+v", writes)
			}
		})
	}
}

func TestTokenExpiresInMidRun(t *testing.T) {
	ctx, s := t.Context(), newSite(t, dcos.Options{})
	succeeds(t, s.client.CreatePool(ctx, webPool()))
	pool := must(s.client.Pool(ctx, "web"))

	s.master.ExpireTokens()
	fails(t, s.client.UpdatePool(ctx, pool), edgelbclient.ErrDenied)
	succeeds(t, s.client.UpdatePool(ctx, must(s.client.Pool(ctx, "web"))))
	if writes, logins := len(s.edgelb.Writes()), s.master.Logins(); writes != 2 || logins != 2 {
		t.Errorf("%d writes and %d logins, want 2 of each", writes, logins)
	}

	// This time the key has been replaced too, and many calls are under way.
	s.account = must(s.master.NewAccount("edgesync"))
	s.master.ExpireTokens()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := errors.Join(s.secrets.Create(ctx, fmt.Sprint("s", i), []byte("v")), errorOf(s.client.Pools(ctx))); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if secrets, logins := len(s.master.SecretPaths()), s.master.Logins(); secrets != 8 || logins != 3 {
		t.Errorf("%d secrets and %d logins, want 8 and 3", secrets, logins)
	}
}

func TestMissingPermissionCausesNoLogin(t *testing.T) {
	s := newSite(t, dcos.Options{})
	s.master.Forbid(dcos.EdgeLB, true)
	s.master.Forbid(dcos.Secrets, true)
	fails(t, s.client.Ping(t.Context()), edgelbclient.ErrDenied)
	fails(t, s.secrets.Delete(t.Context(), "a"), edgelbclient.ErrDenied)
	if n := s.master.Logins(); n != 1 {
		t.Errorf("%d logins", n)
	}
}

func TestLifeOfASecret(t *testing.T) {
	const path = "dcos-edgelb/pools/web/tls"
	ctx, s := t.Context(), newSite(t, dcos.Options{})
	for _, name := range []string{"Get", "Update", "Delete"} {
		fails(t, secretCalls[name](ctx, s.secrets), edgelbclient.ErrNotFound)
	}
	succeeds(t, s.secrets.Create(ctx, path, []byte("first")))
	fails(t, s.secrets.Create(ctx, path, []byte("again")), edgelbclient.ErrExists)
	const value = "<é>\r\n\"second\"\n"
	succeeds(t, s.secrets.Update(ctx, path, []byte(value)))
	stored, _ := s.master.Secret(path)
	if got := must(s.secrets.Get(ctx, path)); string(got) != value || string(stored) != value {
		t.Errorf("read %q and stored %q, want %q", got, stored, value)
	}
	succeeds(t, s.secrets.Delete(ctx, path))
	if left := s.master.SecretPaths(); len(left) != 0 {
		t.Errorf("%v are left", left)
	}
}

func TestOpenSourceClusterHasNoSecretStore(t *testing.T) {
	s := newSite(t, dcos.Options{OpenSource: true})
	for _, call := range secretCalls {
		fails(t, call(t.Context(), s.secrets), edgelbclient.ErrNoSecretStore)
	}
	succeeds(t, s.client.Ping(t.Context()))
}
