package preview

import (
	"fmt"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

func TestAMisspeltKeyMakesItsObjectInvalid(t *testing.T) {
	db := service("name: db, annotations: {%s: '9000'}", "selector: {app: db}, ports: [{port: 1}]")
	const set = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, annotations: {%s: 'true'}}}"
	for _, tt := range []struct {
		manifest, key string
		invalid       int
	}{
		{db, "edgesync.dcos.io/per-pod-port", 1},
		{db, "edgesync.dcos.io/perPodPorts", 1},
		{db, "edgesync.dcos.io/pod-ports", 1},
		{db, "edgesync.dcos.oi/per-pod-ports", 1},
		{db, "kubernetes.dcos.io/per-pod-ports", 1},
		{db, "edgesync.dcos.io/balance", 0},
		{db, "example.com/per-pod-ports", 0},
		{set, "edgesync.dcos.io/exposed", 1},
		{set, "edgesnyc.dcos.io/expose", 1},
		{set, "kubernetes.dcos.io/expose", 1},
		{set, "example.com/expose", 0},
	} {
		result, err := Validate(events.Settings{Cluster: "c", CompanionServices: true}, read(t, fmt.Sprintf(tt.manifest, tt.key)), time.Now())
		if err != nil {
			t.Fatal(err)
		}
		if len(result.Invalid) != tt.invalid || len(result.Checked) != tt.invalid {
			t.Errorf("with %s, %v are ours and %v invalid, want %d", tt.key, result.Checked, result.Invalid, tt.invalid)
		}
	}
}
