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
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
)

// binary is the path of the edgesync under test, and buildDir is where this run
// builds its programs.
var binary, buildDir string

// daemonBinary is binary with the race detector, if these tests have it. Commands
// do without: they hardly run goroutines, and tests run them by the thousand.
var daemonBinary string

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than cores can run at once. A
	// -parallel on the command line is parsed later, and wins.
	err := flag.Set("test.parallel", strconv.Itoa(4*runtime.GOMAXPROCS(0)))
	if err == nil {
		err = runTests(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if buildDir, err = os.MkdirTemp("", "edgesync-e2e-"); err != nil {
		return err
	}
	defer os.RemoveAll(buildDir)
	if given := os.Getenv("EDGESYNC_TEST_BINARY"); given != "" {
		binary, err = filepath.Abs(given)
		daemonBinary = binary
	} else if binary, err = build("edgesync"); err == nil {
		daemonBinary, err = buildDaemon()
	}
	if err != nil {
		return err
	}
	defer stopSharedClusters()
	m.Run()
	return nil
}

// build compiles a command as a release does, and returns its path.
func build(command string) (string, error) {
	path := filepath.Join(buildDir, command)
	return path, compile(path, command)
}

func compile(path, command string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"../cmd/" + command})...)
	if !slices.Contains(flags, "-race") {
		cmd.Args, cmd.Env = slices.Insert(cmd.Args, 2, "-trimpath"), append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", command, err, out)
	}
	return nil
}

func buildDaemon() (string, error) {
	if !raceDetector() {
		return binary, nil
	}
	path := binary + "-race"
	return path, compile(path, "edgesync", "-race")
}

func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
