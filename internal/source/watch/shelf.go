package watch

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/manifest"
)

// shelf tracks the files of a folder, and which objects each of them has in
// force. One goroutine uses it.
type shelf struct {
	dir   string
	files map[string]*shelved
	// unsettled says that the last scan found a file that may still be being
	// written.
	unsettled bool
}

type shelved struct {
	manifest.File
	// since is when Info was first seen as it is.
	since time.Time
	// read says that parsed and fault are of the file as Info describes it.
	read   bool
	parsed []manifest.Definition
	fault  *manifest.Error
	// accepted is the last content that was valid and clashed with no other
	// file's.
	accepted []manifest.Definition
	// refused says that the last resolve did not accept the file.
	refused bool
}

// newShelf takes the logged objects as their files' last content.
func newShelf(dir string, logged map[events.Ref]*events.Object) *shelf {
	s := &shelf{dir: dir, files: map[string]*shelved{}}
	for _, object := range logged {
		file := s.file(object.File)
		file.accepted = append(file.accepted, manifest.Definition{Object: object})
		file.parsed = file.accepted
	}
	return s
}

func (s *shelf) file(name string) *shelved {
	if s.files[name] == nil {
		s.files[name] = &shelved{File: manifest.File{Name: name}}
	}
	return s.files[name]
}

// scan reads the files that have changed and come to rest, and reports whether
// there is anything new to resolve.
func (s *shelf) scan() (changed bool, err error) {
	found, err := manifest.Find(s.dir)
	if err != nil {
		return false, err
	}
	s.unsettled = false
	present := make(map[string]manifest.File, len(found))
	for _, file := range found {
		present[file.Name] = file
		changed = s.refresh(s.file(file.Name), file) || changed
	}
	for name := range s.files {
		if _, ok := present[name]; !ok && !obscured(name, present) {
			delete(s.files, name)
			changed = true
		}
	}
	return changed, nil
}

// obscured reports whether a file lies below a subfolder that could not be
// looked into.
func obscured(name string, present map[string]manifest.File) bool {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if present[dir].Err != nil {
			return true
		}
	}
	return false
}

func (s *shelf) refresh(file *shelved, found manifest.File) (changed bool) {
	if found.Err == nil && !sameStat(file.Info, found.Info) {
		file.since = time.Now()
		file.read = false
	}
	file.File = found
	if found.Err == nil {
		if file.read {
			return false
		}
		// A file that was last written long ago need not be watched for rest.
		if time.Since(file.since) < pollInterval*3/4 && time.Since(found.Info.ModTime()) < patience {
			s.unsettled = true
			return false
		}
	}
	parsed, fault := found.Load()
	if found.Err == nil {
		if after, err := os.Stat(found.Path); err != nil || !sameStat(found.Info, after) {
			s.unsettled = true
			return false
		}
	}
	changed = fault == nil || file.fault == nil || *fault != *file.fault
	file.parsed, file.fault = parsed, fault
	file.read = fault == nil || !fault.Unreadable
	return changed
}

func sameStat(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// distrust has every file read again, for a change that left no trace in its
// size or time.
func (s *shelf) distrust() {
	for _, file := range s.files {
		file.read = false
	}
}

// resolve accepts the content of each valid file that clashes with no other,
// and returns the faults of the rest, by name.
func (s *shelf) resolve() []manifest.Error {
	names := slices.Sorted(maps.Keys(s.files))
	refused := map[string]*manifest.Error{}
	for name, file := range s.files {
		if file.fault != nil {
			refused[name] = file.fault
		}
	}
	// A refused file falls back on its last content, which may clash in turn.
	for fault := s.clash(names, refused); fault != nil; fault = s.clash(names, refused) {
		refused[fault.File] = fault
	}
	var faults []manifest.Error
	for _, name := range names {
		file, fault := s.files[name], refused[name]
		file.refused = fault != nil
		if file.refused {
			faults = append(faults, *fault)
		} else {
			file.accepted = file.parsed
		}
	}
	return faults
}

// shelter looks for a file that may hold an object which is in no other, but
// that cannot be used yet: a replacement of the object's own, or one that it
// seems to have moved to. If there is one, the object joins its last content.
func (s *shelf) shelter(object *events.Object) bool {
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		file := s.files[name]
		if name == object.File && (file.refused || !file.read) || file.refused && file.Mentions(object.Ref) {
			file.accepted = append(slices.Clip(file.accepted), manifest.Definition{Object: object})
			if !file.refused {
				file.parsed = file.accepted
			}
			return true
		}
	}
	return false
}

// clash returns the fault of the first file, not yet refused, that wants a
// name or node port which is taken. A file that has it already keeps it.
func (s *shelf) clash(names []string, refused map[string]*manifest.Error) *manifest.Error {
	type want struct {
		claim manifest.Claim
		by    manifest.Definition
	}
	claims := manifest.Claims{}
	var wants []want
	for _, name := range names {
		file := s.files[name]
		had := map[manifest.Claim]bool{}
		for _, d := range file.accepted {
			for _, claim := range manifest.ClaimsOf(d.Object) {
				had[claim] = true
			}
		}
		content := file.parsed
		if refused[name] != nil {
			content = file.accepted
		}
		for _, d := range content {
			for _, claim := range manifest.ClaimsOf(d.Object) {
				if had[claim] {
					claims[claim] = d
				} else {
					wants = append(wants, want{claim, d})
				}
			}
		}
	}
	for _, w := range wants {
		if fault := claims.Add(w.claim, w.by); fault != nil {
			return fault
		}
	}
	return nil
}
