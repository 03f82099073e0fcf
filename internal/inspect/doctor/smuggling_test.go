package doctor

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestFrontendsWithoutTheSmugglingGuardsAreNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	put := func(lines []string) {
		doc := fmt.Appendf(nil, `{"name": "web", "haproxy": {
"frontends": [{"name": "public", "bindPort": 80, "protocol": "HTTP", "miscStrs": %s, "linkBackend": {"defaultBackend": "dev.k8s:shop:i:web:80"}}],
"backends": [{"name": "dev.k8s:shop:i:web:80", "protocol": "HTTP", "services": [{"endpoint": {"type": "ADDRESS", "address": "127.0.0.1", "port": 1}}]}]}}`,
			must(json.Marshal(lines)))
		if err := r.edgeLB.Put(doc); err != nil {
			t.Fatal(err)
		}
	}
	r.putPool("tcp", "")
	put(model.SmugglingGuards[1:])
	r.expect("smuggling", Warning, `frontend "public" of pool "web"`, model.SmugglingGuards[0])
	put(model.SmugglingGuards)
	r.expect("smuggling", OK, "2 pools")
}
