package e2e

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestGuarantee12GuardsAreHonouredOrRefused(t *testing.T) {
	t.Parallel()
	const (
		allowList, login  = "nginx.ingress.kubernetes.io/whitelist-source-range", "nginx.ingress.kubernetes.io/auth-url"
		insider, outsider = "127.8.0.1", "127.9.0.1"
		password          = "correct-horse"
	)
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	reports, wiki, console := site("reports", trafficPool, web), site("wiki", trafficPool, web), site("console", trafficPool, web)
	reports.annotations = map[string]string{allowList: "127.8.0.0/24"}
	console.annotations = map[string]string{login: "https://edge:" + password + "@sso.test/check"}
	e.apply(web, reports, wiki, console)
	e.run()

	e.waitAnswer(trafficPool, "http://wiki.test/", web.label())
	e.waitAnswer(trafficPool, "http://reports.test/", "403")
	e.checkFrom(insider, "http://reports.test/", web.label())
	e.checkFrom(outsider, "http://reports.test/", "403")
	e.checkRefused(console.ref(), login)
	e.checkFrom(insider, "http://console.test/", "503")

	checkNoWrites := e.noWrites()
	wiki.annotations = console.annotations
	e.apply(wiki)
	e.waitEvent(wiki.ref(), "GuardNotApplied", "still open to all", login)
	e.waitIdle()
	checkNoWrites("once a live Ingress asks for a login")
	e.checkFrom(outsider, "http://wiki.test/", web.label())

	console.annotations["edgesync.dcos.io/ignore-annotations"] = login
	e.apply(console)
	e.waitAnswer(trafficPool, "http://console.test/", web.label())

	if log := e.output("log", "-o", "json"); !strings.Contains(log, login) || strings.Contains(log, password) {
		t.Errorf("the log is to have the login's key, and not its value:\n%s", log)
	}
}
