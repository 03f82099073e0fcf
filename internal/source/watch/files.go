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

// fileSet tracks the files of a folder, and which objects each of them has in
// force. One goroutine uses it.
type fileSet struct {
	dir    string
	byName map[string]*trackedFile
	// unsettled says that the last scan found a file that may still be being
	// written.
	unsettled bool
}

type trackedFile struct {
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

// newFileSet takes the logged objects as their files' last content.
func newFileSet(dir string, logged map[events.Ref]*events.Object) *fileSet {
	s := &fileSet{dir: dir, byName: map[string]*trackedFile{}}
	for _, object := range logged {
		file := s.file(object.File)
		file.accepted = append(file.accepted, manifest.Definition{Object: object})
		file.parsed = file.accepted
	}
	return s
}

func (s *fileSet) file(name string) *trackedFile {
	if s.byName[name] == nil {
		s.byName[name] = &trackedFile{File: manifest.File{Name: name}}
	}
	return s.byName[name]
}

// scan reads the files that have changed and are no longer being written. It
// reports whether there is anything new to resolve.
func (s *fileSet) scan() (changed bool, err error) {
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
	for name := range s.byName {
		if _, ok := present[name]; !ok && !belowUnreadableFolder(name, present) {
			delete(s.byName, name)
			changed = true
		}
	}
	return changed, nil
}

// belowUnreadableFolder reports whether a file lies below a subfolder that
// could not be looked into.
func belowUnreadableFolder(name string, present map[string]manifest.File) bool {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if present[dir].Err != nil {
			return true
		}
	}
	return false
}

func (s *fileSet) refresh(file *trackedFile, found manifest.File) (changed bool) {
	if found.Err == nil && !sameStat(file.Info, found.Info) {
		file.since = time.Now()
		file.read = false
	}
	file.File = found
	if found.Err == nil {
		if file.read {
			return false
		}
		// A file is read once two scans find it the same, or at once if it was
		// last written long ago.
		firstScan := time.Since(file.since) < pollInterval*3/4
		recentlyWritten := time.Since(found.Info.ModTime()) < maxSettleTime
		if firstScan && recentlyWritten {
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
	if a == nil || !os.SameFile(a, b) {
		return false
	}
	return a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// forceReread has every file read again, for a change that left no trace in its
// size or time.
func (s *fileSet) forceReread() {
	for _, file := range s.byName {
		file.read = false
	}
}

// resolve accepts the content of each valid file that clashes with no other,
// and returns the faults of the rest, by name.
func (s *fileSet) resolve() []manifest.Error {
	names := slices.Sorted(maps.Keys(s.byName))
	refused := map[string]*manifest.Error{}
	for name, file := range s.byName {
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
		file, fault := s.byName[name], refused[name]
		file.refused = fault != nil
		if file.refused {
			faults = append(faults, *fault)
		} else {
			file.accepted = file.parsed
		}
	}
	return faults
}

// keepInUnusableFile is for an object that is in no usable file. It looks for an
// unusable one that may have it: a replacement of the object's own file, or one
// that it seems to have moved to. If there is one, the object joins that file's
// last content, and the result is true.
func (s *fileSet) keepInUnusableFile(object *events.Object) bool {
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		file := s.byName[name]
		replacesItsFile := name == object.File && (file.refused || !file.read)
		movedHere := file.refused && file.Mentions(object.Ref)
		if replacesItsFile || movedHere {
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
func (s *fileSet) clash(names []string, refused map[string]*manifest.Error) *manifest.Error {
	type want struct {
		claim manifest.Claim
		by    manifest.Definition
	}
	claims := manifest.Claims{}
	var wants []want
	for _, name := range names {
		file := s.byName[name]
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
