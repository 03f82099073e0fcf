package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// refuseWrites has the kernel refuse the daemon every write to a file, its own
// output included, or allow them again. It needs no privilege.
func (e *env) refuseWrites(refuse bool) {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit)
	if refuse {
		limit.Cur = 0
	}
	if err := errors.Join(err, unix.Prlimit(e.daemon.PID(), unix.RLIMIT_FSIZE, &limit, nil)); err != nil {
		e.t.Errorf("limit the size of the daemon's files: %v", err)
	}
}

// waitStoreFailing waits until every way of asking says so, and why.
func (e *env) waitStoreFailing(why ...string) {
	e.t.Helper()
	why = append(why, "the store cannot be written")
	e.eventually("/readyz to blame the store", func(ctx context.Context) error {
		status, body, err := e.daemon.Get(ctx, "/readyz")
		if err == nil && (status != http.StatusServiceUnavailable || !containsAll(body, why...)) {
			return fmt.Errorf("it answers %d %q", status, body)
		}
		return err
	})
	e.waitSeries(`edgesync_writes_held{reason="store"}`, isPositive)
	e.checkSeries("edgesync_store_failing 1")
	if out := e.command("status"); !containsAll(out.Stderr, why...) {
		e.t.Errorf("status says %q, want %q", out.Stderr, why)
	}
}

// waitStoreRecovered also requires a whole log, with an intent and an outcome
// for each write.
func (e *env) waitStoreRecovered() {
	e.t.Helper()
	e.must(e.daemon.WaitReady)
	e.eventually("status to have nothing to note", func(context.Context) error {
		if out := e.command("status"); out.Stderr != "" {
			return errors.New(out.Stderr)
		}
		return nil
	})
	e.waitIdle()
	e.checkSeries("edgesync_store_failing 0", `edgesync_writes_held{reason="store"} 0`)
	e.output("verify")
	applied, gap := 0, false
	for _, event := range e.log() {
		if event.Outcome != nil && event.Outcome.Result == events.Applied {
			applied++
		}
		gap = gap || event.Type == events.WritesHeld && strings.Contains(event.Reason, "the store cannot be written")
	}
	if writes := len(e.EdgeLB.Writes()); applied != writes || !gap {
		e.t.Errorf("Edge-LB had %d writes and the log has %d; that it tells of the gap is %t", writes, applied, gap)
	}
}

func TestDiskThatRefusesWritesLosesNoEvent(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.KubernetesVersions()[0]})
	app := service{name: "app"}
	web, blog, late := site("web", "edge", app), site("blog", "edge", app), site("late", "edge", app)
	e.apply(app, web)
	e.run()
	e.waitAnswer("edge", "http://web.test/", app.label())
	e.waitIdle()

	e.refuseWrites(true)
	began, check := time.Now(), e.noWrites()
	e.apply(blog)
	e.waitStoreFailing("file too large", "ulimit")
	e.waitSeries("edgesync_leader", isZero)
	head := e.head()
	e.remove(web)
	failures := e.waitSeries("edgesync_store_append_failures_total", func(n float64) bool { return n >= 6 })
	if took := time.Since(began); failures > 20+10*took.Seconds() {
		t.Errorf("the daemon spins: %v appends in %s", failures, took)
	}
	check("while its store was failing")
	e.checkAnswer("edge", "http://web.test/", app.label())

	e.refuseWrites(false)
	e.waitAnswer("edge", "http://blog.test/", app.label())
	e.waitAnswer("edge", "http://web.test/", "503")
	e.waitLogged(head, events.ObjectDeleted, web.ref())
	e.waitSeries("edgesync_leader", isPositive)
	e.waitStoreRecovered()

	// What it held only in memory is not behind the stored cursor.
	e.refuseWrites(true)
	e.apply(late)
	e.waitStoreFailing()
	e.kill()
	e.run()
	e.waitLogged(head, events.ObjectAdded, late.ref())
	e.waitAnswer("edge", "http://late.test/", app.label())
}

func TestWriteWhoseOutcomeTheDiskRefusedIsSettledLater(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	app := service{name: "app"}
	e.run()
	e.EdgeLB.OnStored(func(standin.Write) { e.refuseWrites(true) })
	e.apply(app, site("web", "edge", app))
	e.waitStoreFailing("file too large")
	e.EdgeLB.OnStored(nil)
	intent := e.waitLogged(0, events.WriteIntended, events.Ref{})
	if slices.ContainsFunc(e.log(), func(event events.Event) bool { return event.Outcome != nil }) {
		t.Fatal("the outcome was recorded after all")
	}

	check := e.noWrites()
	e.refuseWrites(false)
	if got := e.waitLogged(0, events.WriteSettled, events.Ref{}).Outcome; got.Intent != intent.Seq || got.Result != events.Applied {
		t.Errorf("intent %d is settled by %+v", intent.Seq, got)
	}
	e.waitStoreRecovered()
	check("although the first had taken effect")
}

// inNamespaces is set for a test that has been started again as the root of a
// user namespace.
const inNamespaces = "EDGESYNC_TEST_IN_NAMESPACES"

// mayMount reports whether the test can go on in this process. For a user who may
// not mount, it has run in a user and a mount namespace of its own instead.
func mayMount(t *testing.T) bool {
	t.Helper()
	dir := t.TempDir()
	err := unix.Mount("tmpfs", dir, "tmpfs", 0, "")
	if err == nil {
		_ = unix.Unmount(dir, unix.MNT_DETACH)
		return true
	}
	if os.Getenv(inNamespaces) == "" {
		var out strings.Builder
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=10m")
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), inNamespaces+"=true", "EDGESYNC_TEST_BINARY="+binary), &out, &out
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if err = cmd.Start(); err == nil {
			if err := cmd.Wait(); err != nil {
				t.Fatalf("in its own namespaces: %v\n%s", err, &out)
			} else if !strings.Contains(out.String(), "--- PASS: "+t.Name()) {
				t.Skipf("in its own namespaces:\n%s", &out)
			}
			return false
		}
	}
	end := t.Skipf
	if os.Getenv("CI") == "true" {
		end = t.Fatalf
	}
	end("mount a tmpfs: %v; allow unprivileged user namespaces, or run with CAP_SYS_ADMIN", err)
	return false
}

// smallDisk mounts 16 MiB as the data folder. Ask mayMount first.
func (e *env) smallDisk() {
	e.t.Helper()
	err := os.MkdirAll(e.DataDir(), 0o700)
	if err == nil {
		err = unix.Mount("tmpfs", e.DataDir(), "tmpfs", 0, "size=16m,mode=0700")
	}
	if err != nil {
		e.t.Fatalf("mount a tmpfs: %v", err)
	}
	e.t.Cleanup(func() { _ = unix.Unmount(e.DataDir(), unix.MNT_DETACH) })
}

// fillDisk takes all the room on the small disk, until free is called.
func (e *env) fillDisk() (free func()) {
	e.t.Helper()
	path := filepath.Join(e.DataDir(), "ballast")
	if err := os.WriteFile(path, make([]byte, 17<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		e.t.Fatalf("fill the disk: %v", err)
	}
	return func() {
		e.t.Helper()
		if err := os.Remove(path); err != nil {
			e.t.Fatal(err)
		}
	}
}

// checkNoRoom requires that compaction and a backup fail, and leave no trace.
func (e *env) checkNoRoom() {
	e.t.Helper()
	files, head := filepath.Join(e.DataDir(), "*"), e.head()
	before, _ := filepath.Glob(files)
	for _, args := range [][]string{{"compact", "--before", fmt.Sprint(head)}, {"backup", filepath.Join(e.DataDir(), "copy")}} {
		if out := e.command(args...); out.Code != 1 || !containsAll(out.Stderr, "no space left", "hint: make room") {
			e.t.Errorf("%s ends with %d and says %q", args[0], out.Code, out.Stderr)
		}
	}
	if after, _ := filepath.Glob(files); !slices.Equal(before, after) {
		e.t.Errorf("the folder had %q and has %q", before, after)
	}
	e.output("verify")
	if e.log()[0].Seq != 1 {
		e.t.Error("the log has lost its start")
	}
}

func TestFullDiskIsOutlasted(t *testing.T) {
	t.Parallel()
	if !mayMount(t) {
		return
	}
	e := newEnv(t, setup{})
	e.smallDisk()
	app := service{name: "app"}
	e.apply(app, site("web", "edge", app))
	e.run()
	e.waitAnswer("edge", "http://web.test/", app.label())
	e.waitIdle()

	free, check := e.fillDisk(), e.noWrites()
	var sites []object // more than the file's free pages hold
	for i := range 200 {
		sites = append(sites, site(fmt.Sprintf("site-%d-%s", i, strings.Repeat("x", 40)), "edge", app))
	}
	e.apply(sites...)
	e.waitStoreFailing("no space left", "make room")
	e.checkNoRoom()
	check("on a full disk")

	free()
	e.waitAnswer("edge", "http://site-199-"+strings.Repeat("x", 40)+".test/", app.label())
	e.waitStoreRecovered()
	e.waitOutput(1, `"error"`, "store is failing")
	e.waitOutput(1, "store has recovered")

	e.stop()
	e.fillDisk()
	e.checkNoRoom()
}

func TestLogLeavesAReserveThatCompactionMayUse(t *testing.T) {
	t.Parallel()
	if !mayMount(t) {
		return
	}
	e := newEnv(t, setup{})
	e.smallDisk()
	leave := func(bytes int64) {
		t.Helper()
		var stat unix.Statfs_t
		err := unix.Statfs(e.DataDir(), &stat)
		taken := make([]byte, int64(stat.Bavail)*stat.Bsize-bytes)
		if err := errors.Join(err, os.WriteFile(filepath.Join(e.DataDir(), fmt.Sprint("ballast-", bytes)), taken, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	app := service{name: "app"}
	e.apply(app, site("web", "edge", app))
	leave(3 << 20)
	e.run()
	e.waitAnswer("edge", "http://web.test/", app.label())
	e.waitOutput(1, "disk is nearly full")
	if out := e.command("status"); !containsAll(out.Stderr, "nearly full", "edgesync compact") {
		t.Errorf("status says %q", out.Stderr)
	}

	leave(3 << 19) // just under a tenth
	e.apply(site("blog", "edge", app))
	e.waitStoreFailing("reserve", "edgesync compact")
	if e.log()[0].Seq != 1 {
		t.Error("the log has lost its start")
	}
	e.output("compact", "--before", fmt.Sprint(e.head()))
	e.output("verify")
}

func TestStartOnAFullOrReadOnlyDiskSaysSo(t *testing.T) {
	t.Parallel()
	if !mayMount(t) {
		return
	}
	e := newEnv(t, setup{})
	e.smallDisk()
	refused := func(parts ...string) {
		t.Helper()
		if got := e.runRefused(); !containsAll(got, append(parts, e.DataDir())...) || strings.Contains(got, "damaged") {
			t.Errorf("the daemon says %q, want %q", got, parts)
		}
	}
	remount := func(flags uintptr) {
		t.Helper()
		// A child that another test is starting may briefly hold a file open.
		e.eventually("a remount", func(context.Context) error { return unix.Mount("", e.DataDir(), "", unix.MS_REMOUNT|flags, "") })
	}
	free := e.fillDisk()
	refused("no space left", "hint: make room")
	free()
	remount(unix.MS_RDONLY)
	refused("read-only file system", "hint: mount that disk read-write")

	remount(0)
	e.run()
	e.stop()
	remount(unix.MS_RDONLY)
	refused("read-only file system", "hint: mount that disk read-write")
	e.output("verify") // reading needs no write
}
