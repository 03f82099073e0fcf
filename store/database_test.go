package store

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestFailedRemapIsAFaultThatOpeningAgainEnds(t *testing.T) {
	large := make([]byte, 4*growth)
	for name, write := range map[string]func(*Store) error{
		"an append": func(s *Store) error { _, err := s.Append(nil, notes(40, 100<<10)...); return err },
		"a snapshot": func(s *Store) error {
			return s.PutSnapshots(Projection{Seq: 1, Projector: 1, Data: large})
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := openIn(t, dir)
			must(s.Append(nil, note("first")))(t)

			s.db.MmapFlags = 0xf // no kind of mapping
			writing := write(s)
			s.db.MmapFlags = 0
			fault := s.Fault()
			_, reading := s.Head()
			for _, err := range []error{writing, fault, reading, s.TryWrite()} {
				if !errors.Is(err, ErrUnmapped) || errors.Is(err, ErrDamaged) {
					t.Errorf("got %v, want %v", err, ErrUnmapped)
				}
			}

			ok(t, s.Close())
			s = openIn(t, dir)
			if head := must(verify(s.Reader))(t); head.Seq != 1 {
				t.Errorf("the log ends at %d, want 1", head.Seq)
			}
			ok(t, write(s))
		})
	}
}

func TestFileThatIsCutShortWhileOpenHangsNothing(t *testing.T) {
	read := func(s *Store) error { _, err := s.Head(); return err }
	write := func(s *Store) error { return s.TryWrite() }
	for name, c := range map[string]struct {
		pages int
		first func(*Store) error
	}{
		"a read begins":       {0, read},
		"a write begins":      {0, write},
		"a write is reverted": {2, write},
	} {
		t.Run(name, func(t *testing.T) {
			s := must(Open(t.TempDir()))(t)
			must(s.Append(nil, note("first")))(t)
			ok(t, os.Truncate(s.path, int64(c.pages*os.Getpagesize())))

			done := make(chan []error)
			go func() {
				errs := []error{c.first(s), s.Fault(), write(s), read(s), s.checkPages(t.Context())}
				_ = s.Close()
				done <- errs
			}()
			select {
			case errs := <-done:
				for _, err := range errs {
					wantError(t, err, ErrDamaged)
				}
			case <-time.After(time.Minute):
				t.Fatal("the store hangs")
			}
			if hasWriter(s.path) {
				t.Error("the file is still locked")
			}
		})
	}
}
