package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// leftover is a pool with the results of one of dklb's faults.
type leftover struct {
	pool string
	// answers has a URL, who answers it before and who after. "down" is no answer.
	answers [][3]string
	// shown has, for each line that the plan must have for this pool, its parts.
	shown    [][]string
	relaunch bool
}

// inheritLeftovers sets up a pool for each fault, with the objects as they are
// by now.
func (e *env) inheritLeftovers() []leftover {
	old, web := service{name: "old", nodePort: 30001}, service{name: "web", nodePort: 30002}
	e.apply(old, web)
	// The Ingress of each pool has the pool's name.
	backend := func(ingress string, to service) string { return "shop:" + ingress + ":" + to.name + ":80" }
	rule := func(ingress string, to service) string { return dklbRule(ingress+".test", ".*", backend(ingress, to)) }
	server := func(ingress string, to service) string { return dklbBackend(backend(ingress, to), to.nodePort) }
	http := func(ingress, extra string, rules ...string) string {
		return dklbFrontend("shop:"+ingress+":http", 80, "", extra, rules...)
	}
	https := func(ingress string, files []string, rules ...string) string {
		return dklbFrontend("shop:"+ingress+":https", 443, "", dklbCertificates(files...), rules...)
	}

	e.putPool(dklbPool("stale", nil, []string{
		http("stale", "", dklbRule("stale.test", "/removed", backend("stale", old)), rule("stale", old), rule("stale", web)),
	}, server("stale", old), server("stale", web)))
	e.apply(site("stale", "stale", web))

	e.putPool(dklbPool("moved", nil, []string{
		http("stayed", "", rule("stayed", old), rule("moved", web)), dklbFrontend("shop:moved:http", 8080, "", "", rule("moved", web)),
	}, server("stayed", old), server("moved", web)))
	moved := site("moved", "moved", web)
	moved.config = "frontends: {http: {port: 8080}}"
	e.apply(site("stayed", "moved", old), moved)

	e.putPool(dklbPool("default", nil, []string{dklbFrontend("shop:default:http", 80, backend("default", old), "")}, server("default", old)))
	e.apply(ingress{name: "default", pool: "default", defaultBackend: "web"})

	e.putPool(dklbPool("hidden", nil, []string{
		http("all", "", fmt.Sprintf(`{"hostReg":"^.*$","pathReg":"^.*$","backend":%q}`, dklbPrefix+backend("all", old)), rule("hidden", web)),
	}, server("all", old), server("hidden", web)))
	e.apply(ingress{name: "all", pool: "hidden", routes: []route{regexRoute("", "", "old")}}, site("hidden", "hidden", web))

	e.putPool(dklbPool("unasked", nil, []string{http("unasked", dklbRedirect, rule("unasked", web))}, server("unasked", web)))
	e.apply(site("unasked", "unasked", web))

	e.putPool(dklbPool("neighbour", nil, []string{http("bank", dklbRedirect, rule("bank", old), rule("neighbour", web))},
		server("bank", old), server("neighbour", web)))
	bank := site("bank", "neighbour", old)
	bank.config = "frontends: {http: {mode: redirect}}"
	e.apply(bank, site("neighbour", "neighbour", web))

	secret, file := e.uploadAsDklb(dklbUID(1), newSecret(e.t, "tls", "unlisted.test"))
	e.putPool(dklbPool("unlisted", []string{file}, []string{
		http("unlisted", "", rule("unlisted", web)), https("unlisted", []string{file, dklbUID(2) + "__gone"}, rule("unlisted", web)),
	}, server("unlisted", web)))
	e.apply(secret, withUID(secured(site("unlisted", "unlisted", web), secret), dklbUID(1)))

	// dklb uploaded the Secret for the Ingress above, and so not for this one.
	e.putPool(dklbTLSPool("absent", "absent", web, dklbUID(3)+"__tls"))
	e.apply(withUID(secured(site("absent", "absent", web), secret), dklbUID(3)))

	// The old UID's secret exists, and the new one's does not.
	_, earlier := e.uploadAsDklb(dklbUID(4), secret)
	files := []string{earlier, dklbUID(5) + "__tls"}
	e.putPool(dklbPool("recreated", files, []string{http("recreated", "", rule("recreated", web)), https("recreated", files, rule("recreated", web))},
		server("recreated", web)))
	e.apply(withUID(secured(site("recreated", "recreated", web), secret), dklbUID(5)))

	e.putPool(dklbPool("orphan", nil, []string{http("orphan", "", rule("orphan", old), dklbRule("heir.test", ".*", backend("orphan", old)))},
		server("orphan", old)))
	e.apply(site("heir", "orphan", web))

	return []leftover{
		{pool: "stale", answers: [][3]string{{"http://stale.test/", old.label(), web.label()}, {"http://stale.test/removed", old.label(), web.label()}},
			shown: [][]string{{"- ", "stale.test", "/removed"}, {"stale.test", "stale:old:80"}}},
		{pool: "moved", answers: [][3]string{
			{"http://moved.test/", web.label(), "503"}, {"http://moved.test:8080/", web.label(), web.label()}, {"http://stayed.test/", old.label(), old.label()},
		}, shown: [][]string{{"- ", "moved.test"}}},
		{pool: "default", answers: [][3]string{{"http://any.test/", old.label(), web.label()}},
			shown: [][]string{{"~ ", "default:old:80", "default:web:80"}}},
		{pool: "hidden", answers: [][3]string{{"http://hidden.test/", old.label(), web.label()}, {"http://any.test/", old.label(), old.label()}},
			shown: [][]string{{"~ ", "hidden.test", "moved from place 2 to 1"}}},
		{pool: "unasked", answers: [][3]string{{"http://unasked.test/", "307", web.label()}},
			shown: [][]string{{"- ", "redirectToHttps"}}},
		{pool: "neighbour", answers: [][3]string{{"http://neighbour.test/", "307", web.label()}, {"http://bank.test/", "307", "307"}},
			shown: [][]string{{"- ", "redirectToHttps"}, {"+ ", "redirect", "bank[.]test"}}},
		{pool: "unlisted", answers: [][3]string{{"https://unlisted.test/", "down", web.label()}},
			shown: [][]string{{"- ", "__gone"}}},
		{pool: "absent", answers: [][3]string{{"https://absent.test/", "down", web.label()}}, relaunch: true,
			shown: [][]string{{"+ upload", "shop/tls"}, {"- ", dklbUID(3)}}},
		{pool: "recreated", answers: [][3]string{{"https://recreated.test/", "down", web.label()}}, relaunch: true,
			shown: [][]string{{"- ", dklbUID(5)}}},
		{pool: "orphan", answers: [][3]string{{"http://orphan.test/", old.label(), old.label()}, {"http://heir.test/", old.label(), web.label()}},
			shown: [][]string{{"heir.test", "orphan:old:80"}, {"heir.test", "heir:web:80"}}},
	}
}

// checkPlanned requires that the text of a plan has a section for the pool, with
// a line for each list of parts.
func checkPlanned(t *testing.T, plan, pool string, relaunch bool, lines ...[]string) {
	t.Helper()
	_, section, _ := strings.Cut("\n"+plan, "\nPool "+pool+": ")
	section, _, _ = strings.Cut(section, "\nPool ")
	if heading, _, _ := strings.Cut(section, "\n"); section == "" || strings.Contains(heading, "RELAUNCH") != relaunch {
		t.Errorf("pool %q has the heading %q, want one with relaunch=%t", pool, heading, relaunch)
	}
	for _, parts := range lines {
		if !slices.ContainsFunc(strings.Split(section, "\n"), func(line string) bool { return containsAll(line, parts...) }) {
			t.Errorf("the plan for pool %q has no line with %q:\n%s", pool, parts, section)
		}
	}
}

func TestLeftoversOfDklbConvergeAsThePlanSaid(t *testing.T) {
	t.Parallel()
	// Some of these pools are down to begin with.
	e := newEnv(t, setup{dcos: true, allowConfigErrors: true})
	leftovers := e.inheritLeftovers()
	e.must(e.EdgeLB.Settle)
	for _, l := range leftovers {
		for _, a := range l.answers {
			if a[1] != "down" {
				e.checkAnswer(l.pool, a[0], a[1])
			} else if e.EdgeLB.ConfigError(l.pool) == nil {
				t.Errorf("pool %q is up before the takeover", l.pool)
			}
		}
	}
	down := len(e.EdgeLB.ConfigErrors())

	check := e.noWrites()
	plan := e.previewed(2).Stdout
	check("during the plan")
	if !containsAll(plan, "Orphan", "shop/orphan") {
		t.Errorf("the plan does not tell of the orphan:\n%s", plan)
	}

	e.checkPlanComesTrue(func() {})
	for _, l := range leftovers {
		checkPlanned(t, plan, l.pool, l.relaunch, l.shown...)
		for _, a := range l.answers {
			e.waitAnswer(l.pool, a[0], a[2])
		}
		e.checkRelaunches(l.pool, map[bool]int{true: 1}[l.relaunch])
	}
	if errs := e.EdgeLB.ConfigErrors()[down:]; len(errs) > 0 {
		t.Errorf("HAProxy did not run what edgesync wrote: %v", errs)
	}
}

func TestRandomPoolsOfOneOwnerStayUntilItNamesOne(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web := service{name: "web", nodePort: 30001}
	secret, file := e.uploadAsDklb(dklbUID(1), newSecret(t, "tls", "store.test"))
	var pools []string
	for n := range 3 {
		pools = append(pools, fmt.Sprintf("dev--kubernetes01--%dq7xz", n))
		e.putPool(dklbTLSPool(pools[n], "store", web, file))
	}
	store := withUID(secured(site("store", "", web), secret), dklbUID(1))
	e.apply(web, secret, store)
	e.must(e.EdgeLB.Settle)

	var plan struct {
		Pools []struct{ Name, Action string }
	}
	if err := json.Unmarshal([]byte(e.previewed(2, "-o", "json").Stdout), &plan); err != nil {
		t.Fatal(err)
	}
	for _, pool := range plan.Pools {
		if pool.Action == "delete" {
			t.Errorf("the plan deletes pool %q, at which DNS may point", pool.Name)
		}
	}

	// The short drain comes later, since it could end before a pool is seen to run.
	e.run()
	e.waitSays("SeveralPools")
	e.stop()
	e.run("--move-drain=1ms", "--secret-grace=1ms")
	e.waitIdle()
	e.waitPools(pools...)

	store.pool = pools[1]
	e.apply(store)
	e.waitPools(store.pool)
	e.waitOutput(1, file, "names it")
	e.waitIdle()
	e.checkCertificate(store.pool, "store.test", secret, web)
	e.checkRelaunches(store.pool, 0)
	e.waitCopies(secret, 1)
}
