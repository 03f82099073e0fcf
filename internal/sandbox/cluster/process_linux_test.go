package cluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// parentDirVariable turns a copy of this test binary into the parent that
// TestServersDieWithAKilledParent kills.
const parentDirVariable = "CLUSTER_TEST_PARENT_DIR"

func TestServersDieWithAKilledParent(t *testing.T) {
	if dir := os.Getenv(parentDirVariable); dir != "" {
		c, err := Start(t.Context(), Options{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Stop()
		fmt.Println(c.etcd.cmd.Process.Pid, c.apiServer.cmd.Process.Pid)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	toolstest.RequireCluster(t, "")
	t.Parallel()

	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentDirVariable+"="+dir)
	if _, err := parent.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stdout, err := parent.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	out := bufio.NewReader(stdout)
	line, _ := out.ReadString('\n')
	var pids [2]int
	if _, err := fmt.Sscan(line, &pids[0], &pids[1]); err != nil {
		rest, _ := io.ReadAll(out)
		t.Fatalf("parent ended with %v:\n%s%s", parent.Wait(), line, rest)
	}
	for _, pid := range pids {
		if !running(pid) {
			t.Errorf("server %d is not running", pid)
		}
	}

	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	for _, pid := range pids {
		if !ends(t.Context(), func() bool { return running(pid) }) {
			t.Errorf("server %d outlived its parent", pid)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}

	// What a crash leaves in the folder is fit for the next start.
	c, err := Start(t.Context(), Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	c.Stop()
	if _, err := os.Stat(filepath.Join(dir, etcdDir)); err != nil {
		t.Errorf("Stop removed the caller's folder: %v", err)
	}
}

func TestServerOutlivesTheThreadThatAskedForIt(t *testing.T) {
	cmd := exec.Command("cat")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	log := filepath.Join(t.TempDir(), "log")
	var p *process
	thread := onDoomedThread(func() {
		p, err = launch(t.Context(), cmd, log, func(context.Context) error { return nil })
	})
	if err != nil {
		t.Fatal(err)
	}
	if !ends(t.Context(), func() bool { return running(thread) }) {
		t.Errorf("thread %d did not end", thread)
	}
	stdin.Close()
	<-p.exited
	if !cmd.ProcessState.Success() {
		t.Errorf("child ended with %s, want it to read its input to the end", cmd.ProcessState)
	}
}

// onDoomedThread calls f on a thread that Go then ends, and returns its ID.
func onDoomedThread(f func()) int {
	thread := make(chan int)
	go func() {
		runtime.LockOSThread()
		if id := syscall.Gettid(); id != os.Getpid() {
			f()
			thread <- id
			return
		}
		// Go never ends the main thread. Holding it forces another.
		defer runtime.UnlockOSThread()
		thread <- onDoomedThread(f)
	}()
	return <-thread
}

func ends(ctx context.Context, alive func() bool) bool {
	gone := func(context.Context) (bool, error) { return !alive(), nil }
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 30*time.Second, true, gone) == nil
}

// running counts a zombie as ended, since a container may have no init to reap
// it.
func running(id int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", id))
	return err == nil && !strings.Contains(string(status), "State:\tZ")
}
