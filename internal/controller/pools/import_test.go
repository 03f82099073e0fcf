package pools_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const handMade = `{"name":"web","haproxy":{"frontends":[
	{"name":"public","bindPort":80,"protocol":"HTTP","linkBackend":{"defaultBackend":"home","map":[{"backend":"old-crm","hostEq":"crm.test"}]}},
	{"name":"pg","bindPort":5432,"protocol":"TCP","linkBackend":{"defaultBackend":"old-pg"}}],"backends":[
	{"name":"home","protocol":"HTTP","services":[{"marathon":{"serviceID":"/home"},"endpoint":{"portName":"web"}}]},
	{"name":"old-crm","protocol":"HTTP","services":[{"marathon":{"serviceID":"/crm"},"endpoint":{"portName":"web"}}]},
	{"name":"old-pg","protocol":"TCP","services":[{"marathon":{"serviceID":"/pg"},"endpoint":{"portName":"pg"}}]}]}}`

func TestImportedRouteIsInEveryTrial(t *testing.T) {
	const key = "edgesync.dcos.io/import"
	for guilty, want := range map[string]string{"other": "crm:a", "crm": "crm:imported:65536"} {
		r := newRig(t, true)
		settings := scene.Settings
		settings.AllowImport = true
		r.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
		r.Put(handMade)
		r.sync()
		r.check = func() {
			if crm, pg := r.Route(80, "crm.test/"), r.Route(5432, ""); crm == "home" || crm == "" || pg == "" {
				t.Errorf("with %s at fault, a write sends crm.test to %q and port 5432 to %q", guilty, crm, pg)
			}
		}
		routes := map[string][]string{"crm": {"crm.test / a"}, "other": {"other.test / a"}}
		routes[guilty] = append(routes[guilty], "poison.test / a")
		r.Apply(scene.Ingress("crm", routes["crm"]...).Annotate(key, "backend/old-crm"), scene.Ingress("other", routes["other"]...),
			scene.Balancer("pg", 5432, 31001).Annotate(key, "frontend/pg"))
		r.sync()
		if r.Route(80, "crm.test/") != want || r.Route(5432, "") != "pg:5432" || !slices.Equal(r.tainted(), []string{guilty}) {
			t.Errorf("with %s at fault, %q are tainted, crm.test goes to %q and port 5432 to %q", guilty, r.tainted(), r.Route(80, "crm.test/"), r.Route(5432, ""))
		}
	}
}
