package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/store"
)

const (
	storeFile  = "edgesync.db"
	quickDrain = "--move-drain=100ms"
)

// EDGESYNC_TEST_KILLS asks for that many, with migrations among them, and
// EDGESYNC_TEST_SLOW for an API server. Only a kill in mid-job counts.
func TestKillsAtRandomMomentsLoseNothing(t *testing.T) {
	t.Parallel()
	type job struct {
		name string
		try  func(*killer) bool
	}
	jobs := []job{
		{"creation", (*killer).duringCreation}, {"start", (*killer).duringStart}, {"write", (*killer).duringWrite},
		{"compaction by the daemon", (*killer).duringDaemonsCompaction}, {"compaction", (*killer).duringCompaction},
		{"backup", (*killer).duringBackup}, {"restore", (*killer).duringRestore},
	}
	kills, place := len(jobs), setup{}
	if given := os.Getenv("EDGESYNC_TEST_KILLS"); given != "" {
		kills = orFatal(strconv.Atoi(given))(t)
		later := buildLaterRelease(t)
		jobs = append(jobs, job{"migration", func(k *killer) bool { return k.duringMigration(later) }})
	}
	if os.Getenv("EDGESYNC_TEST_SLOW") != "" {
		place.kubernetes = tools.OldKubernetes
	}
	e := newEnv(t, place)
	c := newChurn(t, e)
	k := &killer{env: e, changes: c, moments: rand.New(rand.NewPCG(c.rand.Uint64(), 1)), spans: map[string]time.Duration{}}
	c.calm.run(quickDrain)
	e.run(quickDrain)
	c.waitSettled(e)
	e.kill()

	hits, misses := map[string]int{}, 0
	for n := range kills {
		j := jobs[n%len(jobs)]
		for hit, tries := false, 0; !hit; tries++ {
			if tries == 30 {
				t.Fatalf("the %s always ends before the kill", j.name)
			}
			c.steps(1)
			k.job, k.noted = j.name, k.addBallast()
			hit = j.try(k)
			if !hit {
				misses++
			}
			e.kill()
			e.verifiedHead("--expect", k.noted)
			if t.Failed() {
				t.Fatalf("that was kill %d, in a %s", n+1, j.name)
			}
		}
		hits[j.name]++
	}
	t.Logf("kills by job: %v; %d more came after the job's end", hits, misses)

	e.run(quickDrain, quickResync)
	c.waitSettled(c.calm)
	c.waitSettled(e)
	if diff := cmp.Diff(comparablePools(c.calm), comparablePools(e)); diff != "" {
		t.Errorf("the pools differ (-uninterrupted +killed):\n%s", diff)
	}
	c.checkNothingWentMissing()
	e.stop()
	e.ends(0, []string{"0 differences"}, "replay")
	k.checkNone(e.DataDir(), ".*")
}

// killer ends processes in the middle of a job. Each job begins with no daemon
// running, and reports whether its kill came in time.
type killer struct {
	*env
	changes *churn
	moments *rand.Rand
	job     string
	// noted is a head that the store must still have after the kill.
	noted string
	// lastButOne is where a compaction removes all but the newest ballast.
	lastButOne events.Seq
	// spans has how long each job is thought to take.
	spans map[string]time.Duration
}

// strike kills the victim at a random moment between two conditions. The seed
// gives the share of the job that passes first.
func (k *killer) strike(victim *world.Process, begun, done func() bool) (hit bool) {
	k.t.Helper()
	defer victim.Kill()
	deadline := time.Now().Add(patience)
	spin := func(until func() bool) {
		for ; !until() && !done(); time.Sleep(100 * time.Microsecond) {
			if exited(victim)() && !done() || time.Now().After(deadline) {
				k.t.Fatalf("the %s does not come to its end", k.job)
			}
		}
	}
	spin(begun)
	span, known := k.spans[k.job]
	if !known {
		span = 50 * time.Millisecond
	}
	began, delay := time.Now(), time.Duration(k.moments.Float64()*float64(span))
	spin(func() bool { return time.Since(began) >= delay })
	if done() {
		k.spans[k.job] = time.Since(began)
		return false
	}
	k.spans[k.job] = span * 3 / 2 // until a miss shows where the job ends
	return true
}

func exited(p *world.Process) func() bool {
	return func() bool {
		select {
		case <-p.Exited():
			return true
		default:
			return false
		}
	}
}

func matches(dir, pattern string) []string {
	found, _ := filepath.Glob(filepath.Join(dir, pattern))
	return found
}

// appears is true once a file of that pattern is there which is not yet.
func appears(dir, pattern string) func() bool {
	before := matches(dir, pattern)
	return func() bool {
		return slices.ContainsFunc(matches(dir, pattern), func(name string) bool { return !slices.Contains(before, name) })
	}
}

func logs(d *world.Daemon, words string) func() bool {
	return func() bool { return strings.Contains(d.Logs(), words) }
}

func (k *killer) checkNone(dir, pattern string) {
	k.t.Helper()
	if left := matches(dir, pattern); len(left) > 0 {
		k.t.Errorf("these are left over: %q", left)
	}
}

// addBallast gives copies of the store something to take their time over, and
// returns its head.
func (k *killer) addBallast() string {
	k.t.Helper()
	s := orFatal(store.Open(k.DataDir()))(k.t)
	defer s.Close()
	k.checkNone(k.DataDir(), ".*")
	k.checkNone(k.DataDir(), "*.replaced-*")
	batch := make([]events.Event, 200)
	for i := range batch {
		batch[i] = events.Event{Type: events.ViewLost, Reason: strings.Repeat(strconv.Itoa(i)+" ballast ", 40)}
	}
	k.lastButOne = orFatal(s.Append(nil, batch...))(k.t) - events.Seq(len(batch))
	return orFatal(s.Head())(k.t).String()
}

// start starts a command. It has to succeed unless it is killed.
func (k *killer) start(args ...string) (p *world.Process, succeeded func() bool) {
	k.t.Helper()
	p = orFatal(k.StartCommand(append(args, "--data-dir", k.DataDir())...))(k.t)
	k.t.Cleanup(p.Kill)
	return p, func() bool {
		if !exited(p)() {
			return false
		}
		if code, _ := p.Wait(k.t.Context()); code != 0 {
			k.t.Fatalf("edgesync %q ended with code %d:\n%s", args, code, p.Stderr())
		}
		return true
	}
}

func (k *killer) duringCreation() bool {
	dir := k.Path("fresh")
	defer os.RemoveAll(dir)
	begun := appears(dir, ".scratch-*")
	d := k.launch("--dry-run", "--data-dir", dir)
	hit := k.strike(d.Process, begun, logs(d, "listening"))
	k.run("--dry-run", "--data-dir", dir)
	k.stop()
	k.checkNone(dir, ".*")
	k.succeeds(binary, "verify", "--data-dir", dir)
	return hit
}

// duringStart covers the fold of the log, the lists, and the first write.
func (k *killer) duringStart() bool {
	k.changes.rewrite(k.moments.IntN(churnSlots))
	d := k.launch(quickDrain)
	return k.strike(d.Process, logs(d, "listening"), logs(d, "write settled"))
}

// duringWrite covers a change's way from the watch to the outcome of its write.
func (k *killer) duringWrite() bool {
	k.run(quickDrain)
	k.noted = k.verifiedHead()
	written := func() int { return strings.Count(k.daemon.Logs(), "write settled") }
	k.changes.steps(2)
	before := written()
	k.changes.rewrite(k.moments.IntN(churnSlots))
	return k.strike(k.daemon.Process, func() bool { return true }, func() bool { return written() > before })
}

func (k *killer) duringDaemonsCompaction() bool {
	k.run(quickDrain)
	k.changes.steps(2)
	begun := appears(k.DataDir(), ".scratch-*")
	command, succeeded := k.start("compact", "--before", fmt.Sprint(k.lastButOne))
	defer command.Kill() // it would go on by itself
	return k.strike(k.daemon.Process, begun, succeeded)
}

func (k *killer) duringCompaction() bool {
	begun := appears(k.DataDir(), ".scratch-*")
	command, succeeded := k.start("compact", "--before", fmt.Sprint(k.lastButOne))
	return k.strike(command, begun, succeeded)
}

// duringBackup kills the command or, under it, the daemon. Either way the file
// is the last backup or the new one.
func (k *killer) duringBackup() bool {
	dir := k.Path("backups")
	file := filepath.Join(dir, "latest.db")
	if os.Mkdir(dir, 0o700) == nil {
		k.output("backup", file)
	}
	for _, partial := range matches(dir, ".*") {
		if err := os.Chtimes(partial, time.Time{}, time.Now().Add(-2*time.Hour)); err != nil {
			k.t.Fatal(err)
		}
	}
	k.run(quickDrain)
	k.changes.steps(2)
	begun := appears(dir, ".edgesync-partial-*")
	command, succeeded := k.start("backup", file, "--force")
	victim := []*world.Process{command, k.daemon.Process}[k.moments.IntN(2)]
	hit := k.strike(victim, begun, succeeded)
	if victim == command {
		k.succeeds(binary, "verify", "--data-dir", file)
	} else {
		k.eventually("the backup to do without the daemon", func(context.Context) error {
			if !succeeded() {
				return errors.New("it is still running")
			}
			return nil
		})
		k.succeeds(binary, "verify", "--data-dir", file, "--expect", k.noted)
	}
	if partials := matches(dir, ".*"); len(partials) > 1 {
		k.t.Errorf("partial backups pile up: %q", partials)
	}
	return hit
}

func (k *killer) duringRestore() bool {
	file := k.Path("to-restore.db")
	k.output("backup", file, "--force")
	begun := appears(k.DataDir(), ".scratch-*")
	command, succeeded := k.start("restore", file, "--force")
	hit := k.strike(command, begun, succeeded)
	// The old store is kept for the operator, once another has taken its place.
	for _, old := range matches(k.DataDir(), "*.replaced-*") {
		if !os.SameFile(orFatal(os.Stat(old))(k.t), orFatal(os.Stat(filepath.Join(k.DataDir(), storeFile)))(k.t)) {
			k.succeeds(binary, "verify", "--data-dir", old, "--expect", k.noted)
			_ = os.Remove(old)
		}
	}
	return hit
}

func (k *killer) succeeds(program string, args ...string) {
	k.t.Helper()
	cmd := exec.CommandContext(k.t.Context(), program, args...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	if out, err := cmd.CombinedOutput(); err != nil {
		k.t.Errorf("edgesync %q: %v\n%s", args, err, out)
	}
}
