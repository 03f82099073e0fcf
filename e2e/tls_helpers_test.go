package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/md5"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

// tlsSecret is a Secret with a key pair.
type tlsSecret struct {
	namespace, name string
	annotations     map[string]string
	crt, key        string
	leaf            *x509.Certificate
}

// newSecret returns a Secret with a fresh certificate that lasts a year.
func newSecret(t *testing.T, name string, hosts ...string) tlsSecret {
	t.Helper()
	return newSecretUntil(t, time.Now().AddDate(1, 0, 0), name, hosts...)
}

func newSecretUntil(t *testing.T, notAfter time.Time, name string, hosts ...string) tlsSecret {
	t.Helper()
	key := orFatal(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: hosts[0]}, DNSNames: hosts, NotBefore: notAfter.AddDate(-2, 0, 0), NotAfter: notAfter,
	}
	der := orFatal(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	return tlsSecret{
		name: name, leaf: orFatal(x509.ParseCertificate(der))(t), crt: keypairtest.Block("CERTIFICATE", der),
		key: keypairtest.Block("PRIVATE KEY", orFatal(x509.MarshalPKCS8PrivateKey(key))(t)),
	}
}

// orFatal takes the results of a step that prepares a test.
func orFatal[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (s tlsSecret) ref() events.Ref {
	return events.Ref{Kind: events.KindSecret, Namespace: cmp.Or(s.namespace, testNamespace), Name: s.name}
}

func (s tlsSecret) manifest() string {
	return typed(&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: objectMeta(s.ref(), "", "", s.annotations),
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: []byte(s.crt), corev1.TLSPrivateKeyKey: []byte(s.key)},
	}).manifest()
}

// uploadAsDklb stores a pair as dklb does for the Ingress with that UID. It
// returns the Secret with dklb's note on it, and the name in the store.
func (e *env) uploadAsDklb(uid string, s tlsSecret) (noted tlsSecret, file string) {
	e.t.Helper()
	file, value := uid+"__"+s.name, []byte(s.crt+s.key)
	if err := e.DCOS.SetSecret(file, value); err != nil {
		e.t.Fatal(err)
	}
	sum := md5.Sum(value)
	s.annotations = map[string]string{"kubernetes.dcos.io/dklb-hash": hex.EncodeToString(sum[:])}
	return s, file
}

// secured returns the Ingress with these Secrets in its spec.tls.
func secured(i ingress, secrets ...tlsSecret) ingress {
	i.tls = nil
	for _, s := range secrets {
		i.tls = append(i.tls, networkingv1.IngressTLS{SecretName: s.name})
	}
	return i
}

// presents returns an error unless a host has that certificate and is answered
// by that Service.
func (e *env) presents(ctx context.Context, pool, host string, want tlsSecret, by service) error {
	got, err := e.Request(ctx, pool, "https://"+host+"/")
	switch {
	case err != nil:
		return err
	case !got.Certificate.Equal(want.leaf):
		return fmt.Errorf("it has certificate %x for %q, want %x for %q",
			got.Certificate.SerialNumber, got.Certificate.DNSNames, want.leaf.SerialNumber, want.leaf.DNSNames)
	case got.String() != by.label():
		return fmt.Errorf("%s answers, want %s", got, by.label())
	}
	return nil
}

func (e *env) waitCertificate(pool, host string, want tlsSecret, by service) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("the certificate of %s in pool %q", host, pool), func(ctx context.Context) error {
		return e.presents(ctx, pool, host, want, by)
	})
}

// checkCertificate is to waitCertificate what checkAnswer is to waitAnswer.
func (e *env) checkCertificate(pool, host string, want tlsSecret, by service) {
	e.t.Helper()
	e.must(e.EdgeLB.Settle)
	if err := e.presents(e.t.Context(), pool, host, want, by); err != nil {
		e.t.Errorf("%s in pool %q: %v", host, pool, err)
	}
}

// storedAt returns the paths in the DC/OS store that hold a Secret's key.
func (e *env) storedAt(s tlsSecret) []string {
	return slices.DeleteFunc(e.DCOS.SecretPaths(), func(path string) bool {
		value, _ := e.DCOS.Secret(path)
		return !bytes.Contains(value, []byte(s.key))
	})
}

// waitCopies waits until the DC/OS store has a Secret's key just n times.
func (e *env) waitCopies(s tlsSecret, n int) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%d copies of %s in the store", n, s.ref()), func(context.Context) error {
		if paths := e.storedAt(s); len(paths) != n {
			return fmt.Errorf("it is at %q", paths)
		}
		return nil
	})
}

func (e *env) checkRelaunches(pool string, want int) {
	e.t.Helper()
	if got := e.EdgeLB.Relaunches(pool); got != want {
		e.t.Errorf("pool %q was relaunched %d times, want %d", pool, got, want)
	}
}

// livePool is pool, decoded.
func (e *env) livePool(name string) *edgelbclient.Pool {
	e.t.Helper()
	pool := new(edgelbclient.Pool)
	if err := pool.UnmarshalJSON([]byte(e.pool(name))); err != nil {
		e.t.Fatal(err)
	}
	return pool
}

// waitTold is waitEvent where there is an API server, and otherwise waits for
// "status" to show the problem.
func (e *env) waitTold(ref events.Ref, reason string, parts ...string) {
	e.t.Helper()
	if e.Cluster != nil {
		e.waitEvent(ref, reason, parts...)
		return
	}
	e.eventually(fmt.Sprintf("problem %s with %q on %s", reason, parts, ref), func(context.Context) error {
		var report struct {
			Pools    []struct{ Problems []events.Problem }
			Problems []events.Problem
		}
		if err := json.Unmarshal([]byte(e.output("status", "-o", "json")), &report); err != nil {
			return err
		}
		problems := report.Problems
		for _, pool := range report.Pools {
			problems = append(problems, pool.Problems...)
		}
		isIt := func(p events.Problem) bool {
			return p.Owner == ref && p.Reason == reason && containsAll(p.Message, parts...)
		}
		if !slices.ContainsFunc(problems, isIt) {
			return fmt.Errorf("the problems are %v", problems)
		}
		return nil
	})
}

// interceptDCOS puts a handler in front of the master, and returns the flags
// that send the daemon's logins and secrets through it.
func (e *env) interceptDCOS(handle func(w http.ResponseWriter, r *http.Request, master http.Handler)) []string {
	e.t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(e.DCOS.CAPEM())
	quiet := log.New(io.Discard, "", 0)
	master := httputil.NewSingleHostReverseProxy(orFatal(url.Parse(e.DCOS.URL()))(e.t))
	master.Transport, master.ErrorLog = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, quiet

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, master) }))
	server.Config.ErrorLog = quiet
	server.StartTLS()
	e.t.Cleanup(server.Close)
	bundle := keypairtest.Block("CERTIFICATE", server.Certificate().Raw) + string(e.DCOS.CAPEM())
	return []string{"--dcos-url", server.URL, "--dcos-ca-file", e.scratchFile("intercept-ca.pem", []byte(bundle))}
}

// scratchFile writes a file that lasts as long as the test, and returns its path.
func (e *env) scratchFile(name string, content []byte) string {
	e.t.Helper()
	if err := os.WriteFile(e.Path(name), content, 0o600); err != nil {
		e.t.Fatal(err)
	}
	return e.Path(name)
}

// waitBackendTLS waits until a request reaches a Service, over TLS or not.
func (e *env) waitBackendTLS(pool, url string, by service, want bool) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%s to reach %s with TLS=%t", url, by.label(), want), func(ctx context.Context) (err error) {
		var got world.Answer
		if got, err = e.Request(ctx, pool, url); err != nil {
			return err
		}
		if secure := got.Header.Get("X-Served-TLS") != ""; got.String() != by.label() || secure != want {
			return fmt.Errorf("%s answers with TLS=%t", got, secure)
		}
		return nil
	})
}
