package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

var sandboxBinary = sync.OnceValues(func() (string, error) {
	if !raceDetector() {
		return build("sandbox")
	}
	// The tests have compiled its packages this way already.
	path := filepath.Join(buildDir, "sandbox")
	return path, compile(path, "sandbox", "-race")
})

// demoRun is one run of "sandbox demo", with a temporary folder of its own.
type demoRun struct {
	*world.Process
	t   *testing.T
	tmp string
}

// startDemo hides every API server from the demo unless withCluster is set.
func startDemo(t *testing.T, withCluster bool, flags ...string) *demoRun {
	t.Helper()
	haproxy := toolstest.Require(t, tools.HAProxy)
	sandbox, err := sandboxBinary()
	if err != nil {
		t.Fatal(err)
	}
	// The path of t.TempDir is too long to have a socket below it.
	tmp, err := os.MkdirTemp("", "demo-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(tmp) })
	cmd := exec.Command(sandbox, append([]string{"demo", "--edgesync", binary, "--examples", "../examples", "--haproxy", haproxy}, flags...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp, "GORACE=atexit_sleep_ms=0")
	if withCluster {
		toolstest.RequireCluster(t, tools.NewKubernetes)
		toolstest.Require(t, tools.Kubectl)
		toolstest.Require(t, tools.Helm)
	} else {
		cmd.Env = append(cmd.Env, "EDGESYNC_TOOLS="+tmp, "PATH="+tmp)
	}
	p, err := world.Spawn(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("the demo printed:\n%s%s", p.Stdout(), p.Stderr())
		}
	})
	return &demoRun{p, t, tmp}
}

// The demo has many waits of its own.
const demoPatience = 3 * patience

// end waits for the demo to exit with a code, and to have left nothing behind.
func (d *demoRun) end(want int) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), demoPatience)
	defer cancel()
	if code, err := d.Wait(ctx); err != nil || code != want {
		d.t.Fatalf("the demo ended with code %d (%v), want %d", code, err, want)
	}
	if left, _ := filepath.Glob(filepath.Join(d.tmp, "*")); len(left) > 0 {
		d.t.Errorf("the demo left %q", left)
	}
	for _, m := range regexp.MustCompile(`as process (\d+)`).FindAllStringSubmatch(d.Stdout(), -1) {
		if _, err := os.Stat("/proc/" + m[1]); err == nil {
			d.t.Errorf("edgesync still runs as process %s", m[1])
		}
	}
}

func (d *demoRun) waitPrinted(text string) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), demoPatience)
	defer cancel()
	err := world.Await(ctx, func() error {
		select {
		case <-d.Exited():
			cancel()
		default:
		}
		if !strings.Contains(d.Stdout(), text) {
			return fmt.Errorf("the demo has not printed %q", text)
		}
		return nil
	})
	if err != nil {
		d.t.Fatal(err)
	}
}

func TestDemoExitsByItself(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		withCluster bool
		flags, want []string
	}{
		"with everything": {withCluster: true, want: []string{
			"kube-apiserver 1.34", "-> default/blog:80", "-> 503", "helm install",
			"GET https://chart-example.local/cards/7", "with the certificate for chart-example.local",
		}},
		"without an API server": {want: []string{"--manifests", "Left out", "-> default/blog:80", "-> 503"}},
		"without HAProxy":       {flags: []string{"--haproxy", "not-installed"}, want: []string{"install the package haproxy", ":blog:", "^/v2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := startDemo(t, c.withCluster, append(c.flags, "--exit")...)
			d.end(0)
			if want := append([]string{"in-step", "object.deleted", "/api in pool web: sent elsewhere", "Every check passed"}, c.want...); !containsAll(d.Stdout(), want...) {
				t.Errorf("the output lacks one of %q", want)
			}
		})
	}
}

func TestDemoFailsOnAWrongAnswer(t *testing.T) {
	t.Parallel()
	examples := t.TempDir()
	shop, err := os.ReadFile("../examples/shop.yaml")
	if err == nil {
		wrong := strings.Replace(string(shop), "{name: storefront, port: {number: 80}}", "{name: api, port: {name: http}}", 1)
		err = os.WriteFile(filepath.Join(examples, "shop.yaml"), []byte(strings.Replace(wrong, "annotations:", "annotations:\n    "+classAnnotation+": edgelb", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	d := startDemo(t, false, "--exit", "--examples", examples, "--timeout", "5s")
	d.end(1)
	if !strings.Contains(d.Stderr(), "request http://shop.example.com/: still wrong") {
		t.Error("the demo does not name the request")
	}
}

func TestDemoLinesWorkWhenPasted(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal("the lines need curl")
	} else if err != nil {
		t.Skip("the lines need curl")
	}
	for name, withCluster := range map[string]bool{"with a cluster": true, "with manifests": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := startDemo(t, withCluster)
			d.waitPrinted("Ctrl-C stops")
			_, lines, _ := strings.Cut(d.Stdout(), "another terminal\n")
			lines, _, _ = strings.Cut(lines, "\n\n")

			shell := exec.CommandContext(t.Context(), "sh", "-ec", lines)
			shell.Dir = t.TempDir()
			shell.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
			out, err := shell.CombinedOutput()
			want := []string{"default/api:8080 shop.example.com /v2/cart", "default/blog:80 blog.example.com /", "STATE", "write.settled", `"apiVersion"`}
			if err != nil || !containsAll(string(out), want...) {
				t.Errorf("the lines end with %v, want success and %q:\n%s", err, want, out)
			}

			pool := regexp.MustCompile(`http://(127[\d.]+:\d+)/`).FindStringSubmatch(lines)
			if pool == nil {
				t.Fatal("no line has the pool's address")
			}
			d.Signal(syscall.SIGINT)
			d.end(0)
			if conn, err := net.Dial("tcp", pool[1]); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("connecting to HAProxy after Ctrl-C gives %v, %v", conn, err)
			}
		})
	}
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	// With no examples, the tour waits for a first answer that never comes.
	d := startDemo(t, false, "--examples", t.TempDir())
	d.waitPrinted("Applying")
	d.Signal(syscall.SIGINT)
	d.end(130)
}
