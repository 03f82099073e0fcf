package why

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
)

// Each rule gets a frontend of each protocol. Clients differ in whether they
// keep a host's capitals, so an answer is in doubt exactly if that matters.
func TestEachConditionIsReadAsHAProxyReadsIt(t *testing.T) {
	t.Parallel()
	rules := []edgelbclient.Rule{
		{HostEq: "a.test"}, {HostEq: "A.test"}, {HostEq: "a.test|b.test"},
		{HostReg: "a[.]test$"}, {HostReg: "^A"}, {HostReg: "^.*$"}, {HostEq: "a.test", HostReg: "^b"},
		{HostReg: "^(?i)a[.]test[.]?(:[0-9]+)?$"}, {HostReg: "^(?i)A[.]test[.]?(:[0-9]+)?$"},
		{HostReg: "^(?i)a.test[.]?(:[0-9]+)?$"}, {HostReg: "^(?i).*[.]test[.]?(:[0-9]+)?$"},
		{PathBeg: "/x"}, {PathEnd: "y"}, {PathReg: "x.y"}, {HostEq: "a.test", PathBeg: "/X"},
	}
	pool := &edgelbclient.Pool{Name: "web", Secrets: []edgelbclient.PoolSecret{{Secret: "pem", File: "pem"}}}
	ports := map[string]int{"taken": 30011, "passed": 30012, "taken-tls": 30011, "passed-tls": 30012}
	for name, port := range ports {
		protocol := edgelbclient.HTTP
		if strings.HasSuffix(name, "-tls") {
			protocol = edgelbclient.TCP
		}
		pool.HAProxy.Backends = append(pool.HAProxy.Backends, traffic.NodeBackend(name, protocol, port, ""))
	}
	for _, rule := range rules {
		rule.Backend = "taken"
		for _, protocol := range []edgelbclient.Protocol{edgelbclient.HTTP, edgelbclient.HTTPS, edgelbclient.TLS} {
			f := edgelbclient.Frontend{
				BindPort: new(8100 + len(pool.HAProxy.Frontends)), Protocol: protocol,
				LinkBackend: edgelbclient.LinkBackend{DefaultBackend: "passed", Map: []edgelbclient.Rule{rule}},
			}
			if protocol != edgelbclient.HTTP {
				f.Certificates = []string{"$SECRETS/pem"}
			}
			if protocol == edgelbclient.TLS {
				f.LinkBackend.DefaultBackend = "passed-tls"
				f.LinkBackend.Map[0].Backend = "taken-tls"
			}
			pool.HAProxy.Frontends = append(pool.HAProxy.Frontends, f)
		}
	}
	proxy := traffic.Start(t)
	proxy.Load(pool)

	var matcher routing.Matcher
	for _, f := range pool.HAProxy.Frontends {
		scheme := "https"
		if f.Protocol == edgelbclient.HTTP {
			scheme = "http"
		}
		for _, request := range []string{"a.test/x/y", "A.test/", "a.TEST/X", "a.test./", "axtest/", "b.test/y", "a.test.evil/xzy?q", "10.0.0.1/"} {
			host, path, _ := strings.Cut(request, "/")
			url := func(host string) string { return fmt.Sprintf("%s://%s:%d/%s", scheme, host, f.Port(), path) }
			typed, err := proxy.Send(traffic.Clients[0], url(host))
			must(t, err)
			lowered := typed
			if host != strings.ToLower(host) {
				lowered, err = proxy.Send(traffic.Clients[0], url(strings.ToLower(host)))
				must(t, err)
			}

			u, err := routing.ParseURL(url(host))
			must(t, err)
			d := matcher.Decide(pool, &f, u.Readings()[0])
			doubted := len(d.Doubts) > 0
			wrong := !doubted && strconv.Itoa(ports[d.Backend.Name]) != typed
			if wrong || doubted != (typed != lowered) {
				t.Errorf("%s, %s: HAProxy answers %s with %s, and in lower case with %s; the decision is %s, in doubt: %t",
					f.Protocol, routing.Conditions(&f.LinkBackend.Map[0]), url(host), typed, lowered, d.Backend.Name, doubted)
			}
		}
	}
}
