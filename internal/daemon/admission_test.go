package daemon

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

func TestTakenAdmissionPortIsAnErrorOnlyIfItWasChosen(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, isDefault := range []bool{true, false} {
		var logs strings.Builder
		d := &daemon{log: zerolog.New(&logs), options: Options{Admission: Admission{Listen: taken.Addr().String(), ListenIsDefault: isDefault}}}
		err := d.startAdmission(func(func(context.Context) error) { t.Error("a part was started") })
		if (err == nil) != isDefault || strings.Contains(logs.String(), "stays off") != isDefault {
			t.Errorf("default %v: error %v, logs %q", isDefault, err, logs.String())
		}
	}
}

func TestWebhookUsesTheLogWhileCompanionsLackTheirRights(t *testing.T) {
	asked := scene.Settings
	asked.CompanionServices = true
	asked.DefaultPool = "shared"
	logged := asked
	logged.CompanionServices = false
	logged.MissingRights = "create services"
	site := scene.Ingress("site", "a.test / api")

	s, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	j, err := journal.Open(s)
	if err != nil {
		t.Fatal(err)
	}
	_, err = j.Append(nil, events.Event{Type: events.SettingsChanged, Settings: &logged},
		events.Event{Type: events.ObjectAdded, Object: &site.Object, Via: events.ViaWatch})
	if err != nil {
		t.Fatal(err)
	}

	solver := scene.Ingress("solver", "a.test /challenge api")
	solver.Annotations = nil
	d := &daemon{journal: j, gate: new(writeGate), options: Options{Settings: asked}}
	if pool, _ := d.poolFor(solver.Object); pool != "web" {
		t.Errorf("an Ingress is sent to pool %q, and not to that of its host", pool)
	}
}
