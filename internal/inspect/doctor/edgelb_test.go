package doctor

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

func TestEdgeLB(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.expect("edgelb", OK, standin.Version)
	for version, want := range map[string]Status{"v1.0.3": Failed, "v1.2.3-22-ga35988a": Failed, "v1.3.1": Warning, "v1.10.0": OK, "stub-universe": Warning} {
		r.edgeLB.Inject(standin.Fault{Path: "/version", Status: http.StatusOK, Body: version})
		r.expect("edgelb", want, version)
	}
	r.edgeLB.Inject(standin.Fault{Path: "/version", Status: http.StatusForbidden})
	r.expect("edgelb", Warning, "gives no version")
	r.edgeLB.Inject(standin.Fault{Status: http.StatusForbidden})
	r.expect("edgelb", Failed, "403", "dcos:adminrouter:service:edgelb")
	r.useEdgeLB(r.edgeLB.URL() + "/service/wrong")
	r.expect("edgelb", Failed, "404", "--edgelb-path")

	stranger := httptest.NewUnstartedServer(nil)
	stranger.Config.ErrorLog = log.New(io.Discard, "", 0)
	stranger.StartTLS()
	defer stranger.Close()
	r.useEdgeLB(stranger.URL)
	r.expect("edgelb", Failed, "certificate", "--dcos-ca-file")
}

func TestPoolSize(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	padding := func(kib int) string {
		return fmt.Sprintf(`"count": 0, "environmentVariables": {"PAD": %q},`, strings.Repeat("x", kib<<10))
	}
	r.PoolsSizeLimit = 100 << 10
	r.putPool("large", padding(50))
	r.expect("pool-size", OK, "51%")
	r.putPool("second", padding(30))
	r.expect("pool-size", Warning, "82%", `"large"`)
	r.putPool("third", padding(15))
	r.expect("pool-size", Failed, "98%", "no pool can grow")
	r.PoolsSizeLimit = 0
	r.expect("pool-size", Skipped, "--pools-size-limit")
}

func TestStatsPorts(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{HAProxy: toolstest.Require(t, tools.HAProxy), FollowCount: true})
	settle := func(err error) {
		t.Helper()
		if err == nil {
			err = r.edgeLB.Settle(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	r.expect("stats-ports", Skipped, "no pool")
	r.putPool("data", `"count": 2,`)
	settle(nil)
	r.expect("stats-ports", OK, "1 pool")
	r.edgeLB.Inject(standin.Fault{Path: "/v2/pools/data/metadata", Status: http.StatusGatewayTimeout})
	r.expect("stats-ports", Warning, `no instance of pool "data"`, "Edge-LB's own account", "dcos:adminrouter:service:dcos-edgelb/pools/data")
	r.edgeLB.Inject(standin.Fault{Path: "/v2/pools/data/metadata", Status: http.StatusForbidden})
	r.expect("stats-ports", Failed, "403", "dcos:adminrouter:service:edgelb", "dcos:adminrouter:service:dcos-edgelb/pools/data")
	settle(r.edgeLB.SetQuirk("data", 1, standin.Quirk{Unreachable: true}))
	r.expect("stats-ports", Failed, `pool "data", 1 of 2`, "does not answer", "--reload-grace 0")

	r.Settings.Cluster = "other/k8s"
	r.expect("stats-ports", Skipped, "no pool")
	r.AsksInstances = false
	r.expect("stats-ports", Skipped, "--reload-grace")
}

func TestTemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.putPool("web", `"count": 0,`)
	r.expect("template", OK, "1 pool")
	sound := must(r.EdgeLB.DefaultTemplate(t.Context()))

	// All of a rule's tests go into one pair of braces.
	joined := strings.NewReplacer("{{.Backend}} if", "{{.Backend}} if {", "}} { ", "}} ", " }{{end}}", " AND{{end}}").Replace(sound)
	r.edgeLB.Inject(standin.Fault{Path: "/v2/lbtemplate", Status: http.StatusOK, Body: joined})
	r.expect("template", Warning, "the default template joins", "AND", "upgrade Edge-LB")

	for _, c := range []struct{ source, want string }{
		{joined, "AND inside one pair of braces"},
		{strings.ReplaceAll(sound, "-i -m reg", "-m reg"), "Host header"},
		{strings.ReplaceAll(sound, "ssl_fc_sni_reg", "ssl_fc_sni"), "SNI"},
		{strings.ReplaceAll(sound, "path_reg", "path_beg"), "pathReg"},
		{strings.ReplaceAll(sound, "path_reg", "path_reg -i"), "case-sensitive"},
		{strings.ReplaceAll(sound, "range .MiscStrs", "range .Certificates") + "{{/* .MiscStrs */}}", "source ranges"},
		{strings.ReplaceAll(sound, ".LinkBackend.DefaultBackend", `""`), "defaultBackend"},
	} {
		put := httptest.NewRequest(http.MethodPut, "/v2/pools/web/lbtemplate", strings.NewReader(c.source))
		put.Header.Set("Content-Type", "text/plain")
		reply := httptest.NewRecorder()
		r.edgeLB.API().ServeHTTP(reply, put)
		if reply.Code != http.StatusOK {
			t.Fatalf("set the template: %d %s", reply.Code, reply.Body)
		}
		if results := r.expect("template", Warning, `pool "web"`, c.want, "DELETE /v2/pools/web/lbtemplate"); len(results) != 1 {
			t.Errorf("one fault gives %+v", results)
		}
	}

	harmless := "# use_backend a if { b AND c }\n{{/* use_backend a if { b AND c } */}}{{ $pool := file (env \"X\") | parseJSON }}\r\n" + sound
	if results := judgeTemplate("it", harmless, "fix"); len(results) > 0 {
		t.Errorf("comments and Edge-LB's own functions give %+v", results)
	}
	expect(t, judgeTemplate("it", "{{if", "fix"), Warning, "not a Go template")
	r.edgeLB.Inject(standin.Fault{Path: "/v2/lbtemplate", Status: http.StatusForbidden})
	r.expect("template", Warning, "403")
}
