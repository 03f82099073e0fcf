package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
)

// ends requires that a command ends with that code, and prints all these parts.
func (e *env) ends(code int, want []string, args ...string) {
	e.t.Helper()
	if out := e.command(args...); out.Code != code || !containsAll(out.Stdout+out.Stderr, want...) {
		e.t.Errorf("edgesync %q ends with %d, want %d and %q:\n%s%s", args, out.Code, code, want, out.Stdout, out.Stderr)
	}
}

// verifiedHead returns SEQ:HASH of a store that has to be sound.
func (e *env) verifiedHead(args ...string) string {
	e.t.Helper()
	words := strings.Fields(e.output(append([]string{"verify"}, args...)...))
	return words[len(words)-1]
}

// routeTo points store.test at a Service, and waits until the log has the outcome.
func (e *env) routeTo(to service) {
	e.t.Helper()
	e.apply(to, site("store", "edge", to))
	e.waitAnswer("edge", "http://store.test/", to.label())
	e.waitIdle()
}

func (e *env) waitKilled() {
	e.t.Helper()
	e.must(func(ctx context.Context) error { _, err := e.daemon.Wait(ctx); return err })
}

func TestGuarantee10AKillBetweenIntentAndOutcomeLeavesThePastAlone(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	a, b := service{name: "a"}, service{name: "b"}
	e.run()
	e.routeTo(a)
	before := e.head()
	past := e.output("show", "edge", "--applied")

	armKills(e).afterStoring.Store(e.daemon)
	e.apply(b, site("store", "edge", b))
	e.waitKilled()
	intent, logged, noted := e.waitLogged(before, events.WriteIntended, events.Ref{}), e.output("export"), e.verifiedHead()
	if got := e.output("show", "edge", "--applied"); got != past {
		t.Errorf("with no outcome yet, the applied pool has changed to %s", got)
	}
	// The open intent, and the document that it builds on, outlast a compaction.
	e.output("compact", "--before", fmt.Sprint(intent.Seq))

	e.run()
	outcome := e.waitLogged(intent.Seq, events.WriteSettled, events.Ref{}).Outcome
	if want := (events.Outcome{Intent: intent.Seq, Result: events.Applied}); *outcome != want {
		t.Errorf("the outcome is %+v, want %+v", *outcome, want)
	}
	e.waitAnswer("edge", "http://store.test/", b.label())
	e.waitIdle()
	if diff := cmp.Diff(decodeTree(t, e.pool("edge")), decodeTree(t, e.output("show", "edge", "--applied"))); diff != "" {
		t.Errorf("the applied pool is not the live one (-live +applied):\n%s", diff)
	}
	if got := e.output("show", "edge", "--applied", "--at", fmt.Sprint(intent.Seq)); got != past {
		t.Errorf("the pool at the intent has changed to %s", got)
	}
	kept := slices.Collect(strings.Lines(logged))[intent.Seq-1:]
	if !strings.HasPrefix(e.output("export"), strings.Join(kept, "")) {
		t.Error("records have changed")
	}
	e.verifiedHead("--expect", noted)
}

func TestCompactionBesideTheDaemonChangesNoLaterAnswer(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	a, b, db := service{name: "a"}, service{name: "b"}, service{name: "db", port: 5432, pool: "data"}
	e.run()
	e.apply(db)
	e.waitPools("data")
	e.routeTo(a)
	early := e.verifiedHead()
	e.routeTo(b)
	at := fmt.Sprint(e.head())
	answers := func() (all []string) {
		for _, args := range [][]string{{"show", "edge"}, {"show", "edge", "--applied"}, {"show", "data", "--applied"}} {
			all = append(all, e.output(append(args, "--at", at)...))
		}
		return all
	}
	want, noted := answers(), e.verifiedHead()

	e.ends(0, []string{"would remove", "before sequence " + at}, "compact", "--before", at, "--dry-run")
	e.verifiedHead("--expect", early)
	e.ends(0, []string{"removed", "before sequence " + at}, "compact", "--before", at)
	e.ends(0, []string{"nothing to remove"}, "compact", "--before", "3 days ago")
	e.ends(1, []string{"before the first kept record"}, "show", "edge", "--at", "2")
	e.ends(1, []string{"removed by compaction"}, "verify", "--expect", early)
	e.routeTo(a)
	e.kill()

	// Only the checkpoint knows of this Service, and so that it is no orphan.
	e.remove(db)
	e.run()
	e.waitPools("edge")
	e.waitIdle()
	e.stop()
	if diff := cmp.Diff(want, answers()); diff != "" {
		t.Errorf("the answers have changed (-before +after):\n%s", diff)
	}
	if head := e.verifiedHead("--expect", noted); !strings.Contains(e.daemon.Logs(), head) {
		t.Errorf("the daemon did not log its last head, %s", head)
	}
	e.ends(0, []string{"from the checkpoint", "0 differences"}, "replay")
}

func TestDaemonOnAnOldBackupCatchesUpAndHarmsNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	a, b := service{name: "a"}, service{name: "b"}
	back, since := site("back", "edge", a), site("since", "edge", a)
	e.run()
	e.routeTo(a)
	e.apply(back)
	e.waitAnswer("edge", "http://back.test/", a.label())
	e.waitIdle()

	// The backup has a tombstone, and an open intent to remove its owner.
	armKills(e).afterStoring.Store(e.daemon)
	e.remove(back)
	e.waitKilled()
	backup := e.Path("old.db")
	if err := os.WriteFile(backup, []byte(e.output("backup", "-")), 0o600); err != nil {
		t.Fatal(err)
	}
	e.run()
	e.apply(back, since)
	e.waitAnswer("edge", "http://back.test/", a.label())
	e.waitAnswer("edge", "http://since.test/", a.label())
	e.routeTo(b)
	e.ends(1, []string{"in use", "stop the daemon"}, "restore", backup, "--force")
	follow, err := e.StartCommand("log", "--follow", "--data-dir", e.DataDir())
	if err != nil {
		t.Fatal(err)
	}
	defer follow.Kill()
	e.eventually("log --follow to have begun", func(context.Context) error {
		if !strings.Contains(follow.Stdout(), "since") {
			return fmt.Errorf("it has printed %q", follow.Stdout())
		}
		return nil
	})
	e.kill()

	noted := e.verifiedHead()
	e.ends(1, []string{"already exists", "--force"}, "restore", backup)
	e.ends(0, []string{"edgesync.db.replaced-"}, "restore", backup, "--force")
	e.ends(2, []string{"replaced or shortened"}, "verify", "--expect", noted)
	e.must(func(ctx context.Context) error { _, err := follow.Wait(ctx); return err })
	if !strings.Contains(follow.Stderr(), "replaced or shortened") {
		t.Errorf("log --follow ends with %q", follow.Stderr())
	}

	check := e.noWrites()
	e.run(quickResync)
	e.waitResyncs()
	check("on the old backup")
	e.checkAnswer("edge", "http://back.test/", a.label())
	e.remove(since)
	e.waitAnswer("edge", "http://since.test/", "503")
	e.verifiedHead()
}

func TestDamagedStoreIsToldAndLeavesPoolsAlone(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.run()
	e.routeTo(service{name: "a"})
	e.stop()
	bad := e.waitLogged(0, events.ViewSynced, events.Ref{}).Seq
	file, backup := filepath.Join(e.DataDir(), "edgesync.db"), e.Path("backup.db")
	e.output("backup", backup)
	e.ends(1, []string{"already exists", "--force"}, "backup", backup)
	sound, err := os.ReadFile(backup)
	if err != nil {
		t.Fatal(err)
	}

	check := e.noWrites()
	for want, data := range map[string]string{
		fmt.Sprintf("record %d does not match its hash", bad): strings.Replace(string(sound), "view.synced", "view.sinced", 1),
		"cut short": string(sound[:len(sound)/2]),
	} {
		if err := os.WriteFile(file, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		e.ends(2, []string{want, "restore a backup"}, "verify")
		e.ends(1, []string{want, "restore a backup"}, "status")
		e.ends(1, []string{want, "not changed"}, "restore", file, "--force")
		if logs := e.runRefused(); !containsAll(logs, want, "restore a backup") {
			t.Errorf("the daemon says %s, want %q and the way out", logs, want)
		}
	}
	e.output("restore", backup, "--force")
	e.run(quickResync)
	e.waitResyncs()
	check("around the damage")
}

func TestReplayWritesPoolsThatEdgeLBTakes(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	a := service{name: "a"}
	e.putPool(`{"apiVersion":"V2","name":"hand","environmentVariables":{"KEY":"hunter2"},"haproxy":{"frontends":[],"backends":[]}}`)
	e.run()
	e.apply(service{name: "db", port: 5432, pool: "hand"})
	e.waitAnswer("hand", "tcp://:5432", "shop/db:5432")
	e.routeTo(a)
	then := fmt.Sprint(e.head())
	e.routeTo(service{name: "b"})
	e.stop()

	out := e.Path("pools")
	e.ends(0, []string{`warning: pool "hand" has 1 redacted value`}, "replay", "--to", then, "--out", out)
	e.ends(1, []string{"already has files"}, "replay", "--out", out)
	edge, err := os.ReadFile(filepath.Join(out, "edge.json"))
	if err != nil {
		t.Fatal(err)
	}
	e.putPool(string(edge))
	e.waitAnswer("edge", "http://store.test/", a.label())
	hand, err := os.ReadFile(filepath.Join(out, "hand.json.redacted"))
	if err != nil || strings.Contains(string(hand), "hunter2") || e.EdgeLB.Put(hand) == nil {
		t.Errorf("the redacted pool can be used as it is (%v):\n%s", err, hand)
	}

	// An auditor can follow the chain with nothing but the export.
	var last [sha256.Size]byte
	for line := range strings.Lines(e.output("export")) {
		text, hash, _ := strings.Cut(strings.TrimSuffix(line, "\"}\n"), `,"hash":"`)
		last = sha256.Sum256(append(last[:], text+"}"...))
		if hex.EncodeToString(last[:]) != hash {
			t.Fatalf("the chain breaks at %s", line)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(e.output("export", "-o", "csv"))).ReadAll()
	if end := rows[len(rows)-1]; err != nil || fmt.Sprint(len(rows)-1, ":", end[len(end)-1]) != e.verifiedHead() {
		t.Errorf("the CSV has %d rows and ends in %q (%v)", len(rows), end, err)
	}
}
