package world

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/sandbox/dcos"
)

// Daemon is one run of "edgesync run".
type Daemon struct {
	*Process
	// LogPath is the file that has its output.
	LogPath string
}

// StartDaemon starts edgesync on the World and does not wait for it. The given
// flags come after the World's own, so they win. It refuses one that would
// point the daemon away from loopback.
func (w *World) StartDaemon(flags ...string) (*Daemon, error) {
	return w.StartDaemonAs(func(*exec.Cmd) {}, flags...)
}

// StartDaemonAs is StartDaemon with a change to the command, such as another
// program or further variables. The change has to keep the flags.
func (w *World) StartDaemonAs(change func(*exec.Cmd), flags ...string) (*Daemon, error) {
	args := slices.Concat([]string{"run"}, w.daemonFlags(flags), flags)
	if err := checkLoopback(args); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	log, err := os.Create(w.Path(fmt.Sprintf("edgesync-%d.log", len(w.daemons)+1)))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := w.command(args)
	change(cmd)
	cmd.Stdout, cmd.Stderr = log, log
	p, err := Spawn(cmd)
	if err != nil {
		return nil, err
	}
	d := &Daemon{Process: p, LogPath: log.Name()}
	w.daemons = append(w.daemons, d)
	return d, nil
}

// Daemons returns every daemon that was started, oldest first.
func (w *World) Daemons() []*Daemon {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.daemons)
}

func (w *World) daemonFlags(given []string) []string {
	edgeLB := w.EdgeLB.URL()
	flags := []string{
		"--kubernetes-cluster-framework-name", w.opts.Framework,
		"--data-dir", w.DataDir(), "--listen", "127.0.0.1:0", "--log-format", "json",
	}
	switch {
	case len(flagValues(given, "--kubeconfig"))+len(flagValues(given, "--manifests")) > 0:
	case w.Cluster != nil:
		flags = append(flags, "--kubeconfig", w.Cluster.Kubeconfig())
	default:
		flags = append(flags, "--manifests", w.Manifests())
	}
	if w.DCOS == nil {
		// Nothing should call it, but the default is a real name.
		flags = append(flags, "--dcos-url", edgeLB)
	} else {
		flags = append(flags, "--dcos-url", w.DCOS.URL(),
			"--dcos-ca-file", w.Path(caFile), "--service-account-file", w.Path(accountFile))
	}
	if w.opts.AdminRouter {
		edgeLB = w.DCOS.URL()
		flags = append(flags, "--edgelb-path", dcos.EdgeLBPath)
	}
	scheme, host, _ := strings.Cut(edgeLB, "://")
	return append(flags, "--edgelb-scheme", scheme, "--edgelb-host", host)
}

func flagValues(args []string, flag string) []string {
	var values []string
	for i, arg := range args {
		if value, joined := strings.CutPrefix(arg, flag+"="); joined {
			values = append(values, value)
		} else if arg == flag && i+1 < len(args) {
			values = append(values, args[i+1])
		}
	}
	return values
}

func checkLoopback(args []string) error {
	for _, flag := range []string{"--edgelb-host", "--dcos-url", "--listen"} {
		for _, value := range flagValues(args, flag) {
			host := value
			if u, err := url.Parse(value); err == nil && u.Host != "" {
				host = u.Host
			}
			if addr, err := netip.ParseAddrPort(host); err != nil || !addr.Addr().IsLoopback() {
				return fmt.Errorf("%s %q is not a loopback address with a port", flag, value)
			}
		}
	}
	return nil
}

// command passes on only variables that cannot configure edgesync, give it
// credentials or send it through a proxy.
func (w *World) command(args []string) *exec.Cmd {
	program := w.opts.Binary
	if len(args) > 0 && args[0] == "run" {
		program = cmp.Or(w.opts.DaemonBinary, program)
	}
	cmd := exec.Command(program, args...)
	// By default, a binary with the race detector idles a second at its end.
	cmd.Env = []string{"HOME=" + w.dir, "GORACE=atexit_sleep_ms=0"}
	for _, name := range []string{"PATH", "TMPDIR", "TZ", "GOCOVERDIR"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, w.Env...)
	return cmd
}

// StartCommand starts a command of edgesync with just these arguments. The
// caller has to end it. The daemon is started with StartDaemon instead.
func (w *World) StartCommand(args ...string) (*Process, error) { return w.startCommand("", args) }

func (w *World) startCommand(program string, args []string) (*Process, error) {
	if len(args) > 0 && args[0] == "run" {
		return nil, errors.New(`"run" needs the flags that keep it on loopback: use StartDaemon`)
	}
	if err := checkLoopback(args); err != nil {
		return nil, err
	}
	cmd := w.command(args)
	cmd.Path = cmp.Or(program, cmd.Path)
	return Spawn(cmd)
}

// Output is what a command left behind.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Command is StartCommand and a wait for the end. A non-zero exit is no error.
func (w *World) Command(ctx context.Context, args ...string) (Output, error) {
	return w.CommandAs(ctx, "", args...)
}

// CommandAs is Command with another build of edgesync, unless program is "".
func (w *World) CommandAs(ctx context.Context, program string, args ...string) (Output, error) {
	p, err := w.startCommand(program, args)
	if err != nil {
		return Output{}, err
	}
	defer p.Kill()
	code, err := p.Wait(ctx)
	return Output{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: code}, err
}

// Logs returns the daemon's output so far.
func (d *Daemon) Logs() string {
	text, err := os.ReadFile(d.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// URL returns the base of the daemon's HTTP server, once that listens.
func (d *Daemon) URL() (string, error) { return d.ListenerURL("status") }

// ListenerURL is URL for the listener of that name in the daemon's log.
func (d *Daemon) ListenerURL(name string) (string, error) {
	for line := range strings.Lines(d.Logs()) {
		var entry struct{ Message, Name, Address string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Message == "listening" && entry.Name == name {
			return "http://" + entry.Address, nil
		}
	}
	return "", errors.New("edgesync does not listen yet")
}

// Get asks the daemon's HTTP server for a path such as "/readyz".
func (d *Daemon) Get(ctx context.Context, path string) (status int, body string, err error) {
	base, err := d.URL()
	if err != nil {
		return 0, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
	if err != nil {
		return 0, "", err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

// WaitReady waits for 200 from /readyz, and gives up if the daemon ends.
func (d *Daemon) WaitReady(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return Await(ctx, func() error {
		select {
		case <-d.exited:
			cancel(fmt.Errorf("edgesync ended with %s:\n%s", d.cmd.ProcessState, d.Logs()))
		default:
		}
		status, body, err := d.Get(ctx, "/readyz")
		if err == nil && status != http.StatusOK {
			return fmt.Errorf("/readyz answers %d %q", status, body)
		}
		return err
	})
}
