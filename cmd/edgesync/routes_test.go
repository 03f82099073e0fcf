package main

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestRoutesShowsADenyListAsItWasWritten(t *testing.T) {
	dir := t.TempDir()
	d := diary.New(t, dir)
	d.Apply(scene.NodePort("a", 30001), scene.Ingress("front", "shop.example / a").Annotate("nginx.ingress.kubernetes.io/denylist-source-range", "192.0.2.7"))
	d.Sync()
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	for format, want := range map[string]string{"text": "  anywhere but 192.0.2.7/32  ", "csv": " 192.0.2.6/32 192.0.2.8/29 "} {
		if got := resultOf(t, "routes", "-o", format, "--data-dir", dir); !strings.Contains(got.Stdout, want) {
			t.Errorf("as %s, it lacks %q: %+v", format, want, got)
		}
	}
}
