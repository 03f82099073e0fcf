// Package toolstest lets a test require an outside program. Without the
// program the test is skipped with the command to run, except under CI=true,
// where it fails: a skip there would pass for a success.
package toolstest

import (
	"os"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// Require returns the path of a program, or ends the test.
func Require(t testing.TB, p tools.Program) string {
	t.Helper()
	path, err := tools.Find(p)
	endIfMissing(t, err)
	return path
}

// RequireCluster ends the test unless etcd and a kube-apiserver of the given
// version are installed. The empty version stands for any.
func RequireCluster(t testing.TB, version string) {
	t.Helper()
	Require(t, tools.Etcd)
	_, err := tools.FindAPIServer(version)
	endIfMissing(t, err)
}

func endIfMissing(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case os.Getenv("CI") == "true":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
}
