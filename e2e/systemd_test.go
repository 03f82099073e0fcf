package e2e

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// launchAs is launch with a change to the command.
func (e *env) launchAs(change func(*exec.Cmd), flags ...string) {
	e.t.Helper()
	d, err := e.StartDaemonAs(change, flags...)
	if err != nil {
		e.t.Fatal(err)
	}
	e.daemon = d
}

// launchAsService starts a daemon as systemd does. The function that it returns
// waits for a line of sd_notify that begins with each text in turn.
func (e *env) launchAsService(flags ...string) (hear func(lines ...string)) {
	e.t.Helper()
	socket, err := net.ListenPacket("unixgram", e.Path("notify"))
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(func() { socket.Close() })
	e.launchAs(func(cmd *exec.Cmd) {
		cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+e.Path("notify"), "WATCHDOG_USEC=400000")
	}, flags...)
	return func(lines ...string) {
		e.t.Helper()
		_ = socket.SetDeadline(time.Now().Add(patience))
		for message := make([]byte, 4096); len(lines) > 0; {
			n, _, err := socket.ReadFrom(message)
			if err != nil {
				e.t.Fatalf("wait for %q: %v", lines[0], err)
			}
			for line := range strings.Lines(string(message[:n])) {
				if len(lines) > 0 && strings.HasPrefix(line, lines[0]) {
					lines = lines[1:]
				}
			}
		}
	}
}

func TestSystemdHearsOfEachStage(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	hear := e.launchAsService("--dry-run")
	hear("READY=1", "STATUS=ready, not writing: this is a dry run", "WATCHDOG=1")
	e.daemon.Signal(os.Interrupt)
	hear("STOPPING=1")
}

func TestSystemdIsNotKeptWaitingByOthersOutages(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.EdgeLB.SetOutage(true)
	// The stand-in's port is ours, and no API server is there.
	e.writeFile("kubeconfig", kubeconfigFor(e.EdgeLB.URL(), "", ""))
	hear := e.launchAsService("--kubeconfig", e.Path("kubeconfig"))
	hear("READY=1", "STATUS=not ready: get namespace kube-system", "WATCHDOG=1", "WATCHDOG=1", "WATCHDOG=1")
}

func TestSystemdTellsAStandbyFromTheLeader(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	e.apply(web, site("shop", "edge", web))
	e.run("--pod-name=first")
	e.waitPools("edge")
	first := e.daemon
	hear := e.launchAsService("--pod-name=second", "--data-dir", e.Path("second"))
	hear("READY=1", `STATUS=ready, not writing: "first" leads`, "WATCHDOG=1")
	e.must(first.Stop)
	hear("STATUS=ready, writing")
}
