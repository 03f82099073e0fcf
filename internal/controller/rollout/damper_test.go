package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

// damp surveys one backend every 10 seconds, with a grace of 15. In the script,
// + is up, - is down, ~ is unproven, ? is no answer, and x is not in the pool. It
// returns what is logged, as "STATE at STEP since STEP".
func damp(script string, logged events.HealthState) string {
	const step = 10 * time.Second
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	d := damper{grace: 15 * time.Second, trends: map[string]*trend{}}
	var log []string
	for i, c := range script {
		var troubled []events.BackendHealth
		if h := (events.BackendHealth{Backend: "b", State: logged}); h.Troubled() {
			troubled = append(troubled, h)
		}
		watched := map[string]bool{}
		if c != 'x' {
			watched["b"] = true
		}
		s := survey{backends: map[string]health{"b": map[rune]health{'+': up, '-': down, '~': unproven}[c]}}
		for _, h := range d.changes(start.Add(time.Duration(i)*step), watched, s, troubled) {
			logged = h.State
			log = append(log, fmt.Sprintf("%s at %d since %d", h.State, i, h.Since.Sub(start)/step))
		}
	}
	return strings.Join(log, ", ")
}

func TestHealthIsLoggedOnlyOnceItLasts(t *testing.T) {
	r := strings.Repeat
	for name, c := range map[string]struct {
		script string
		logged events.HealthState
		want   string
	}{
		"a healthy backend":         {script: r("+", 100)},
		"a new one's first seconds": {script: "~---+++"},
		"a short dip":               {script: "++--++"},
		"dips that are far apart":   {script: r("-"+r("+", 40), 5)},
		"silence while healthy":     {script: "+" + r("?", 20) + "+"},
		"a new one that stays down": {script: "~" + r("-", 100), want: "unhealthy at 4 since 1"},
		"an outage and its end":     {script: "++-----++", want: "unhealthy at 4 since 2, healthy at 7 since 7"},
		"reloads and brief silence": {script: "+---~-??-~-", want: "unhealthy at 3 since 1"},
		"long silence":              {script: "+---" + r("?", 20), want: "unhealthy at 3 since 1, unknown at 10 since 4"},
		"a removal":                 {script: "+---xx", want: "unhealthy at 3 since 1, unknown at 4 since 4"},
		"quick flapping":            {script: r("+-", 500), want: "flapping at 5 since 1"},
		"slow flapping that ends": {
			script: r("+---", 100) + r("+", 40),
			want: "unhealthy at 3 since 1, healthy at 4 since 4, unhealthy at 7 since 5, healthy at 8 since 8, " +
				"flapping at 9 since 1, healthy at 430 since 400",
		},
		"flapping that ends down":   {script: "+-+-+" + r("-", 40), want: "flapping at 5 since 1, unhealthy at 35 since 5"},
		"a restart in an outage":    {script: "?-----", logged: events.Unhealthy},
		"a restart after an outage": {script: "?++", logged: events.Unhealthy, want: "healthy at 1 since 1"},
		"a restart during flapping": {script: r("+---", 20), logged: events.Flapping},
	} {
		if got := damp(c.script, c.logged); got != c.want {
			t.Errorf("%s: the log has %q, want %q", name, got, c.want)
		}
	}
}
