package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

var (
	writeStore = flag.Bool("write-store", false, "have TestWriteStoreOfThisFormat or TestUpgradeInPlace keep its store in testdata")
	forceStore = flag.Bool("force-store", false, "let -write-store replace it, which is only right before the format is released")
)

// releasedStore is of format 1 too, and has pins, taints and retained objects.
const releasedStore = "testdata/stores/format-1-safeguards"

func storeOfFormat(format int) string { return fmt.Sprintf("testdata/stores/format-%d", format) }

// storedAnswer is a command, and each JSON value that it printed.
type storedAnswer struct {
	Args   []string `json:"args"`
	Output []any    `json:"output"`
}

func askStore(t *testing.T, dataDir string, args ...string) []any {
	t.Helper()
	return askStoreWith(t, binary, dataDir, args...)
}

func askStoreWith(t *testing.T, program, dataDir string, args ...string) (output []any) {
	t.Helper()
	cmd := exec.Command(program, append([]string{args[0], "-o", "json", "--data-dir", dataDir}, args[1:]...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), "TZ=UTC", "GORACE=atexit_sleep_ms=0"), &stderr
	text, err := cmd.Output()
	for values := json.NewDecoder(bytes.NewReader(text)); err == nil && values.More(); {
		output = append(output, nil)
		err = values.Decode(&output[len(output)-1])
	}
	if err != nil {
		t.Fatalf("edgesync %q: %v\n%s%s", args, err, text, &stderr)
	}
	return output
}

// withoutAdded removes from got the fields that want does not have, except those
// whose absence is an answer.
func withoutAdded(got, want any) any {
	switch got := got.(type) {
	case map[string]any:
		if want, same := want.(map[string]any); same {
			if want["kind"] == "" && want["name"] == "" {
				clear(got) // a reference that was left blank counts as absent
				maps.Copy(got, want)
			}
			maps.DeleteFunc(got, func(key string, _ any) bool {
				_, known := want[key]
				return !known && !slices.Contains([]string{"pending", "delay", "pin", "snag", "losers", "miscStrs"}, key)
			})
			if _, both := got["message"]; both {
				got["message"] = want["message"] // a problem's wording may change
			}
			for key := range got {
				withoutAdded(got[key], want[key])
			}
		}
	case []any:
		want, _ := want.([]any)
		for i := range min(len(got), len(want)) {
			withoutAdded(got[i], want[i])
		}
	}
	return got
}

func (want storedAnswer) check(t *testing.T, dataDir string) {
	t.Helper()
	if diff := cmp.Diff(want.Output, withoutAdded(askStore(t, dataDir, want.Args...), want.Output)); diff != "" {
		t.Errorf("edgesync %q on %s (-want +got):\n%s", want.Args, dataDir, diff)
	}
}

func formatOf(t *testing.T, file string) (format int) {
	t.Helper()
	db := orFatal(bolt.Open(file, 0, &bolt.Options{ReadOnly: true}))(t)
	err := db.View(func(tx *bolt.Tx) (err error) {
		format, err = migrations.Format(tx)
		return err
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	return format
}

func TestStoreOfEveryFormatGivesItsAnswers(t *testing.T) {
	t.Parallel()
	formats := map[string]int{releasedStore: 1}
	for format := 1; format <= migrations.Current(); format++ {
		formats[storeOfFormat(format)] = format
	}
	for dir, format := range formats {
		file, restored, copied := filepath.Join(dir, "store.db"), t.TempDir(), filepath.Join(t.TempDir(), "copy.db")
		var answers []storedAnswer
		text, err := os.ReadFile(filepath.Join(dir, "answers.json"))
		if err := errors.Join(err, json.Unmarshal(text, &answers)); err != nil || len(answers) == 0 {
			t.Fatalf("%s has no answers (%v); CONTRIBUTING.md says how to make them", dir, err)
		}
		before := orFatal(os.ReadFile(file))(t)

		askStore(t, file, "backup", copied)
		askStore(t, restored, "restore", copied)
		got := []int{formatOf(t, file), formatOf(t, copied), formatOf(t, filepath.Join(restored, storeFile))}
		if want := []int{format, format, migrations.Current()}; !slices.Equal(got, want) {
			t.Errorf("%s, its backup and the restore have the formats %v, want %v", file, got, want)
		}
		for _, want := range answers {
			want.check(t, file)
			switch {
			case slices.Contains([]string{"verify", "status", "log"}, want.Args[0]):
				askStore(t, restored, want.Args...) // these tell of the restore's own event too
				continue
			case want.Args[0] == "why" && !slices.Contains(want.Args, "--at"):
				want.Args = append(slices.Clone(want.Args), "--at", fmt.Sprint(want.Output[0].(map[string]any)["seq"]))
			}
			want.check(t, restored)
		}
		if !bytes.Equal(before, orFatal(os.ReadFile(file))(t)) {
			t.Errorf("reading has changed %s", file)
		}
	}
}

// Without -write-store, this only shows that a new format's store can be made.
func TestWriteStoreOfThisFormat(t *testing.T) {
	dir := storeOfFormat(migrations.Current())
	if !*writeStore {
		t.Parallel()
		dir = filepath.Join(t.TempDir(), "store")
	}
	e := newEnv(t, setup{})
	a, b, gone := service{name: "a"}, service{name: "b"}, service{name: "gone", port: 6379, pool: "edge"}
	e.putPool(`{"apiVersion":"V2","name":"edge","environmentVariables":{"KEY":"redact me"},"haproxy":{"frontends":[],"backends":[]}}`)
	e.run()
	e.apply(gone, service{name: "db", port: 5432, pool: "data"})
	e.waitAnswer("edge", "tcp://:6379", gone.label())
	e.waitAnswer("data", "tcp://:5432", "shop/db:5432")
	e.remove(gone)
	e.routeTo(a)
	first := e.head()

	armKills(e).afterStoring.Store(e.daemon)
	e.apply(b, site("store", "edge", b))
	e.waitKilled()
	open := e.head()
	e.run()
	e.apply(ingress{name: "invalid", pool: "edge", routes: []route{{host: "bad.test", path: "/", to: "missing"}}})
	e.waitLogged(open, events.WriteIntended, events.Ref{})
	e.routeTo(a)
	e.waitVerdicts()
	last := e.head()
	e.stop()
	e.output("compact", "--before", fmt.Sprint(first))
	addSnapshot(t, e.DataDir(), open) // the log is too short to have earned one

	file := e.Path("store.db")
	e.output("backup", file)
	var answers []storedAnswer
	for _, command := range []string{
		"verify", "status", "log", "history edge", "show edge", "show data --applied",
		fmt.Sprint("why http://store.test/ --at ", last), fmt.Sprint("why tcp://:5432 --at ", last),
		fmt.Sprint("show edge --at ", first), fmt.Sprint("show edge --applied --at ", open), fmt.Sprint("why http://store.test/ --at ", first),
	} {
		args := strings.Fields(command)
		answers = append(answers, storedAnswer{args, askStore(t, file, args...)})
	}
	keepStore(t, dir, file, answers)
}

// keepStore writes a store and its answers, of which verify's comes first, to dir.
func keepStore(t *testing.T, dir, file string, answers []storedAnswer) {
	t.Helper()
	if _, err := os.Stat(dir); err == nil && !*forceStore {
		t.Fatalf("%s exists, and shows what users' stores look like; if no release has this format yet, add -force-store", dir)
	}
	// A later projector does not look into what this one derived.
	for _, key := range []string{"snapshots", "pools", "notes"} {
		delete(answers[0].Output[0].(map[string]any), key)
	}
	text, err := json.MarshalIndent(answers, "", " ")
	data, unread := os.ReadFile(file)
	if err := errors.Join(err, unread, os.MkdirAll(dir, 0o755)); err != nil || t.Failed() {
		t.Fatal(err)
	}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "store.db"), data, 0o644), os.WriteFile(filepath.Join(dir, "answers.json"), append(text, '\n'), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func addSnapshot(t *testing.T, dir string, seq events.Seq) {
	t.Helper()
	s, err := store.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	state, _, err := journal.State(s.Reader, seq)
	if err != nil {
		t.Fatal(err)
	}
	data, err := state.Snapshot().Encode()
	if err := errors.Join(err, s.PutSnapshots(store.Projection{Seq: seq, Projector: projector.Version, Data: data}), s.Close()); err != nil {
		t.Fatal(err)
	}
}
