package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

var recordPromises = flag.Bool("record-promises", false, "rewrite the generated lists in testdata/promises")

const promisesDir = "../../testdata/promises/"

// testdata/promises/README.md explains the lists, and how to break a promise.
func TestPromisesAreKept(t *testing.T) {
	changelog := readText(t, "../../CHANGELOG.md")
	for file, list := range map[string]func(*testing.T) []string{
		"api.txt":      goAPI,
		"commands.txt": commandsAndFlags,
		"output.txt":   jsonFields,
		"names.txt":    documentedNames,
	} {
		t.Run(file, func(t *testing.T) {
			now := slices.Compact(slices.Sorted(slices.Values(list(t))))
			for _, line := range unrecordedBreaks(readLines(t, promisesDir+file), now, changelog) {
				t.Errorf("no longer true: %s", line)
			}
			if t.Failed() {
				t.Fatal("bring these back, or record the break as testdata/promises/README.md says")
			}
			if *recordPromises {
				if err := os.WriteFile(promisesDir+file, []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
	t.Run("annotations and policy", func(t *testing.T) {
		args := []string{"plan", "--offline", "--allow-import", "-f", promisesDir + "annotations.yaml", "--policy", promisesDir + "policy.yaml"}
		var output strings.Builder
		if execute(t.Context(), args, &output, &output) == 1 {
			t.Errorf("what a release took is refused:\n%s", &output)
		}
	})
}

var (
	firstCell = regexp.MustCompile(`(?m)^\|[^|]*\|`)
	codeSpan  = regexp.MustCompile("`([^`]+)`")
)

// unrecordedBreaks returns the promised lines that are gone, and that the
// changelog's unreleased breaking changes do not name.
func unrecordedBreaks(promised, now []string, changelog string) (broken []string) {
	_, unreleased, _ := strings.Cut(changelog, "\n## Unreleased\n")
	unreleased, _, _ = strings.Cut(unreleased, "\n## ")
	_, table, _ := strings.Cut(unreleased, "\n### Breaking changes\n")
	table, _, _ = strings.Cut(table, "\n#")
	names := codeSpan.FindAllStringSubmatch(strings.Join(firstCell.FindAllString(table, -1), ""), -1)

	for _, line := range promised {
		recorded := slices.ContainsFunc(names, func(name []string) bool {
			return strings.HasPrefix(line+" ", name[1]+" ") || strings.HasPrefix(line, name[1]+".")
		})
		if !recorded && !slices.Contains(now, line) {
			broken = append(broken, line)
		}
	}
	return broken
}

func TestBreaksAreCaught(t *testing.T) {
	const changelog = "# Changelog\n\n## Unreleased\n\n### Breaking changes\n\n" +
		"| `sync.Step`, `run --listen` | `sync.Config` replaces them. |\n\n" +
		"### Fixed\n\n| `store.Open` | |\n\n" +
		"## 1.0.0\n\n### Breaking changes\n\n| `store.Head` | |\n"
	excused := []string{"sync.Step type struct", "sync.Step.Pool field string", "run --listen string"}
	want := []string{"sync.Steps type int", "run --listen-too string", "sync.Config type struct", "store.Open is func()", "store.Head type struct"}
	promised := slices.Concat([]string{"kept"}, excused, want)
	if diff := cmp.Diff(want, unrecordedBreaks(promised, []string{"kept", "added"}, changelog)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func commandsAndFlags(*testing.T) []string {
	root := newRoot()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	lines := []string{"run variable " + accountVariable}
	for _, cmd := range append(commands(root), root) {
		name := strings.TrimPrefix(cmd.CommandPath(), "edgesync ")
		lines = append(lines, name)
		for n := range 3 {
			if cmd.Runnable() && cmd.ValidateArgs(slices.Repeat([]string{"x"}, n)) == nil {
				lines = append(lines, fmt.Sprintf("%s takes %d arguments", name, n))
			}
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s default %q", name, f.Name, f.Value.Type(), f.DefValue))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", name, f.Shorthand, f.Name))
			}
			if name == "run" {
				lines = append(lines, fmt.Sprintf("run --%s variable %s", f.Name, variableFor(f.Name)))
			}
		})
	}
	return lines
}

// jsonFields runs commands, and lists their exit codes and what they print.
// The released store's recorded answers in e2e cover the other audit commands.
func jsonFields(t *testing.T) (lines []string) {
	noPools := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/pools" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, "[]")
	}))
	defer noPools.Close()
	t.Setenv(accountVariable, "")
	dir := t.TempDir()
	data := "--data-dir=" + filepath.Join(dir, "data")
	daemon := []string{
		"--manifests=../../examples/traffic", "--kubernetes-cluster-framework-name=test",
		"--edgelb-host=" + noPools.Listener.Addr().String(), "--edgelb-scheme=http", "--dcos-url=" + noPools.URL,
	}
	for _, args := range [][]string{
		{"version"},
		append([]string{"plan", "-f", "../../examples/shop.yaml"}, daemon...),
		{"restore", data, "../../e2e/testdata/stores/format-1/store.db"},
		append([]string{"doctor", data}, daemon...),
		{"diff", "edge", data, "--from=21"},
		{"replay", data},
		{"backup", data, filepath.Join(dir, "backup.db")},
		{"compact", data, "--before=35", "--dry-run"},
	} {
		var stdout, stderr strings.Builder
		code := execute(t.Context(), append(args, "-o", "json"), &stdout, &stderr)
		var output any
		if err := json.Unmarshal([]byte(stdout.String()), &output); err != nil {
			t.Fatalf("%q: %v\n%s", args, err, &stderr)
		}
		if args[0] != "doctor" { // its verdict depends on the machine's disk
			lines = append(lines, fmt.Sprintf("%s exits with %d", args[0], code))
		}
		lines = append(lines, fieldsOf(args[0]+" ", output)...)
	}
	return append(lines, "export csv "+csvHeader)
}

// fieldsOf lists the path and the type of each value in decoded JSON.
func fieldsOf(path string, value any) (lines []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			lines = append(lines, fieldsOf(path+"."+key, member)...)
		}
	case []any:
		lines = append(lines, path+" array")
		for _, item := range value {
			lines = append(lines, fieldsOf(path+"[]", item)...)
		}
	case float64:
		lines = append(lines, path+" number")
	default:
		lines = append(lines, fmt.Sprintf("%s %T", path, value))
	}
	return lines
}

// documentedNames returns the lines of names.txt whose words are all on one
// line of the manual.
func documentedNames(t *testing.T) []string {
	word := regexp.MustCompile(`[\w./-]*\w`)
	var manual [][]string
	err := filepath.WalkDir("../../docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			for _, line := range readLines(t, path) {
				manual = append(manual, word.FindAllString(line, -1))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(readLines(t, promisesDir+"names.txt"), func(promise string) bool {
		wanted := strings.Fields(promise)
		return !slices.ContainsFunc(manual, func(words []string) bool {
			return !slices.ContainsFunc(wanted, func(w string) bool { return !slices.Contains(words, w) })
		})
	})
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readLines(t *testing.T, path string) []string {
	t.Helper()
	return strings.FieldsFunc(readText(t, path), func(r rune) bool { return r == '\n' })
}
