package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// answersOf returns what the program in use says to some commands.
func (e *env) answersOf(dataDir string, commands ...string) (answers []storedAnswer) {
	e.t.Helper()
	for _, command := range commands {
		args := strings.Fields(command)
		answers = append(answers, storedAnswer{args, askStoreWith(e.t, e.program, dataDir, args...)})
	}
	return answers
}

// pastQuestions are about the time up to a sequence.
func (in *installation) pastQuestions(last events.Seq) (commands []string) {
	for _, question := range []string{
		"show edge", "show edge --applied", "show pinned", "show " + in.apiPool, "why tcp://:5432", "why https://store.test/",
		"why http://kept.test/", "why http://frozen.test/", "why http://odd.test/", "why http://root.test/x",
		"why http://office.test/", "why http://api.test/api", "why http://api.test/api/x",
	} {
		commands = append(commands, fmt.Sprint(question, " --at ", last))
	}
	return append(commands, fmt.Sprint("why http://api.test/api --at ", in.apiAdded), fmt.Sprint("why http://odd.test/ --at ", in.oddTainted))
}

// notedHead returns the log's head in the form that "verify --expect" takes.
func (e *env) notedHead() string {
	e.t.Helper()
	head := e.answersOf(e.DataDir(), "verify")[0].Output[0].(map[string]any)["head"].(map[string]any)
	return fmt.Sprint(head["seq"], ":", head["hash"])
}

func TestUpgradeInPlace(t *testing.T) {
	t.Parallel()
	release := requireRelease(t)
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes, dcos: true, allowRefusedWrites: true})
	e.runRelease()
	in := e.install()
	last, head, fates := e.head(), e.notedHead(), in.fates()
	past := e.answersOf(e.DataDir(), in.pastQuestions(last)...)
	if *writeStore {
		file := e.Path("store.db")
		e.output("backup", file)
		keepStore(t, releasedStore, file, e.answersOf(file, append([]string{"verify", "status", "log", "history edge", "history pinned"}, in.pastQuestions(last)...)...))
	}

	// Today's program is installed, and the release still runs.
	checkPlan := in.planUpgrade()
	askStore(t, e.DataDir(), "backup", e.Path("backup.db"))
	askStoreWith(t, release, e.Path("backup.db"), "verify", "--expect", head)

	e.upgrade()
	checkPlan()
	in.checkUndisturbed("after the upgrade", e)
	e.says(0, "verify --expect "+head)
	for _, answer := range past {
		answer.check(t, e.DataDir())
	}
	e.says(0, fmt.Sprint("why http://api.test/api/x --at ", last), "gets 503", "by today's rules it goes to Service/shop/web")
	e.says(0, fmt.Sprint("show ", in.apiPool, " --at ", last), "today's rules would have desired something else")
	for _, question := range []string{fmt.Sprint("why http://api.test/api --at ", last), "why http://api.test/api/x", "show " + in.apiPool} {
		if out := e.command(strings.Fields(question)...); out.Code != 0 || strings.Contains(out.Stdout+out.Stderr, "today's rules") {
			t.Errorf("the rules make no difference to %q, but it gives %+v", question, out)
		}
	}

	// The way back.
	e.stop()
	e.program = release
	e.says(1, "status", "too new")
	e.output("restore", "--force", filepath.Join(e.DataDir(), storeFile+".format-1"))
	e.runRelease()
	e.waitAnswer(in.apiPool, "http://api.test/api/x", "503")
	e.waitAnswer("edge", "http://office.test/", in.web.label())
	isTwin := func(p probe, _ string) bool { return strings.Contains(p.URL, "inner.test") } // twins stay
	if diff := cmp.Diff(fates, in.fates(), cmpopts.IgnoreMapEntries(isTwin)); diff != "" {
		t.Errorf("the requests (-before +after going back):\n%s", diff)
	}
	in.checkUndisturbed("after going back", e)
}

func TestUpgradeReplicaByReplica(t *testing.T) {
	t.Parallel()
	requireRelease(t)
	m := newEnv(t, setup{kubernetes: tools.OldKubernetes, dcos: true, allowRefusedWrites: true}).newTeam("a", "b")
	a, b := m.replicas[0], m.replicas[1]
	a.runRelease(a.flags...)
	m.waitLeader(a)
	b.runRelease(b.flags...)
	in := a.install()
	in.checkUndisturbed("before the upgrade", b.env)
	heads := []string{a.notedHead(), b.notedHead()}
	checkPlan := in.planUpgrade()

	// The release leads. A new standby has the safeguards even if it has lost its store.
	nothingWritten := m.noWrites()
	b.upgrade(b.flags...)
	in.checkUndisturbed("with a new standby", b.env)
	b.says(0, "verify --expect "+heads[1])
	b.dieWithStore()
	b.run(b.flags...)
	in.checkUndisturbed("with a new standby that has no log", b.env)
	nothingWritten("while the release led")

	// Today's leads, and the release stands by.
	a.stop()
	m.waitLeader(b)
	a.runRelease(a.flags...)
	checkPlan()
	in.checkUndisturbed("with a new leader", b.env)
	m.apply(site("late", "edge", in.web))
	m.waitAnswer("edge", "http://late.test/", in.web.label())
	b.says(0, "status --wait --object ingress/shop/late", "in-sync")
	good := b.revision("edge").Revision
	m.apply(site("late", "edge", in.next))
	m.waitAnswer("edge", "http://late.test/", in.next.label())
	b.says(0, "rollback edge --yes --reason mixed --to "+good, "Recorded")
	m.waitAnswer("edge", "http://late.test/", in.web.label())
	stop := m.underTraffic("edge", "http://late.test/", in.web.label())

	// The release takes over again, with the pin that it finds in the ConfigMap.
	b.stop()
	m.waitLeader(a)
	a.waitSays("PINNED to revision " + good)
	m.waitAnswer(in.apiPool, "http://api.test/api/x", "503")
	in.checkUndisturbed("with the release leading again", a.env)

	b.run(b.flags...)
	a.upgrade(a.flags...)
	m.waitAnswer(in.apiPool, "http://api.test/api/x", in.web.label())
	stop()
	a.says(0, "resume edge", "Recorded")
	m.waitAnswer("edge", "http://late.test/", in.next.label())
	a.says(0, "verify --expect "+heads[0])
	for _, r := range m.replicas {
		in.checkUndisturbed("after the upgrade", r.env)
		if slices.ContainsFunc(r.log(), func(e events.Event) bool { return e.Type == events.TaintLifted }) {
			t.Errorf("%s has lifted a taint", r.name)
		}
	}
}
