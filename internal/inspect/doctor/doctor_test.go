package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/source/kube"
)

func TestServerThatHangsFailsOnlyItsOwnCheck(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	defer r.edgeLB.Inject(standin.Fault{Hang: true, Times: -1})()
	r.Timeout = 200 * time.Millisecond
	report := Run(t.Context(), r.Config)
	var text strings.Builder
	if err := report.Write(&text); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(text.String()), " ")
	for _, want := range []string{"source ok", "edgelb failed GET /v2/pools: context deadline exceeded fix: check", "template skipped needs Edge-LB", "store ok"} {
		if report.OK || !strings.Contains(got, want) {
			t.Errorf("OK is %v, want false and %q in:\n%s", report.OK, want, &text)
		}
	}
}

func TestSource(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.expect("source", OK, "0 objects")
	r.expect("rights", Skipped, "folder")
	if err := os.WriteFile(filepath.Join(r.Manifests, "shop.yaml"), []byte("kind: [Service"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.expect("source", Failed, "shop.yaml", "mend the file")
	r.Manifests = filepath.Join(r.Manifests, "missing")
	r.expect("source", Failed, "no such file", "--manifests")

	r.useAPIServer("v1.15.3-mke.1", nil)
	r.expect("source", OK, "1.15.3", kube.NetworkingV1beta1)
	r.useAPIServer("v1.14.10", nil)
	r.expect("source", Failed, "too old", "1.15")
	r.useAPIServer("", nil)
	r.expect("source", Failed, "not a Kubernetes API server's")
	r.Connect = func() (*kube.Client, error) { return nil, errors.New("read kubeconfig: no such file") }
	r.expect("source", Failed, "no such file", "--kubeconfig")
	r.expect("lease", Skipped, "needs the API server")
}

func TestRefusedTokenIsNotShown(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.useAPIServer("v1.19.2", func(w http.ResponseWriter) bool {
		http.Error(w, "s3cret-token has expired", http.StatusUnauthorized)
		return true
	})
	r.expect("source", Failed, "does not accept the credentials", "Unauthorized")
	if text := fmt.Sprint(Run(t.Context(), r.Config)); strings.Contains(text, "s3cret") {
		t.Errorf("the report has the token: %s", text)
	}
}

func TestLeaseThatCannotBeRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.useAPIServer("v1.19.2", nil)
	r.Features.Lease.Namespace, r.Features.Lease.Name = "kube-system", "edgesync"
	r.expect("lease", OK, "does not exist yet")
	e := newChecker(t.Context(), r.Config)
	must(e.cluster())
	ended, end := context.WithCancel(t.Context())
	end()
	expect(t, e.lease(ended), Failed, "get Lease kube-system/edgesync", "API server's health")
}

func TestClock(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.expect("clock", OK, "Edge-LB")
	r.useAPIServer("v1.19.2", func(w http.ResponseWriter) bool {
		w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		return false
	})
	r.expect("clock", Failed, "the API server is", "behind", "NTP")
	r.useEdgeLB(r.serve(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(55*time.Second).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	r.expect("clock", Warning, "Edge-LB is", "ahead of")
}
