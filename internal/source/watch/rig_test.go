package watch

import (
	"context"
	"io"
	"net/http"
	"path"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// rig is one test's namespace on a shared server, with a log and a source that
// reaches the server through a wire.
type rig struct {
	*memoryLog
	server *cluster.Cluster
	access *rest.Config
	wire   wire
	// tune, if set, adjusts the source before it runs.
	tune     func(*Cluster)
	usedPort atomic.Int64

	client *kube.Client
	source *Cluster
	stop   func()
}

func (r *rig) start() {
	r.t.Helper()
	access := rest.CopyConfig(r.access)
	access.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) { return r.wire.roundTrip(next, request) })
	})
	var err error
	r.client, err = kube.NewClient(access)
	must(r.t, err)
	config := r.config()
	config.NodePortInUse = func(port int) bool { return int64(port) == r.usedPort.Load() }
	r.source = NewCluster(r.client, config)
	if r.tune != nil {
		r.tune(r.source)
	}
	r.stop = start(r.t, r.source.Run)
}

// startWithWeb starts the source on the Ingress "web" and its Service "a".
func (r *rig) startWithWeb() {
	r.t.Helper()
	r.apply(r.service("a") + r.web("a"))
	r.start()
	r.expect("added Service/a list", "added Ingress/web list", "fresh")
}

func (r *rig) web(service string) string {
	return ingressYAML(r.namespace, "web", ourClass, service, "")
}

func (r *rig) service(name string) string { return serviceYAML(r.namespace, name, "NodePort", 0) }

func (r *rig) ref(kind events.Kind, name string) events.Ref {
	return events.Ref{Kind: kind, Namespace: r.namespace, Name: name}
}

// apply also has the objects deleted when the test ends.
func (r *rig) apply(manifest string) {
	r.t.Helper()
	must(r.t, r.server.Apply(r.t.Context(), manifest))
	r.t.Cleanup(func() { must(r.t, r.server.Delete(context.Background(), manifest)) })
}

func (r *rig) delete(manifest string) {
	r.t.Helper()
	must(r.t, r.server.Delete(r.t.Context(), manifest))
}

// eventually is for the conditions that nothing announces.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.After(waitLimit)
	for poll := time.Tick(5 * time.Millisecond); !done(); {
		select {
		case <-poll:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// wire counts requests and puts faults into watches.
type wire struct {
	// lists and watches count the requests for Ingresses.
	lists, watches atomic.Int64
	// rewind sends the next watch of Ingresses back to the first version.
	rewind atomic.Bool
	// restoredTo, if set, is the version that every list is answered from. Watches
	// still have what came after it, as those of a server whose etcd was restored.
	restoredTo atomic.Pointer[string]
	// throttle, if set, answers some requests for Secrets.
	throttle atomic.Pointer[throttle]

	mu sync.Mutex
	// open holds a gate for the latest watch of each resource.
	open map[string]*gate
}

var inNamespace = regexp.MustCompile(`/namespaces/[^/]+/`)

func (w *wire) roundTrip(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	resource, query := path.Base(request.URL.Path), request.URL.Query()
	if t := w.throttle.Load(); t != nil && resource == "secrets" && (t.lists || query.Has("watch")) {
		return t.refuse(), nil
	}
	if !query.Has("watch") {
		if resource == "ingresses" {
			w.lists.Add(1)
		}
		if version := w.restoredTo.Load(); version != nil && len(query) > 0 {
			// The version counts as exact with a limit, unless only one key is read.
			query.Set("resourceVersion", *version)
			query.Set("limit", "500")
			request = request.Clone(request.Context())
			request.URL.Path, request.URL.RawQuery = inNamespace.ReplaceAllString(request.URL.Path, "/"), query.Encode()
		}
		return next.RoundTrip(request)
	}
	if resource == "ingresses" {
		w.watches.Add(1)
		if w.rewind.Swap(false) {
			query.Set("resourceVersion", "1")
			request = request.Clone(request.Context())
			request.URL.RawQuery = query.Encode()
		}
	}
	response, err := next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	g := &gate{ReadCloser: response.Body, ctx: request.Context()}
	response.Body = g
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[string]*gate{}
	}
	w.open[resource] = g
	return response, nil
}

// stall silences the open watch of a resource, until resume. Later watches are
// not affected.
func (w *wire) stall(resource string) (resume func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	resumed := make(chan struct{})
	w.open[resource].shut.Store(&resumed)
	return func() { close(resumed) }
}

type gate struct {
	io.ReadCloser
	ctx  context.Context
	shut atomic.Pointer[chan struct{}]
}

func (g *gate) Read(p []byte) (int, error) {
	n, err := g.ReadCloser.Read(p)
	if resumed := g.shut.Load(); resumed != nil {
		select {
		case <-*resumed:
		case <-g.ctx.Done():
			return 0, g.ctx.Err()
		}
	}
	return n, err
}
