package store

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// FuzzPages damages a file, and has bbolt walk whatever the check lets through.
// Each five bytes of the input are a page, an offset in it and two bytes for it.
func FuzzPages(f *testing.F) {
	s := openIn(f, f.TempDir())
	newWriter(1).write(f, s, 60)
	must(s.Append(nil, notes(1, 3*os.Getpagesize())...))(f)
	sound := fileOf(f, s)
	pageSize := os.Getpagesize()
	path := filepath.Join(f.TempDir(), fileName)

	f.Add([]byte{})
	for page := range byte(8) {
		f.Add([]byte{2 + page, 0, 8 + 2*page, 0xff, 0xff})
	}
	f.Fuzz(func(t *testing.T, damage []byte) {
		data := slices.Clone(sound)
		for ; len(damage) >= 5; damage = damage[5:] {
			copy(data[int(damage[0])*pageSize%len(data)+int(binary.BigEndian.Uint16(damage[1:]))%pageSize:], damage[3:5])
		}
		ok(t, os.WriteFile(path, data, 0o600))
		file := must(os.Open(path))(t)
		defer file.Close()
		var err error
		for _, level := range []checkLevel{forReading, forWriting, everyPage} {
			var pages *pageFile
			if pages, err = readHeader(file); err == nil {
				err = pages.check(level)
			}
			if _, named := errors.AsType[*DamageError](err); err != nil && (!named || slices.Equal(data, sound)) {
				t.Fatalf("level %d: %v", level, err)
			}
		}
		if err != nil {
			return
		}
		db := must(bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true}))(t)
		defer db.Close()
		ok(t, db.View(func(tx *bolt.Tx) (err error) {
			for fault := range tx.Check() {
				err = errors.Join(err, fault)
			}
			return err
		}))
	})
}
