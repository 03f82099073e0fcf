package dcos

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestAdminRouter(t *testing.T) {
	c := newClient(t, Options{})
	const ping = "GET " + EdgeLBPath + "/ping"
	c.expect(ping, "", "", 404, "text/plain")

	edgeLB, err := standin.Start(standin.Options{Secrets: c.DeliverSecret})
	must(t, err)
	defer edgeLB.Close()
	must(t, c.SetEdgeLB(edgeLB.URL()))
	c.expect(ping, "", "", 200, "pong")
	c.expect("POST "+EdgeLBPath+"/v2/pools", mediaJSON, `{"name":"web"}`, 200, `"web"`)
	c.expect("GET "+EdgeLBPath+"/v2/pools/absent", "", "", 404, mediaJSON)
	c.expect("GET "+EdgeLBPath+"2/ping", "", "", 404, "text/plain")
	c.expect("GET /elsewhere", "", "", 404, "text/html")

	edgeLB.Inject(standin.Fault{Drop: true})
	c.expect(ping, "", "", 502, "text/html")

	c.Forbid(EdgeLB, true)
	c.expect(ping, "", "", 403, "text/html")
	c.expect(listRoot, "", "", 200, "array")
	c.Forbid(EdgeLB, false)

	token := strings.TrimPrefix(c.auth, "token=")
	for auth, status := range map[string]int{"Bearer " + token: 200, token: 401, "token=x" + token: 401, "": 401} {
		c.auth = auth
		c.expect(ping, "", "", status, map[int]string{200: "pong", 401: "text/html"}[status])
	}
}

func TestEdgeLBMustBeALoopbackIP(t *testing.T) {
	c := newClient(t, Options{})
	if err := c.SetEdgeLB("http://edgelb.localhost"); err == nil {
		t.Error("a name was taken")
	}
}
