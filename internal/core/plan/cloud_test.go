package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// clouded puts an object in pool "cloud", behind one load balancer.
func clouded(o scene.Object, balancer, frontend string) scene.Object {
	return o.Config("name: cloud", fmt.Sprintf(
		"cloudProviderConfiguration: {aws: {elbs: [{name: %s, type: NLB, listeners: [{port: 80, linkFrontend: 'c:ns:%s'}]}]}}", balancer, frontend))
}

func (s stage) wantBalancers(want ...string) {
	s.t.Helper()
	var got []string
	for _, b := range s.Pool("cloud").CloudProvider.AWS.ELBs {
		got = append(got, b.Name)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the load balancers are %q, want %q", got, want)
	}
}

func TestCloudLoadBalancerGoesOnlyWhenNobodyCanDependOnIt(t *testing.T) {
	maker := clouded(scene.Ingress("maker", "m.test / a"), "m", "maker:http")
	guest := clouded(scene.Ingress("guest", "g.test / b"), "g", "guest:http")
	for name, c := range map[string]struct {
		change func(stage)
		want   []string
	}{
		"the maker leaves":            {func(s stage) { s.remove(maker) }, []string{"g"}},
		"the guest leaves":            {func(s stage) { s.remove(guest) }, []string{"m"}},
		"it is renamed":               {func(s stage) { s.sync(clouded(guest, "h", "guest:http")) }, []string{"m", "h"}},
		"an annotation is unreadable": {func(s stage) { s.sync(guest.Config("{")) }, []string{"m", "g"}},
		"its owner is an orphan":      {func(s stage) { s.restartEmpty(maker) }, []string{"m", "g"}},
		"its configuration is gone":   {func(s stage) { s.sync(guest.Config("name: cloud")) }, []string{"m"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(maker, guest)
			s.wantBalancers("m", "g")
			c.change(s)
			s.wantBalancers(c.want...)
		})
	}
}

func TestListenerForAMissingFrontendIsReportedAndNotWritten(t *testing.T) {
	s := newStage(t)
	db := clouded(scene.Balancer("db", 5432, 31001), "db", "db:5432")
	s.sync(db)
	s.wantNoWrite(s.sync(clouded(db, "db", "db:5433")))
	s.wantProblems(db, "TranslationError")
}

func TestListenerForAFrontendThatWaitsForItsSecretIsNotCalledWrong(t *testing.T) {
	s := newTLSStage(t)
	shop := clouded(withTLS(scene.Ingress("shop", "h.test / a"), "late"), "shop", "shop:https")
	s.sync(shop)
	s.wantBalancers()
	if _, text := s.Problems(shop); strings.Contains(text, "set linkFrontend") || !strings.Contains(text, "other Events") {
		t.Errorf("the problems are:\n%s", text)
	}
	s.sync(keyPair("late", "4"))
	s.wantBalancers("shop")
}

func TestRollbackRestoresAndWithdrawsCloudLoadBalancers(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(clouded(shop, "old", "shop:http"))
	pin, err := plan.PinOf(s.State.Desired("cloud"), s.Pool("cloud"), "r")
	if err != nil {
		t.Fatal(err)
	}
	s.sync(clouded(shop, "new", "shop:http"))
	s.Put(strings.Replace(s.Text("cloud"), `"elbs":[`,
		`"elbs":[{"name":"ops","type":"NLB","listeners":[{"port":81,"linkFrontend":"c:ns:shop:http"}]},`, 1))
	decide := func(d events.Decision) {
		s.Record(events.Event{Type: events.OperatorDecided, Pool: "cloud", Decision: &d})
		s.Sync()
	}
	decide(events.Decision{ID: "1", Verb: events.Rollback, Pool: "cloud", Pin: pin})
	s.wantBalancers("ops", "old")
	decide(events.Decision{ID: "2", Verb: events.Resume, Pool: "cloud"})
	s.wantBalancers("ops", "new")
}
