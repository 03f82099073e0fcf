package watch

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

func withSplit(object events.Object, split string) events.Object {
	annotations := map[string]string{annotation.SplitKey: split}
	maps.Copy(annotations, object.Annotations)
	object.Annotations = annotations
	return object
}

func TestCanariesOfOurObjectsAreSelected(t *testing.T) {
	all := []events.Object{
		withSplit(ingress("ours", "edgelb", "", "web", ""), "{web: {web-next: 1}, unnamed: {idle: 1}}"),
		withSplit(ingress("theirs", "nginx", "", "web", ""), "web: {idle: 1}"),
		withSplit(service("db", "LoadBalancer", "TCP", 1), "db: {db: 1, db-next: 0}"),
	}
	for i, name := range []string{"web", "web-next", "db-next", "idle"} {
		all = append(all, service(name, "NodePort", "TCP", 2+i))
	}
	var got []string
	for _, object := range Select(all, events.Scope{}, events.Ref{}, nil) {
		got = append(got, object.Name)
	}
	if diff := cmp.Diff([]string{"db", "db-next", "web", "web-next", "ours"}, got); diff != "" {
		t.Errorf("selection (-want +got):\n%s", diff)
	}
}
