package migrations_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

func TestKillInTheMiddleOfAStepLeavesTheOldFormat(t *testing.T) {
	const variable = "EDGESYNC_TEST_DIES_MIGRATING"
	if dir := os.Getenv(variable); dir != "" {
		migrations.AddStep(t, func(tx *bolt.Tx) error {
			return errors.Join(tx.DeleteBucket([]byte("log")), syscall.Kill(os.Getpid(), syscall.SIGKILL))
		})
		_, err := store.Open(dir)
		t.Fatalf("it lives on, with %v", err)
	}

	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	s, err := store.Open(dir)
	ok(err)
	_, err = s.Append(nil, events.Event{Type: events.ViewSynced})
	ok(errors.Join(err, s.Close()))

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	if out, err := child.CombinedOutput(); child.ProcessState == nil || child.ProcessState.ExitCode() != -1 {
		t.Fatalf("the later release ended with %v:\n%s", err, out)
	}
	for _, name := range []string{"edgesync.db", fmt.Sprint("edgesync.db.format-", migrations.Current())} {
		log, err := store.OpenReader(filepath.Join(dir, name))
		ok(err)
		if head, err := log.Head(); err != nil || head.Seq != 1 {
			t.Errorf("%s ends at %d (%v), want 1", name, head.Seq, err)
		}
	}
}
