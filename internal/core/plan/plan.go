// Package plan works out the next version of a pool from its desired state and
// its live document. It is pure, and never modifies what it is given.
//
// A plan takes the live frontends apart into what is ours and what is not
// (frontend.go), hands out ports (ports.go) and hosts (hosts.go), and rebuilds
// our part of each frontend (rules.go, certificates.go, lines.go). From the
// result it derives the backends (backends.go), the cloud load balancers
// (cloud.go) and the pool's own fields (pool.go), and notes which of those
// owners have set (settings.go). The method next has these steps in order.
package plan

import (
	"cmp"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// Plan is what to do with one pool.
type Plan struct {
	// Action is empty if the pool is in step.
	Action events.Action
	// Next is the pool as it should be, or nil if it should not exist.
	Next *edgelbclient.Pool
	// Relaunch says that the write restarts the pool's instances.
	Relaunch bool
	// Problems are those that depend on the live pool, in order.
	Problems []events.Problem

	// Uploads must be in the DC/OS store before Next is written.
	Uploads []StoredCertificate
	// Compare lists secrets that dklb uploaded, and that Next keeps until the
	// log says whether they hold these certificates.
	Compare []StoredCertificate
	// Incomplete says that Next does without a certificate whose upload failed.
	Incomplete bool
}

// StoredCertificate is a certificate and a path in the DC/OS store.
type StoredCertificate struct {
	Path string
	model.Certificate
}

// Make returns the plan for a pool, which is absent if live is nil. failed
// gives, by path, the error of each upload of an earlier plan that could not be
// made. This plan does without those certificates.
func Make(desired *model.Pool, live *edgelbclient.Pool, failed map[string]error) Plan {
	if desired.Pin != nil {
		return planPinned(desired, live, failed)
	}
	return makePlan(desired, live, failed, func(*planner) {})
}

// makePlan lets adjust change the owners' treatments, and then plans. A pass
// that finds a new exclusion is thrown away and made again.
func makePlan(desired *model.Pool, live *edgelbclient.Pool, failed map[string]error, adjust func(*planner)) Plan {
	known := &exclusions{kept: map[events.Ref]events.Problem{}, noImport: map[events.Ref]events.Problem{}}
	bare := unmarked(model.NamesFor(desired.Settings), live)
	lost := lostPool(desired, live)
	known.keepUndersized(desired, cmp.Or(live, lost))
	known.keepResizers(desired, cmp.Or(live, lost))
	warnings := known.keepBacktracking(desired, cmp.Or(live, lost))
	pins := objectPins(desired, live)
	for {
		p := newPlanner(desired, failed)
		p.lost = lost
		p.plan.Problems = slices.Clone(warnings)
		adjust(p)
		p.pinObjects(pins, known)
		if hasPins := p.pinned || len(pins) > 0; hasPins && !p.verbatim {
			p.addFallbacks()
		}
		p.admit(known)
		before := known.count()
		plan := p.run(bare)
		if known.count() > before {
			continue
		}
		if plan.Next == bare {
			plan.Next = live
		}
		return plan
	}
}

// exclusions are the changes that a plan leaves out because of the live pool,
// each with the problem to report.
type exclusions struct {
	// kept are owners whose entries stay as they are: an unmanaged line names a
	// backend that would go, or they would resize the pool against the policy
	// or below what it can run on.
	kept map[events.Ref]events.Problem
	// noImport are owners whose import would not have served them in full.
	noImport map[events.Ref]events.Problem
}

func (e *exclusions) keep(why events.Problem)         { e.kept[why.Owner] = why }
func (e *exclusions) refuseImport(why events.Problem) { e.noImport[why.Owner] = why }
func (e *exclusions) count() int                      { return len(e.kept) + len(e.noImport) }

// treatment is how a plan treats an entry of a pool.
type treatment int

const (
	// unmanaged is an entry that is not ours. It is never changed.
	unmanaged treatment = iota
	// active is rebuilt from what its owner asks for.
	active
	// kept stays as it is, and outranks active entries.
	kept
	// orphan bears the name of an owner that the log never knew. It stays until
	// an active owner wants its route or port.
	orphan
	// gone is removed.
	gone
)

// stays reports whether an entry is carried over from the live pool.
func (t treatment) stays() bool { return t != active && t != gone }

// owner is a model.Owner as one plan sees it.
type owner struct {
	*model.Owner
	treatment treatment
	// age is lowest for the oldest owner.
	age int
	// recording, if set, stands in for its spec.
	recording *recording
	// withheld says that a trial lets nothing of its spec through.
	withheld bool
}

// enforces reports whether what the owner states about the pool counts.
func (o *owner) enforces() bool { return o.treatment == active && o.recording == nil }

type planner struct {
	desired *model.Pool
	names   model.Names
	failed  map[string]error
	owners  map[events.Ref]*owner
	// active holds the active owners, oldest first.
	active    []*owner
	importers []*owner
	// pinned says that a rollback has pinned the pool, so that every active
	// owner has a recording.
	pinned bool
	// verbatim says that the pin decides all of our entries. They then keep the
	// order, the fences and the guards that they had.
	verbatim bool
	// pinnedBalancers are all those that the pool had then, an operator's too.
	pinnedBalancers []balancer
	// trying says that this is a trial, which never deletes the pool.
	trying bool
	// holdback is set if the trial is for Hold.
	holdback *Holdback
	matcher  routing.Matcher

	// lost is what the log has of a pool that has vanished, or nil.
	lost *edgelbclient.Pool
	// live is what to start from: an empty pool if creating is set.
	live         *edgelbclient.Pool
	creating     bool
	liveBackends map[string]*edgelbclient.Backend
	frontends    []*frontend
	certificates certificates
	// hosts is empty if the pool has only one namespace.
	hosts hostTable
	// liveHosts are those of them that were not granted by this plan.
	liveHosts map[string]bool
	// sharedNames are the names of certificates that have a note in the live pool.
	sharedNames map[tenantHost]bool
	// secured is what bears on wildcard certificates. It is as empty as hosts.
	secured securedHosts
	// liveSettings are what the live pool says that owners have set in it.
	liveSettings []setting
	// unforwarded has the backends that must correct X-Forwarded-Proto
	// themselves.
	unforwarded map[string]bool
	// named has the backends that the next frontends name.
	named map[string]bool
	// These are filled when first needed.
	tables         *tables
	tlsPorts       map[nodePortOfOwner]tlsOrigin
	unmanagedLines []unmanagedLine
	liveSources    map[events.Ref][]model.Sources

	plan       Plan
	exclusions *exclusions
}

func newPlanner(desired *model.Pool, failed map[string]error) *planner {
	p := &planner{
		desired: desired,
		names:   model.NamesFor(desired.Settings),
		failed:  failed,
		owners:  make(map[events.Ref]*owner, len(desired.Owners)),
	}
	treatments := map[model.State]treatment{model.Active: active, model.Kept: kept, model.Gone: gone}
	for i := range desired.Owners {
		o := &owner{Owner: &desired.Owners[i], treatment: treatments[desired.Owners[i].State], age: i}
		p.owners[o.Ref] = o
	}
	return p
}

// admit settles which owners are active.
func (p *planner) admit(known *exclusions) {
	p.exclusions = known
	for ref, problem := range known.kept {
		p.owner(ref).treatment = kept
		p.plan.Problems = append(p.plan.Problems, problem)
	}
	for _, o := range p.owners {
		if o.treatment == active {
			p.active = append(p.active, o)
		}
	}
	slices.SortFunc(p.active, func(a, b *owner) int {
		// Restored entries outrank other claims, as kept ones do.
		if a.outranks() != b.outranks() {
			if b.outranks() {
				return 1
			}
			return -1
		}
		return cmp.Or(a.age-b.age, a.Compare(b.Ref))
	})
}

// owner returns the owner of that name. One that the log never knew is an
// orphan.
func (p *planner) owner(ref events.Ref) *owner {
	o := p.owners[ref]
	if o == nil {
		o = &owner{Owner: &model.Owner{Ref: ref}, treatment: orphan, age: len(p.desired.Owners)}
		if p.isPinned(ref) {
			o.treatment = gone
		}
		p.owners[ref] = o
	}
	return o
}

func (p *planner) report(ref events.Ref, reason model.Reason, format string, args ...any) {
	p.plan.Problems = append(p.plan.Problems, reason.Problem(ref, format, args...))
}

func (p *planner) run(live *edgelbclient.Pool) Plan {
	p.live = live
	if live == nil {
		p.live = p.newPool()
	}
	if p.live != nil {
		p.decide(live, p.names.Respaced(p.next())) // restored entries are as Edge-LB had them
	}
	for i := range p.plan.Problems {
		p.plan.Problems[i].Owner = cloneRef(p.plan.Problems[i].Owner)
	}
	slices.SortFunc(p.plan.Problems, model.CompareProblems)
	p.plan.Problems = slices.Compact(p.plan.Problems)
	return p.plan
}

// next builds the next version of the pool.
func (p *planner) next() *edgelbclient.Pool {
	p.importAll()
	p.readLive()
	p.keepLiveHTTPS()
	p.holdPorts()
	p.readCertificates()
	p.grantPorts()
	p.settleHosts()
	for _, f := range p.frontends {
		p.route(f)
		p.rebuildCertificates(f)
		p.noteSharedNames(f)
		p.forward(f)
		p.redirect(f)
		p.restrict(f)
		p.writeLines(f)
	}

	next := *p.live
	next.HAProxy.Frontends = p.finishFrontends()
	p.guardFrontends(next.HAProxy.Frontends)
	p.unforwarded = p.unforwardedBackends()
	next.HAProxy.Backends = p.backends(next.HAProxy.Frontends)
	p.guardSiblings(&next)
	p.writeCanaryLines(&next)
	p.mendTables(next.HAProxy.Backends)
	next.Secrets = p.secrets(&next)
	p.liveSettings = p.settingsIn(p.live)
	p.balance(&next)
	p.resize(&next)
	p.reportMismatches()
	p.reviewSources(&next)
	p.reviewImports()
	return &next
}

// decide sets the action that takes the pool from live to next.
func (p *planner) decide(live, next *edgelbclient.Pool) {
	if live == nil && (isEmpty(next) || p.lacksValues(next)) {
		return
	}
	mayDelete := !p.pinned && !p.trying
	if isEmpty(next) && mayDelete && !slices.ContainsFunc(p.active, wantsPorts) {
		// DNS points at the default pool, so that stays for the next Ingress.
		isDefault := live.Name == p.desired.Settings.DefaultPool
		pruned := isEmpty(live) && p.desired.PruneIfEmpty
		emptied := !isEmpty(live) && p.madeByUs(live) && !isDefault
		if pruned || emptied {
			p.plan.Action = events.Delete
			return
		}
		if !isDefault {
			p.report(events.Ref{}, model.EmptyPool, "pool %q is empty and is kept; if nobody needs it, run \"edgesync prune %s\"", live.Name, live.Name)
		}
	}

	p.plan.Next = next
	switch {
	case live == nil:
		p.plan.Action = events.Create
	case next.Equal(live):
		p.plan.Next = live
	default:
		p.plan.Action = events.Update
		p.plan.Relaunch = live.Relaunches(next)
	}
}

func isEmpty(pool *edgelbclient.Pool) bool {
	return len(pool.HAProxy.Frontends)+len(pool.HAProxy.Backends) == 0
}

func wantsPorts(o *owner) bool { return len(o.Listeners) > 0 }
