package watch

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
)

func testManagers(t *testing.T, r *rig) {
	r.startWithWeb()
	services := r.server.Client().CoreV1().Services(r.namespace)
	step := func(manager string, kind types.PatchType, patch, logged, want string) {
		t.Helper()
		_, err := services.Patch(t.Context(), "shop", kind, []byte(patch), metav1.PatchOptions{FieldManager: manager})
		must(t, err)
		r.expect(logged + " Service/shop watch")
		if got := r.object(events.KindService, "shop").Manager; got != want {
			t.Errorf("%s sent %s, and the log names %q; want %q", manager, patch, got, want)
		}
	}
	const manifest = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"shop"},"spec":{"type":"LoadBalancer",` +
		`"ports":[{"port":80,"protocol":"TCP"}],"loadBalancerSourceRanges":[%q]}}`
	const annotation = `{"metadata":{"annotations":{"kubernetes.dcos.io/dklb-config":%s}}}`
	t.Cleanup(func() { must(t, services.Delete(context.Background(), "shop", metav1.DeleteOptions{})) })

	step("helm", types.ApplyPatchType, fmt.Sprintf(manifest, "10.0.0.0/8"), "added", "helm")
	step("helm", types.ApplyPatchType, fmt.Sprintf(manifest, "10.1.0.0/16"), "changed", "helm")
	step("remover", types.MergePatchType, `{"spec":{"loadBalancerSourceRanges":null}}`, "changed", "")
	step("annotator", types.MergePatchType, fmt.Sprintf(annotation, `"name: web"`), "changed", "annotator")
	step("remover", types.MergePatchType, fmt.Sprintf(annotation, "null"), "changed", "")
	step("porter", types.MergePatchType, `{"spec":{"ports":[{"port":81}]}}`, "changed", "porter")
}
