package admission

import (
	"testing"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestWebhookUsesTheLogWhileCompanionsLackTheirRights(t *testing.T) {
	asked := scene.Settings
	asked.CompanionServices = true
	asked.DefaultPool = "shared"
	logged := asked
	logged.CompanionServices = false
	logged.MissingRights = "create services"
	site := scene.Ingress("site", "a.test / api")

	j := diary.Journal(t, t.TempDir())
	_, err := j.Append(nil, events.Event{Type: events.SettingsChanged, Settings: &logged},
		events.Event{Type: events.ObjectAdded, Object: &site.Object, Via: events.ViaWatch})
	if err != nil {
		t.Fatal(err)
	}

	solver := scene.Ingress("solver", "a.test /challenge api")
	solver.Annotations = nil
	c := Config{Journal: j, Gate: gate.New(j, zerolog.Nop()), Settings: asked}
	if pool, _ := c.poolFor(solver.Object); pool != "web" {
		t.Errorf("an Ingress is sent to pool %q, and not to that of its host", pool)
	}
}
