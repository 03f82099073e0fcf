package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// Without -release, these tests pack the binary that the others use. Building
// nfpm, and edgesync again without the race detector, takes minutes.
var release = flag.Bool("release", false, `build and install the real release files, as "make dist-check" does`)

const checkout = ".."

// shell runs a script in a folder, and returns its output.
func shell(t *testing.T, dir, script string, variables ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), variables...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// dist builds the files of a release for this machine, and returns their folder.
func dist(t *testing.T, version string) string {
	t.Helper()
	dir := t.TempDir()
	variables := []string{"VERSION=" + version, "ARCHES=" + runtime.GOARCH, "DIST=" + dir}
	if !*release {
		variables = append(variables, "FORMATS=tar", "BINARY="+binary)
	}
	shell(t, checkout, "make dist", variables...)
	shell(t, dir, "sha256sum --check --strict SHA256SUMS")
	return dir
}

// doesTheMainJob starts a daemon with a command that ends in "run", in a folder
// outside the checkout, and requires that a manifest becomes a route.
func doesTheMainJob(t *testing.T, dir string, command []string, variables ...string) {
	t.Helper()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("shop", "edge", web))
	e.launchAs(func(cmd *exec.Cmd) {
		cmd.Dir, cmd.Path, cmd.Args = dir, command[0], append(command, cmd.Args[2:]...)
		cmd.Env = append(cmd.Env, variables...)
	})
	e.waitAnswer("edge", "http://shop.test/", web.label())
	e.stop()
}

func TestInstall(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the release files are for Linux")
	}
	t.Parallel()
	files := dist(t, "v1.0.0-rc.1")
	unpacked := t.TempDir()
	shell(t, unpacked, `tar -xzf "$FILES"/*.tar.gz`, "FILES="+files)
	tree := filepath.Join(unpacked, "edgesync_1.0.0-rc.1_linux_"+runtime.GOARCH)

	t.Run("tar", func(t *testing.T) {
		shell(t, tree, `gzip -t share/man/man1/edgesync.1.gz
			ls share/edgesync/monitoring/{alerts.yaml,dashboard.json} share/doc/edgesync/CHANGELOG.md
			for file in share/{zsh/*/_edgesync,fish/*/edgesync.fish,bash-completion/*/edgesync}; do grep -q __complete "$file"; done`)
		doesTheMainJob(t, unpacked, []string{tree + "/bin/edgesync", "run", "--config", tree + "/share/edgesync/config.yaml"})
	})
	t.Run("unit", func(t *testing.T) { checkUnit(t, tree) })
	t.Run("Marathon", func(t *testing.T) { checkMarathonApp(t, tree) })
	t.Run("Dockerfile", checkDockerfile)
	if os.Geteuid() == 0 || *release {
		t.Run("install.sh", func(t *testing.T) { checkInstallScript(t, tree) })
	}
	if !*release {
		return
	}

	later := dist(t, "v1.0.0")
	t.Run("deb", func(t *testing.T) { checkDeb(t, files, later) })
	t.Run("rpm", func(t *testing.T) { checkRPM(t, files, later) })
	t.Run("reproducible", func(t *testing.T) { shell(t, later, `diff SHA256SUMS "$AGAIN/SHA256SUMS"`, "AGAIN="+dist(t, "v1.0.0")) })
	t.Run("git URL", func(t *testing.T) {
		dir := t.TempDir()
		shell(t, checkout, `git clone --quiet "file://$PWD" "$TO/clone" && make -C "$TO/clone" build && mv "$TO/clone/bin/edgesync" "$TO" && rm -rf "$TO/clone"`, "TO="+dir)
		doesTheMainJob(t, dir, []string{dir + "/edgesync", "run"})
	})
}

func checkUnit(t *testing.T, tree string) {
	// It wants the program to exist, and only warns of a line that it cannot use.
	out := shell(t, t.TempDir(), `sed "s|^ExecStart=/usr/|ExecStart=$TREE/|" "$TREE/lib/systemd/system/edgesync.service" >edgesync.service
		"$ANALYZE" verify --man=no ./edgesync.service`, "TREE="+tree, "ANALYZE="+toolstest.Require(t, tools.SystemdAnalyze))
	if strings.Contains(out, "edgesync") {
		t.Errorf("systemd-analyze verify says:\n%s", out)
	}

	// systemd 219 drops the groups from the list, and then allows what is left.
	for line := range strings.Lines(shell(t, tree, "cat lib/systemd/system/edgesync.service")) {
		if strings.HasPrefix(line, "SystemCallFilter=") && !strings.HasPrefix(line, "SystemCallFilter=~") {
			t.Errorf("on CentOS 7 the daemon could make no system call under %s", line)
		}
	}
}
