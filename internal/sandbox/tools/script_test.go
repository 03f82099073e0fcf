package tools

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The fakes append what they are asked for to $CALLS, and download nothing.
const (
	fakeMicromamba = `
while [ $# -gt 1 ]; do [ "$1" != --prefix ] || prefix=$2; shift; done
echo "conda $1" >>"$CALLS"
mkdir -p "$prefix/bin"
for p in kube-apiserver etcd kubectl helm weed golangci-lint; do
	printf '#!/bin/sh\necho Kubernetes v%s\n' "${1#*=}" >"$prefix/bin/$p"
	chmod +x "$prefix/bin/$p"
done`

	// Like Debian 12, this has no package named promtool.
	fakeAptGet  = `echo "apt $3" >>"$CALLS"; [ "$3" = prometheus ] && : >prometheus.deb`
	fakeDpkgDeb = `mkdir -p usr/bin && : >usr/bin/promtool && chmod +x usr/bin/promtool`

	// This setup-envtest has no bundle for old versions of Kubernetes.
	fakeGo = `
if [ "$1" = install ]; then
	for package; do package=${package##*/}; done
	echo "install $package" >>"$CALLS"
	program=${package%@*}
	mkdir -p "$GOBIN" && : >"$GOBIN/$program" && chmod +x "$GOBIN/$program"
	exit
fi
echo "envtest $4" >>"$CALLS"
[ "$3 $4 $5 $7 $8" = "use 1.34.x --bin-dir -p path" ] || exit 1
mkdir -p "$6/k8s/1.34.1"
for p in kube-apiserver etcd kubectl; do
	printf '#!/bin/sh\necho Kubernetes v1.34.1\n' >"$6/k8s/1.34.1/$p"
	chmod +x "$6/k8s/1.34.1/$p"
done
printf %s "$6/k8s/1.34.1"`
)

// scriptRun is what one run of scripts/tools.sh did.
type scriptRun struct {
	Calls     string // to the fakes
	Installed string // the links that work, HAProxy's aside
	Missing   string
	Exit      int
}

// barePath returns a folder with the given fakes, a fake HAProxy and nothing
// else that the script could mistake for a tool.
func barePath(t *testing.T, fakes map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"bash", "cat", "chmod", "dirname", "ln", "mkdir", "rm", "sort"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(dir, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	install(t, dir, "haproxy", "")
	for name, script := range fakes {
		install(t, dir, name, script)
	}
	return dir
}

func runScript(t *testing.T, dir, path, ci, mode string) scriptRun {
	t.Helper()
	calls := filepath.Join(t.TempDir(), "calls")
	cmd := exec.Command("../../../scripts/tools.sh", mode)
	cmd.Env = []string{"PATH=" + path, "EDGESYNC_TOOLS=" + dir, "CALLS=" + calls, "CI=" + ci}
	out, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	t.Logf("%s", out)

	var installed, missing []string
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "cannot get") {
			missing = append(missing, strings.TrimSpace(strings.TrimPrefix(line, "tools:")))
		}
	}
	for _, name := range []string{
		"k8s-1.17/kube-apiserver", "k8s-1.30/kube-apiserver", "k8s-1.34/kube-apiserver",
		"bin/etcd", "bin/kubectl", "bin/helm", "bin/old-helm", "bin/pebble", "bin/promtool", "bin/weed", "bin/golangci-lint",
	} {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			installed = append(installed, strings.TrimPrefix(strings.TrimSuffix(name, "/kube-apiserver"), "bin/"))
		}
	}
	called, _ := os.ReadFile(calls) // absent if nothing was called
	return scriptRun{
		Calls:     strings.ReplaceAll(strings.TrimSpace(string(called)), "\n", ", "),
		Installed: strings.Join(installed, " "),
		Missing:   strings.Join(missing, ", "),
		Exit:      cmd.ProcessState.ExitCode(),
	}
}

func TestScriptTakesEachToolFromTheFirstSourceThatHasIt(t *testing.T) {
	const all = "k8s-1.17 k8s-1.34 etcd kubectl helm old-helm pebble promtool weed golangci-lint"
	for _, tc := range []struct {
		name, mode, ci string
		onPath         map[string]string
		want           scriptRun
	}{{
		name: "PATH comes first, a server only for its own version", mode: "test",
		onPath: map[string]string{
			"micromamba": fakeMicromamba, "go": fakeGo, "kubectl": "", "helm": "", "pebble": "", "kube-apiserver": "echo Kubernetes v1.34.9",
			"etcd": "echo etcd Version: 3.10.0", "golangci-lint": "echo has version 2.12.2", "promtool": "echo promtool, version 3.5.0",
		},
		want: scriptRun{Calls: "conda kubernetes-server=1.17.5, conda kubernetes-helm=3.14.4, install pebble@v2.10.3, conda seaweedfs=4.18", Installed: all},
	}, {
		name: "micromamba and apt replace what is absent or too old", mode: "test",
		onPath: map[string]string{
			"micromamba": fakeMicromamba, "go": fakeGo, "kube-apiserver": "echo Kubernetes v1.30.2",
			"etcd": "echo etcd Version: 3.4.9", "golangci-lint": "echo has version 1.64.8",
			"apt-get": fakeAptGet, "dpkg-deb": fakeDpkgDeb,
		},
		want: scriptRun{Installed: all, Calls: "conda kubernetes-server=1.17.5, conda kubernetes-server=1.34.3, " +
			"conda etcd=3.4.16, conda kubernetes-client=1.34.3, conda kubernetes-helm=4.2.0, conda kubernetes-helm=3.14.4, " +
			"install pebble@v2.10.3, apt promtool, apt prometheus, conda seaweedfs=4.18, conda golangci-lint=2.12.2"},
	}, {
		name: "go steps in for a micromamba that fails", mode: "test",
		onPath: map[string]string{"micromamba": "exit 1", "go": fakeGo},
		want: scriptRun{
			Calls:     "envtest 1.17.x, envtest 1.34.x, install pebble@v2.10.3, install golangci-lint@v2.12.2",
			Installed: "k8s-1.34 etcd kubectl pebble golangci-lint",
			Missing: "warning: cannot get kube-apiserver 1.17, warning: cannot get Helm, warning: cannot get Helm 3.14.4, " +
				"warning: cannot get promtool, warning: cannot get SeaweedFS",
		},
	}, {
		name: "the demo fetches one server", mode: "demo",
		onPath: map[string]string{"go": fakeGo},
		want:   scriptRun{Calls: "envtest 1.34.x", Installed: "k8s-1.34 etcd kubectl", Missing: "warning: cannot get Helm"},
	}, {
		name: "the demo takes any server on PATH", mode: "demo",
		onPath: map[string]string{"micromamba": fakeMicromamba, "kubectl": "", "kube-apiserver": "echo Kubernetes v1.30.2"},
		want:   scriptRun{Calls: "conda etcd=3.4.16, conda kubernetes-helm=4.2.0", Installed: "k8s-1.30 etcd kubectl helm"},
	}, {
		name: "a missing tool is an error in CI", mode: "lint", ci: "true",
		want: scriptRun{Missing: "error: cannot get golangci-lint", Exit: 1},
	}, {
		name: "an unknown mode is refused", mode: "everything",
		want: scriptRun{Exit: 2},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			dir, path := filepath.Join(t.TempDir(), "my tools"), barePath(t, tc.onPath)
			if diff := cmp.Diff(tc.want, runScript(t, dir, path, tc.ci, tc.mode)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestScriptFetchesNothingTwiceEvenAfterAMove(t *testing.T) {
	root, path := t.TempDir(), barePath(t, map[string]string{"micromamba": fakeMicromamba, "go": fakeGo, "apt-get": fakeAptGet, "dpkg-deb": fakeDpkgDeb})
	before, after := filepath.Join(root, "before"), filepath.Join(root, "after")
	want := runScript(t, before, path, "true", "test")
	if want.Exit != 0 || want.Calls == "" {
		t.Fatalf("first run: %+v", want)
	}
	if err := os.Rename(before, after); err != nil {
		t.Fatal(err)
	}
	want.Calls = ""
	if diff := cmp.Diff(want, runScript(t, after, path, "true", "test")); diff != "" {
		t.Errorf("second run (-want +got):\n%s", diff)
	}
}
