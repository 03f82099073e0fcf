package preview

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// planOf returns the plan for a scene's Edge-LB.
func planOf(t *testing.T, s *scene.Scene, in Input) *Result {
	t.Helper()
	var err error
	if in.EdgeLB, err = edgelbclient.New(edgelbclient.Config{BaseURL: s.EdgeLB.URL()}); err != nil {
		t.Fatal(err)
	}
	in.Settings, in.Now = scene.Settings, s.Now
	result, err := Make(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// actions returns what a plan would do to each pool of a scene, as "NAME ACTION".
func actions(t *testing.T, s *scene.Scene, in Input) (all []string) {
	t.Helper()
	for _, pool := range planOf(t, s, in).Pools {
		all = append(all, fmt.Sprint(pool.Name, " ", pool.Action))
	}
	return all
}

func TestPlanFollowsWhatReplicasShare(t *testing.T) {
	s := scene.New(t)
	db, gone := scene.Balancer("db", 5432, 30001), scene.Balancer("gone", 6379, 30002).Config("name: other")
	s.Apply(db, gone)
	s.Sync()
	s.Apply(scene.Balancer("db", 5433, 30001))
	changed := *s.State.Object(db.Ref)
	mended := scene.Balancer("db", 5434, 30001).Object

	const dbRef, goneRef = `{"kind":"Service","namespace":"ns","name":"db"}`, `{"kind":"Service","namespace":"ns","name":"gone"}`
	ago := func(d time.Duration) string { return s.Now.Add(-d).Format(time.RFC3339) }
	decided := func(verb, owner string, age time.Duration) string {
		return fmt.Sprintf(`{"id":"1","verb":%q,"made":%q,"owners":[%s]}`, verb, ago(age), owner)
	}
	taint := fmt.Sprintf(`{"store":"a","taints":[{"owner":%s,"pool":"web","version":%q,"reason":"refused"}]}`, dbRef, s.State.OwnerVersion(db.Ref))
	removal := fmt.Sprintf(`{"made":%q,"owners":[%s]}`, ago(0), goneRef)
	const update, both = "[web update]", "[other delete web update]"
	for _, tt := range []struct {
		name  string
		data  map[string]string
		files []events.Object
		want  string
	}{
		{"nothing", nil, nil, update},
		{"a taint", map[string]string{"handover.leader": taint}, nil, "[]"},
		{"a taint that a file mends", map[string]string{"handover.leader": taint}, []events.Object{mended}, update},
		{"a taint that is retried", map[string]string{"handover.leader": taint, "once.1": decided("retry", dbRef, 0)}, nil, update},
		{"a removal that waits", map[string]string{"handover.removals.a": removal}, nil, both},
		{"a pruned orphan", map[string]string{"once.1": decided("prune", goneRef, 0)}, nil, both},
		{"a decision that has expired", map[string]string{"once.1": decided("prune", goneRef, 2*time.Hour)}, nil, update},
		{"damage", map[string]string{"pool.web": "{", "handover.leader": "{"}, nil, update},
	} {
		if got := fmt.Sprint(actions(t, s, Input{Objects: []events.Object{changed}, Files: tt.files, Decisions: tt.data})); got != tt.want {
			t.Errorf("with %s the plan is %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestPoolWithNoUsableAddressIsNotTheOneThatStays(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001)
	s.Apply(db)
	s.Sync()
	const first, second = "c--aaaaa", "c--bbbbb"
	for _, name := range []string{first, second} {
		s.Edit(func(p *edgelbclient.Pool) { p.Name = name })
	}
	s.EdgeLB.Delete("web")
	s.EdgeLB.Inject(standin.Fault{
		Path: "/v2/pools/" + first + "/metadata", Times: -1, Status: http.StatusOK, ContentType: "application/json",
		Body: `{"frontends":[{"name":"c:ns:db:5432","endpoints":[{"port":5432,"private":["0.0.0.0"]}]}]}`,
	})
	db.Annotations = nil
	if got := actions(t, s, Input{Objects: []events.Object{db.Object}}); !slices.Equal(got, []string{first + " delete"}) {
		t.Errorf("the plan is %q, want it to delete only %s", got, first)
	}
}
