package checker_test

import (
	"cmp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

var (
	one  = pool("one /api")
	both = pool("two /api/v1", "one /api")
)

// judge plays a history from a pool that is in step, and returns the first rule
// that it breaks on the way or at its end.
func judge(t *testing.T, play func(*history)) (v *checker.Violation) {
	synctest.Test(t, func(*testing.T) {
		h := newHistory()
		h.find(pool())
		h.write(one)
		play(h)
		v = cmp.Or(h.Violation(), h.Pinned(), h.Settled())
	})
	return v
}

func TestRightHistoriesPass(t *testing.T) {
	for name, play := range map[string]func(*history){
		"a pool in step":        func(h *history) { h.Holds(1, h.records, map[string]string{"Ingress": "2"}) },
		"a longer path first":   func(h *history) { h.apply(ingress("two", "/api/v1")); h.write(both) },
		"a removal":             func(h *history) { h.remove(ingress("one", "")); h.write(pool()) },
		"an orphan that stays":  func(h *history) { h.find(both) },
		"an orphan that yields": func(h *history) { h.find(pool("old /api")); h.write(one) },
		"a rollback and a resume": func(h *history) {
			h.pin(pool("one /old"))
			h.write(pool("one /old"))
			h.log("operator.decided", `,"decision":{"verb":"resume","pool":"edge"}`)
			h.write(one)
		},
		"a Service": func(h *history) {
			h.apply(database("db", 30002))
			h.write(withFrontend(one, "db:5432", 5432, "TCP", 30002))
		},
		"a write that is repeated for want of an answer": func(h *history) {
			h.apply(ingress("two", "/api/v1"))
			h.intend(both)
			h.Sends("edge", []byte(both)).Stored([]byte(both), false)
			h.live = both
			h.settle("applied", both)
			h.write(both)
		},
	} {
		t.Run(name, func(t *testing.T) {
			if v := judge(t, play); v != nil {
				t.Error(v)
			}
		})
	}
}

func TestEachCheckCanFail(t *testing.T) {
	paused := func() *checker.Object { return ingress("one", "/other", checker.PausedKey, "true") }
	for _, test := range []struct {
		rule checker.Rule
		says string
		play func(*history)
	}{
		{checker.LogFirst, "with no intent", func(h *history) { h.Sends("edge", []byte(both)) }},
		{checker.LogFirst, "otherwise than intent", func(h *history) { h.intend(pool()); h.Sends("edge", []byte(both)) }},
		{checker.LogFirst, "which comes after it", func(h *history) {
			h.log("write.intended", `,"intent":{"basis":99}`)
			h.Sends("edge", nil)
		}},
		{checker.LogFirst, "its log does not have", func(h *history) { h.write(both) }},
		{checker.LogFirst, "its log does not tell of", func(h *history) { h.Uploads("pools/edge/tls") }},
		{checker.LogFirst, "was acted on", func(h *history) { h.Holds(1, h.records[:3], nil) }},
		{checker.LogFirst, "the cursor is at 3", func(h *history) {
			h.change(paused().Ref, paused())
			h.Holds(1, h.records, map[string]string{"Ingress": "3"})
		}},

		{checker.PureFold, "a replay gives", func(h *history) {
			h.Folds("the daemon", 3, map[string]string{"edge": "a"})
			h.Folds("a replay", 3, map[string]string{"edge": "b"})
		}},
		{checker.PureFold, "does not ask for", func(h *history) { h.write(with(one, ":web:", ":api:")) }},
		{checker.PureFold, "does not give it", func(h *history) { h.write(with(one, "30001", "30009")) }},
		{checker.PureFold, "than the daemon before it", func(h *history) { h.Succeeds(); h.write(pool("one /other")) }},

		{checker.FreshView, "has not listed", func(h *history) { h.LostWatch(); time.Sleep(time.Second); h.write(pool()) }},
		{checker.FreshView, "calls the view stale", func(h *history) { h.log("view.lost", ""); h.write(pool()) }},
		{checker.FreshView, "which it never was", func(h *history) { h.log("object.deleted", `,"object":%s`, text(paused())) }},
		{checker.FreshView, "before the view was lost", func(h *history) { h.change(paused().Ref, paused()); h.LostWatch(); h.sync() }},

		{checker.UnmanagedUntouched, "without having just read", func(h *history) {
			h.intend(pool())
			time.Sleep(time.Second)
			h.Sends("edge", []byte(pool()))
		}},
		{checker.UnmanagedUntouched, "other.test", func(h *history) { h.write(with(one, "legacy.test", "other.test")) }},
		{checker.UnmanagedUntouched, `"later":1.5,`, func(h *history) { h.write(with(one, "1.50", "1.5")) }},
		{checker.UnmanagedUntouched, "becomes [backend", func(h *history) {
			h.find(with(one, `{"name":"legacy"}`, `{"name":"legacy"},{"name":"b"}`))
			h.write(with(one, `{"name":"legacy"}`, `{"name":"b"},{"name":"legacy"}`))
		}},
		{checker.UnmanagedUntouched, "did not create", func(h *history) { h.find(`{"name":"edge"}`); h.write("") }},

		{checker.RemovalNeedsEvidence, "never knew", func(h *history) { h.find(both); h.write(one) }},
		{checker.RemovalNeedsEvidence, "never knew Ingress/ns/two", func(h *history) { h.find(both); h.backOut(pool()) }},
		{checker.RemovalNeedsEvidence, "is retained", func(h *history) {
			h.apply(ingress("one", "/api", checker.RetainKey, "retain"))
			h.remove(paused())
			h.write(pool())
		}},
		{checker.RemovalNeedsEvidence, "is held", func(h *history) {
			h.remove(paused())
			h.log("removals.held", `,"owners":[%s]`, text(paused().Ref))
			h.write(pool())
		}},

		{checker.BadObjectAlone, "removes", func(h *history) { h.apply(ingress("one", "/a b")); h.write(pool()) }},
		{checker.BadObjectAlone, "changes", func(h *history) { h.apply(paused()); h.write(pool("one /api", "one /other")) }},
		{checker.BadObjectAlone, "never had", func(h *history) { h.backOut(pool("one /other")) }},
		{checker.BadObjectAlone, "never gets the Event", func(h *history) { h.apply(paused()) }},
		{checker.BadObjectAlone, "never ends", func(h *history) {
			going := ingress("two", "/")
			going.Terminating = true
			h.apply(going)
		}},
		{checker.BadObjectAlone, "no pool has ever refused", func(h *history) { h.log("owner.tainted", `,"object":%s`, text(paused())) }},
		{checker.BadObjectAlone, "from loading", func(h *history) {
			bad := ingress("one", "/api")
			bad.Ingress.Rules[0].Host = checker.RefusedByHAProxy + ".test"
			h.apply(bad)
			h.write(with(one, "^a[", "^"+checker.RefusedByHAProxy+"["))
			h.log("rollout.checked", `,"rollout":{"state":"tainted"}`)
		}},

		{checker.TextStaysText, "one plain word", func(h *history) { h.write(pool("one /a }")) }},
		{checker.TextStaysText, "not one line", func(h *history) {
			h.write(with(one, `"services"`, `"miscStrs":["a\nb # edgesync c:ns:one:Ingress"],"services"`))
		}},
		{checker.TextStaysText, "a line has", func(h *history) { h.Shows("a line", "\x1b[2J") }},
		{checker.TextStaysText, "an Event has", func(h *history) { h.Event("one", "Reason", "a\nb") }},
		{checker.TextStaysText, "record 8 has", func(h *history) { h.log("view.lost", `,"reason":"%s"`, "\u202e") }},

		{checker.NoNeedlessWrite, "as it was", func(h *history) { h.write(one) }},
		{checker.NoNeedlessWrite, "relaunches", func(h *history) { h.send(pool(), true) }},

		{checker.NoSecrets, "record 8", func(h *history) { h.log("view.lost", `,"reason":%q`, secret) }},
		{checker.NoSecrets, "a file", func(h *history) { h.Keeps("a file", []byte("\x00"+secret)) }},

		{checker.PastUnchanged, "after record 7", func(h *history) { h.Logged([]byte(`{"seq":9}`)) }},
		{checker.PastUnchanged, "is now", func(h *history) {
			h.records[0] = []byte(`{"seq":1}`)
			h.Holds(1, h.records, nil)
		}},
		{checker.PastUnchanged, "from beyond", func(h *history) { h.log("pool.observed", `,"live":{"document":{"base":1,"pieces":[{"len":9}]}}`) }},
		{checker.PastUnchanged, "is not settled", func(h *history) { h.intend(both); h.intend(both) }},
		{checker.PastUnchanged, "which is not open", func(h *history) { h.settle("applied", one) }},
		{checker.PastUnchanged, "acknowledged", func(h *history) { h.send(pool(), false); h.settle("not-applied", one) }},
		{checker.PastUnchanged, "never took effect", func(h *history) { h.intend(both); h.settle("applied", both) }},
		{checker.PastUnchanged, "as it never was", func(h *history) { h.log("pool.observed", `,"live":{"document":%s}`, document(both)) }},
		{checker.PastUnchanged, "writes over a version", func(h *history) { h.live = both; h.write(pool()) }},
		{checker.PastUnchanged, "never settled", func(h *history) { h.intend(both) }},
		{checker.PastUnchanged, "lacks the present version", func(h *history) { h.PoolIs("edge", []byte(both)) }},

		{checker.GuardNeverDropped, "without the login", func(h *history) {
			h.apply(ingress("two", "/api/v1", checker.LoginKey, "https://sso.test"))
			h.write(both)
		}},

		{checker.Routing, `a.test/api/v1 to "c:ns:one`, func(h *history) { h.apply(ingress("two", "/api/v1")); h.write(pool("one /api", "two /api/v1")) }},
		{checker.Routing, `a.test/api to "c:ns:two`, func(h *history) { h.apply(ingress("two", "/api")); h.write(pool("two /api")) }},
		{checker.Routing, `a.test/api to "c:ns:old`, func(h *history) { h.find(pool("old /api", "one /api")) }},
		{checker.Routing, "a.test/api1", func(h *history) { h.write(with(one, "(/|$)", "")) }},
		{checker.Routing, "but its Service has 30002", func(h *history) { h.apply(service("web", "NodePort", 30002)) }},
		{checker.Routing, "that of Service/ns/stranger", func(h *history) {
			h.apply(paused())
			h.apply(service("web", "NodePort", 30002))
			h.apply(service("stranger", "NodePort", 30001))
		}},
		{checker.Routing, "does not ask for", func(h *history) { h.remove(paused()) }},
		{checker.Routing, "its pinned revision has", func(h *history) { h.pin(both) }},
		{checker.Routing, "its pinned revision lacks", func(h *history) { h.pin(one); h.apply(ingress("two", "/api/v1")); h.write(both); h.find(one) }},
		{checker.Routing, "and not to 30009", func(h *history) { h.pin(one); h.apply(service("web", "NodePort", 30009)) }},
		{checker.Routing, "which it never had", func(h *history) {
			h.log("operator.decided", `,"decision":{"verb":"rollback","pool":"edge","pin":{"revision":"r2"}}`)
		}},
		{checker.Routing, "empty frontend", func(h *history) {
			h.apply(ingress("two", "/"))
			h.remove(ingress("two", "/"))
			h.write(withFrontend(one, "two:http", 81, "HTTP", 0))
		}},
		{checker.Routing, "no frontend on port 5432", func(h *history) { h.apply(database("db", 30002)) }},
		{checker.Routing, "not with Service/ns/old", func(h *history) {
			h.apply(database("old", 30002))
			h.apply(database("db", 30003))
			h.write(withFrontend(one, "db:5432", 5432, "TCP", 30003))
		}},
		{checker.Routing, "Service/ns/db has 30002", func(h *history) {
			h.apply(database("db", 30002))
			h.find(withFrontend(one, "db:5432", 5432, "TCP", 30009))
		}},
		{checker.Routing, "present certificate", func(h *history) {
			pair, secure := object("Secret", "tls"), ingress("one", "/api")
			pair.Certificate, secure.Ingress.Rules, secure.Ingress.TLS = "PEM", nil, []checker.TLS{{Secret: "tls"}}
			h.change(pair.Ref, pair)
			h.apply(secure)
			h.write(withFrontend(pool(), "one:https", 443, "HTTPS", 0))
		}},

		{checker.OneWriter, `held by "second"`, func(h *history) { h.LeaseIs("second"); h.write(pool()) }},
	} {
		t.Run(test.rule.String()+" "+test.says, func(t *testing.T) {
			if v := judge(t, test.play); v == nil || v.Rule != test.rule || !strings.Contains(v.Text, test.says) {
				t.Errorf("got %v", v)
			}
		})
	}
}
