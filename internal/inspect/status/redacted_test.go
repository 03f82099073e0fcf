package status

import (
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func withToken(token string) scene.Object {
	return scene.Ingress("shop", "shop.example / a").Annotate("edgesync.dcos.io/health-check-path", "/health?token="+token)
}

func (s shop) poolIs(want PoolState) {
	s.t.Helper()
	st, err := Of(s.now(), time.Now(), "web")
	must(s.t, err)
	if got := st.Pools[0].State; got != want {
		s.t.Errorf("the pool is %s, want %s", got, want)
	}
}

func TestValueThatTheLogRedactsIsNoPendingChange(t *testing.T) {
	for name, o := range map[string]scene.Object{
		"in a health check": withToken("abc"),
		"with an ampersand": withToken("abc&deep=1"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			s.Apply(o)
			s.Sync()
			s.checked(events.InSync)
			s.isAt(o, InSync)
			s.poolIs(InStep)

			s.Apply(scene.Ingress("blog", "blog.example / b"))
			s.isAt(o, InSync)
			s.Sync()
			s.isAt(o, InSync)

			s.Apply(withToken("def"))
			s.isAt(o, Waiting)
			s.poolIs(Pending)
		})
	}
}

func TestPinnedPoolWithARedactedValueIsInStep(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(withToken("abc"))
	s.Sync()
	s.Decide(events.Decision{Verb: events.Rollback, Pool: "web", By: "root", Pin: s.Pin("web")})
	s.Apply(withToken("def")) // now only Edge-LB has the pinned value
	s.Sync()
	s.poolIs(InStep)
}
