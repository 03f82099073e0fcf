package sim

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Scenario is all that is chosen about a run.
type Scenario struct {
	Seed uint64
	// Clusters share the pools. The first has so many Replicas, and the second one.
	Clusters, Replicas int
	Finalizers         bool
	// Policy gives the daemons a tenant policy.
	Policy bool
	// HandMade has an operator's pool there from the start.
	HandMade bool
	// Newcomer ends the run with daemons that start on empty stores.
	Newcomer bool
	// Companions lets the daemons make twins, for the steps that need some.
	Companions bool
	Steps      []Step
}

// Step is one action. What it chooses hangs on no other step, so any can be left out.
type Step struct {
	// After is the time since the step before.
	After   time.Duration
	Action  Action
	Cluster int
	// Subject is shared by the steps of a plot, which so meet the same object and
	// pool. Seed decides the rest.
	Subject int
	Seed    uint64
}

type dice struct {
	*rand.Rand
	subject int
}

func (s Step) dice() dice { return dice{rand.New(rand.NewPCG(s.Seed, 0)), s.Subject} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, among []T) T { return among[d.IntN(len(among))] }

func subject[T any](d dice, among []T) T { return among[d.subject%len(among)] }

// namedPool returns the plot's pool, which is mostly the first.
func (d dice) namedPool() string { return pools[d.subject%5/4] }

// pool is namedPool but for now and then.
func (d dice) pool() string {
	if d.oneIn(8) {
		return pick(d, pools)
	}
	return d.namedPool()
}

// These only put time between two steps of a plot.
const (
	shortWait Action = "1s"
	longWait  Action = "5s"
)

// plots are runs of steps that lead somewhere together. A scenario mixes a few.
var plots = [][]Action{
	{"apply Ingress", "apply invalid Ingress", "reuse node port", "apply Ingress"},
	{"apply Ingress", shortWait, "apply invalid Ingress", "apply Service"},
	{"apply Ingress", shortWait, "apply paused Ingress", "reuse node port", "unpause"},
	{"apply Ingress", "apply hostile text", "apply hostile text"},
	{"apply restricted siblings", shortWait, "apply Service"},
	{"apply restricted siblings", shortWait, "move", "restrict"},
	{"apply what Edge-LB refuses", longWait, "retry", "delete Ingress"},
	{"apply Ingress", longWait, longWait, longWait, "apply what HAProxy refuses", "apply LoadBalancer", longWait, "retry"},
	{"apply Ingress", longWait, "apply what no agent offers", "apply Ingress with TLS", longWait, longWait, longWait, "apply Ingress"},
	{"apply Ingress", shortWait, "retain", "delete Ingress", shortWait, "reuse node port", "prune"},
	{"apply Ingress", shortWait, "move", shortWait, "apply Service"},
	{"apply Ingress", "name no pool", shortWait, "change class"},
	{"apply LoadBalancer", "apply LoadBalancer", "delete LoadBalancer"},
	{"apply LoadBalancer", "delete Service", "apply Service"},
	{"apply Ingress", shortWait, "claim another's host", "apply what the policy forbids", "claim another's host", "delete Ingress"},
	{"apply Ingress with TLS", "share hosts", "claim another's host", shortWait, "apply Ingress", "claim another's host"},
	{"apply rival LoadBalancer", "apply LoadBalancer", shortWait, "claim another's port"},
	{"apply Ingress with TLS", "renew Secret", "spoil Secret", "apply Ingress with TLS", shortWait, "claim another's certificate"},
	{"apply Ingress with TLS", "delete Secret", "move", "renew Secret"},
	{"apply Ingress", "add rule by hand", "add unknown fields by hand", "delete Ingress"},
	{"add frontend by hand", "apply LoadBalancer", "remove rule by hand", "misdirect backend by hand"},
	{"delete pool by hand", "apply Ingress"},
	{"apply ClusterIP", "apply Ingress", shortWait, "delete twin", "apply paused Ingress", "apply ClusterIP"},
	{"apply ClusterIP", "apply Ingress", shortWait, "delete Ingress", longWait, "rollback", shortWait, "delete twin"},
	{"apply ClusterIP", "apply Ingress", "lose store", "apply Service", "apply ClusterIP", "delete Service"},
	{"apply Ingress", shortWait, "rollback", "reuse node port", "apply Ingress", "resume"},
	{"apply Ingress", shortWait, "rollback", "delete Ingress", "kill leader"},
	{"kill briefly", "lose every Ingress", longWait, "apply LoadBalancer", "approve"},
	{"apply Ingress", shortWait, "lose store", "release", "delete Ingress", longWait, "apply LoadBalancer", "prune"},
	{"apply Ingress", "compact", "kill briefly", "delete Ingress"},
	{"apply Ingress", "stop leader", "apply Ingress", "delete Ingress"},
	{"apply Ingress", "kill leader", "apply Ingress", "reuse node port"},
	{"stall watch", "apply Ingress", "apply Service", "delete Ingress"},
	{"delay watch", "apply Service", "apply Ingress", "expire watch"},
	{"back up etcd", "apply Ingress", "apply LoadBalancer", shortWait, "restore etcd", "apply Service"},
}

// faultPlots each lay a fault, and lead a daemon into it.
var faultPlots = func() (all [][]Action) {
	for _, f := range slices.Sorted(maps.Keys(hazards)) {
		all = append(all, append([]Action{laying(f)}, hazards[f].then...))
	}
	for _, f := range slices.Sorted(maps.Keys(crashes)) {
		all = append(all, append([]Action{laying(f)}, crashes[f]...))
	}
	return all
}()

// SeedsForEveryPlot returns how many consecutive seeds it takes to play each plot.
func SeedsForEveryPlot() uint64 { return uint64(max(len(plots), len(faultPlots))) }

// NewScenario returns the scenario of a seed, which is always the same.
func NewScenario(seed uint64) Scenario {
	d := dice{Rand: rand.New(rand.NewPCG(seed, 0))}
	s := Scenario{Seed: seed, Clusters: 1, Replicas: 1, Finalizers: d.oneIn(3), HandMade: d.oneIn(2), Newcomer: d.oneIn(8)}
	if d.oneIn(4) {
		s.Clusters = 2
	}
	if d.oneIn(3) {
		s.Replicas = 2
	}
	s.Policy = d.oneIn(3)
	type timed struct {
		Step
		at time.Duration
	}
	var steps []timed
	add := func(at time.Duration, cluster, subject int, plot ...Action) (end time.Duration) {
		for _, action := range plot {
			if pause, err := time.ParseDuration(string(action)); err == nil {
				at += pause
				continue
			}
			// Some steps come within a write, and some after it.
			at += time.Duration(d.Int64N(int64(pick(d, []time.Duration{10 * time.Millisecond, time.Second, time.Second, 2 * time.Second}))))
			steps = append(steps, timed{Step{Action: action, Cluster: cluster, Subject: subject, Seed: d.Uint64()}, at})
		}
		return at
	}

	at := add(0, 0, 0, "apply Ingress")
	at = add(at, 0, 1, "apply Ingress")
	if s.Clusters > 1 {
		at = add(at, 1, d.IntN(4), "apply Ingress")
	}
	// Consecutive seeds go through every plot. More than three would not fit into a
	// seed's share of a soak's time.
	chosen := [][]Action{plots[seed%uint64(len(plots))], faultPlots[seed%uint64(len(faultPlots))], pick(d, slices.Concat(plots, faultPlots))}
	for _, i := range d.Perm(len(chosen)) {
		// Half of the plots overlap with the next.
		if end := add(at, pick(d, []int{0, 0, s.Clusters - 1}), d.IntN(20), chosen[i]...); d.oneIn(2) {
			at = end
		}
	}
	slices.SortStableFunc(steps, func(a, b timed) int { return int(a.at - b.at) })
	var last time.Duration
	for _, step := range steps {
		step.After = step.at - last
		last = step.at
		s.Steps = append(s.Steps, step.Step)
		s.Companions = s.Companions || step.Action == "apply ClusterIP"
	}
	return s
}

// Expected returns the names, as in [Result.Counts], of all that should occur in a soak.
func Expected() (names []string) {
	for action := range actions {
		if !slices.ContainsFunc(allFaults(), func(f fault) bool { return laying(f) == action }) {
			names = append(names, string(action))
		}
	}
	for _, f := range allFaults() {
		names = append(names, string(f))
	}
	names = append(names, "write", newcomer, failover, heartbeatLogged, peerWriteExplained, handEditExplained, unsureWhenBehind, sureWhenJoined, logged(events.PoolFailing))
	slices.Sort(names)
	return names
}

func allFaults() []fault {
	return slices.AppendSeq(slices.Collect(maps.Keys(crashes)), maps.Keys(hazards))
}
