// Package promises reads from edgesync's code what a program may rely on, and
// holds it against the lists in testdata/promises, which have one promise a line.
package promises

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Lists has the lines of each list, by the list's name, in any order.
type Lists map[string][]string

// Verdict is how the code differs from the recorded lists. Each line starts with
// its file's name.
type Verdict struct {
	// Broken promises are recorded, and no longer true. New ones are the reverse.
	Broken, New []string
}

const suffix = ".txt"

// Compare holds what is true now against the lists in dir.
func Compare(dir string, now Lists) (v Verdict, err error) {
	recorded, err := read(dir)
	return Verdict{Broken: without(recorded, now), New: without(now, recorded)}, err
}

// Record adds what is true now to the lists in dir. It removes nothing.
func Record(dir string, now Lists) error {
	recorded, err := read(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, lines := range now {
		text := strings.Join(sorted(slices.Concat(recorded[name], lines)), "\n") + "\n"
		if err := os.WriteFile(filepath.Join(dir, name+suffix), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func read(dir string) (Lists, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	lists := Lists{}
	for _, file := range files {
		name, isList := strings.CutSuffix(file.Name(), suffix)
		if !isList {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		lists[name] = strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	}
	return lists, nil
}

func without(these, those Lists) (rest []string) {
	for _, name := range slices.Sorted(maps.Keys(these)) {
		others := sorted(those[name])
		for _, line := range sorted(these[name]) {
			if _, found := slices.BinarySearch(others, line); !found {
				rest = append(rest, name+suffix+": "+line)
			}
		}
	}
	return rest
}

func sorted(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }
