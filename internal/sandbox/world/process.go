package world

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// Process is a child that, on Linux, cannot outlive us. Its methods are safe
// for concurrent use.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

// Spawn starts cmd and captures whichever of its outputs is not set.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.SysProcAttr = childAttributes()
	started := make(chan error)
	go func() {
		// The parent-death signal comes when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // the outcome is in ProcessState
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("run %s: %w", cmd.Path, err)
	}
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited is closed when the process has ended and its output is complete.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns the exit code, which is -1 after death by a signal.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for process %d to end: %w", p.PID(), context.Cause(ctx))
	}
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill is kill -9, and waits for the process to be gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM, and returns an error unless the process then exits with
// 0. If ctx ends first, it kills the process.
func (p *Process) Stop(ctx context.Context) error {
	defer p.Kill()
	p.Signal(syscall.SIGTERM)
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("after SIGTERM, process %d ended with %s", p.PID(), p.cmd.ProcessState)
	}
	return err
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
