package pools

import (
	"errors"
	"net/http"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestReplicaWithoutItsRightsCountsAsCutOff(t *testing.T) {
	s := scene.New(t)
	s.Put(`{"name":"web","haproxy":{}}`)
	client, err := edgelbclient.New(edgelbclient.Config{BaseURL: s.EdgeLB.URL()})
	if err != nil {
		t.Fatal(err)
	}
	c := &Controller{config: Config{EdgeLB: client}}
	deny := func(method, path string) (lift func()) {
		return s.EdgeLB.Inject(standin.Fault{Method: method, Path: path, Status: http.StatusForbidden, Times: -1})
	}
	expect := func(when string, want error) {
		t.Helper()
		if err := c.Ping(t.Context()); !errors.Is(err, want) {
			t.Errorf("%s, the ping gives %v, want %v", when, err, want)
		}
	}

	lift := deny("", "/ping")
	expect("with no right to ping", nil)
	lift()
	lift = deny("", "")
	expect("with no right at all", edgelbclient.ErrDenied)
	lift()
	expect("with its rights back", nil)

	liftList, liftPool := deny("", "/v2/pools"), deny("", "/v2/pools/web")
	_, err = client.Pool(t.Context(), "web")
	c.denials.attempted(err)
	expect("with no right to the pools", edgelbclient.ErrDenied)
	liftList()
	expect("with no right to one pool", nil)

	c.denials.answered("web", client.UpdatePool(t.Context(), s.Pool("web")))
	liftPool()
	c.denials.inStep("other")
	expect("while a denied write is due", edgelbclient.ErrDenied)
	c.denials.inStep("web")
	expect("once another replica has made it", nil)
}
