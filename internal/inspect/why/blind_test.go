package why

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// atHour waits until that hour of the bubble's day, and writes the time.
func atHour(hour int) string {
	when := time.Date(2000, 1, 1, hour, 0, 0, 0, time.UTC)
	time.Sleep(time.Until(when))
	return moment.LocalClock(when)
}

// One read gives both the outcome and the observation, so the outcome's time
// says nothing of when the pool was last as the write left it.
func TestChangeThatTheSettlingReadShowsMayBeAsOldAsTheWrite(t *testing.T) {
	for _, result := range []events.Result{events.NotApplied, events.Refused, events.Applied} {
		t.Run(string(result), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newShop(t)
				s.Apply(front)
				s.Sync()
				sent, outcome := atHour(2), events.Outcome{Result: result}
				s.Apply(scene.Ingress("blog", "blog.example / b"))
				settle, open := s.Intend("web"), s.now()
				if result == events.Applied {
					outcome.Acknowledged = time.Now()
				}
				read := atHour(9)
				settle(outcome)
				s.Edit("web", byHand(edgelbclient.Rule{PathBeg: "/cart"}))

				span := "between " + sent + " and " + read
				s.expect(cart, "live: "+span)
				holds(t, s.history(history.Query{Pool: "web", Limit: 1}), "by someone else "+span)
				holds(t, spelt(s.ask(open, cart, Question{Asked: open.Time.Add(time.Hour)})), "unsure: the pool changed "+span, `"legacy"`)
				holds(t, spelt(s.ask(open, cart, Question{})), "!unsure")
			})
		})
	}
}

func TestChangeThatAWatchMissedMayBeOlderThanTheNoticeOfItsLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		heard := atHour(1)
		s.Apply(front)
		s.Sync()
		atHour(2)
		s.Apply(scene.NodePort("unrelated", 30009)) // another kind's watch still works
		atHour(3)
		s.Add(events.Event{Type: events.ViewLost, Reason: "the watch has missed a change"})
		s.Via = events.ViaList
		found := atHour(4)
		s.Apply(scene.Ingress("front", "shop.example /cart b"))
		s.Add(events.Event{Type: events.ViewSynced})
		s.Sync()
		s.expect(cart, "changed between "+heard+" and "+found+" (the watch was lost)")
	})
}

func TestCompactionBetweenAnIntentAndItsOutcomeKeepsTheWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.Apply(front)
		s.Sync()
		sent := atHour(2)
		cause, settle := s.Apply(scene.Ingress("front", "shop.example /cart b")), s.Intend("web")
		restart := s.Add(events.Event{Type: events.DaemonStarted})
		cut, err := journal.Cut(t.Context(), s.Reader, restart)
		must(t, err)
		_, err = s.Compact(t.Context(), cut)
		must(t, err)
		holds(t, s.history(history.Query{Pool: "web"}), "update open", "Ingress/ns/front")

		read := atHour(3)
		s.expectChange(cart, cause, settle(events.Outcome{Result: events.Applied}))
		holds(t, s.history(history.Query{Pool: "web"}), "update applied", "Ingress/ns/front", "between "+sent+" and "+read, "!open")
	})
}

func TestChangeFoundAfterARestoreMayBeEdgesyncsOwn(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(front)
	s.Sync()
	s.Add(events.Event{Type: events.StoreRestored}, events.Event{Type: events.DaemonStarted}, events.Event{Type: events.ViewSynced})
	s.Edit("web", byHand(edgelbclient.Rule{PathBeg: "/cart"}))
	s.expect(cart, "by edgesync or someone else", "!someone else changed")
	holds(t, s.history(history.Query{Pool: "web", Limit: 1}), "by edgesync or someone else", "!by someone else")

	s.Edit("web", byHand(edgelbclient.Rule{PathBeg: "/other"}))
	holds(t, s.history(history.Query{Pool: "web", Limit: 1}), "by someone else")
}

func TestUpkeepOfTheStoreIsNoSignOfADaemon(t *testing.T) {
	attributed := events.Event{Type: events.ObjectAttributed, Object: &front.Object, Attribution: &events.Attribution{Requests: make([]events.Request, 1)}}
	for _, upkeep := range []events.Event{{Type: events.StoreRestored}, {Type: events.LogCompacted, Checkpoint: &events.Checkpoint{}}, attributed} {
		synctest.Test(t, func(t *testing.T) {
			s := newShop(t)
			lastSign := atHour(1)
			s.Apply(front)
			s.Sync()
			killed := s.now()
			atHour(3)
			s.Add(upkeep)
			atHour(4)
			s.Add(events.Event{Type: events.DaemonStarted})
			warning, err := killed.Blind(killed.Time.Add(time.Hour))
			must(t, err)
			holds(t, warning, "not watched from "+lastSign)

			s.Via = events.ViaList
			s.Apply(scene.Ingress("front", "shop.example /cart b"))
			s.Add(events.Event{Type: events.ViewSynced})
			s.Sync()
			s.expect(cart, "changed between "+lastSign)
		})
	}
}

func TestBlindSpanBeginsWhenTheDaemonEnded(t *testing.T) {
	for _, killed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newShop(t)
			atHour(1)
			s.Apply(front)
			s.Sync()
			idle := s.now()
			ended, start := atHour(5), events.Event{Type: events.DaemonStarted}
			if killed {
				start.LastAlive = time.Now()
			} else {
				s.Add(events.Event{Type: events.DaemonStopped})
			}
			last := s.now()
			back := atHour(7)
			s.Add(start, events.Event{Type: events.ViewSynced})

			warning, err := idle.Blind(idle.Time.Add(time.Hour))
			must(t, err)
			holds(t, warning, "!watched")
			warning, err = last.Blind(idle.Time.Add(5 * time.Hour))
			must(t, err)
			holds(t, warning, "not watched from "+ended+" until "+back)
		})
	}
}

func TestOpenWriteMayHaveBeenLiveAlthoughTheNextReadLacksIt(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(front)
	s.Sync()
	s.Apply(scene.Ingress("blog", "blog.example / b"))
	settle, open := s.Intend("web"), s.now()
	settle(events.Outcome{Result: events.NotApplied})
	holds(t, spelt(s.ask(open, "blog.example/", Question{})), "unsure: the write of sequence")
	holds(t, spelt(s.ask(open, cart, Question{})), "!unsure")
}
