package tools

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// install writes a shell script to dir/name and returns its path.
func install(t *testing.T, dir, name, script string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// isolate points the search at an empty tools folder and an empty PATH.
func isolate(t *testing.T) (dir, path string) {
	t.Helper()
	dir, path = t.TempDir(), t.TempDir()
	t.Setenv("EDGESYNC_TOOLS", dir)
	t.Setenv("PATH", path)
	return dir, path
}

func TestFindPrefersTheToolsFolderToPath(t *testing.T) {
	dir, path := isolate(t)
	if _, err := Find(Etcd); !errors.Is(err, ErrMissing) {
		t.Errorf("with nothing installed: got %v, want ErrMissing", err)
	}
	for _, folder := range []string{path, filepath.Join(dir, "bin")} {
		want := install(t, folder, "etcd", "")
		if got, err := Find(Etcd); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestFindAPIServerMatchesTheMinorVersion(t *testing.T) {
	dir, path := isolate(t)
	onPath := APIServer{install(t, path, "kube-apiserver", "echo Kubernetes v1.30.2"), 30}
	if got, err := FindAPIServer(""); got != onPath || err != nil {
		t.Errorf("any version, none fetched: got %v, %v, want %v", got, err, onPath)
	}

	older := APIServer{install(t, dir, "k8s-1.9/kube-apiserver", ""), 9}
	newer := APIServer{install(t, dir, "k8s-1.17/kube-apiserver", ""), 17}
	for version, want := range map[string]APIServer{"": newer, "1.9": older, "1.17": newer, "1.30": onPath} {
		if got, err := FindAPIServer(version); got != want || err != nil {
			t.Errorf("version %q: got %v, %v, want %v", version, got, err, want)
		}
	}
	for _, version := range []string{"1.3", "1.34"} {
		if got, err := FindAPIServer(version); !errors.Is(err, ErrMissing) {
			t.Errorf("version %q: got %v, %v, want ErrMissing", version, got, err)
		}
	}
}

func TestDirIsFoundFromInsideTheCheckoutOnly(t *testing.T) {
	t.Setenv("EDGESYNC_TOOLS", "")
	root := t.TempDir()
	install(t, root, "go.mod", "module github.com/edgesync/edgesync")
	t.Chdir(filepath.Dir(install(t, root, "a/b/go.mod", "module example.com/other")))
	if got, ok := Dir(); !ok || got != filepath.Join(root, ".tools") {
		t.Errorf("inside %s: got %q, %t", root, got, ok)
	}
	t.Chdir("/")
	if got, ok := Dir(); ok {
		t.Errorf("outside a checkout: got %q", got)
	}
}
