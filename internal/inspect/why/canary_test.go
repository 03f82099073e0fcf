package why

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/status"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestACanaryIsShownAndNamedAsTheCause(t *testing.T) {
	s := newShop(t)
	const url = "http://h.test/x"
	next := scene.Ingress("next", "h.test /x b")
	wantStage := func(want status.Stage, exists bool) {
		t.Helper()
		v, err := status.Progress(s.now(), next.Ref, exists, true)
		if err != nil || v.Stage != want {
			t.Errorf("the verdict is %+v, %v; want %s", v, err, want)
		}
	}
	sync := func() {
		s.Sync()
		s.Check("web", events.InSync, "")
	}
	s.Apply(next.Canary("weight", "20", "by-header", "X-Next"))
	wantStage(status.Stuck, true)
	s.expect(url, "no main Ingress in its namespace")
	s.Apply(scene.Ingress("shop", "h.test / a", "h.test /x a"))
	sync()
	s.expect(url, `Service/ns/a (80%) and Service/ns/b (20%), or to Service/ns/b if header X-Next is "always"`,
		"canary: Ingress/ns/next", "!cannot tell", "!lost: Ingress/ns/next", "!h.test /x to a")
	s.expect("http://h.test/", "!canary")

	s.Apply(next.Canary("weight", "20", "by-cookie", "next"))
	wantStage(status.Waiting, true)
	sync()
	wantStage(status.InSync, true)
	s.expect(url, "if cookie next", "cause: Ingress/ns/next changed")
	if text := s.history(history.Query{Pool: "web"}); !strings.Contains(text, "Ingress/ns/next changed") {
		t.Errorf("the history is:\n%s", text)
	}

	s.Apply(next.Canary("weight", "most"))
	sync()
	s.expect(url, "lost: Ingress/ns/next", "cannot be a weight")
	if verdicts, err := status.PoolProgress(s.now(), "web", true); err != nil || verdicts[0].Object != next.Ref || verdicts[0].Stage != status.Stuck {
		t.Errorf("the pool's verdicts are %+v, %v", verdicts, err)
	}

	s.Apply(next.Canary("weight", "50"))
	sync()
	s.Delete(next)
	wantStage(status.Waiting, false)
	sync()
	wantStage(status.Removed, false)
	s.expect(url, "cause: Ingress/ns/next deleted")
}
