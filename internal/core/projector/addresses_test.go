package projector_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func chooseAddresses(s *scene.Scene, choice events.AddressChoice) {
	settings := s.State.Settings()
	settings.StatusAddresses = choice
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
}

func TestStatusListsTheChosenAddresses(t *testing.T) {
	const private, public, host = "127.0.0.1", "127.0.0.2", "nlb.test"
	both := func(role string, hostnames ...string) events.FrontendAddresses {
		return events.FrontendAddresses{PoolRole: role, Hostnames: hostnames, Private: []string{private}, Public: []string{public}}
	}
	onlyPrivate := events.FrontendAddresses{PoolRole: model.PublicRole, Private: []string{private}}
	onlyPublic := events.FrontendAddresses{PoolRole: "*", Public: []string{public}}
	for name, c := range map[string]struct {
		choice   events.AddressChoice
		frontend events.FrontendAddresses
		want     []string
	}{
		"a public pool lists the public ones":     {events.AutoAddresses, both(model.PublicRole), []string{public}},
		"or the private ones if it has none":      {events.AutoAddresses, onlyPrivate, []string{private}},
		"a private pool lists the private ones":   {events.AutoAddresses, both("*"), []string{private}},
		"or the public ones if it has none":       {events.AutoAddresses, onlyPublic, []string{public}},
		"a cloud load balancer stands alone":      {events.AutoAddresses, both(model.PublicRole, host), []string{host}},
		"also before a private pool":              {events.PrivateAddresses, both("*", host), []string{host}},
		"public overrides the role":               {events.PublicAddresses, both("*"), []string{public}},
		"private overrides the role":              {events.PrivateAddresses, both(model.PublicRole), []string{private}},
		"all lists all":                           {events.AllAddresses, both("*", host), []string{host, private, public}},
		"so does a log without the choice":        {"", both("*", host), []string{host, private, public}},
		"and one that does not have the role yet": {events.AutoAddresses, both(""), []string{private, public}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t)
			db := scene.Balancer("db", 5432, 30001).Config("name: web")
			s.Apply(db)
			s.Sync()
			address(s, "web", c.frontend)
			chooseAddresses(s, c.choice)
			wantStatus(t, s, db, model.SetAddresses, strings.Join(c.want, " "))
			if got := s.State.StatusAddresses("web"); !slices.Equal(got, slices.Sorted(slices.Values(c.want))) {
				t.Errorf("the pool shows %q, want %q", got, c.want)
			}
		})
	}
}

func TestStatusWaitsForTheNameOfACloudLoadBalancer(t *testing.T) {
	s := scene.New(t)
	chooseAddresses(s, events.AutoAddresses)
	db := scene.Balancer("db", 5432, 30001).Config("name: web")
	s.Apply(db)
	s.Sync()
	address(s, "web", events.FrontendAddresses{PoolRole: model.PublicRole, Cloud: true, Public: []string{"127.0.0.2"}})
	wantStatus(t, s, db, model.LeaveAddresses, "")
}

func TestAddressesOfAnEarlierChoiceAreWithdrawnToo(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001).Config("name: web")
	s.Apply(db)
	s.Sync()
	address(s, "web", events.FrontendAddresses{PoolRole: model.PublicRole, Private: []string{"127.0.0.1"}, Public: []string{"127.0.0.2"}})
	chooseAddresses(s, events.AutoAddresses)
	s.Apply(scene.NodePort("db", 30001))
	wantStatus(t, s, db, model.WithdrawAddresses, "127.0.0.1 127.0.0.2")
}

func TestWhichPortsAServiceCaptures(t *testing.T) {
	const here, elsewhere = "127.0.0.1", "127.0.0.2"
	at := func(ip string, port int) events.FrontendAddresses {
		return events.FrontendAddresses{Ports: []int{port}, Public: []string{ip}}
	}
	for name, c := range map[string]struct {
		own, other events.FrontendAddresses
		status     model.Address
		want       bool
	}{
		"its port is another's on its address": {at(here, 8080), at(here, 80), model.Address{IP: here}, true},
		"it is served on its own port":         {at(here, 80), at(here, 81), model.Address{IP: here}, false},
		"nothing listens on its port":          {at(here, 8080), at(here, 81), model.Address{IP: here}, false},
		"the other is on another agent":        {at(here, 8080), at(elsewhere, 80), model.Address{IP: here}, false},
		"its status has only a host name":      {at(here, 8080), at(here, 80), model.Address{Hostname: "nlb.test"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t)
			app := scene.Balancer("app", 80, 30001).Config("name: apps")
			s.Apply(app, scene.Balancer("other", 80, 30002).Config("name: web"))
			s.Sync()
			address(s, "apps", c.own)
			address(s, "web", c.other)
			got := s.State.CapturedPorts(app.Ref, []model.Address{c.status})
			reported := len(got) == 1 && strings.Contains(got[0].Message, `pool "web" serves something else on port 80`)
			if c.want && !reported || !c.want && len(got) > 0 {
				t.Errorf("the problems are %v, want one: %v", got, c.want)
			}
		})
	}
}
