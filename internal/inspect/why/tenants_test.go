package why

import (
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestWhyExplainsAClaimOnAnotherNamespacesHost(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(front, scene.NodePort("other/a", 30011))
	s.Sync()
	s.Apply(scene.Ingress("other/rival", "shop.example /cart/pay a", "- /x a"), scene.Ingress("other/rest", "rest.example / a").Default("a"))
	s.Sync()
	s.expect(cart+"/pay", "goes to Service/ns/a", `conflict: host "shop.example" is not served`, `namespace "ns" has`, "share-hosts")
	s.expect("shop.example/x", "!goes to Service/other/a", "conflict: the host is another namespace's")
}
