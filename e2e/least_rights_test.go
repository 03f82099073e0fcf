package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// requestFor returns what RBAC sees of a request.
func requestFor(r *http.Request) (g grant) {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		g.group, parts = parts[1], parts[3:]
	default:
		return g
	}
	if parts[0] == "namespaces" && len(parts) > 1 {
		g.namespace = parts[1]
		if len(parts) > 2 {
			parts = parts[2:]
		}
	}
	g.verb = map[string]string{"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[r.Method]
	g.resource = parts[0]
	switch {
	case len(parts) > 2:
		g.name, g.resource = parts[1], g.resource+"/"+parts[2]
	case len(parts) > 1:
		g.name = parts[1]
	case g.verb == "get":
		g.verb, g.name = "list", strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
		if r.URL.Query().Get("watch") == "true" {
			g.verb = "watch"
		}
	}
	return g
}

// usage holds the requests that daemons have sent.
type usage struct{ requests sync.Map }

// runRecorded starts a daemon whose requests to the API server are noted.
func (e *env) runRecorded(u *usage, flags ...string) {
	e.t.Helper()
	config := orFatal(clientcmd.BuildConfigFromFlags("", e.identityFor(flags...)))(e.t)
	proxy := httputil.NewSingleHostReverseProxy(orFatal(url.Parse(config.Host))(e.t))
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = orFatal(rest.TransportFor(config))(e.t), -1, log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.requests.Store(requestFor(r), true)
		proxy.ServeHTTP(w, r)
	}))
	kubeconfig := fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL)
	d := e.launch(append(slices.Clip(flags), "--kubeconfig", e.scratchFile("recorded.conf", []byte(kubeconfig)))...)
	e.t.Cleanup(func() {
		d.Kill()
		server.Close()
	})
	e.must(d.WaitReady)
}

// waitAllUsed waits until each verb that is printed for the flags has been needed.
func (e *env) waitAllUsed(u *usage, flags ...string) {
	e.t.Helper()
	unused := grantsIn(e.rbacFor(flags...))
	if len(unused) == 0 {
		e.t.Fatal("nothing is granted")
	}
	e.eventually("every right to be used", func(context.Context) error {
		for key := range u.requests.Range {
			r := key.(grant)
			unused = slices.DeleteFunc(unused, func(g grant) bool {
				return g.verb == r.verb && g.group == r.group && g.resource == r.resource &&
					(g.namespace == "" || g.namespace == r.namespace) && (g.name == "" || g.name == r.name)
			})
		}
		if len(unused) > 0 {
			return fmt.Errorf("these are not: %v", unused)
		}
		return nil
	})
}

// That the rights suffice is shown by every other test.
func TestEveryPrintedRightIsUsed(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes, dcos: true})
	web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "edge"}
	broken := ingress{name: "broken", config: "sise: 2", defaultBackend: "web"}
	e.apply(web, db, broken, site("store", "edge", web))

	u := new(usage)
	e.runRecorded(u, "--dry-run")
	e.waitAllUsed(u, "--dry-run")
	e.stop()

	u = new(usage)
	e.runRecorded(u)
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.waitEvent(broken.ref(), "TranslationError")
	e.waitIdle()
	e.says(0, fmt.Sprint("rollback edge --yes --to ", e.head()), "Recorded")
	e.says(0, "resume edge", "Recorded")
	e.stop()
	e.runRecorded(u) // counts the Event up
	e.eventually("the Event to be counted up", func(context.Context) error {
		if event := e.waitEvent(broken.ref(), "TranslationError"); event.Count < 2 {
			return fmt.Errorf("its count is %d", event.Count)
		}
		return nil
	})
	e.remove(broken) // deletes it
	e.waitAllUsed(u, noCompanions)
	e.stop()

	e.registrations()
	flags, _ := e.webhookFlags()
	e.removeBooksAtEnd()
	flags = append(flags, "--finalizers")
	pods := inside(service{name: "pods", port: 6379, pool: "data", annotations: map[string]string{"edgesync.dcos.io/per-pod-ports": "main: 16379"}}, nil)
	e.apply(pods, statefulSet("pods", 1))
	e.runRecorded(u, flags...)
	e.waitOutput(1, "admission webhook registered")
	e.waitPods("data", "pods", "pods", 6379, 16379, 1)
	e.stop()

	e.apply(inside(pods, func(s *corev1.ServiceSpec) { s.PublishNotReadyAddresses = true }), statefulSet("pods", 2))
	e.runRecorded(u, flags...)
	e.waitPods("data", "pods", "pods", 6379, 16379, 2)
	e.remove(pods)
	e.waitAllUsed(u, flags...)
}
