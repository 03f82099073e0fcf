package migrations_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/migrations"
)

// Bring a file to this release's format, keeping a copy of any older one.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "edgesync-")
	check(err)
	defer os.RemoveAll(dir)
	db, err := bolt.Open(filepath.Join(dir, "store.db"), 0o600, nil)
	check(err)
	defer db.Close()

	report := func(tx *bolt.Tx) error {
		format, err := migrations.Format(tx)
		fmt.Println("current:", format == migrations.Current())
		return err
	}
	check(db.View(report))
	check(migrations.Apply(db, func(tx *bolt.Tx, format int) error {
		return tx.CopyFile(fmt.Sprintf("%s.format-%d", db.Path(), format), 0o600)
	}))
	check(db.View(report))
	// Output:
	// current: false
	// current: true
}
