// Package e2e tests the edgesync binary as a whole: objects go into an API
// server or a folder, and requests come back through HAProxy.
//
// EDGESYNC_TEST_BINARY names a binary to test in place of a fresh build,
// EDGESYNC_TEST_POOLS a folder of further pool documents to join and leave,
// and EDGESYNC_TEST_SEED the seed of a random test to repeat.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
)

// binary is the path of the edgesync under test.
var binary string

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than cores can run at once. A
	// -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", strconv.Itoa(4*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	flag.Parse()
	if err := withBinary(func() { defer stopSharedClusters(); m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withBinary(run func()) (err error) {
	if given := os.Getenv("EDGESYNC_TEST_BINARY"); given != "" {
		if binary, err = filepath.Abs(given); err == nil {
			run()
		}
		return err
	}
	dir, err := os.MkdirTemp("", "edgesync-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "edgesync")
	if out, err := exec.Command("go", "build", "-race", "-o", binary, "../cmd/edgesync").CombinedOutput(); err != nil {
		return fmt.Errorf("build edgesync: %w\n%s", err, out)
	}
	run()
	return nil
}
