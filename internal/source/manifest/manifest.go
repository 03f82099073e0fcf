// Package manifest reads Ingresses, IngressClasses, Services, Secrets and
// StatefulSets from YAML and JSON files.
//
// No API server has seen these files, so the package does its work: it fills
// in defaults, and refuses what a server would refuse or what could be misread
// in silence. Objects of other kinds are skipped.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/text/textfile"
)

// MaxSize is the size in bytes of the largest file that is read.
const MaxSize = 16 << 20

// Error says why a file cannot be used. It never quotes a Secret's data.
type Error struct {
	File string `json:"file"`
	// Line is 0 if the fault is not on one line.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	// Unreadable says that the fault is in reaching the file, not in its
	// content, so it may pass without the file changing.
	Unreadable bool `json:"-"`
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// inFile turns any error of reading a file into an Error.
func inFile(name string, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.File = name
		return e
	}
	if e, ok := errors.AsType[*textfile.Error](err); ok {
		return &Error{File: name, Line: e.Line, Message: "the file " + e.Reason}
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return &Error{File: name, Message: fmt.Sprintf("cannot be read: %v; check that it exists and its permissions", err), Unreadable: true}
}

// Definition is an object and the line on which its file defines it.
type Definition struct {
	Object *events.Object
	// Line is 0 if it is not known.
	Line int
}

// Read returns the objects of a file, or of every manifest in and below a
// folder. Its error joins an [*Error] for each file that cannot be used.
func Read(path string) ([]events.Object, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	files := []File{{Name: validName(path), Path: path}}
	if info.IsDir() {
		if files, err = Find(path); err != nil {
			return nil, err
		}
	}
	var all []Definition
	var faults []error
	claims := Claims{}
	for _, file := range files {
		definitions, fault := file.Load()
		if fault == nil {
			fault = claims.addAll(definitions)
		}
		if fault != nil {
			faults = append(faults, fault)
		}
		all = append(all, definitions...)
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return objects(all), nil
}

// ReadFrom returns the objects of a stream, which errors call by name. Unlike
// a file, a stream may be empty.
func ReadFrom(name string, r io.Reader) ([]events.Object, error) {
	text, err := textfile.Read(r, MaxSize)
	if err != nil {
		return nil, inFile(name, err)
	}
	definitions, fault := parse(name, text, nil)
	if fault != nil {
		return nil, fault
	}
	return objects(definitions), nil
}

func objects(definitions []Definition) []events.Object {
	var all []events.Object
	for _, d := range definitions {
		all = append(all, *d.Object)
	}
	return all
}

// Load returns all of the file's objects, or none and the first fault.
func (f File) Load() ([]Definition, *Error) { return f.load(nil) }

// KeyPair reads the file afresh and returns the [kube.Bundle] of a Secret in
// it.
func (f File) KeyPair(ref events.Ref, digest string) ([]byte, error) {
	var found *corev1.Secret
	if _, fault := f.load(func(at events.Ref, object runtime.Object) {
		if secret, ok := object.(*corev1.Secret); ok && at == ref {
			found = secret
		}
	}); fault != nil {
		return nil, fmt.Errorf("read %s: %w", ref, fault)
	}
	if found == nil {
		return nil, fmt.Errorf("read %s: it is no longer in %s: %w", ref, f.Name, kube.ErrPairChanged)
	}
	return kube.Bundle(found, digest)
}

// Mentions reports whether the file's text has an object's kind and name as
// values of those fields. It is a guess for a file that does not load.
func (f File) Mentions(ref events.Ref) bool {
	text, err := textfile.ReadFile(f.Path, MaxSize)
	has := func(field, value string) bool {
		found, _ := regexp.Match(`\b`+field+`["']?\s*:\s*["']?`+regexp.QuoteMeta(value)+`($|[^-.\w])`, text)
		return found
	}
	return err == nil && has("kind", string(ref.Kind)) && has("name", ref.Name)
}

func (f File) load(visit func(events.Ref, runtime.Object)) ([]Definition, *Error) {
	if f.Err != nil {
		return nil, f.Err
	}
	text, err := textfile.ReadFile(f.Path, MaxSize)
	if err != nil {
		return nil, inFile(f.Name, err)
	}
	// A shell truncates a file long before a slow command has filled it.
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, &Error{File: f.Name, Message: "the file is empty, as if half written; to remove its objects, delete it or leave a comment in it ([] in JSON)"}
	}
	return parse(f.Name, text, visit)
}
