package manifest

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/events"
)

// FuzzYAMLMeansWhatKubectlReads holds a file against the JSON that kubectl's
// library makes of it.
func FuzzYAMLMeansWhatKubectlReads(f *testing.F) {
	f.Add(`apiVersion: v1
kind: Service
metadata: {name: db, annotations: {edgesync.dcos.io/split: "on", edgesync.dcos.io/balance: 2020-01-01}}
spec:
  type: LoadBalancer
  publishNotReadyAddresses: yes
  ports:
  - &p {name: a, port: 0x50, nodePort: 30_001}
  - {<<: *p, name: b, port: 010, nodePort: 3.0002e4}
`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ReadFrom("a.yaml", strings.NewReader(text))
		if err != nil || strings.Contains(text, "---") || strings.Contains(text, "\ufeff") || json.Valid([]byte(text)) {
			return
		}
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil || len(got) != 1 {
			return
		}
		if want, err := ReadFrom("a.yaml", strings.NewReader(string(asJSON))); err != nil || !reflect.DeepEqual(got, want) {
			show := func(objects []events.Object) []byte { text, _ := json.Marshal(objects); return text }
			t.Errorf("got %s; kubectl would send %s, which gives %s, %v", show(got), asJSON, show(want), err)
		}
	})
}
