package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
)

type answer struct {
	status int
	body   string
}

// scripted returns a client of a server that answers by path and page token,
// and otherwise with 404. It plays the releases and the faulty proxies for
// which there is no real server to test against.
func scripted(t *testing.T, answers map[string]answer) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a, ok := answers[r.URL.Path+r.URL.Query().Get("continue")]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.status)
		fmt.Fprint(w, a.body)
	}))
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestDiscoveryGoesByResource(t *testing.T) {
	has := func(version string, names ...string) answer {
		return answer{200, fmt.Sprintf(`{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": %q, "resources": [{"name": "%s"}]}`,
			version, strings.Join(names, `"}, {"name": "`))}
	}
	gone := answer{404, ""}
	oldV1, fullBeta := has(NetworkingV1, "networkpolicies"), has(NetworkingV1beta1, "ingresses", "ingressclasses")
	for _, c := range []struct {
		name     string
		v1, beta answer
		want     APIs
	}{
		{"1.17", oldV1, has(NetworkingV1beta1, "ingresses"), APIs{Ingress: NetworkingV1beta1}},
		{"1.18", oldV1, fullBeta, APIs{NetworkingV1beta1, NetworkingV1beta1}},
		{"1.19", has(NetworkingV1, "ingresses", "ingressclasses"), fullBeta, APIs{NetworkingV1, NetworkingV1}},
		{"1.22", has(NetworkingV1, "ingresses", "ingressclasses"), gone, APIs{NetworkingV1, NetworkingV1}},
		{"a failure is not an absence", answer{503, ""}, fullBeta, APIs{}},
		{"nor is a failure for classes alone", has(NetworkingV1, "ingresses"), answer{403, ""}, APIs{}},
		{"nor is a proxy's answer", answer{200, "{}"}, fullBeta, APIs{}},
		{"no Ingress at all", gone, gone, APIs{}},
	} {
		client := scripted(t, map[string]answer{"/apis/" + NetworkingV1: c.v1, "/apis/" + NetworkingV1beta1: c.beta})
		if got, err := client.Discover(t.Context()); got != c.want || (err != nil) != (c.want == APIs{}) {
			t.Errorf("%s: got %+v, %v; want %+v", c.name, got, err, c.want)
		}
	}
}

func TestListIsWholeOrFails(t *testing.T) {
	page := func(name, next string) answer {
		return answer{200, fmt.Sprintf(`{"kind": "ServiceList", "apiVersion": "v1",
			"metadata": {"resourceVersion": "7", "continue": %q}, "items": [{"metadata": {"name": %q}}]}`, next, name)}
	}
	list := func(second answer) (Snapshot, error) {
		client := scripted(t, map[string]answer{"/api/v1/services": page("a", "+2"), "/api/v1/services+2": second})
		return client.List(t.Context(), Resource{events.KindService, CoreV1})
	}
	if got, err := list(page("b", "")); err != nil || len(got.Items) != 2 || got.Items[1].Object.Name != "b" || got.Cursor != "7" {
		t.Errorf("two pages: got %+v, %v", got, err)
	}
	for _, second := range []answer{{410, ""}, {404, ""}, {200, ""}, {200, "{}"}, {200, "<html>"}, {200, page("b", "").body[:90]}} {
		if got, err := list(second); err == nil {
			t.Errorf("second page %v: got %+v and no error", second, got)
		}
	}
}

func TestListedObjectsShareOnlyAnnotationsThatAreTheSame(t *testing.T) {
	const web, paused = `"kubernetes.dcos.io/dklb-config": "name: web"`, `"kubernetes.dcos.io/dklb-paused": "true"`
	all := []string{web, web, web + "," + paused, web, paused, "", `"kubernetes.dcos.io/dklb-paused": "false"`, `"kubernetes.dcos.io/dklb-config": ""`}
	var items []string
	for i, annotations := range all {
		items = append(items, fmt.Sprintf(`{"metadata": {"name": "i%d", "annotations": {%s}}}`, i, annotations))
	}
	client := scripted(t, map[string]answer{"/apis/" + NetworkingV1 + "/ingresses": {200, fmt.Sprintf(
		`{"kind": "IngressList", "apiVersion": %q, "metadata": {"resourceVersion": "7"}, "items": [%s]}`, NetworkingV1, strings.Join(items, ","))}})
	got, err := client.List(t.Context(), Resource{events.KindIngress, NetworkingV1})
	if err != nil || len(got.Items) != len(all) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i, item := range got.Items {
		var want map[string]string
		if err := json.Unmarshal([]byte("{"+all[i]+"}"), &want); err != nil || !maps.Equal(item.Object.Annotations, want) {
			t.Errorf("%s has %v, want %v (%v)", item.Object.Ref, item.Object.Annotations, want, err)
		}
	}
}

// client-go pings quiet HTTP/2 connections, but not those of the default
// transport, on which it falls back for a server that the system's roots vouch for.
func TestTransportIsClientGosOwnWithoutTLSSettings(t *testing.T) {
	config := &rest.Config{Host: "https://127.0.0.1:1", BearerToken: "token"}
	client, err := NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	reloaded, err := transportFor(config, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	for i, transport := range []http.RoundTripper{client.rest.Client.Transport, reloaded} {
		for wrapper, ok := transport.(utilnet.RoundTripperWrapper); ok; wrapper, ok = transport.(utilnet.RoundTripperWrapper) {
			transport = wrapper.WrappedRoundTripper()
		}
		if inner, ok := transport.(*http.Transport); !ok || transport == http.DefaultTransport || inner.TLSNextProto["h2"] == nil {
			t.Errorf("transport %d is the default one, or lacks HTTP/2", i)
		}
	}
}

func TestConnectNamesTheNextStep(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	empty := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"": "give --kubeconfig", empty: "set its current-context", empty + "x": "no such file"} {
		if _, err := Connect(path, "test"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
}
