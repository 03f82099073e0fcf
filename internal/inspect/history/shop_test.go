package history

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// shop is a log with the Services a, b and c, on node ports 30001 to 30003.
type shop struct {
	*diary.Diary
	t *testing.T
}

func newShop(t *testing.T) shop {
	s := shop{diary.New(t, t.TempDir()), t}
	s.Apply(scene.NodePort("a", 30001), scene.NodePort("b", 30002), scene.NodePort("c", 30003))
	return s
}

var front = scene.Ingress("front", "shop.example /cart a")

// holds requires each part in the text, or its absence if it starts with "!".
func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if rest, absent := strings.CutPrefix(part, "!"); strings.Contains(text, rest) == absent {
			t.Errorf("%q does not hold for:\n%s", part, text)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
