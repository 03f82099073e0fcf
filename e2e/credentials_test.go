package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

func (e *env) writeFile(name, text string) {
	e.t.Helper()
	if err := os.WriteFile(e.Path(name), []byte(text), 0o600); err != nil {
		e.t.Fatal(err)
	}
}

// kubeconfigFor takes the further keys of the cluster, and those of the user.
func kubeconfigFor(server, cluster, user string) string {
	return fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, %s}}], users: [{name: u, user: {%s}}]}`, server, cluster, user)
}

// waitAuthorization waits for a further request to Edge-LB with that header.
func (e *env) waitAuthorization(want string) {
	e.t.Helper()
	before := len(e.EdgeLB.Requests())
	e.eventually("a request with "+want, func(context.Context) error {
		if !slices.ContainsFunc(e.EdgeLB.Requests()[before:], func(r standin.Request) bool { return r.Header.Get("Authorization") == want }) {
			return errors.New("there is none")
		}
		return nil
	})
}

func (e *env) checkNotShown(secrets ...string) {
	e.t.Helper()
	shown := e.daemon.Logs()
	if runtime.GOOS == "linux" {
		cmdline, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", e.daemon.PID()))
		if err != nil || !bytes.Contains(cmdline, []byte("--data-dir")) {
			e.t.Fatalf("the command line is %q (%v)", cmdline, err)
		}
		shown += string(cmdline)
	}
	for _, secret := range secrets {
		if strings.Contains(shown, secret) {
			e.t.Errorf("%q shows in the log or the command line:\n%s", secret, shown)
		}
	}
}

func TestBearerTokenOfDklbWorksAndIsHidden(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.run(quickResync, "-edgelb-bearer-token=overridden-s3cret", "--edgelb-bearer-token", "fixed-s3cret")
	e.waitAuthorization("Bearer fixed-s3cret")
	e.waitOutput(1, "warn", "use --edgelb-bearer-token-file")
	e.checkNotShown("s3cret")
}

func TestBearerTokenAndWebhookPairAreReadAgain(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.writeFile("token", "\ufefffirst-s3cret\r\n")
	flags, _ := e.webhookFlags()
	e.run(append(flags, quickResync, "--edgelb-bearer-token-file", e.Path("token"))...)
	e.waitAuthorization("Bearer first-s3cret")

	e.writeFile("token", "half s3cret")
	e.waitOutput(1, "cannot reload a credential", "edgelb-bearer-token-file")
	e.waitAuthorization("Bearer first-s3cret")
	e.writeFile("token", "second-s3cret\n")
	e.waitAuthorization("Bearer second-s3cret")
	e.checkNotShown("s3cret")

	_, renewed := e.webhookFlags()
	conn, err := tls.Dial("tcp", e.listenerAddress("admission"), &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if want, _ := pem.Decode(renewed); !bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, want.Bytes) {
		t.Error("the webhook serves its old certificate")
	}
}

func TestCABundleAndServiceAccountAreReadAgain(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{adminRouter: true})
	web := service{name: "web"}
	e.apply(web, site("shop", "edge", web))
	other, _ := keypairtest.New(t, "other.test")
	e.writeFile("dcos-ca.pem", other)
	e.run(quickResync)
	e.waitOutput(1, "unknown authority")
	e.writeFile("dcos-ca.pem", string(e.DCOS.CAPEM()))
	e.waitAnswer("edge", "http://shop.test/", web.label())

	// The old token is still good, so only the file can cause a login.
	logins := e.DCOS.Logins()
	account, err := e.DCOS.NewAccount("edgesync")
	if err != nil {
		t.Fatal(err)
	}
	e.writeFile("service-account.json", string(account))
	e.eventually("a login with the new key", func(context.Context) error {
		if e.DCOS.Logins() == logins {
			return errors.New("there is none")
		}
		return nil
	})
	e.apply(site("blog", "edge", web))
	e.waitAnswer("edge", "http://blog.test/", web.label())
	e.checkNotShown("PRIVATE KEY", string(account[len(account)/2:][:20]))
}

func TestKubernetesCredentialsAreReadAgain(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes, allowForbidden: true})
	admin := e.Cluster.RESTConfig()
	issue := func(user string) {
		path, err := e.Cluster.UserKubeconfig(user)
		if err != nil {
			t.Fatal(err)
		}
		config, err := clientcmd.BuildConfigFromFlags("", path)
		if err != nil {
			t.Fatal(err)
		}
		e.writeFile("client.crt", string(config.CertData))
		e.writeFile("client.key", string(config.KeyData))
	}

	// Each change gets the daemon one refusal further.
	other, _ := keypairtest.New(t, "other.test")
	e.writeFile("ca.crt", other)
	issue("first")
	e.writeFile("kubeconfig", kubeconfigFor(admin.Host, "certificate-authority: ca.crt", "client-certificate: client.crt, client-key: client.key"))
	e.launch("--kubeconfig", e.Path("kubeconfig"))
	e.waitNotReady("unknown authority")
	e.writeFile("ca.crt", string(admin.CAData))
	e.waitNotReady(`User "first"`)
	issue("second")
	e.waitNotReady(`User "second"`)
	e.kill()

	// The API server takes no tokens, so a proxy checks them for it.
	target, _ := url.Parse(admin.Host)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var err error
	if proxy.Transport, err = rest.TransportFor(admin); err != nil {
		t.Fatal(err)
	}
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token := r.Header.Get("Authorization"); token {
		case "Bearer good-s3cret":
			r.Header.Del("Authorization")
			proxy.ServeHTTP(w, r)
		case "Bearer weak-s3cret":
			w.WriteHeader(http.StatusForbidden)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer front.Close()
	defer func() { e.kill() }() // its watches would keep the proxy open
	const unchecked = "insecure-skip-tls-verify: true"
	e.writeFile("token", "expired-s3cret\n")
	e.writeFile("kubeconfig", kubeconfigFor(front.URL, unchecked, "tokenFile: token"))
	e.launch("--kubeconfig", e.Path("kubeconfig"), quickResync)
	e.waitNotReady("renew edgesync's Kubernetes credentials")
	e.writeFile("token", "weak-s3cret\n")
	e.waitNotReady("grant that")
	e.writeFile("token", "good-s3cret\n")
	e.must(e.daemon.WaitReady)

	e.writeFile("token", "half s3cret")
	e.waitOutput(1, "cannot reload a credential", "the token and nothing else")
	e.checkNotShown("s3cret")
}
