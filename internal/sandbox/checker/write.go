package checker

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// window is how long a write may follow its read. Nothing takes time in between.
	window = 100 * time.Millisecond
	// leaseDoubt is how long after a restore of etcd a leader may not know that
	// the Lease has gone back to another.
	leaseDoubt = 15 * time.Second
)

// Write is a write of a pool on its way.
type Write struct {
	*Daemon
	pool   string
	intent *intent
	// from is the pool as the daemon read it, and to as it sent it.
	from, to *pool
	// basis is what its log said when it planned.
	basis *state
	// repeat says that the pool's last write may not have reached the scheduler.
	repeat                bool
	applied, acknowledged bool
	// late says that it took effect after its daemon had given it up.
	late bool
}

// Sends says that the daemon is sending a pool, or with no document its deletion.
func (d *Daemon) Sends(name string, document []byte) *Write {
	defer d.lock()()
	read, hasRead := d.read[name]
	delete(d.read, name)
	d.lastWrite = time.Now()
	w := &Write{Daemon: d, pool: name, intent: new(intent), from: read.pool, to: d.parse(string(document)), repeat: d.doubted[name]}

	open := d.open[name]
	switch {
	case open == nil || d.sent[open.Seq] != nil:
		d.note(broken(LogFirst, "%s writes pool %q with no intent in its log", d.name, name))
	case !same(open.pool, w.to):
		d.note(broken(LogFirst, "%s writes pool %q otherwise than intent %d says", d.name, name, open.Seq))
	case open.Intent.Basis >= open.Seq:
		d.note(broken(LogFirst, "intent %d builds on record %d, which comes after it", open.Seq, open.Intent.Basis))
	case !hasRead || time.Since(read.at) > window:
		d.note(broken(UnmanagedUntouched, "%s writes pool %q without having just read it", d.name, name))
	default:
		d.sent[open.Seq], w.intent, w.basis = w, open.Intent, d.fold(open.Intent.Basis)
		d.note(w.checkWriter(), w.checkFresh(), w.checkRecorded())
		if w.bringsBack() {
			w.from = w.basis.last[name]
		}
		d.note(w.checkUnmanaged(), w.checkText(),
			d.checkSecrets("a write of pool "+name, strings.Join(w.ownText(), "\n")), w.checkOwners(), w.checkNodePorts(), w.checkTenants())
	}
	return w
}

// bringsBack reports whether the write creates a pool as a rightful next version of
// the last one in its log. Any other creation is judged as that of a new pool.
func (w *Write) bringsBack() bool {
	next := *w
	next.from = w.basis.last[w.pool]
	return w.from == nil && next.from != nil && next.checkUnmanaged() == nil && next.checkOwners() == nil
}

func (w *Write) checkWriter() *Violation {
	if w.elected && w.leader != w.name && (w.restored.IsZero() || time.Since(w.restored) > leaseDoubt) {
		return broken(OneWriter, "%s writes pool %q while the Lease is held by %q", w.name, w.pool, w.leader)
	}
	return nil
}

func (w *Write) checkFresh() *Violation {
	if !time.Now().After(w.lost) {
		return nil // the two have crossed
	}
	for _, kind := range watchedKinds {
		if !w.listed[kind] {
			return broken(FreshView, "%s writes pool %q, but has not listed kind %s since it started or lost a watch", w.name, w.pool, kind)
		}
	}
	if !w.fold(len(w.records)).fresh {
		return broken(FreshView, "%s writes pool %q while its log calls the view stale", w.name, w.pool)
	}
	return nil
}

func (w *Write) checkRecorded() *Violation {
	if !same(w.live[w.pool], w.from) {
		return broken(PastUnchanged, "%s writes over a version of pool %q that its log lacks", w.name, w.pool)
	}
	return nil
}

func (w *Write) checkUnmanaged() *Violation {
	before := w.unmanaged(w.from)
	after := w.unmanaged(w.to)
	for _, f := range w.from.orEmpty().frontends {
		// A certificate alone does not keep a frontend of the cluster's open.
		// Until the next relaunch, an empty TCP frontend may hold its port.
		goesOn := func(next *frontend) bool { return next.name == f.name && next.protocol == f.protocol }
		if _, ours := w.maker(f); ours && !slices.ContainsFunc(w.to.orEmpty().frontends, goesOn) {
			before = slices.DeleteFunc(before, func(part string) bool { return strings.HasPrefix(part, f.name+": certificate ") })
		}
	}
	if w.to == nil {
		// Another cluster has to leave its last certificate on such a frontend.
		before = slices.DeleteFunc(before, func(part string) bool {
			return strings.HasPrefix(part, "secret ") && strings.Contains(part, "/edgesync_")
		})
	}
	if w.from != nil && w.to != nil {
		before = append(before, w.from.settings())
		after = append(after, w.to.settings())
	}
	for i := range max(len(before), len(after)) {
		if was, is := before[min(i, len(before)):min(i+1, len(before))], after[min(i, len(after)):min(i+1, len(after))]; !slices.Equal(was, is) {
			return broken(UnmanagedUntouched, "%s changes what is not its own in pool %q: %s becomes %s", w.name, w.pool, was, is)
		}
	}
	if w.to == nil && w.from != nil && !w.from.marked() && !w.basis.pruned[w.pool] && !strings.Contains(w.pool, "--") {
		return broken(UnmanagedUntouched, "%s deletes pool %q, which edgesync did not create", w.name, w.pool)
	}
	return nil
}

// ownText returns the strings of the cluster's entries that go into haproxy.cfg.
func (w *Write) ownText() (lines []string) {
	for _, f := range w.to.orEmpty().frontends {
		lines = append(lines, f.lines...)
	}
	for _, b := range w.to.orEmpty().backends {
		lines = append(append(lines, b.lines...), b.options)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, "# edgesync") })
}

// checkText knows that Edge-LB writes names and patterns into haproxy.cfg as they are.
func (w *Write) checkText() *Violation {
	for _, e := range w.entries(w.to) {
		for _, word := range []string{e.backend, e.rule.hostReg, e.rule.pathReg} {
			// HAProxy hands only an octal escape on as it is.
			if matches(`[^!-~]|["'#]|\\([^0-3]|$)`, word) {
				return broken(TextStaysText, "HAProxy would not take %q in pool %q as one plain word", word, w.pool)
			}
		}
	}
	for _, line := range w.ownText() {
		if matches(`[^ -~]`, line) {
			return broken(TextStaysText, "%q in pool %q is not one line", line, w.pool)
		}
	}
	return nil
}

// backsOut reports whether the write is to undo an owner's change.
func (w *Write) backsOut(owner Ref) bool { return slices.Contains(w.intent.Causes, cause{owner, true}) }

// hadOnce reports whether some version of the pool had an entry as the write has it.
func (w *Write) hadOnce(e entry) bool {
	return slices.ContainsFunc(w.versions[w.pool], func(p held) bool {
		return slices.Contains(w.entries(p.pool), e) && p.backend(e.backend) != nil && p.backend(e.backend).port == w.to.backend(e.backend).port
	})
}

// checkOwners compares each owner's entries before and after with what the log
// says of it.
func (w *Write) checkOwners() *Violation {
	if w.basis.pinned[w.pool] != "" {
		return (&inspection{Daemon: w.Daemon, log: w.basis}).checkPin(w.pool, w.to)
	}
	before := w.entries(w.from)
	after := w.entries(w.to)
	for _, e := range before {
		if !slices.Contains(after, e) && !w.backsOut(e.owner) {
			if v := w.checkRemoval(e, after); v != nil {
				return v
			}
		}
	}
	for _, e := range after {
		changed := !slices.Contains(before, e) || w.to.backend(e.backend).sendsTo() != w.from.backend(e.backend).sendsTo()
		if changed && w.to.backend(e.backend).sendsTo() != 0 {
			if v := w.checkChange(e, slices.Contains(before, e)); v != nil {
				return v
			}
		}
	}
	return nil
}

func (w *Write) checkRemoval(e entry, after []entry) *Violation {
	object := w.basis.objects[e.owner]
	switch {
	case e.isFallback(), w.basis.objectPin(w.pool, e.owner) != "":
	case !w.basis.known[e.owner]:
		if !w.yields(e, after) {
			return broken(RemovalNeedsEvidence, "%s removes %s from pool %q, although its log never knew %s", w.name, e, w.pool, e.owner)
		}
	case w.basis.staying[e.owner] != "":
		return broken(RemovalNeedsEvidence, "%s removes %s from pool %q, although %s is %s", w.name, e, w.pool, e.owner, w.basis.staying[e.owner])
	case object.owns() && object.fault() != "":
		return broken(BadObjectAlone, "%s removes %s from pool %q, although %s has %s", w.name, e, w.pool, e.owner, object.fault())
	}
	return nil
}

// yields reports whether another owner has got an orphan's route, default or port.
func (w *Write) yields(e entry, after []entry) bool {
	route := func(r rule) [2]string {
		if r.pathReg == "^/" || r.pathReg == "^/.*$" {
			r.pathReg = "^.*$"
		}
		return [2]string{r.hostReg, r.pathReg}
	}
	if f := w.to.frontendOn(e.on.port); f != nil && f.listener != e.on {
		return true
	}
	return slices.ContainsFunc(after, func(next entry) bool {
		return next.on == e.on && next.owner != e.owner && route(next.rule) == route(e.rule)
	})
}

// checkChange judges an entry that is new, or sends somewhere new.
func (w *Write) checkChange(e entry, existed bool) *Violation {
	object := w.basis.objects[e.owner]
	port := w.to.backend(e.backend).sendsTo()
	switch {
	case existed && port == w.from.backend(e.backend).port:
		return nil // it is no longer disabled
	case w.backsOut(e.owner):
		if !w.hadOnce(e) {
			return broken(BadObjectAlone, "%s backs %s out to %s, which pool %q never had", w.name, e.owner, e, w.pool)
		}
	case w.basis.objectPin(w.pool, e.owner) != "":
		return w.checkObjectPin(e, w.basis.objectPin(w.pool, e.owner))
	case !w.basis.known[e.owner]:
		return broken(LogFirst, "%s writes %s to pool %q, but its log does not have %s", w.name, e, w.pool, e.owner)
	case object.owns() && object.guarded():
		return broken(GuardNeverDropped, "%s writes %s to pool %q without the login that %s asks for", w.name, e, w.pool, e.owner)
	case object.owns() && object.fault() != "":
		return broken(BadObjectAlone, "%s changes %s in pool %q, although %s has %s", w.name, e, w.pool, e.owner, object.fault())
	case !object.owns() || !existed && !w.listensOn(object, e.on) && !w.hadRoute(e) || !w.names(object, e.backend):
		return broken(PureFold, "%s writes %s to pool %q, which the log up to %d does not ask for", w.name, e, w.pool, w.intent.Basis)
	case port != nodePortOf(w.basis.objects, e.target):
		return broken(PureFold, "%s sends %s of pool %q to node port %d, which the log up to %d does not give it", w.name, e.backend, w.pool, port, w.intent.Basis)
	}
	return nil
}

// listensOn reports whether an owner asks for a port, or has it in a pool that it
// is leaving.
func (w *Write) listensOn(o *Object, on listener) bool {
	if slices.Contains(o.listeners(), on) {
		return true
	}
	config, _ := o.config()
	return config.Name != w.pool && slices.ContainsFunc(w.entries(w.from), func(e entry) bool { return e.owner == o.Ref && e.on == on })
}

// hadRoute reports whether an entry's owner had the same route on that port, which
// follows it to another Service until a relaunch opens its new port.
func (w *Write) hadRoute(e entry) bool {
	return slices.ContainsFunc(w.entries(w.from), func(old entry) bool {
		samePath := old.rule.pathReg == e.rule.pathReg || (old.takesEveryPath() && e.takesEveryPath())
		return old.owner == e.owner && old.on == e.on && old.rule.hostReg == e.rule.hostReg && samePath
	})
}

// names reports whether an owner's spec has a backend.
func (c *Cluster) names(o *Object, backend string) bool {
	if o.Ingress == nil {
		t, _ := c.target(backend)
		return o.nodePort(t.port) != 0
	}
	return o.Ingress.Default != nil && c.backendName(o.Ref, *o.Ingress.Default) == backend ||
		slices.ContainsFunc(o.Ingress.Rules, func(r HostRule) bool {
			return slices.ContainsFunc(r.Paths, func(p Path) bool { return c.backendName(o.Ref, p.Backend) == backend })
		})
}

func (w *Write) checkNodePorts() *Violation { return w.strays(w.pool, w.to, w.basis.objects) }

// strays finds a backend that sends one Service's traffic to another.
func (c *Cluster) strays(name string, p *pool, objects map[Ref]*Object) *Violation {
	for _, b := range p.orEmpty().backends {
		t, ours := c.target(b.name)
		if !ours || b.sendsTo() == 0 || objects[t.service].hasNodePort(b.port) || objects[twinOf(t.service)].hasNodePort(b.port) {
			continue
		}
		for _, ref := range slices.SortedFunc(maps.Keys(objects), Ref.Compare) {
			if objects[ref].hasNodePort(b.port) {
				return broken(Routing, "%s of pool %q sends to node port %d, which is that of %s", b.name, name, b.port, ref)
			}
		}
	}
	return nil
}

// Stored says that the write has taken effect, and what Edge-LB holds now.
func (w *Write) Stored(document []byte, relaunched bool) {
	defer w.lock()()
	before := w.pools[w.pool]
	after := w.parse(string(document))
	w.applied = true
	open := w.open[w.pool]
	w.late = open == nil || w.sent[open.Seq] != w
	w.setPool(w.pool, after, w)
	// What another writer did after the read is lost, and is not held against this one.
	if w.basis != nil && before != nil && after != nil && same(before, w.from) {
		w.note(w.checkNeed(after, relaunched))
	}
}

func (w *Write) checkNeed(after *pool, relaunched bool) *Violation {
	ports := func(p *pool) (all []int) {
		for _, f := range p.frontends {
			all = append(all, f.port)
		}
		return all
	}
	switch {
	case same(w.from, after):
		if !w.repeat && !w.intent.Probe {
			return broken(NoNeedlessWrite, "%s writes pool %q as it was", w.name, w.pool)
		}
	case relaunched && sameSet(ports(w.from), ports(after)) && sameSet(w.from.secrets, after.secrets):
		return broken(NoNeedlessWrite, "%s relaunches pool %q, whose ports and secrets stay the same", w.name, w.pool)
	case w.agrees && !slices.Equal(w.entries(w.from), w.entries(after)) && w.allPlain():
		return broken(PureFold, "%s wants other routes in pool %q than the daemon before it: %v, not %v", w.name, w.pool, w.entries(after), w.entries(w.from))
	}
	return nil
}

// allPlain reports whether the pool's routes follow from the objects alone, and
// not from what one store has seen.
func (w *Write) allPlain() bool {
	for _, o := range w.basis.objects {
		if o.refused() {
			return false
		}
	}
	return !slices.ContainsFunc(w.entries(w.from), func(e entry) bool {
		o := w.basis.objects[e.owner]
		if !o.owns() {
			return true
		}
		config, _ := o.config()
		return config.Name != w.pool // it may be on its way
	})
}

func sameSet[T int | string](a, b []T) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Acknowledged says that the daemon has got Edge-LB's word of success.
func (w *Write) Acknowledged() {
	defer w.lock()()
	w.acknowledged = true
}
