package why

import (
	"fmt"
	"slices"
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

// pair is a standby, and the leader whose writes it observes.
type pair struct {
	shop
	leader shop
}

// standBy is a record of the released format, which has the leader only in its reason.
func standBy(leader string) events.Event {
	return events.Event{Type: events.LeadLeft, Reason: fmt.Sprintf("%q leads", leader)}
}

func (p pair) apply(objects ...scene.Object) events.Seq {
	p.leader.Apply(objects...)
	return p.Apply(objects...)
}

// observe has the standby read the pool, and lets a while pass.
func (p pair) observe(edits ...func(*edgelbclient.Pool)) events.Seq {
	defer time.Sleep(time.Minute)
	return p.Observe(p.leader.Diary, "web", edits...)
}

func (p pair) lastRevision() string { return p.history(history.Query{Pool: "web", Limit: 1}) }

func misdirect(backend string) func(*edgelbclient.Pool) {
	return func(p *edgelbclient.Pool) {
		for _, b := range p.HAProxy.Backends {
			if b.Name == backend {
				b.Services[0].Endpoint.Port = 39999
			}
		}
	}
}

// dropHandMade takes back what byHand has done.
func dropHandMade(p *edgelbclient.Pool) {
	link := &p.HAProxy.Frontends[0].LinkBackend
	link.Map = slices.DeleteFunc(link.Map, func(r edgelbclient.Rule) bool { return r.Backend == "legacy" })
	p.HAProxy.Backends = slices.DeleteFunc(p.HAProxy.Backends, func(b edgelbclient.Backend) bool { return b.Name == "legacy" })
}

func TestGuarantee13StandbyGivesTheRightCauseOrSaysThatItIsUnsure(t *testing.T) {
	const checkout = "shop.example/checkout"
	promo := scene.Ingress("promo", "shop.example /checkout b")
	for name, story := range map[string]func(p pair){
		"the leader creates the pool": func(p pair) {
			p.expect(cart, "cause: Ingress/ns/front added", `written by: the leader "one"`, "before: reaches no frontend")
		},
		"a write of the leader's": func(p pair) {
			idle, added := p.now(), atHour(3)
			cause := p.apply(promo)
			p.expectChange(checkout, cause, p.observe())
			p.expect(checkout, `written by: the leader "one"`, "!someone else")
			holds(p.t, p.lastRevision(), "Ingress/ns/promo added at "+added, `updated by the leader "one"`, "!someone else")
			holds(p.t, spelt(p.ask(idle, checkout, Question{Asked: idle.Time.Add(time.Hour)})), "!unsure")
		},
		"the object's own log has the write": func(p pair) {
			cause, write := p.apply(promo), p.observe()
			p.apply(scene.Ingress("blog", "blog.example / c"))
			var got []events.Seq
			for record, err := range (history.Filter{Object: promo.Ref}).Follow(p.Reader).Records(p.t.Context(), 1, p.observe()) {
				must(p.t, err)
				got = append(got, record.Seq)
			}
			holds(p.t, fmt.Sprint(got), fmt.Sprint([]events.Seq{cause, write}))
		},
		"the deletion is logged just after the pool": func(p pair) {
			p.apply(promo)
			p.observe()
			p.leader.Delete(promo)
			write := p.Observe(p.leader.Diary, "web")
			p.expect(checkout, "by edgesync or someone else")
			time.Sleep(time.Second)
			p.expectChange(checkout, p.Delete(promo), write)
		},
		"several writes are seen as one": func(p pair) {
			first := p.apply(promo)
			p.leader.Sync()
			second := p.apply(scene.Ingress("front", "shop.example /cart c"))
			p.Apply(scene.Ingress("blog", "blog.example / c")) // not written yet
			write := p.observe()
			p.expectChange(checkout, first, write)
			p.expectChange(cart, second, write)
			holds(p.t, p.lastRevision(), "!blog", "!someone else")
		},
		"two writes pass a frontend on, with its lines": func(p pair) {
			p.leader.Delete(front)
			p.Delete(front)
			p.leader.Sync()
			cause := p.apply(promo)
			p.expectChange(checkout, cause, p.observe())
			holds(p.t, p.lastRevision(), "Ingress/ns/front deleted", "!someone else")
		},
		"a write and a rule by hand are seen as one": func(p pair) {
			cause := p.apply(promo)
			p.expectChange(checkout, cause, p.observe(byHand(edgelbclient.Rule{PathBeg: "/cart"})))
			p.expect(cart, "someone else changed", "!written by")
			holds(p.t, p.lastRevision(), `by the leader "one", and in part by someone else`)
		},
		"a write and a hand edit of another of our entries": func(p pair) {
			cause := p.apply(promo)
			p.expectChange(checkout, cause, p.observe(misdirect("c:ns:front:a:80")))
			p.expect(cart, "39999", "someone else changed")
		},
		"a write uncovers a rule that is added by hand": func(p pair) {
			p.apply(promo)
			p.observe()
			p.leader.Delete(promo)
			p.Delete(promo)
			p.observe(byHand(edgelbclient.Rule{PathBeg: "/checkout"}))
			p.expect(checkout, "by edgesync or someone else", "!someone else changed")
		},
		"a write removes a rule that a removed hand-made one hid": func(p pair) {
			p.apply(promo)
			p.observe(byHand(edgelbclient.Rule{PathBeg: "/checkout"}))
			p.leader.Delete(promo)
			p.Delete(promo)
			p.observe(dropHandMade)
			p.expect(checkout, "by edgesync or someone else", "!someone else changed")
		},
		"the leader removes an object that the standby never knew": func(p pair) {
			p.leader.Apply(promo)
			p.observe()
			p.apply(scene.Ingress("blog", "blog.example / c"))
			p.observe()
			p.leader.Delete(promo)
			p.observe()
			p.expect(checkout, "by edgesync or someone else", "!someone else changed")
		},
		"an object comes and goes while the standby's watch is dead": func(p pair) {
			p.leader.Apply(promo)
			p.observe()
			p.Add(events.Event{Type: events.ViewLost, Reason: "the watch is silent"}, events.Event{Type: events.ViewSynced})
			p.expect(checkout, "by edgesync or someone else", "!someone else changed")
		},
		"an old write lands late, and lacks an object that is deleted since": func(p pair) {
			p.apply(promo, scene.Ingress("front", "shop.example /cart c"))
			p.observe()
			p.leader.Delete(promo)
			p.leader.Apply(front)
			p.Delete(promo)
			p.observe()
			p.expect(checkout, "by edgesync or someone else", "!written by")
		},
		"entries vanish and return before their object is deleted": func(p pair) {
			p.apply(promo)
			p.observe()
			p.leader.Delete(promo)
			p.Observe(p.leader.Diary, "web")
			vanished := p.now()
			p.leader.Apply(promo)
			p.Observe(p.leader.Diary, "web")
			p.Delete(promo)
			time.Sleep(time.Minute)
			holds(p.t, spelt(p.ask(vanished, checkout, Question{})), "by edgesync or someone else", "!written by")
		},
		"a hand edit is taken back, which leaves what a failed write had sent": func(p pair) {
			p.Add(events.Event{Type: events.LeadTaken, Leader: "two"})
			atHour(3)
			p.Apply(promo)
			p.Intend("web")(events.Outcome{Result: events.NotApplied})
			p.Sync()
			p.Edit("web", byHand(edgelbclient.Rule{PathBeg: "/cart"}))
			p.Edit("web", dropHandMade)
			p.expect(cart, "by edgesync or someone else", "!landed late")
		},
		"a hand edit is taken back between two failed writes, of which the last lands": func(p pair) {
			p.Add(events.Event{Type: events.LeadTaken, Leader: "two"})
			atHour(3)
			p.Apply(scene.Ingress("blog", "blog.example / c"))
			p.Intend("web")(events.Outcome{Result: events.NotApplied})
			p.Edit("web", byHand(edgelbclient.Rule{PathBeg: "/cart"}))
			p.Apply(promo)
			p.Intend("web")(events.Outcome{Result: events.NotApplied})
			sent, err := p.now().Plan("web")
			must(p.t, err)
			dropHandMade(sent.Next)
			p.Edit("web", func(pool *edgelbclient.Pool) { *pool = *sent.Next })
			p.expect(cart, "by edgesync or someone else", "!landed late")
		},
		"a hand edit of our entry, and its repair": func(p pair) {
			edit := p.observe(misdirect("c:ns:front:a:80"))
			p.expect(cart, "39999", "someone else changed")
			p.observe()
			p.expect(cart, `written by: the leader "one"`, fmt.Sprintf("repair: of someone else's change, observed at sequence %d", edit))
			holds(p.t, p.lastRevision(), fmt.Sprintf("undoes the change observed at sequence %d", edit))
		},
		"a write is soon taken back, which no later plan asks for": func(p pair) {
			p.apply(scene.Ingress("front", "shop.example /cart c"))
			p.Observe(p.leader.Diary, "web")
			time.Sleep(30 * time.Second)
			p.leader.Apply(front)
			p.observe()
			p.expect(cart, "by edgesync or someone else", "!written by")
		},
		"a new object's entries vanish at once, as by a write that lands late": func(p pair) {
			p.apply(promo)
			p.Observe(p.leader.Diary, "web")
			p.leader.Delete(promo)
			time.Sleep(5 * time.Second)
			p.observe()
			p.expect(checkout, "by edgesync or someone else", "!someone else changed")
		},
		"a change is soon taken back, so the leader may have written it unseen": func(p pair) {
			p.apply(promo)
			p.Delete(promo)
			p.expect(checkout, "unsure: the leader may have written what was desired a moment before")
			p.expect(cart, "!unsure")
			time.Sleep(time.Minute)
			p.Apply(scene.NodePort("unrelated", 30009))
			p.expect(checkout, "!unsure")
		},
		"a move ends, which only the leader logs": func(p pair) {
			p.apply(promo)
			p.observe()
			move := p.apply(scene.Ingress("promo", "shop.example /cart/new b").Config("name: other"))
			p.observe()
			p.leader.Add(events.Event{Type: events.MoveDrained, Pool: "other", Object: &events.Object{Ref: promo.Ref}})
			p.expectChange("shop.example/cart/new", move, p.observe())
		},
		"an object leaves before its drain can have ended": func(p pair) {
			settings := scene.Settings
			settings.MoveDrain = time.Hour
			p.Add(events.Event{Type: events.SettingsChanged, Settings: &settings})
			p.apply(promo)
			p.observe()
			p.apply(scene.Ingress("blog", "blog.example / c"))
			p.observe()
			p.Apply(promo.Config("name: other"))
			p.leader.Delete(promo)
			p.observe()
			holds(p.t, spelt(p.ask(p.now(), checkout, Question{Pool: "web"})), "by edgesync or someone else", "!written by")
		},
		"an object leaves although a pause holds its move up": func(p pair) {
			p.apply(promo)
			p.observe()
			p.apply(scene.Ingress("blog", "blog.example / c"))
			p.observe()
			p.Apply(promo.Config("name: other").Paused())
			p.leader.Delete(promo)
			p.observe()
			holds(p.t, spelt(p.ask(p.now(), checkout, Question{Pool: "web"})), "by edgesync or someone else", "!written by")
		},
		"a third object's rules shift those of the route": func(p pair) {
			p.apply(scene.Ingress("all", "- / a"))
			p.observe(byHand(edgelbclient.Rule{HostReg: "^(?i)blog[.]example[.]?(:[0-9]+)?$", PathReg: "^.*$"}), func(pool *edgelbclient.Pool) {
				link := &pool.HAProxy.Frontends[0].LinkBackend
				const ofAnotherCluster = "d:ns:blog:a:80"
				link.Map[0].Backend = ofAnotherCluster
				link.Map = append(link.Map[1:], link.Map[0])
				pool.HAProxy.Backends[len(pool.HAProxy.Backends)-1].Name = ofAnotherCluster
			})
			service, blog := scene.NodePort("d", 30004), scene.Ingress("blog", "blog.example /new d")
			service.Namespace, blog.Namespace = "other", "other"
			p.apply(service, blog)
			p.observe()
			p.expect("blog.example/", "cause: Ingress/other/blog added", "!for Ingress/ns/all")
		},
		"a rollback is for the object whose entries it changes": func(p pair) {
			pin := p.Pin("web")
			p.apply(scene.Ingress("promo", "shop.example /cart/new b"))
			p.observe()
			rollback := events.Decision{Verb: events.Rollback, Pool: "web", By: "ann", Pin: pin}
			p.leader.Decide(rollback)
			p.Decide(rollback)
			p.observe()
			p.expect("shop.example/cart/new", "cause: rollback")
			if got := p.ask(p.now(), "shop.example/cart/new", Question{}).Answers[0].Since.Cause.Owner; got != promo.Ref {
				p.t.Errorf("the rollback was for %s", got)
			}
		},
		"a lost pool is restored, which either of its clusters may have done": func(p pair) {
			p.Observe(newShop(p.t).Diary, "web")
			p.observe(func(pool *edgelbclient.Pool) {
				pool.HAProxy.Backends = append(pool.HAProxy.Backends, edgelbclient.Backend{Name: "d:ns:blog:a:80"})
			})
			p.expect(cart, "by edgesync or someone else", "!written by")
		},
		"the leader leaves an object out, so that its rival gets the route": func(p pair) {
			p.Apply(promo)
			p.apply(scene.Ingress("rival", "shop.example /checkout c"))
			p.observe()
			p.expect(checkout, "by edgesync or someone else", "!someone else changed")
		},
		"a move may have ended before the object's last change": func(p pair) {
			p.apply(promo)
			p.observe()
			p.apply(promo.Config("name: other"))
			p.Observe(p.leader.Diary, "other")
			moving := p.now()
			holds(p.t, spelt(p.ask(moving, checkout, Question{Pool: "web"})), "or ended a move")
			p.leader.Add(events.Event{Type: events.MoveDrained, Pool: "other", Object: &events.Object{Ref: promo.Ref}})
			time.Sleep(time.Minute)
			p.Apply(scene.Ingress("promo", "shop.example /checkout b", "blog.example / c").Config("name: other"))
			p.observe()
			holds(p.t, spelt(p.ask(moving, checkout, Question{Pool: "web", Asked: moving.Time.Add(time.Second)})), "unsure: the pool changed")
			holds(p.t, spelt(p.ask(p.now(), checkout, Question{Pool: "web"})), `written by: the leader "one"`, "!cause:")
		},
		"a hand edit that comes long before the same change to the object": func(p pair) {
			p.leader.Apply(promo)
			p.observe()
			p.Apply(promo)
			p.expect(checkout, "someone else changed")
		},
		"a failover while the write is due": func(p pair) {
			p.apply(promo)
			p.Add(events.Event{Type: events.LeadLeft, Reason: "it runs with other settings", Leader: "two"})
			holds(p.t, spelt(p.ask(p.now(), checkout, Question{})), "unsure: the leader may have written")
			p.observe()
			p.expect(checkout, `written by: the leader "one" or "two"`)
		},
		"the standby is down for two writes, and then leads": func(p pair) {
			stopped := atHour(2)
			p.Add(events.Event{Type: events.DaemonStopped})
			down := p.now()
			p.leader.Apply(scene.Ingress("promo", "shop.example /checkout c"))
			p.leader.Sync()
			back := atHour(4)
			p.Add(events.Event{Type: events.DaemonStarted}, events.Event{Type: events.LeadTaken, Leader: "two"})
			p.Via = events.ViaList
			cause := p.apply(promo)
			p.Add(events.Event{Type: events.ViewSynced})
			p.expectChange(checkout, cause, p.observe())
			p.expect(checkout, "!written by")
			holds(p.t, spelt(p.ask(down, checkout, Question{Asked: down.Time.Add(time.Hour)})),
				"unsure: the cluster was not watched from "+stopped+" until "+back, "!Service/ns/b")
		},
		"a write whose reason came and went while the standby was down": func(p pair) {
			p.Add(events.Event{Type: events.DaemonStarted}, standBy("one"), events.Event{Type: events.ViewSynced})
			p.leader.Apply(promo)
			p.observe()
			p.expect(checkout, "by edgesync or someone else", "!someone else changed")
		},
		"the standby's backup is restored, and a write was lost with the rest": func(p pair) {
			cause, write := p.apply(promo), p.observe()
			p.Add(events.Event{Type: events.StoreRestored}, events.Event{Type: events.DaemonStarted})
			p.Via = events.ViaList
			lost := p.apply(scene.Ingress("front", "shop.example /cart c"))
			p.Add(events.Event{Type: events.ViewSynced})
			p.expectChange(cart, lost, p.observe())
			p.expectChange(checkout, cause, write)
			holds(p.t, p.history(history.Query{Pool: "web"}), "!someone else")
		},
		"a leader's hand edit is no write, even if one was due": func(p pair) {
			p.Add(events.Event{Type: events.LeadTaken, Leader: "two"})
			atHour(3)
			p.Add(events.Event{Type: events.WritesHeld, Reason: "the disk is full"})
			p.apply(promo)
			p.observe()
			p.expect(checkout, "someone else changed")
		},
		"its own write lands late": func(p pair) {
			p.Add(events.Event{Type: events.LeadTaken, Leader: "two"})
			added := atHour(3)
			cause := p.apply(promo)
			p.Intend("web")(events.Outcome{Result: events.NotApplied})
			p.Apply(scene.Ingress("front", "shop.example /cart c"))
			p.Sync()
			p.observe()
			p.expect(checkout, fmt.Sprintf("cause: Ingress/ns/promo added at %s, sequence %d", added, cause))
			p.expect(cart, "written by: edgesync; a write that had seemed to fail landed late", "!cause:")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := pair{newShop(t), newShop(t)}
				p.Add(standBy("one"))
				atHour(1)
				p.apply(front)
				p.observe()
				story(p)
			})
		})
	}
}

func TestWriteThatTheLogHasNoIntentOfMayLandLate(t *testing.T) {
	for name, begin := range map[string]func(p pair){
		"the store is new": func(p pair) {
			p.Observe(p.leader.Diary, "web")
		},
		"another has just led": func(p pair) {
			p.Sync()
			atHour(1)
			p.Add(standBy("one"), events.Event{Type: events.LeadTaken, Leader: "two"})
			p.Apply(scene.Ingress("blog", "blog.example / b"))
			p.Sync()
		},
		"the log is compacted": func(p pair) {
			cut, err := journal.Cut(p.t.Context(), p.Reader, p.Sync())
			must(p.t, err)
			_, err = p.Compact(p.t.Context(), cut)
			must(p.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := pair{newShop(t), newShop(t)}
				p.Add(events.Event{Type: events.LeadTaken})
				p.apply(front)
				begin(p)
				time.Sleep(5 * time.Second)
				p.Edit("web", misdirect("c:ns:front:a:80"))
				p.expect(cart, "by edgesync or someone else")

				time.Sleep(time.Minute)
				p.Sync()
				p.Edit("web", misdirect("c:ns:front:a:80"))
				p.expect(cart, "someone else changed")
			})
		})
	}
}

func TestJoinedLogsDoubtByAVersionThatTheyDoNotTell(t *testing.T) {
	for name, edited := range map[string]bool{"a hand edit": true, "only the leader's write": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := pair{newShop(t), newShop(t)}
				p.leader.Add(events.Event{Type: events.LeadTaken, Leader: "one"})
				p.Add(standBy("one"))
				p.apply(front)
				p.observe()
				asked := time.Now()
				time.Sleep(time.Second)
				if edited {
					p.leader.Edit("web", byHand(edgelbclient.Rule{PathBeg: "/cart"}))
				}
				// The leader's log now begins after the moment, so the standby's answers.
				cut, err := journal.Cut(t.Context(), p.leader.Reader, p.leader.Apply(scene.NodePort("d", 30004)))
				must(t, err)
				_, err = p.leader.Compact(t.Context(), cut)
				must(t, err)
				time.Sleep(time.Second / 2)
				p.apply(scene.Ingress("front", "shop.example /cart c"))
				p.observe()
				p.leader.Add(events.Event{Type: events.DaemonStopped})

				logs, err := moment.Join(t.Context(), moment.Replica{Name: "one", Log: p.leader.Reader}, moment.Replica{Name: "two", Log: p.Reader})
				must(t, err)
				at, err := logs.Resolve(asked.Format(time.RFC3339Nano), time.Now())
				must(t, err)
				m, err := at.Moment()
				must(t, err)
				if x := p.ask(m, cart, Question{Asked: asked}); (x.Answers[0].Unsure != nil) != edited {
					t.Errorf("replica %s answers:\n%s", m.Replica, spelt(x))
				}
			})
		})
	}
}
