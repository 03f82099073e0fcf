package doctor

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// rig is a daemon's surroundings, with nothing wrong in them. The checks that
// need a real API server are tested in e2e.
type rig struct {
	Config
	t      *testing.T
	edgeLB *standin.Server
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T, options standin.Options) *rig {
	t.Helper()
	options.Dir = t.TempDir()
	r := &rig{t: t, edgeLB: must(standin.Start(options))}
	t.Cleanup(func() { r.edgeLB.Close() })
	r.Config = Config{
		Settings: events.Settings{Cluster: "dev/k8s", PoolGroup: "dcos-edgelb/pools"}, DataDir: t.TempDir(), Manifests: t.TempDir(),
		EdgeLBTransport: &http.Transport{DisableKeepAlives: true}, AsksInstances: true, PoolsSizeLimit: 1 << 20, Timeout: time.Minute,
	}
	r.useEdgeLB(r.edgeLB.URL())
	return r
}

func (r *rig) useEdgeLB(url string) {
	r.EdgeLBURL, r.EdgeLB = url, must(edgelbclient.New(edgelbclient.Config{BaseURL: url}))
}

func (r *rig) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	return server.URL
}

// useAPIServer plays one that knows only its version and its Ingress API, unless
// first answers.
func (r *rig) useAPIServer(version string, first func(http.ResponseWriter) bool) {
	url := r.serve(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case first != nil && first(w):
		case req.URL.Path == "/version":
			fmt.Fprintf(w, `{"gitVersion": %q}`, version)
		case req.URL.Path == "/apis/"+kube.NetworkingV1beta1:
			fmt.Fprintf(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": %q, "resources": [{"name": "ingresses"}]}`, kube.NetworkingV1beta1)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	r.Manifests = ""
	r.Connect = func() (*kube.Client, error) {
		return kube.NewClient(&rest.Config{Host: url, BearerToken: "s3cret-token"})
	}
}

// putPool adds a pool of this cluster, with further members of its document.
func (r *rig) putPool(name, members string) {
	r.t.Helper()
	if err := r.edgeLB.Put(fmt.Appendf(nil, `{"apiVersion": "V2", "name": %q, %s "haproxy": {"stats": {"bindPort": 0},
"frontends": [{"bindPort": 5432, "protocol": "TCP", "linkBackend": {"defaultBackend": "dev.k8s:shop:db:5432"}}],
"backends": [{"name": "dev.k8s:shop:db:5432", "protocol": "TCP", "services": [{"endpoint": {"type": "ADDRESS", "address": "127.0.0.1", "port": 1}}]}]}}`,
		name, members)); err != nil {
		r.t.Fatal(err)
	}
}

// expect runs one check, and returns its results.
func (r *rig) expect(name string, status Status, parts ...string) []Result {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), r.Timeout)
	defer cancel()
	results := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == name })].run(newChecker(ctx, r.Config), ctx)
	expect(r.t, results, status, parts...)
	return results
}

// expect requires a result whose detail and fix have all these parts. With OK,
// no other may find fault.
func expect(t *testing.T, results []Result, status Status, parts ...string) {
	t.Helper()
	found := false
	for _, r := range results {
		fault := r.Status == Warning || r.Status == Failed
		if fault != (r.Fix != "") || fault && status == OK {
			t.Errorf("unexpected: %+v", r)
		}
		found = found || r.Status == status && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.Detail+"\n"+r.Fix, part) })
	}
	if !found {
		t.Errorf("want %s with %q, got %+v", status, parts, results)
	}
}
