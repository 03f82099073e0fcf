package preview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

func TestAnAnnotationWithNoEffectDrawsAWarning(t *testing.T) {
	const spec = "selector: {app: app}, ports: [{name: http, port: 1}]"
	ranges := "name: app, annotations: {edgesync.dcos.io/allow-source-ranges: 10.0.0.0/8}"
	for _, tt := range []struct {
		files []string
		want  string
	}{
		{[]string{ingress("edgelb", "/", ""), service(ranges, spec)}, `on Service "app" has no effect`},
		{[]string{ingress("edgelb", "/", ""), service(ranges, "type: NodePort, "+spec)}, `on Service "app" has no effect`},
		{[]string{service("name: app, annotations: {edgesync.dcos.io/per-pod-ports: '9000', edgesync.dcos.io/split: 'app: {app: 1, next: 1}'}", spec)},
			"split has no effect"},
	} {
		result, err := Validate(events.Settings{Cluster: "c", CompanionServices: true}, read(t, tt.files...), time.Now())
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(result.Problems); !strings.Contains(got, tt.want) || len(result.Invalid) > 0 {
			t.Errorf("the problems are %s, want only a warning with %q", got, tt.want)
		}
	}
}
