package manifest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// File is a manifest that [Find] has found.
type File struct {
	// Name is relative to the folder, with slashes, in valid UTF-8.
	Name string
	// Path opens the file, through whatever links led to it.
	Path string
	// Info describes the file behind any link. It is nil if Err is set.
	Info fs.FileInfo
	// Err is set for a file, link or subfolder that could not be looked into.
	Err *Error
}

// Find returns the .yaml, .yml and .json files in and below a folder, in a
// fixed order. It follows links, returns no file twice, and skips hidden names,
// among them the inner folders of a mounted ConfigMap, and editors' backups.
func Find(dir string) ([]File, error) {
	f := finder{seen: map[string]bool{}}
	target, err := filepath.Abs(dir)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err == nil {
		f.seen[target] = true
		err = f.walk("", dir, target)
	}
	if err != nil {
		return nil, fmt.Errorf("list the manifests in %s: %w; check that it is a folder that edgesync may read", dir, err)
	}
	return f.files, nil
}

type finder struct {
	files []File
	// seen holds absolute paths with no link in them.
	seen map[string]bool
}

// walk searches the folder dir. target is the same folder with links resolved.
func (f *finder) walk(name, dir, target string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		base := entry.Name()
		isLink := entry.Type()&fs.ModeSymlink != 0
		mayHaveManifests := isLink || entry.IsDir() || isManifest(base)
		if skipped(base) || !mayHaveManifests {
			continue
		}
		file := File{Name: path.Join(name, validName(base)), Path: filepath.Join(dir, base)}
		if err := f.visit(file, filepath.Join(target, base), isLink); err != nil {
			file.Err = inFile(file.Name, err)
			f.files = append(f.files, file)
		}
	}
	return nil
}

func (f *finder) visit(file File, target string, isLink bool) (err error) {
	if file.Info, err = os.Stat(file.Path); err != nil {
		if !isLink && os.IsNotExist(err) {
			return nil
		}
		return err
	}
	if isLink {
		if target, err = filepath.EvalSymlinks(target); err != nil {
			return err
		}
	}
	switch {
	case f.seen[target]:
	case file.Info.IsDir():
		f.seen[target] = true
		return f.walk(file.Name, file.Path, target)
	case file.Info.Mode().IsRegular() && isManifest(file.Name):
		f.seen[target] = true
		f.files = append(f.files, file)
	}
	return nil
}

// skipped picks hidden names and the backups that keep a manifest's extension.
func skipped(base string) bool {
	return strings.ContainsAny(base[:1], ".#~") || strings.HasSuffix(base, "~") || base == "lost+found"
}

func isManifest(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

func validName(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
