package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestPinFollowsItsServicesPorts(t *testing.T) {
	s := newStage(t)
	s.sync(local(services[0], 32001), local(services[1], 32002), splitShop("a: {a: 1, b: 1}"))
	old := s.Pool("web")
	s.sync(scene.Ingress("shop", "h.test / c"), local(scene.NodePort("a", 30002), 32011), local(scene.NodePort("b", 30001), 32012))
	rollBack(t, s.Scene, old)
	s.wantServers(shopBackend, "30002 port 32011 inter 1s fall 2 weight 1", "30001 port 32012 inter 1s fall 2 weight 1")

	s.sync(scene.NodePort("a", 30021))
	s.wantServers(shopBackend, "30021 weight 1", "30001 weight 1")

	s.remove(services[1])
	if findings := s.State.Findings("web"); len(findings) == 0 || !strings.Contains(findings[0].Message, "reaches nothing until Service/ns/b") {
		t.Errorf("the findings are %v", findings)
	}
	s.sync(scene.NodePort("a", 30002))
	s.wantServers(shopBackend, "30002 weight 1")
}
