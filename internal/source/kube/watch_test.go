package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
)

func TestWatchThatIsHungUpOnIsAnError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind": "ConfigMapList", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}}`)
	}))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Watch(t.Context(), Resource{events.KindService, CoreV1}, "1", time.Minute); err == nil {
		t.Error("a watch of Services counts as accepted")
	}
	seen := false
	err = client.ConfigMap("a", "b").Follow(t.Context(), time.Minute, func(map[string]string) error { seen = true; return nil })
	if err == nil || !seen {
		t.Errorf("the ConfigMap was seen: %t, and its watch ends with %v", seen, err)
	}
}
