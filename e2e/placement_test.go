package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// balancerFor returns the line of dklb-config for a cloud load balancer with a
// listener for each of these frontends.
func balancerFor(name string, frontends ...string) string {
	var listeners []string
	for i, frontend := range frontends {
		listeners = append(listeners, fmt.Sprintf(`{"port":%d,"linkFrontend":%q}`, 1000+i, dklbPrefix+frontend))
	}
	return fmt.Sprintf(`cloudProviderConfiguration: '{"aws":{"elbs":[{"name":%q,"type":"NLB","listeners":[%s]}]}}'`, name, strings.Join(listeners, ","))
}

func TestCloudLoadBalancersServeServicesAndIngresses(t *testing.T) {
	t.Parallel()
	const pool = "cloud-edge"
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	web := service{name: "web"}
	// Both want port 5432, which a dynamic port lets them have.
	db := service{name: "db", port: 5432, pool: pool, config: balancerFor("db", "shop:db:5432")}
	replica := service{name: "replica", port: 5432, pool: pool, config: balancerFor("replica", "shop:replica:5432")}
	first, second := site("first", pool, web), site("second", pool, web)
	first.config, second.config = balancerFor("first", "shop:first:http"), balancerFor("second", "shop:second:http")
	checkBalancers := func(want ...string) {
		t.Helper()
		var got []string
		for _, b := range e.livePool(pool).CloudProvider.AWS.ELBs {
			got = append(got, b.Name+" "+strings.TrimPrefix(b.Listeners[0].LinkFrontend, dklbPrefix))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("the load balancers are %q, want %q", got, want)
		}
	}
	hostname := func(name string) string { return name + "." + pool + ".elb.localhost" }
	e.apply(web, db, replica, first, second)
	e.run()
	e.waitAnswer(pool, "http://second.test/", web.label())
	e.waitIdle()
	checkBalancers("db shop:db:5432", "first shop:first:http", "replica shop:replica:5432", "second shop:first:http")
	for _, s := range []service{db, replica} {
		if got := e.dialFrontend(pool, dklbPrefix+"shop:"+s.name+":5432")(); got != s.label() {
			t.Errorf("the frontend of %s leads to %s", s.name, got)
		}
		e.waitAddresses(s.ref(), hostname(s.name))
	}
	e.waitAddresses(second.ref(), hostname("first"), hostname("second"))

	e.remove(replica, first)
	e.waitAnswer(pool, "http://first.test/", "503")
	e.waitIdle()
	checkBalancers("db shop:db:5432", "second shop:first:http")
}

func TestAddingACloudConfigurationOrRecreatingLeavesTheOldPool(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	db, cache := service{name: "db", port: 5432, pool: "data"}, service{name: "cache", port: 6379, pool: "old"}
	e.apply(db, cache)
	e.run("--move-drain=1ms")
	e.waitPools("data", "old")

	db.pool, db.config = "cloud-data", balancerFor("db", "shop:db:5432")
	cache.pool, cache.edit = "new", func(s *corev1.Service) { s.UID = "recreated" }
	e.apply(db, cache)
	e.waitPools("cloud-data", "new")
	e.checkAnswer("new", "tcp://:6379", cache.label())
	if got := e.dialFrontend("cloud-data", dklbPrefix+"shop:db:5432")(); got != db.label() {
		t.Errorf("the cloud pool leads to %s", got)
	}
}

func TestPoolsArePlacedAsTheirAnnotationsSay(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	type placement struct{ role, network, constraints string }
	const unique = "hostname:UNIQUE"
	cases := map[string]struct {
		config string
		want   placement
	}{
		"public":       {"", placement{"slave_public", "", unique}},
		"private":      {"role: '*'", placement{"*", "dcos", unique}},
		"overlay":      {"role: edge\nnetwork: backplane", placement{"edge", "backplane", unique}},
		"constrained":  {`constraints: '[["hostname","MAX_PER","2"]]'`, placement{"slave_public", "", `[["hostname","MAX_PER","2"]]`}},
		"misspelt":     {"contraints: hostname:MAX_PER:2", placement{"slave_public", "", "hostname:MAX_PER:2"}},
		"cloud-inside": {"role: '*'\n" + balancerFor("inside", "shop:cloud-inside:80"), placement{"*", "", unique}},
	}
	var pools []string
	for name, c := range cases {
		pools = append(pools, name)
		e.apply(service{name: name, pool: name, config: c.config})
	}
	e.run()
	e.waitPools(pools...)
	e.must(e.EdgeLB.Settle)
	for name, c := range cases {
		pool := e.livePool(name)
		got := placement{role: pool.Role, constraints: *pool.Constraints}
		for _, network := range pool.VirtualNetworks {
			got.network += network.Name
		}
		if got != c.want {
			t.Errorf("pool %q has %q, want %q", name, got, c.want)
		}
		if by := e.dialFrontend(name, dklbPrefix+"shop:"+name+":80")(); by != (service{name: name}).label() {
			t.Errorf("pool %q leads to %s", name, by)
		}
	}
}
