package projector_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func address(s *scene.Scene, pool string, f events.FrontendAddresses) {
	f.Name = s.Pool(pool).HAProxy.Frontends[0].Name
	s.Record(events.Event{Type: events.PoolAddressed, Pool: pool, Addresses: &events.Addresses{Frontends: []events.FrontendAddresses{f}}})
}

func wantStatus(t *testing.T, s *scene.Scene, o scene.Object, write model.AddressWrite, addresses string) {
	t.Helper()
	status, _ := s.State.Status(o.Ref)
	var got []string
	for _, a := range status.Addresses {
		got = append(got, a.String())
	}
	if status.Write != write || strings.Join(got, " ") != addresses {
		t.Errorf("the status is %v with %q, want %v with %q", status.Write, got, write, addresses)
	}
}

func TestOwnerStaysInItsOldPoolUntilItsMoveHasDrained(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001)
	s.Apply(db)
	s.Sync()
	address(s, "web", events.FrontendAddresses{Private: []string{"127.0.0.1"}})

	s.Apply(db.Config("name: next", "size: 2"))
	s.Sync()
	wantStatus(t, s, db, model.SetAddresses, "127.0.0.1")
	if moves := s.State.Moves(); len(moves) > 0 || s.Route(5432, "") == "" || *s.Pool("web").Count != 1 {
		t.Fatalf("before the new pool has addresses, the moves are %v and the old pool is %s", moves, s.Text("web"))
	}

	address(s, "next", events.FrontendAddresses{Private: []string{"127.0.0.2"}})
	wantStatus(t, s, db, model.SetAddresses, "127.0.0.2")
	step := events.Event{Type: events.MoveDrained, Object: &events.Object{Ref: db.Ref}, Pool: "elsewhere"}
	s.Record(step)
	if len(s.State.Moves()) != 1 || s.Sync() > 0 {
		t.Fatalf("the drain of another move ended this one")
	}

	step.Pool = "next"
	s.Record(step)
	s.Sync()
	if diff := cmp.Diff([]string{"next"}, s.EdgeLB.PoolNames()); diff != "" || len(s.State.Moves()) > 0 {
		t.Errorf("pools after the drain (-want +got):\n%s", diff)
	}
}

func TestOwnerInSeveralPoolsSettlesInOneThatRuns(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001)
	s.Apply(db)
	s.Sync()
	s.Put(strings.Replace(s.Text("web"), `"name":"web"`, `"name":"never-started"`, 1))
	s.LoseStore()
	s.Apply(db.Config())
	s.Sync()
	address(s, "web", events.FrontendAddresses{Private: []string{"127.0.0.1"}})
	if moves := s.State.Moves(); len(moves) != 1 || moves[0].Pool != "web" {
		t.Errorf("the moves are %v, want one to the pool with addresses", moves)
	}
}

func TestOwnerInSeveralGeneratedPoolsThatRunStaysUntilItNamesOne(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001).Config("name: c--aaaaa")
	s.Apply(db)
	s.Sync()
	s.Put(strings.Replace(s.Text("c--aaaaa"), `"name":"c--aaaaa"`, `"name":"c--bbbbb"`, 1))
	s.LoseStore()
	s.Apply(db.Config())
	s.Sync()
	address(s, "c--aaaaa", events.FrontendAddresses{Private: []string{"127.0.0.1"}})
	address(s, "c--bbbbb", events.FrontendAddresses{Private: []string{"127.0.0.2"}})
	if _, told := s.Problems(db); len(s.State.Moves()) > 0 || !strings.Contains(told, "c--bbbbb") {
		t.Errorf("the moves are %v, and it is told %q", s.State.Moves(), told)
	}
	s.Apply(db.Config("name: c--bbbbb"))
	s.Sync()
	if moves := s.State.Moves(); len(moves) != 1 || moves[0].Pool != "c--bbbbb" {
		t.Errorf("the moves are %v, want one to the pool that it names", moves)
	}
}

func TestMoveWaitsWhileTheNewPoolLacksAPort(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001)
	db.Service.Ports = append(db.Service.Ports, events.ServicePort{Protocol: "TCP", Port: 9090, NodePort: 30002})
	s.Put(`{"name":"web","haproxy":{}}`)
	s.Apply(db.Config("name: old"))
	s.Sync()
	s.Apply(db)
	s.Sync()
	address(s, "web", events.FrontendAddresses{Private: []string{"127.0.0.1"}})
	if len(s.State.Moves()) > 0 {
		t.Errorf("the move goes ahead: %v", s.State.Moves())
	}
	wantStatus(t, s, db, model.LeaveAddresses, "127.0.0.1")
}

func TestStatusFollowsWhereAnOwnerIsServed(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001).Config("name: web", "strategies: {creation: Once}")
	s.Apply(db)
	s.Sync()
	wantStatus(t, s, db, model.LeaveAddresses, "")

	address(s, "web", events.FrontendAddresses{
		Hostnames: []string{"nlb.test"}, Private: []string{"127.0.1.9", "127.0.1.10"}, Public: []string{"127.0.0.7", "127.0.1.9"},
	})
	const all = "nlb.test 127.0.1.10 127.0.1.9 127.0.0.7"
	wantStatus(t, s, db, model.SetAddresses, all)

	s.Apply(db.Paused())
	wantStatus(t, s, db, model.LeaveAddresses, all)

	s.Apply(scene.NodePort("db", 30001))
	wantStatus(t, s, db, model.WithdrawAddresses, all)

	s.Apply(db)
	s.EdgeLB.Delete("web")
	s.Sync()
	wantStatus(t, s, db, model.SetAddresses, "")
}

func TestOnlyTCPPortsOfAServiceArePublished(t *testing.T) {
	s := scene.New(t)
	dns := scene.Balancer("dns", 53, 30053)
	dns.Service.Ports = append(dns.Service.Ports,
		events.ServicePort{Protocol: "UDP", Port: 53, NodePort: 30054}, events.ServicePort{Protocol: "SCTP", Port: 54, NodePort: 30055})
	s.Apply(dns)
	s.Sync()
	reasons, _ := s.Problems(dns)
	if pool := s.Pool("web"); len(pool.HAProxy.Frontends) != 1 || pool.HAProxy.Backends[0].Services[0].Endpoint.Port != 30053 ||
		!cmp.Equal(reasons, []string{"UnsupportedProtocol"}) {
		t.Errorf("the pool is %s, with problems %q", s.Text("web"), reasons)
	}
}

func TestMoveWaitsForACertificateThatOnlyTheOldPoolHas(t *testing.T) {
	s := scene.New(t)
	settings := scene.Settings
	settings.SecretStore = true
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
	secret := func(name string, facts events.Secret) scene.Object {
		return scene.Object{Object: events.Object{Ref: events.Ref{Kind: events.KindSecret, Namespace: "ns", Name: name}, Secret: &facts}}
	}
	shop, blog := scene.Ingress("shop", "s.test / a"), scene.Ingress("blog", "b.test / a")
	shop.Ingress.TLS, blog.Ingress.TLS = []events.TLS{{Secret: "shop"}, {Secret: "never"}}, []events.TLS{{Secret: "blog"}}
	s.Apply(scene.NodePort("a", 30001), secret("shop", events.Secret{Digest: "1"}), secret("blog", events.Secret{Digest: "2"}), blog, shop.Config("name: old"))
	s.Sync()
	address(s, "old", events.FrontendAddresses{Private: []string{"127.0.0.1"}})

	s.Apply(secret("shop", events.Secret{Invalid: "its key is too short"}), shop)
	s.Sync()
	address(s, "web", events.FrontendAddresses{Private: []string{"127.0.0.2"}})
	if len(s.State.Moves()) > 0 {
		t.Errorf("the move goes ahead: %v", s.State.Moves())
	}
	wantStatus(t, s, shop, model.LeaveAddresses, "127.0.0.2")

	s.Apply(secret("shop", events.Secret{Digest: "3"}))
	s.Sync()
	if len(s.State.Moves()) != 1 {
		t.Errorf("with the Secret mended, the moves are %v, want one", s.State.Moves())
	}
	wantStatus(t, s, shop, model.SetAddresses, "127.0.0.2")
}
