package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/migrations"
)

// laterStep rewrites every record, and leaves a mark.
const laterStep = `package migrations

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

func init() {
	steps = append(steps, func(tx *bolt.Tx) error {
		log, records := tx.Bucket([]byte("log")), map[string][]byte{}
		_ = log.ForEach(func(key, value []byte) error { records[string(key)] = bytes.Clone(value); return nil })
		for key, value := range records {
			if err := log.Put([]byte(key), value); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put([]byte("later"), []byte("yes"))
	})
}
`

// buildLaterRelease builds today's source with one more migration.
func buildLaterRelease(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	step, overlay, program := filepath.Join(dir, "step.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "edgesync")
	files := map[string]map[string]string{"Replace": {orFatal(filepath.Abs("../migrations/later.go"))(t): step}}
	if err := errors.Join(os.WriteFile(step, []byte(laterStep), 0o600), os.WriteFile(overlay, orFatal(json.Marshal(files))(t), 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := compile(program, "edgesync", "-overlay", overlay); err != nil {
		t.Fatalf("a later release: %v", err)
	}
	return program
}

// duringMigration upgrades a copy of the store.
func (k *killer) duringMigration(later string) bool {
	dir := k.Path("upgraded")
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, storeFile)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(file, orFatal(os.ReadFile(filepath.Join(k.DataDir(), storeFile)))(k.t), 0o600)); err != nil {
		k.t.Fatal(err)
	}
	upgrade := func() *world.Daemon {
		return orFatal(k.StartDaemonAs(func(cmd *exec.Cmd) { cmd.Path = later }, "--dry-run", "--data-dir", dir))(k.t)
	}
	begun, d := appears(dir, ".scratch-*"), upgrade()
	hit := k.strike(d.Process, begun, logs(d, "listening"))

	wayBack := file
	if k.isMigrated(file) {
		wayBack = fmt.Sprint(file, ".format-", migrations.Current())
	}
	k.succeeds(binary, "verify", "--data-dir", wayBack, "--expect", k.noted)
	d = upgrade()
	k.must(d.WaitReady)
	k.must(d.Stop)
	k.succeeds(later, "verify", "--data-dir", dir, "--expect", k.noted)
	k.checkNone(dir, ".*")
	if !k.isMigrated(file) {
		k.t.Error("the later release has not migrated the store")
	}
	return hit
}

// isMigrated requires that the step shows just if the format says so.
func (k *killer) isMigrated(file string) (marked bool) {
	k.t.Helper()
	db := orFatal(bolt.Open(file, 0, &bolt.Options{ReadOnly: true}))(k.t)
	defer db.Close()
	_ = db.View(func(tx *bolt.Tx) error {
		_, err := migrations.Format(tx)
		marked = bytes.Equal(tx.Bucket([]byte("meta")).Get([]byte("later")), []byte("yes"))
		if marked != errors.Is(err, migrations.ErrNewer) {
			k.t.Errorf("the step shows: %t; but of the format this release says: %v", marked, err)
		}
		return nil
	})
	return marked
}
