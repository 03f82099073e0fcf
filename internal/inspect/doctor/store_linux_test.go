package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/store"
)

const nobody = 65534

func TestDiskWithAStoreThatCanOnlyBeRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	file := filepath.Join(r.DataDir, storeFile)
	err := errors.Join(must(store.Open(r.DataDir)).Close(), os.Chmod(file, 0o444), os.Chmod(r.DataDir, 0o777), os.Chmod(filepath.Dir(r.DataDir), 0o755))
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Root may write anything, so this thread, which ends with the goroutine,
		// takes another real user.
		runtime.LockOSThread()
		if os.Geteuid() == 0 {
			if _, _, errno := unix.RawSyscall(unix.SYS_SETREUID, nobody, 0, 0); errno != 0 {
				t.Errorf("become another user: %v", errno)
			}
		}
		r.expect("disk", Failed, file, "permission denied", "owner")
	}()
	<-done
}

func TestDiskTellsRootThatItIsNotTheDaemonsUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root gets this warning")
	}
	r := newRig(t, standin.Options{})
	if err := os.Chown(r.DataDir, nobody, nobody); err != nil {
		t.Fatal(err)
	}
	r.expect("disk", Warning, "user 65534", "sudo -u edgesync")
}
