package sim_test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

var withMutants = flag.Bool("mutants", false, "break each guarantee in a copy of the product, and see it caught")

// mutants each replace one piece of the product's source. When that is rewritten,
// its mutant has to follow.
var mutants = []struct {
	name           string
	rule           checker.Rule
	file, old, new string
}{
	{
		"a write goes ahead of its intent", checker.LogFirst, "sync/cycle.go",
		"revision, err := l.recorder.intend(step)",
		"if step.Intent.Action == events.Update { _ = l.config.Client.UpdatePool(ctx, step.Next) }; revision, err := l.recorder.intend(step)",
	},
	{
		"the fold reads the clock", checker.PureFold, "internal/core/projector/owner.go",
		"maxUIDs+1):]), obj.UID)", "maxUIDs+1):]), obj.UID+time.Now().String())",
	},
	{
		"a lost watch does not stop writes", checker.FreshView, "internal/controller/gate/gate.go",
		"g.state.Fresh = false", "",
	},
	{
		"a failed list is an empty one", checker.FreshView, "internal/source/kube/read.go",
		`return Snapshot{}, explain("list "+r.String(), err)`, "return Snapshot{}, nil",
	},
	{
		"unmanaged rules behind ours are dropped", checker.UnmanagedUntouched, "internal/core/plan/rules.go",
		"range others[next:]", "range others[len(others):]",
	},
	{
		"orphans are removed", checker.RemovalNeedsEvidence, "internal/core/plan/plan.go",
		"treatment: orphan,", "treatment: gone,",
	},
	{
		"an invalid object is carried out in part", checker.BadObjectAlone, "internal/core/projector/translate.go",
		"fault)\n\tt.State = model.Kept", "fault)\n\tt.State = model.Active",
	},
	{
		"quotes in a path are not escaped", checker.TextStaysText, "internal/core/pattern/path.go",
		"if isAlphanumeric(r) ||", `if isAlphanumeric(r) || r == '"' ||`,
	},
	{
		"a pool that is in step is written", checker.NoNeedlessWrite, "internal/core/plan/plan.go",
		"case next.Equal(live):", "case false:",
	},
	{
		"a private key is logged", checker.NoSecrets, "internal/controller/certs/keeper.go",
		`.Msg("certificate uploaded")`, `.Bytes("bundle", bundle).Msg("certificate uploaded")`,
	},
	{
		"changes by others are not recorded", checker.PastUnchanged, "sync/recorder.go",
		"if text == r.live &&", `if r.live != "" || text == r.live &&`,
	},
	{
		"the shortest path wins", checker.Routing, "internal/core/plan/rule.go",
		"cmp.Compare(b.length, a.length)", "cmp.Compare(a.length, b.length)",
	},
	{
		"a pin is not carried out", checker.Routing, "internal/core/plan/pin.go",
		"if desired.PinInDoubt {", "if pin != nil {",
	},
	{
		"a host goes to whoever asks", checker.NamespaceKeeps, "internal/core/plan/hosts.go",
		"p.grantHosts(o)", "",
	},
	{
		"a certificate may bear any name", checker.NamespaceKeeps, "internal/core/plan/hosts.go",
		"p.grantCertificates(o, names)", "",
	},
	{
		"a default backend gets the misses of every host", checker.NamespaceKeeps, "internal/core/plan/fences.go",
		"return !takesAlready", "return takesAlready && o == nil",
	},
	{
		"a login is dropped", checker.GuardNeverDropped, "internal/core/annotation/foreign.go",
		"guards = append(guards, e)", "",
	},
	{
		"an open sibling serves a restricted path", checker.GuardNeverDropped, "internal/core/plan/plan.go",
		"p.guardSiblings(&next)", "",
	},
	{
		"a sibling in another pool serves a restricted path", checker.GuardNeverDropped, "internal/core/projector/guards.go",
		"s.changedGuards.add(o.Namespace)", "s.restricted.remove(o.Namespace, o.Ref)",
	},
	{
		"a backend does not redirect", checker.GuardNeverDropped, "internal/core/plan/backends.go",
		"out.MiscStrs = append(out.MiscStrs, p.backendRedirect(o))", "",
	},
	{
		"a leader's write is laid on someone else", checker.TrueOrUnsure, "internal/inspect/history/window.go",
		"if err != nil || !w.hasPeer {", "if w.blind = false; true {",
	},
	{
		"a hand edit is laid on the leader", checker.TrueOrUnsure, "internal/inspect/history/author.go",
		"if !w.differs(c, after) && !slices.ContainsFunc(touched, isOutdated) {", "if c.planned || isOutdated(events.Ref{}) {",
	},
	{
		"a replica that is behind is sure", checker.TrueOrUnsure, "internal/inspect/history/history.go",
		"found = append(found, next)", "",
	},
	{
		"joined logs that are behind are sure", checker.TrueOrUnsure, "internal/inspect/history/history.go",
		`if err != nil || m.Replica == "" {`, `if m.Replica != "" { found = nil }; if true {`,
	},
	{
		"a standby takes a Lease that is held", checker.OneWriter, "internal/controller/replica/elector.go",
		"wait > 0 {", "wait > 0 && e.role.Holder == \"\" {",
	},
}

var verdict = regexp.MustCompile(`seed \d+ breaks (.*)`)

// TestMutants builds the simulation with one fault at a time. The first rule that
// it finds broken has to be that fault's. Each is a build of its own, so without
// -mutants it only checks that they still fit the source.
func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			file, errPath := filepath.Abs(filepath.Join("../../..", m.file))
			source, errRead := os.ReadFile(file)
			if n := strings.Count(string(source), m.old); n != 1 {
				t.Fatalf("%s has %q %d times; bring the mutant up to date (%v)", m.file, m.old, n, errors.Join(errPath, errRead))
			}
			if !*withMutants {
				return
			}
			dir := t.TempDir()
			mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {file: mutant}})
			if err := errors.Join(err, os.WriteFile(overlay, replace, 0o600),
				os.WriteFile(mutant, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600)); err != nil {
				t.Fatal(err)
			}

			out, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-cpu=1", "-run=TestSimulation", ".",
				"-seeds=3000", "-report=1", "-shrink=false").CombinedOutput()
			found := verdict.FindSubmatch(out)
			if found == nil || !strings.HasPrefix(string(found[1]), m.rule.String()+":") {
				t.Fatalf("want %s to be found broken, got:\n%.2000s", m.rule, out)
			}
			t.Logf("%.200s", found[0])
		})
	}
}
