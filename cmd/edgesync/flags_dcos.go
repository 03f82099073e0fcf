package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/source/keypair"
	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	accountVariable = "SERVICE_ACCOUNT_SECRET"
	// masterCABundle is on every master of DC/OS Enterprise.
	masterCABundle = "/run/dcos/pki/CA/ca-bundle.crt"
	maxAccountSize = 256 << 10
)

// dcosFlags say how Edge-LB and DC/OS are reached.
type dcosFlags struct {
	scheme, host, path string
	bearerToken        string
	bearerTokenFile    string
	insecure           bool

	dcosURL, caFile, accountFile string
	dcosInsecure                 bool

	// log reports credentials that are reloaded. The zero value is silent.
	log zerolog.Logger
	// fence, if set, guards every write but a login.
	fence *replica.Fence
}

func (f *dcosFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.scheme, "edgelb-scheme", "http", "`scheme` of Edge-LB's API: http or https")
	flags.StringVar(&f.host, "edgelb-host", "api.edgelb.marathon.l4lb.thisdcos.directory", "`HOST[:PORT]` of Edge-LB's API")
	flags.StringVar(&f.path, "edgelb-path", "/", "`path` of Edge-LB's API; through Admin Router it is /service/edgelb")
	flags.StringVar(&f.bearerToken, bearerTokenFlag, "", "fixed `token` for Edge-LB, as dklb takes it; prefer --edgelb-bearer-token-file")
	flags.StringVar(&f.bearerTokenFile, "edgelb-bearer-token-file", "", "`file` with a token for Edge-LB, in place of the service account's")
	flags.BoolVar(&f.insecure, "edgelb-insecure-skip-tls-verify", false, "do not check Edge-LB's certificate")
	flags.StringVar(&f.dcosURL, "dcos-url", "https://master.mesos", "`URL` of DC/OS, for logging in and for its secret store")
	flags.StringVar(&f.caFile, "dcos-ca-file", "", "`file` of CA certificates to trust besides the system's (default "+masterCABundle+", if it exists)")
	flags.BoolVar(&f.dcosInsecure, "dcos-insecure-skip-tls-verify", false, "do not check the certificate of --dcos-url")
	flags.StringVar(&f.accountFile, "service-account-file", "", "`file` with the DC/OS service account's JSON (default: the variable "+accountVariable+")")
}

// logTo has reloads of credentials logged. Only the daemon needs that.
func (f *dcosFlags) logTo(log zerolog.Logger) {
	f.log = log
	if f.bearerToken != "" {
		log.Warn().Msg("--edgelb-bearer-token cannot be renewed, and shows wherever the settings do; use --edgelb-bearer-token-file")
	}
}

// clients returns the client of Edge-LB and, if there is a service account, that
// of the secret store. It sends no request.
func (f *dcosFlags) clients() (*edgelbclient.Client, *edgelbclient.Secrets, error) {
	base, err := f.edgeLBURL()
	if err != nil {
		return nil, nil, err
	}
	agent := "edgesync/" + releaseName()
	edgeLB := edgelbclient.Config{BaseURL: base.String(), UserAgent: agent}
	dcos := edgelbclient.Config{BaseURL: f.dcosURL, UserAgent: agent}
	if edgeLB.HTTPClient, dcos.HTTPClient, err = f.httpClients(); err != nil {
		return nil, nil, err
	}
	if edgeLB.Auth, err = f.bearer(); err != nil {
		return nil, nil, err
	}
	if dcos.Auth, err = f.login(dcos.HTTPClient); err != nil {
		return nil, nil, err
	}

	if f.fence != nil {
		edgeLB.HTTPClient = f.fence.Guard(edgeLB.HTTPClient)
		dcos.HTTPClient = f.fence.Guard(dcos.HTTPClient)
	}

	var secrets *edgelbclient.Secrets
	if dcos.Auth != nil {
		if secrets, err = edgelbclient.NewSecrets(dcos); err != nil {
			return nil, nil, fmt.Errorf("--dcos-url: %w", err)
		}
		// Edge-LB's own address asks for no credentials. Sending them there would
		// put them on the wire in the clear, and tie routing to the login.
		master, _ := url.Parse(f.dcosURL) // NewLogin has checked it
		viaAdminRouter := base.Host == master.Host || base.Scheme == "https"
		if edgeLB.Auth == nil && viaAdminRouter {
			edgeLB.Auth = dcos.Auth
		}
	}
	client, err := edgelbclient.New(edgeLB)
	if err != nil {
		return nil, nil, fmt.Errorf("--edgelb-host: %w", err)
	}
	return client, secrets, nil
}

func (f *dcosFlags) edgeLBURL() (*url.URL, error) {
	u := &url.URL{Scheme: strings.ToLower(f.scheme), Host: strings.TrimSpace(f.host), Path: "/" + strings.Trim(f.path, "/")}
	if _, host, found := strings.Cut(u.Host, "://"); found {
		u.Host = host // as dklb does, only --edgelb-scheme counts
	}
	u.Host = strings.TrimSuffix(u.Host, "/")
	switch {
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("--edgelb-scheme is %q; write http or https", f.scheme)
	case u.Host == "" || strings.ContainsAny(u.Host, "/@"):
		return nil, errors.New("--edgelb-host must be HOST or HOST:PORT; a path goes into --edgelb-path")
	}
	return u, nil
}

// account returns a function that reads the service account afresh, or nil if
// none is set.
func (f *dcosFlags) account() func() (*edgelbclient.ServiceAccount, error) {
	if f.accountFile == "" && strings.TrimSpace(os.Getenv(accountVariable)) == "" {
		return nil
	}
	return func() (account *edgelbclient.ServiceAccount, err error) {
		origin := accountVariable
		data := []byte(os.Getenv(accountVariable))
		if f.accountFile != "" {
			origin = "--service-account-file " + f.accountFile
			data, err = textfile.ReadFile(f.accountFile, maxAccountSize)
		}
		if err == nil {
			account, err = edgelbclient.ParseServiceAccount(data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		return account, nil
	}
}

func (f *dcosFlags) caPath() string { return cmp.Or(f.caFile, masterCABundle) }

// roots returns nil for the system's certificates alone.
func (f *dcosFlags) roots() (*x509.CertPool, error) {
	path := f.caPath()
	bundle, err := keypair.ReadFile(path)
	unavailable := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
	if f.caFile == "" && unavailable {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("--dcos-ca-file: %w (a master serves the cluster's CA at /ca/dcos-ca.crt)", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("--dcos-ca-file %s holds no PEM certificate; a master serves the cluster's at /ca/dcos-ca.crt", path)
	}
	return roots, nil
}

func httpClient(roots *x509.CertPool, insecure bool) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, InsecureSkipVerify: insecure}
	transport.MaxIdleConnsPerHost = 8
	transport.MaxResponseHeaderBytes = 256 << 10 // every pool may have a request open
	// A request that times out leaves its HTTP/2 connection in use, dead or not.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second}
	return &http.Client{Transport: transport}
}
