package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFindReturnsEachManifestOnce(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"a.yaml", "B.YML", "sub/deep/c.json", "..2020_01_02/mounted.yaml", "..2020_01_02/team/d.yaml",
		"README.md", "a.yaml~", "a.yaml.bak", ".a.yaml.swp", "#a.yaml#", ".#a.yaml", ".git/e.yaml",
	} {
		write(t, filepath.Join(dir, name), "# text")
	}
	for link, target := range map[string]string{
		"..data": "..2020_01_02", "mounted.yaml": "..data/mounted.yaml", "team": "..data/team",
		"same.yaml": "a.yaml", "sub/loop": "..", "dangling.yaml": "nowhere",
	} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := Find(dir)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, file := range files {
		if file.Err != nil {
			file.Name += " (unreadable)"
		}
		got = append(got, file.Name)
	}
	want := []string{"B.YML", "a.yaml", "dangling.yaml (unreadable)", "mounted.yaml", "sub/deep/c.json", "team/d.yaml"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if _, err := Find(filepath.Join(dir, "missing")); err == nil {
		t.Error("a missing folder was taken as empty")
	}
}

func TestReadNamesEveryBadFile(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a.yaml"), shop(t))
	write(t, filepath.Join(dir, "comment.yaml"), "# nothing for now\n")
	if got, err := Read(dir); err != nil || len(got) != 2 || got[0].File != "a.yaml" {
		t.Fatalf("got %+v, %v", got, err)
	}
	write(t, filepath.Join(dir, "b/copy.yaml"), shop(t))
	write(t, filepath.Join(dir, "empty.yaml"), "")
	_, err := Read(dir)
	for _, want := range []string{"b/copy.yaml:1: Ingress/shop/web is already defined in a.yaml:1", "empty.yaml: the file is empty"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
