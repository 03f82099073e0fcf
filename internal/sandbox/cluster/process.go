package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	probeTimeout = 5 * time.Second
	pollInterval = 50 * time.Millisecond
	quotedLines  = 15
)

// process is a running server.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch starts cmd with its output appended to a log file, and returns once
// ready succeeds. Otherwise it leaves nothing running and quotes the log.
func launch(ctx context.Context, cmd *exec.Cmd, logPath string, ready func(context.Context) error) (*process, error) {
	name := filepath.Base(cmd.Path)
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", name, err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()

	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("run %s: %w", name, err)
	}
	if err := p.await(ctx, ready); err != nil {
		p.kill()
		return nil, fmt.Errorf("wait for %s: %w; its log ends:\n%s", name, err, tail(logPath))
	}
	return p, nil
}

// run starts the process and reaps it. Linux sends the parent-death signal
// when the thread that forked ends, not the process, so run keeps its thread
// to itself for as long as the child lives.
func (p *process) run(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // await reads the outcome from ProcessState
	}
}

func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		probeCtx, cancelProbe := context.WithTimeout(ctx, probeTimeout)
		err := ready(probeCtx)
		cancelProbe()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("%w (last probe: %w)", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

// kill ends the process and waits for it. Both servers survive a crash, and a
// polite stop would wait for every open watch.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.exited
}

func tail(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-quotedLines):], "\n")
}
