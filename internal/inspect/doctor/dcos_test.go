package doctor

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/dcos"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestLoginAndSecretRights(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.expect("dcos-login", Skipped, "no service account")
	master := must(dcos.Start(dcos.Options{}))
	defer master.Close()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(master.CAPEM())
	trusting := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	defer trusting.CloseIdleConnections()
	account := must(master.NewAccount("edgesync"))
	connect := func(account []byte, transport http.RoundTripper) {
		client := &http.Client{Transport: transport}
		login := must(edgelbclient.NewLogin(master.URL(), client, func() (*edgelbclient.ServiceAccount, error) { return edgelbclient.ParseServiceAccount(account) }))
		r.Secrets = must(edgelbclient.NewSecrets(edgelbclient.Config{BaseURL: master.URL(), HTTPClient: client, Auth: login}))
	}
	// answering gives that status to one method, after the request's effect or without it.
	answering := func(method string, status int, effect bool) http.RoundTripper {
		return transportFunc(func(req *http.Request) (*http.Response, error) {
			if req.Method != method {
				return trusting.RoundTrip(req)
			}
			if effect {
				must(trusting.RoundTrip(req)).Body.Close()
			}
			return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
		})
	}

	connect(account, trusting)
	r.putPool("web", `"count": 0, "namespace": "team/lb",`)
	r.expect("dcos-login", OK)
	expect(t, r.expect("dcos-secrets", OK, "/dcos-edgelb/pools/*"), OK, "/team/lb/*")
	master.Forbid(dcos.Secrets, true)
	r.expect("dcos-login", OK)
	r.expect("dcos-secrets", Failed, "may not delete", "dcos:secrets:default:/dcos-edgelb/pools/*")
	master.Forbid(dcos.Secrets, false)

	connect(account, answering(http.MethodDelete, http.StatusForbidden, false))
	r.expect("dcos-secrets", Failed, "may not delete")
	connect(account, answering(http.MethodGet, http.StatusForbidden, false))
	r.expect("dcos-secrets", Warning, "may not read", "dcos:secrets:default:/dcos-edgelb/pools/*")
	connect(account, answering(http.MethodPut, http.StatusForbidden, false))
	r.expect("dcos-secrets", Failed, "may not create")
	connect(account, answering(http.MethodPut, http.StatusNotFound, false))
	r.expect("dcos-secrets", Failed, "no secret store")
	connect(account, answering(http.MethodPut, http.StatusBadGateway, true))
	r.expect("dcos-secrets", Failed, "502")
	if left := master.SecretPaths(); len(left) > 0 {
		t.Errorf("the probes have left %q", left)
	}
	r.Features.DryRun = true
	r.expect("dcos-secrets", Skipped, "dry run")
	r.Features.DryRun = false

	connect([]byte(strings.Replace(string(account), `"edgesync"`, `"nobody"`, 1)), trusting)
	r.expect("dcos-login", Failed, "401", "with this key")
	r.expect("dcos-secrets", Skipped, "needs the login")
	connect(account, &http.Transport{})
	r.expect("dcos-login", Failed, "certificate", "--dcos-ca-file")
}
