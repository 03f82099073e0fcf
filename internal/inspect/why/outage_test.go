package why

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

func TestAnOutageCountsFromWhenItWasSeenNotFromWhenItWasLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.Apply(front)
		s.Sync()
		last := s.Check("web", events.InSync, "")
		start := time.Now()
		at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second).UTC() }
		lastBy := map[int]events.Seq{0: last}
		log := func(second int, state events.HealthState, after, since int) {
			time.Sleep(time.Until(at(second)))
			h := events.BackendHealth{Backend: "c:ns:front:a:80", Owner: front.Ref, State: state, After: at(after), Since: at(since)}
			lastBy[second] = s.Add(events.Event{Type: events.HealthChanged, Pool: "web", Health: []events.BackendHealth{h}})
		}
		log(40, events.Unhealthy, 10, 20)
		s.expect(cart, "/cart gets 503: Service/ns/a port 80 has no healthy server", "servers: none has been healthy since")
		log(70, events.Healthy, 60, 70)
		s.expect(cart, "/cart goes to Service/ns/a", "!healthy")
		log(200, events.Flapping, 100, 110)
		s.expect(cart, unsure, "keep failing and recovering")

		for _, c := range []struct {
			second, logged int
			want           string
		}{
			{5, 0, "goes to"}, {15, 0, unsure}, {25, 0, "gets 503"}, {50, 40, "gets 503"},
			{65, 40, unsure}, {80, 70, "goes to"}, {150, 70, unsure},
		} {
			m, err := moment.At(s.Reader, lastBy[c.logged])
			must(t, err)
			a := s.ask(m, cart, Question{Asked: at(c.second)}).Answers[0]
			if !strings.HasPrefix(a.Verdict(), c.want) {
				t.Errorf("at second %d it %s; want %q", c.second, a.Verdict(), c.want)
			}
		}
	})
}
