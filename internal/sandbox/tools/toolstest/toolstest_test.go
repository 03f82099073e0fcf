package toolstest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// verdict records how a helper would have ended the test.
type verdict struct {
	testing.TB
	got string
}

func (v *verdict) Fatal(args ...any) { v.got += "fail: " + fmt.Sprint(args...) }
func (v *verdict) Skip(args ...any)  { v.got += "skip: " + fmt.Sprint(args...) }

func TestMissingProgramSkipsExceptInCI(t *testing.T) {
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "etcd"), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	t.Setenv("EDGESYNC_TOOLS", t.TempDir())

	etcd := func(t testing.TB) { Require(t, tools.Etcd) }
	kubectl := func(t testing.TB) { Require(t, tools.Kubectl) }
	cluster := func(t testing.TB) { RequireCluster(t, "1.17") }
	for _, tc := range []struct {
		name, ci string
		require  func(testing.TB)
		want     string
	}{
		{"an installed program lets the test go on", "true", etcd, ""},
		{"a missing program skips", "", kubectl, "skip: kubectl not found: run scripts/tools.sh"},
		{"a missing program fails in CI", "true", kubectl, "fail: kubectl not found: run scripts/tools.sh"},
		{"a missing server fails in CI", "true", cluster, "fail: kube-apiserver 1.17 not found: run scripts/tools.sh"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Setenv("CI", tc.ci)
			v := &verdict{TB: t}
			tc.require(v)
			if v.got != tc.want {
				t.Errorf("got %q, want %q", v.got, tc.want)
			}
		})
	}
}
