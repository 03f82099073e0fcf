package standin

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A worker inherits its control socket and then its listeners.
const (
	controlFD       = 3
	firstListenerFD = 4
)

const (
	// patience bounds each wait for HAProxy. It is long for a busy machine's sake.
	patience = 30 * time.Second
	// checkGrace covers several checks of a server that is down.
	checkGrace = time.Second
)

// A worker is one HAProxy process, which serves one config all its life.
type worker struct {
	process *os.Process
	control string // host:port of its command socket
	exited  chan struct{}
	output  firstBytes // to be read once exited is closed
	err     error      // likewise
}

func absoluteBinary(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	path, err := exec.LookPath(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", fmt.Errorf("find HAProxy: %w", err)
	}
	return path, nil
}

// startWorker checks the config in dir, runs it, and returns once it is served.
func startWorker(ctx context.Context, binary, dir string, ip netip.Addr, listeners []*os.File) (*worker, error) {
	control, port, err := listenFile(ip, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = control.Close() }()
	run := func(mode string) (*worker, error) {
		cmd := exec.CommandContext(ctx, binary, mode, "-f", configFile)
		cmd.Dir = dir
		cmd.Env = []string{
			"MESOS_SANDBOX=" + dir, "SECRETS=" + secretsDir, "ENVFILE=" + envFileDir, "AUTOCERT=" + autoCertFile,
		}
		cmd.ExtraFiles = append([]*os.File{control}, listeners...)
		return spawn(cmd, fmt.Sprintf("%s:%d", ip, port))
	}

	check, err := run("-c")
	if err != nil {
		return nil, err
	}
	<-check.exited
	if check.err != nil {
		return nil, fmt.Errorf("HAProxy refuses the config: %s", check.complaint())
	}
	w, err := run("-db")
	if err != nil {
		return nil, err
	}
	// With the worker as the socket's only holder, a command waits until it is
	// ready, and fails if it dies.
	_ = control.Close()
	if _, err := w.ask(ctx, "show info"); err != nil {
		w.kill()
		return nil, fmt.Errorf("start HAProxy: %w: %s", err, w.complaint())
	}
	return w, nil
}

func spawn(cmd *exec.Cmd, control string) (*worker, error) {
	w := &worker{control: control, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &w.output, &w.output
	cmd.SysProcAttr = childAttributes()
	started := make(chan error)
	go func() {
		// The parent-death signal comes when the starting thread ends, not the
		// process. So keep this thread for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			w.err = cmd.Wait()
			close(w.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("run HAProxy: %w", err)
	}
	w.process = cmd.Process
	return w, nil
}

func (w *worker) complaint() string {
	var alerts []string
	for line := range strings.Lines(string(w.output)) {
		if strings.HasPrefix(line, "[ALERT]") {
			_, alert, _ := strings.Cut(line, " : ")
			alerts = append(alerts, strings.TrimSpace(alert))
		}
	}
	if len(alerts) == 0 {
		return fmt.Sprintf("%v: %s", w.err, w.output)
	}
	return strings.Join(alerts, "; ")
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const limit = 256 << 10
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}

func (w *worker) ask(ctx context.Context, command string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp4", w.control)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	if _, err := io.WriteString(conn, command+"\n"); err != nil {
		return nil, err
	}
	answer, err := io.ReadAll(conn)
	if err == nil && len(answer) == 0 {
		err = io.ErrUnexpectedEOF
	}
	return answer, err
}

// retire returns once the worker has stopped accepting. It goes on serving the
// connections that it has, and exits after the last.
func (w *worker) retire(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = w.process.Signal(syscall.SIGUSR1)
	for !w.gone() {
		if _, err := w.ask(ctx, "show info"); errors.Is(err, syscall.ECONNREFUSED) {
			return
		}
		if !pause(ctx, time.Millisecond) {
			w.kill()
		}
	}
}

func (w *worker) kill() {
	_ = w.process.Kill()
	<-w.exited
}

func (w *worker) gone() bool {
	select {
	case <-w.exited:
		return true
	default:
		return false
	}
}

// awaitChecks waits while HAProxy holds a server to be down whose port has
// opened since. It gives up quietly, as the check may be of another port.
func (w *worker) awaitChecks(ctx context.Context) error {
	deadline := time.Now().Add(checkGrace)
	for w.checksLag(ctx) && time.Now().Before(deadline) {
		if !pause(ctx, 20*time.Millisecond) {
			break
		}
	}
	return ctx.Err()
}

func (w *worker) checksLag(ctx context.Context) bool {
	const serversOnly = "show stat -1 4 -1"
	answer, err := w.ask(ctx, serversOnly)
	if err != nil {
		return false // a later change has replaced this worker
	}
	rows, err := csv.NewReader(bytes.NewReader(answer)).ReadAll()
	if err != nil || len(rows) == 0 {
		return false
	}
	status := slices.Index(rows[0], "status")
	check := slices.Index(rows[0], "check_status")
	addr := slices.Index(rows[0], "addr")
	if min(status, check, addr) < 0 {
		return false
	}
	for _, row := range rows[1:] {
		if !strings.HasPrefix(row[status], "DOWN") || !strings.HasSuffix(row[check], "L4CON") || !isLoopback(row[addr]) {
			continue
		}
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp4", row[addr]); err == nil {
			_ = conn.Close()
			return true
		}
	}
	return false
}
