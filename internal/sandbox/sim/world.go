// Package sim runs whole daemons under a fake clock, through seeded scenarios of
// changes and faults, and has package checker judge what they do.
//
// Everything is in one process and one [synctest] bubble. Requests are carried in
// memory, to a model of an API server and to the stand-ins for Edge-LB and DC/OS.
// The stores are real files.
package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
	"github.com/edgesync/edgesync/internal/sandbox/dcos"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// These must not show up anywhere.
const (
	token        = "token-of-the-service-account"
	handPassword = "password-in-a-hand-made-pool"
)

// Result is how a run went.
type Result struct {
	// Err is a [*checker.Violation], or what else went wrong.
	Err error
	// History has the steps of a run that failed, each with what followed it.
	History []string
	// Counts says how often each step, fault and type of record occurred.
	Counts map[string]int
}

type world struct {
	scenario Scenario
	began    time.Time
	checker  *checker.Checker
	edgeLB   *standin.Server
	dcos     *dcos.Server
	dcosAPI  http.Handler
	clusters []*cluster
	// editing keeps each change of a pool together with telling the checker.
	editing sync.Mutex
	// background has all that has to end before the run does.
	background sync.WaitGroup

	mu      sync.Mutex
	jitter  *rand.Rand
	result  Result
	history []line
}

type cluster struct {
	*world
	framework string
	judge     *checker.Cluster
	api       *apiServer
	replicas  []*replica
	// The world's lock guards the rest. led is the last replica to have taken over.
	led   *replica
	traps map[fault]*trap
}

var leaseRef = checker.Ref{Kind: "Lease", Namespace: "kube-system", Name: "edgesync"}

// Run plays a scenario. It may be called concurrently, with one t for each.
func Run(t *testing.T, scenario Scenario) (result Result) {
	// Memory spares each commit its wait for a disk.
	dir, err := os.MkdirTemp("/dev/shm", "edgesync-sim-")
	if err != nil {
		dir = t.TempDir()
	}
	defer os.RemoveAll(dir)
	secrets := append(keyTexts(t), token, handPassword)

	var w *world
	defer func() {
		// synctest panics if a goroutine is left waiting for good.
		if cause := recover(); cause != nil {
			w.fail(fmt.Errorf("the daemons do not end cleanly: %v", cause))
		}
		for i := 0; w.result.Err != nil && i < len(w.history); i++ {
			w.result.History = append(w.result.History, w.history[i].String())
		}
		result = w.result
	}()
	synctest.Test(t, func(*testing.T) {
		w = newWorld(scenario, dir, checker.New(secrets...))
		ctx, stop := context.WithCancel(context.Background())
		for _, c := range w.clusters {
			for i, r := range c.replicas {
				w.background.Go(func() {
					time.Sleep(time.Duration(i) * 100 * time.Millisecond)
					r.supervise(ctx)
				})
			}
		}
		w.play()
		stop()
		w.background.Wait()
		for _, c := range w.clusters {
			w.fail(c.askJoinedLogs())
		}
		w.edgeLB.Close()
		time.Sleep(time.Minute) // for what client-go has not waited for
		w.failed()
	})
	return result
}

func newWorld(scenario Scenario, dir string, judge *checker.Checker) *world {
	w := &world{
		scenario: scenario, began: time.Now(), checker: judge,
		jitter: rand.New(rand.NewPCG(scenario.Seed, 1)), result: Result{Counts: map[string]int{}},
	}
	w.dcos, w.dcosAPI = dcos.InMemory(token)
	agents := standin.Agents{Ports: [][2]int{{1, checker.UnofferedPort - 1}}}
	w.edgeLB = standin.InMemory(standin.Options{KeepUnknownFields: true, Agents: agents, Secrets: w.dcos.DeliverSecret}, refusing(checker.RefusedByHAProxy))
	refuse := refusing(checker.RefusedByEdgeLB)
	w.edgeLB.RefuseWrites(func(doc []byte) error { return refuse(string(doc)) })
	if scenario.HandMade {
		w.editPool(pools[0], func(*document) {})
	}
	for i, name := range []string{"prod/blue", "prod/green"}[:scenario.Clusters] {
		c := &cluster{world: w, framework: name, judge: judge.Cluster(name), traps: map[fault]*trap{}}
		if scenario.Policy {
			c.judge.PolicyShares(sharedHost)
		}
		c.api = newAPIServer(c.judge)
		c.populate()
		for j := range max(1, scenario.Replicas*(1-i)) {
			name := fmt.Sprint(filepath.Base(name), "-", j+1)
			c.replicas = append(c.replicas, &replica{cluster: c, name: name, dir: filepath.Join(dir, name)})
		}
		w.clusters = append(w.clusters, c)
	}
	return w
}

func refusing(word string) func(text string) error {
	return func(text string) error {
		if strings.Contains(text, "(?i)"+word+"[.]") {
			return errors.New("a host is not allowed")
		}
		return nil
	}
}

// latency is how long a request or an answer is on its way. No two things then
// happen at one instant unless they must.
func (w *world) latency() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return 200*time.Microsecond + time.Duration(w.jitter.Int64N(int64(4*time.Millisecond)))
}

func (w *world) count(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.result.Counts[what]++
}

func (w *world) counted(what string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.result.Counts[what]
}

// fail keeps the first error that is not nil.
func (w *world) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.result.Err == nil {
		w.result.Err = err
	}
}

func (w *world) failed() bool {
	if v := w.checker.Violation(); v != nil {
		w.fail(v)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.result.Err != nil
}

func (w *world) play() {
	for _, step := range w.scenario.Steps {
		time.Sleep(step.After)
		synctest.Wait()
		if w.failed() {
			return
		}
		c := w.clusters[step.Cluster%len(w.clusters)]
		if what := actions[step.Action](c, step.dice()); what != "" {
			w.count(string(step.Action))
			w.notef("%s: %s", filepath.Base(c.framework), what)
		}
	}
	// The last faults get the time to be met.
	time.Sleep(2 * time.Second)
	w.calm()
	w.settle()
	if w.scenario.Newcomer && !w.failed() {
		w.notef("every daemon of blue starts again on an empty store")
		for _, r := range w.clusters[0].replicas {
			r.restart(0, func(p *process) { p.stop() }, func() { r.wipe, r.succeeds = true, true })
		}
		w.count(newcomer)
		w.settle()
	}
}

const newcomer = "fresh daemon on settled pools"

func (w *world) calm() {
	w.notef("faults stop")
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.clusters {
		clear(c.traps)
		for _, r := range c.replicas {
			r.downUntil = time.Time{}
		}
	}
}

const (
	// quietTime is long enough to have a resync in it.
	quietTime = resync + 3*time.Second
	// patience outlasts the daemon's longest pause, which is 10 minutes.
	patience = 12 * time.Minute
)

// settle waits until nothing is written any more and all is as it should be.
func (w *world) settle() {
	deadline := time.Now().Add(patience)
	for since := time.Now(); !w.failed(); {
		time.Sleep(time.Until(since.Add(quietTime)))
		synctest.Wait()
		last := w.checker.LastWrite()
		unsettled := error(&checker.Violation{Rule: checker.NoNeedlessWrite, Text: "the writes never end"})
		if last.After(since) {
			since = last
		} else if since, unsettled = time.Now(), w.unsettled(); unsettled == nil {
			return
		}
		if time.Now().After(deadline) && !w.failed() {
			w.fail(unsettled)
		}
	}
}

func (w *world) unsettled() error {
	var errs []error
	for _, c := range w.clusters {
		leader := c.leader()
		if leader == nil {
			errs = append(errs, &checker.Violation{Rule: checker.OneWriter, Text: "no daemon of " + c.framework + " leads"})
		} else if v := leader.judge.Pinned(); v != nil {
			errs = append(errs, v)
		} else if err := leader.tidy(); err != nil {
			errs = append(errs, err)
		} else if v := leader.judge.Settled(); v != nil {
			errs = append(errs, v)
		}
	}
	return errors.Join(errs...)
}

// leader returns the process that holds the Lease, or nil.
func (c *cluster) leader() *process {
	holder := c.api.holder()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.replicas {
		if r.name == holder || holder == "" && len(c.replicas) == 1 {
			return r.current
		}
	}
	return nil
}

// restart ends the replica's process, if it has one, and reports whether it had.
// prepare is called with the world's lock.
func (r *replica) restart(down time.Duration, end func(*process), prepare func()) bool {
	r.mu.Lock()
	p := r.current
	r.downUntil = time.Now().Add(down)
	prepare()
	r.mu.Unlock()
	if p != nil {
		end(p)
	}
	return p != nil
}
