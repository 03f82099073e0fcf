package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestRoutesNeverWaitForStatusesOrEvents(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	config := orFatal(clientcmd.BuildConfigFromFlags("", e.identityFor()))(t)
	proxy := httputil.NewSingleHostReverseProxy(orFatal(url.Parse(config.Host))(t))
	proxy.Transport, proxy.FlushInterval = orFatal(rest.TransportFor(config))(t), -1
	var waiting atomic.Int32
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/status") || strings.Contains(r.URL.Path, "/events") {
			waiting.Add(1)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	kubeconfig := e.Path("proxied")
	text := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	if err := os.WriteFile(kubeconfig, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}

	web := service{name: "web"}
	e.apply(append(sites(20, web), web)...)
	e.run("--kubeconfig", kubeconfig)
	defer e.kill() // its watches would keep the proxy open
	e.eventually("a report to hang", func(context.Context) error {
		if waiting.Load() == 0 {
			return errors.New("none has come")
		}
		return nil
	})
	next := site("next", "edge", web)
	e.apply(next)
	e.waitAnswer("edge", "http://next.test/", web.label())

	close(release)
	e.waitAddresses(next.ref(), e.poolAddresses("edge")...)
}
