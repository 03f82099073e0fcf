package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// shortGrace is for a test that waits for instances to be given up on.
const shortGrace = "--reload-grace=2s"

// putSharedPool makes pool "edge" by hand. Joining it causes no relaunch, which
// would put every verdict but "in-sync" off.
func (e *env) putSharedPool(instances int) {
	e.t.Helper()
	e.putPool(fmt.Sprintf(`{"name":"edge","count":%d,"haproxy":{
		"frontends":[{"bindPort":80,"protocol":"HTTP","linkBackend":{"map":[{"hostEq":"wiki.corp","backend":"wiki"}]}}],
		"backends":[{"name":"wiki","protocol":"HTTP","services":[{"marathon":{"serviceID":"/wiki"},"endpoint":{"portName":"http"}}]}]}}`, instances))
}

// editByHand changes pool "edge" as an operator would.
func (e *env) editByHand(edit func(*edgelbclient.Pool)) {
	e.t.Helper()
	pool := e.livePool("edge")
	edit(pool)
	e.putPool(string(orFatal(pool.MarshalJSON())(e.t)))
}

// setWikiLines replaces the lines of the hand-made backend.
func (e *env) setWikiLines(lines ...string) {
	e.t.Helper()
	e.editByHand(func(p *edgelbclient.Pool) {
		p.HAProxy.Backends[slices.IndexFunc(p.HAProxy.Backends, func(b edgelbclient.Backend) bool { return b.Name == "wiki" })].MiscStrs = lines
	})
}

// refuseWord has Edge-LB turn down every document with that word in it.
func (e *env) refuseWord(word string) {
	e.EdgeLB.RefuseWrites(func(doc []byte) error {
		if strings.Contains(string(doc), word) {
			return errors.New("no " + word + " here")
		}
		return nil
	})
}

func (e *env) setQuirk(instance int, q standin.Quirk) {
	e.t.Helper()
	if err := e.EdgeLB.SetQuirk("edge", instance, q); err != nil {
		e.t.Fatal(err)
	}
}

// waitRollout waits until the instances of pool "edge" have been found in that
// state with a live version that is later than a sequence, and returns the verdict.
func (e *env) waitRollout(after events.Seq, want events.RolloutState) (last events.Rollout) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("a version after %d to be %s", after, want), func(context.Context) error {
		for _, event := range e.log("--pool", "edge") {
			if event.Live != nil && (event.Outcome == nil || event.Outcome.Result == events.Applied) {
				last = events.Rollout{Version: event.Seq, State: events.Published}
			} else if event.Rollout != nil && event.Rollout.Version == last.Version {
				last = *event.Rollout
			}
		}
		if last.Version <= after || last.State != want {
			return fmt.Errorf("the rollout is %+v", last)
		}
		return nil
	})
	return last
}

// waitLive waits until a site of pool "edge" answers, and every instance is
// known to run the pool.
func (e *env) waitLive(name string, from service) {
	e.t.Helper()
	e.waitAnswer("edge", "http://"+name+".test/", from.label())
	e.waitIdle()
	e.waitRollout(0, events.InSync)
}

// checkTainted requires that just these have ever been tainted, once each.
func (e *env) checkTainted(want ...events.Ref) {
	e.t.Helper()
	var got []events.Ref
	for _, event := range e.log() {
		if event.Type == events.OwnerTainted {
			got = append(got, event.Object.Ref)
		}
	}
	slices.SortFunc(got, events.Ref.Compare)
	slices.SortFunc(want, events.Ref.Compare)
	if !slices.Equal(got, want) {
		e.t.Errorf("tainted were %v, want %v", got, want)
	}
}

// checkNoRouteLost requires that each write, refused or not, has a rule for
// every host that the last applied one had.
func (e *env) checkNoRouteLost() {
	e.t.Helper()
	var live []string
	for n, w := range e.EdgeLB.Writes() {
		hosts := e.hostsIn(w.Body)
		for _, host := range live {
			if !slices.Contains(hosts, host) {
				e.t.Errorf("write %d lacks the live route of %s", n, host)
			}
		}
		if w.Applied {
			live = hosts
		}
	}
}

func (e *env) hostsIn(doc []byte) (hosts []string) {
	e.t.Helper()
	var pool edgelbclient.Pool
	if err := pool.UnmarshalJSON(doc); err != nil {
		e.t.Fatal(err)
	}
	for _, f := range pool.HAProxy.Frontends {
		for _, r := range f.LinkBackend.Map {
			hosts = append(hosts, r.HostEq+r.HostReg)
		}
	}
	return hosts
}

// poisoned adds a path with the word "poison" to a site.
func poisoned(i ingress) ingress {
	r := i.routes[0]
	r.path = "/poison"
	i.routes = append(slices.Clone(i.routes), r)
	return i
}

// sites returns n sites in pool "edge", of which some are poisoned.
func sites(n int, to service, bad ...int) (all []object) {
	for i := range n {
		s := site(fmt.Sprintf("site-%02d", i), "edge", to)
		if slices.Contains(bad, i) {
			s = poisoned(s)
		}
		all = append(all, s)
	}
	return all
}

// checkSites requires each of those sites to be served by one Service, or by the
// other if it is among bad.
func (e *env) checkSites(n int, good, other string, bad ...int) {
	e.t.Helper()
	for i := range n {
		want := good
		if slices.Contains(bad, i) {
			want = other
		}
		e.waitAnswer("edge", fmt.Sprintf("http://site-%02d.test/", i), want)
	}
}
