package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

// webhookFlags turn the webhook on, on loopback. ca is what to trust it by.
func (e *env) webhookFlags() (flags []string, ca []byte) {
	e.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		e.t.Fatal(err)
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "webhook"
	certDER, errCert := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, errKey := x509.MarshalPKCS8PrivateKey(key)
	ca = []byte(keypairtest.Block("CERTIFICATE", certDER))
	if err := errors.Join(errCert, errKey, os.WriteFile(e.Path("hook.crt"), ca, 0o600),
		os.WriteFile(e.Path("hook.key"), []byte(keypairtest.Block("PRIVATE KEY", keyDER)), 0o600)); err != nil {
		e.t.Fatal(err)
	}
	return []string{
		"--admission-listen=127.0.0.1:0", "--admission-tls-cert-file=" + e.Path("hook.crt"),
		"--admission-tls-private-key-file=" + e.Path("hook.key"), "--admission-tls-ca-bundle=" + base64.StdEncoding.EncodeToString(ca),
	}, ca
}

// listenerAddress returns where a ready daemon listens under that name, or "".
func (e *env) listenerAddress(name string) string {
	for line := range strings.Lines(e.daemon.Logs()) {
		var entry struct{ Message, Name, Address string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Message == "listening" && entry.Name == name {
			return entry.Address
		}
	}
	return ""
}

// askListener returns the status and the body of a GET, as one text.
func (e *env) askListener(scheme, name, path string, ca []byte) string {
	e.t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	address := e.listenerAddress(name)
	if address == "" {
		e.t.Fatalf("there is no listener %q", name)
	}
	resp, err := client.Get(scheme + "://" + address + path)
	if err != nil {
		e.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		e.t.Fatal(err)
	}
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

// takeDklbsLock plays a running dklb until release is called or the test ends.
func (e *env) takeDklbsLock() (release func()) {
	e.t.Helper()
	client := e.Cluster.Client().CoreV1().Endpoints("kube-system")
	record := fmt.Sprintf(`{"holderIdentity":"dklb-0","leaseDurationSeconds":3600,"renewTime":%q}`, time.Now().UTC().Format(time.RFC3339))
	lock := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{ //nolint:staticcheck // it is where dklb keeps its lock
		Name: "dklb", Annotations: map[string]string{"control-plane.alpha.kubernetes.io/leader": record},
	}}
	if _, err := client.Create(e.t.Context(), lock, metav1.CreateOptions{}); err != nil {
		e.t.Fatal(err)
	}
	release = func() {
		if err := client.Delete(context.Background(), "dklb", metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			e.t.Error(err)
		}
	}
	e.t.Cleanup(release)
	return release
}

func TestDklbsFlagsListenersAndMetricsWorkUnchanged(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	db := service{name: "db", port: 5432, pool: "data"}
	e.apply(db, site("web", "web", db))
	flags, ca := e.webhookFlags()
	e.run(append(flags, "--metrics-listen=127.0.0.1:0", "--default-backend-listen=127.0.0.1:0",
		"--pod-namespace=kube-system", "-pod-name", "dklb-0", "--edgelb-path=/", "--edgelb-bearer-token=fixed", "--edgelb-insecure-skip-tls-verify",
		"--edgelb-pool-group=team/pools", "--edgelb-default-pool-size=2", "--log-level=info", "-resync-period=1s",
		"--feature-gates=ServeAdmissionWebhook", "--admission-failure-policy=Fail")...)
	e.waitPools("data", "web")
	e.waitResyncs()
	e.waitOutput(1, "--feature-gates is ignored")
	if pool := e.pool("data"); !containsAll(pool, `"team/pools"`, `"count":2`) || e.EdgeLB.Requests()[0].Header.Get("Authorization") != "Bearer fixed" {
		t.Errorf("the flags did not reach the pool or its requests: %s", pool)
	}

	if got := e.askListener("http", "default-backend", "/any/path", nil); !strings.HasPrefix(got, "503 ") {
		t.Errorf("the default backend answers %q", got)
	}
	if got := e.askListener("https", "admission", "/healthz", ca); got != "200 ok\n" {
		t.Errorf("the webhook's /healthz answers %q", got)
	}
	metrics := e.askListener("http", "metrics", "/metrics", nil)
	for _, want := range []string{
		`dklb_total_syncs{controller_name="service-controller",resource_key="shop/db"}`,
		`dklb_last_sync_timestamp{controller_name="ingress-controller",resource_key="shop/web"}`,
		`dklb_sync_duration_seconds_bucket{controller_name="ingress-controller",le="0.005"}`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}

	e.stop()
	e.run("--admission-listen=127.0.0.1:0")
	for _, name := range []string{"admission", "metrics", "default-backend"} {
		if address := e.listenerAddress(name); address != "" {
			t.Errorf("outside a pod and without certificate files, %q listens on %s", name, address)
		}
	}
}

func TestFailuresHaveAMetricAndDeletedObjectsLoseTheirSeries(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	waitMetrics := func(what string, ok func(string) bool) {
		t.Helper()
		e.eventually(what, func(ctx context.Context) error {
			_, text, err := e.daemon.Get(ctx, "/metrics")
			if err == nil && !ok(text) {
				return errors.New(text)
			}
			return err
		})
	}
	db, bad := service{name: "db", port: 5432, pool: "data"}, service{name: "bad", loadBalancer: true, config: "sise: 2"}
	lift := e.EdgeLB.Inject(standin.Fault{Method: http.MethodPost, Times: -1})
	e.apply(db, bad)
	e.run()
	waitMetrics("both failures", func(text string) bool {
		return containsAll(text, `edgesync_pool_failing{pool="data"} 1`, `resource_key="shop/db"`,
			`edgesync_object_problems{kind="Service",name="bad",namespace="shop",reason="TranslationError"} 1`)
	})
	lift()
	e.remove(db, bad)
	waitMetrics("the series to go", func(text string) bool { return !strings.Contains(text, "shop") })
}

func TestNothingIsWrittenAnywhereInADryRunOrBesideDklb(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, dcos: true})
	app := service{name: "app"}
	web := site("web", "web", app)
	web.edit = withSecret("cert")
	crt, key := keypairtest.New(t, "web.test")
	e.apply(app, web, ingress{name: "broken", config: "sise: 2", defaultBackend: "app"}, typed(&corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Namespace: testNamespace, Name: "cert"},
		StringData: map[string]string{"tls.crt": crt, "tls.key": key},
	}))
	versions, check := e.kubeVersions(), e.noWrites()
	hooks := e.registrations()
	webhook, _ := e.webhookFlags()
	lookOn := func(why string, flags ...string) {
		t.Helper()
		e.run(append(flags, quickResync)...)
		e.waitOutput(1, "writes are held", why)
		e.waitOutput(1, "write withheld", `"web"`)
		e.waitRequests(3, http.MethodGet, "/v2/pools")
		check(why)
		if d := cmp.Diff(versions, e.kubeVersions()); d != "" || len(e.DCOS.SecretCalls()) > 0 {
			t.Errorf("%s, but the secret store had the calls %v, and the cluster changed:\n%s", why, e.DCOS.SecretCalls(), d)
		}
		if _, err := hooks.Get(t.Context(), "dklb", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("%s, but the webhook was registered (%v)", why, err)
		}
		if _, ready, err := e.daemon.Get(t.Context(), "/readyz"); !containsAll(ready, "not writing", why) {
			t.Errorf("/readyz says %q (%v), want %q", ready, err, why)
		}
	}

	lookOn("this is a dry run", append(webhook, "--dry-run")...)
	e.stop()
	release := e.takeDklbsLock()
	lookOn("holds its lock")
	release()
	e.waitAnswer("web", "http://web.test/", app.label())
}
