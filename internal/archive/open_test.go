package archive

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/store"
)

func gunzip(t testing.TB, packed []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	ok(t, err)
	text, err := io.ReadAll(r)
	ok(t, err)
	return text
}

func gzipped(text []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text)
	_ = w.Close()
	return packed.Bytes()
}

func (r *rig) overwrite(number uint64, packed []byte) {
	ok(r.t, os.WriteFile(r.path(number), packed, 0o600))
}

func (r *rig) replace(number uint64, old, with string) {
	r.overwrite(number, gzipped(bytes.Replace(gunzip(r.t, r.segment(number)), []byte(old), []byte(with), 1)))
}

func (r *rig) resign(number uint64, key *Key, edit func([]byte, *seal) []byte) {
	lines, s, err := unpackSegment(r.segment(number))
	ok(r.t, err)
	lines = edit(lines, &s)
	packed, err := packSegment(lines, s, key)
	ok(r.t, err)
	r.overwrite(number, packed)
}

func unchanged(lines []byte, _ *seal) []byte { return lines }

func TestEachFaultIsFoundAtItsSegment(t *testing.T) {
	stranger := newRig(t).key
	for name, test := range map[string]struct {
		spoil func(*rig)
		want  string
	}{
		"a changed record":  {func(r *rig) { r.replace(2, `"b"`, `"x"`) }, "segment 2: its records are not those"},
		"a changed head":    {func(r *rig) { r.replace(2, `master.1`, `master.2`) }, "segment 2: its head does not match"},
		"no head":           {func(r *rig) { r.replace(2, `"signed"`, `"other"`) }, "segment 2: it does not end with a signed head"},
		"cut short":         {func(r *rig) { r.overwrite(2, r.segment(2)[:100]) }, "segment 2: it cannot be unpacked"},
		"missing":           {func(r *rig) { ok(t, os.Remove(r.path(2))) }, "segment 2: it is missing"},
		"the first missing": {func(r *rig) { ok(t, os.Remove(r.path(1))) }, "segment 1: it is missing"},
		"a far number":      {func(r *rig) { r.overwrite(1e11, nil) }, "segment 4: it is missing"},
		"reordered":         {func(r *rig) { r.overwrite(2, r.segment(3)) }, "segment 2: it is out of place"},
		"one signed again":  {func(r *rig) { r.resign(2, stranger, unchanged) }, "segment 2: it is signed by " + stranger.Public},
		"all signed again": {func(r *rig) {
			for n := range uint64(3) {
				r.resign(n+1, stranger, unchanged)
			}
		}, "segment 1: it is signed by " + stranger.Public},
		"of another series": {func(r *rig) {
			r.resign(2, r.key, func(lines []byte, s *seal) []byte { s.Series = "other"; return lines })
		}, `segment 2: it belongs to series "other"`},
		"a broken chain, signed": {func(r *rig) {
			r.resign(2, r.key, func(lines []byte, _ *seal) []byte { return bytes.Replace(lines, []byte(`"b"`), []byte(`"x"`), 1) })
		}, "segment 2: record 2 does not match its hash"},
		"no records, signed": {func(r *rig) {
			r.resign(2, r.key, func([]byte, *seal) []byte { return nil })
		}, "segment 2: it does not end at the head"},
		"too large unpacked": {func(r *rig) {
			r.overwrite(2, bytes.Repeat(gzipped(make([]byte, 1<<20)), maxSegment>>20+1))
		}, "segment 2: it is larger than the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.shipEach("a", "b", "c")
			test.spoil(r)
			s := r.read(r.key.Public)[0]
			if !strings.HasPrefix(s.Fault, test.want) || uint64(s.Head.Seq) != s.Segments {
				t.Errorf("got %+v, want the fault %q", s, test.want)
			}
			if _, err := Open(t.Context(), r.Location, r.key.Public); err == nil {
				t.Error("it opens")
			}
		})
	}
}

func TestFirstKeyChecksAllThatFollowsARotation(t *testing.T) {
	r := newRig(t)
	r.shipEach("a")
	first := r.key
	var last *Key
	for range 2 {
		var err error
		last, err = RotateKey(r.KeyFile)
		ok(t, err)
	}
	r.shipEach("b")
	r.restart()
	r.shipEach("c")
	if s := r.read(first.Public); len(s) != 1 || s[0].Fault != "" || !slices.Equal(s[0].Keys, []string{first.Public, last.Public}) {
		t.Errorf("got %+v", s)
	}
	if former := last.Former(); len(former) != 2 || former[0] != first.Public {
		t.Errorf("the former keys are %q", former)
	}
	r.resign(3, first, unchanged)
	if s := r.read(first.Public)[0]; !strings.HasPrefix(s.Fault, "segment 3: it is signed by") {
		t.Errorf("the old key signs again: %+v", s)
	}

	r.Location = t.TempDir()
	r.restart()
	r.shipEach("d")
	if s := r.read(first.Public)[0]; s.Fault != "" {
		t.Errorf("a series that starts after the rotation: %s", s.Fault)
	}
}

func TestErrorsDoNotQuoteAPrivateKey(t *testing.T) {
	r := newRig(t)
	text, err := os.ReadFile(r.KeyFile)
	ok(t, err)
	_, asPublic := Read(t.Context(), r.Location, string(text))
	ok(t, os.WriteFile(r.KeyFile, text[:len(text)/2], 0o600))
	_, cutShort := NewShipper(r.Config)
	for _, err := range []error{asPublic, cutShort} {
		if err == nil || strings.Contains(err.Error(), "PRIVATE") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOneSeriesOpensAndLeavesNothingBehind(t *testing.T) {
	r := newRig(t)
	r.shipEach("a")
	series, scratch := filepath.Dir(r.path(1)), t.TempDir()
	if !Is(r.Location) || !Is(series) || Is(scratch) || Is(r.Store.Path()) || Is(filepath.Dir(r.Store.Path())) {
		t.Error("an archive is not told from a store")
	}
	t.Setenv("TMPDIR", scratch)
	a, err := Open(t.Context(), series)
	ok(t, err)
	if s := a.Series[0]; s.Name != filepath.Base(series) || s.Replica != "master.1" {
		t.Errorf("got %+v", s)
	}
	ok(t, a.Close())
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

// The lines are signed, as by someone who has the key.
func FuzzSegment(f *testing.F) {
	r := newRig(f)
	r.add("a", "b", "c")
	ok(f, r.compactBefore(3))
	r.shipEach("d")
	lines, s, err := unpackSegment(r.segment(1))
	ok(f, err)
	f.Add(lines)
	f.Add(gunzip(f, r.segment(1)))
	f.Fuzz(func(t *testing.T, lines []byte) {
		if err := WalkExport(t.Context(), bytes.NewReader(lines), func(store.Head) {}); err != nil && !errors.Is(err, store.ErrDamaged) {
			t.Errorf("as an export: %v", err)
		}
		_, _, _ = unpackSegment(gzipped(lines))
		packed, err := packSegment(lines, s, r.key)
		ok(t, err)
		location := t.TempDir()
		ok(t, folder(location).put(t.Context(), segmentName("", 1), packed))
		a, err := Read(t.Context(), location)
		if err != nil {
			return
		}
		defer a.Close()
		if got := a.Series[0]; got.Fault == "" && got.Head.Hash != s.Head.Hash {
			t.Errorf("it passes with head %s", got.Head)
		}
	})
}
