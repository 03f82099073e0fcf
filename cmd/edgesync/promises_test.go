package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/sandbox/promises"
	"github.com/edgesync/edgesync/store"
)

var recordPromises = flag.Bool("record-promises", false, "add new promises to testdata/promises")

const promisesDir = "../../testdata/promises"

var loadSource = sync.OnceValues(promises.Load)

func TestPromisesAreKept(t *testing.T) {
	source, err := loadSource()
	if err != nil {
		t.Fatal(err)
	}
	now := promisesOf(t, source, newRoot())
	if *recordPromises {
		if err := promises.Record(promisesDir, now); err != nil {
			t.Fatal(err)
		}
	}
	verdict := compare(t, promisesDir, now)
	if len(verdict.Broken) > 0 {
		t.Errorf("BREAK: programs rely on these, and they are no longer true; bring them back:\n%s", strings.Join(verdict.Broken, "\n"))
	}
	if len(verdict.New) > 0 {
		t.Errorf("these are new; if they are to hold for ever, run \"make promises\":\n%s", strings.Join(verdict.New, "\n"))
	}
}

func TestBreaksAreCaught(t *testing.T) {
	source, err := loadSource()
	if err != nil {
		t.Fatal(err)
	}
	before := promisesOf(t, source, newRoot())
	// check records the promises before and after a change, as "make promises" would.
	check := func(t *testing.T, after promises.Lists, want string) {
		t.Helper()
		dir := t.TempDir()
		for _, lists := range []promises.Lists{before, after} {
			if len(compare(t, dir, lists).New) == 0 && want == "" {
				t.Error("an addition passes without being recorded")
			}
			if err := promises.Record(dir, lists); err != nil {
				t.Fatal(err)
			}
		}
		got := compare(t, dir, after)
		if broken := strings.Join(got.Broken, "\n"); len(got.New) > 0 || !strings.Contains(broken, want) || want == "" && broken != "" {
			t.Errorf("got %q, want %q broken and nothing new", got, want)
		}
	}
	for _, c := range []struct{ name, pkg, text, replacement, broken string }{
		{"a function goes", "migrations", "Current()", "current()", "api.txt: migrations.Current is"},
		{"an interface grows", "sync", "type Planner interface {", "type Planner interface { More();", "api.txt: sync.Planner type"},
		{"a struct grows", "sync", "type Config struct {", "type Config struct { More int;", ""},
		{"a field of the log goes", "events", `json:"seq"`, `json:"-"`, "log.txt: event .seq integer"},
		{"an event type changes", "events", `"view.synced"`, `"view.fresh"`, `log.txt: event .type = "view.synced"`},
		{"a value in output changes", "internal/inspect/doctor", `"skipped"`, `"skip"`, `output.txt: doctor .results[].status = "skipped"`},
		{"a check is renamed", "internal/inspect/doctor", `"pool-size"`, `"size"`, "doctor.txt: check pool-size"},
		{"a route changes", "internal/serve/web", "GET /readyz", "GET /ready", "routes.txt: web GET /readyz"},
		{"a label changes", "internal/serve/metrics", `"goversion"`, `"go"`, "metrics.txt: edgesync_build_info gauge"},
		{"an annotation changes", "internal/core/annotation", `"sticky-cookie"`, `"cookie"`, "annotations.txt: annotation edgesync.dcos.io/sticky-cookie"},
		{"a keyword goes", "internal/core/annotation", `model.RoundRobin, model.BySource`, `model.BySource`, `annotations.txt: value edgesync.dcos.io/balance = "roundrobin"`},
		{"a key's keyword goes", "internal/core/annotation", `"enabled", "disabled"`, `"disabled"`, `annotations.txt: value mode = "enabled"`},
		{"a label's value changes", "internal/daemon", `holdDryRun: "dry-run"`, `holdDryRun: "dry"`, `metrics.txt: edgesync_writes_held reason = "dry-run"`},
		{"a policy key changes", "internal/core/policy", `"generatedPools"`, `"generated"`, "policy.txt: a rule: generatedPools"},
		{"a reason changes", "internal/core/model", `"PortConflict"`, `"PortTaken"`, "kubernetes.txt: Warning Event PortConflict"},
	} {
		t.Run(c.name, func(t *testing.T) {
			edited, err := source.Edited(c.pkg, c.text, c.replacement)
			if err != nil {
				t.Fatal(err)
			}
			check(t, promisesOf(t, edited, newRoot()), c.broken)
		})
	}
	t.Run("a default changes", func(t *testing.T) {
		root := newRoot()
		run, _, _ := root.Find([]string{"run"})
		run.Flag("listen").DefValue = ":80"
		check(t, promisesOf(t, source, root), "commands.txt: run --listen ")
	})
}

func compare(t *testing.T, dir string, now promises.Lists) promises.Verdict {
	t.Helper()
	verdict, err := promises.Compare(dir, now)
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

// promisesOf adds to the source's lists what only running this package shows.
func promisesOf(t *testing.T, source *promises.Source, root *cobra.Command) promises.Lists {
	t.Helper()
	lists, err := source.Lists()
	if err != nil {
		t.Fatal(err)
	}
	lists["commands"] = commandPromises(root)
	lists["metrics"] = append(lists["metrics"], promises.LabelValues(t)...)

	for i, column := range strings.Split(csvHeader, ",") {
		lists["output"] = append(lists["output"], fmt.Sprintf("export csv column %d %s", i+1, column))
	}
	var line bytes.Buffer
	var fields map[string]json.RawMessage
	if err := exportJSON(&line, &store.Record{JSON: []byte(`{"seq":1}`)}); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(line.Bytes(), &fields); err != nil {
		t.Fatal(err)
	}
	for name := range fields {
		lists["output"] = append(lists["output"], "export ."+name)
	}
	return lists
}

func commandPromises(root *cobra.Command) (lines []string) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	for _, cmd := range append(commands(root), root) {
		name := strings.TrimPrefix(cmd.CommandPath(), "edgesync ")
		lines = append(lines, name)
		for _, alias := range cmd.Aliases {
			lines = append(lines, name+" is also "+alias)
		}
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
	return append(lines, "run variable "+accountVariable)
}
