package moment_test

import (
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestAnEarlierReleasesPlanIsReadFromTheLog(t *testing.T) {
	const then, today = "^/$", "^/"
	d := diary.New(t, t.TempDir())
	earlier := scene.Settings
	earlier.Rules = 0
	d.Add(events.Event{Type: events.SettingsChanged, Settings: &earlier})

	// Another log supplies today's plan, from which that release's is made.
	model := diary.New(t, t.TempDir())
	model.Add(events.Event{Type: events.SettingsChanged, Settings: &earlier})
	objects := []scene.Object{scene.NodePort("web", 30001), scene.Ingress("shop", "shop.test ~/ web")}
	model.Apply(objects...)
	model.Sync()
	written := model.Pool("web")
	written.HAProxy.Frontends[0].LinkBackend.Map[0].PathReg = then

	due := d.Apply(objects...)
	atRest := d.Send("web", written, events.Intent{Action: events.Create})(events.Outcome{Result: events.Applied})
	failing := d.Add(events.Event{Type: events.PoolFailing, Pool: "web", Reason: "no answer"})
	stopped := d.Add(events.Event{Type: events.PoolRecovered, Pool: "web"}, events.Event{Type: events.DaemonStopped})
	upgraded := d.Add(events.Event{Type: events.DaemonStarted}, events.Event{Type: events.SettingsChanged, Settings: &scene.Settings})
	d.Sync()

	type answer struct {
		action           events.Action
		pattern          string
		differ, inferred bool
	}
	for name, c := range map[string]struct {
		at   events.Seq
		want answer
	}{
		"a write is due":                {due, answer{events.Create, then, true, false}},
		"the pool is left alone":        {atRest, answer{"", then, true, false}},
		"nothing can be written":        {failing, answer{events.Update, today, true, true}},
		"the next write is the upgrade": {stopped, answer{"", then, true, false}},
		"after the upgrade":             {upgraded, answer{events.Update, today, false, false}},
	} {
		m, err := moment.At(d.Reader, c.at)
		if err != nil {
			t.Fatal(err)
		}
		rules, errRules := m.Rules("web")
		next, errPlan := m.Plan("web")
		if errRules != nil || errPlan != nil {
			t.Fatal(errRules, errPlan)
		}
		got := answer{next.Action, next.Next.HAProxy.Frontends[0].LinkBackend.Map[0].PathReg, rules.Differ, rules.Inferred}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
