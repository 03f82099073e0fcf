package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// owner is an object that is ours to serve.
type owner struct {
	// target names the pool that it belongs in.
	target string
	pool   *pool
	// syncs counts the attempts on its earlier pools while it was in them. joined
	// is its pool's count of attempts when it joined.
	syncs, joined float64

	// health was copied from the fold at the time read, which is zero if the owner
	// has changed since.
	health
	read time.Time
}

// health is replaced, never modified.
type health struct {
	reasons      map[string]int
	certificates []certificate
}

type certificate struct {
	secret   events.Ref
	notAfter time.Time
}

const (
	// ownersAtOnce is how many owners are read in one turn with the fold's lock.
	ownersAtOnce = 64
	// certificateReview bounds how late a certificate's age shows as a problem.
	certificateReview = 10 * time.Minute
)

func controller(kind events.Kind) string { return strings.ToLower(string(kind)) + "-controller" }

// place notes that an owner has changed. It has no target if it is gone.
func (m *Metrics) place(ref events.Ref, target string) {
	o := m.owners[ref]
	if o == nil {
		o = new(owner)
	}
	o.read = time.Time{}
	if o.target == target {
		return
	}
	if o.pool != nil {
		o.syncs += o.pool.attempts() - o.joined
		o.pool.members[ref.Kind]--
	}
	if target == "" {
		delete(m.owners, ref)
		return
	}
	o.target = target
	o.pool = m.pool(target)
	o.joined = o.pool.attempts()
	o.pool.members[ref.Kind]++
	m.owners[ref] = o
}

// refreshOwners reads the health of the owners that have changed.
func (m *Metrics) refreshOwners() {
	now := time.Now()
	var stale []events.Ref
	m.mu.Lock()
	for ref, o := range m.owners {
		certificatesDue := len(o.certificates) > 0 && now.Sub(o.read) > certificateReview
		if o.read.IsZero() || certificatesDue {
			stale = append(stale, ref)
		}
	}
	m.mu.Unlock()

	for some := range slices.Chunk(stale, ownersAtOnce) {
		m.read(func(s *projector.State) {
			for _, ref := range some {
				if o := m.owners[ref]; o != nil {
					o.health = healthOf(s, ref, now)
					o.read = now
				}
			}
		})
	}
}

func healthOf(s *projector.State, ref events.Ref, now time.Time) (h health) {
	status, _ := s.StatusAt(ref, now)
	for _, p := range status.Problems {
		if model.IsNotice(p) {
			continue
		}
		if h.reasons == nil {
			h.reasons = map[string]int{}
		}
		h.reasons[p.Reason]++
	}
	for _, c := range s.CertificatesOf(ref) {
		h.certificates = append(h.certificates, certificate{c.Secret, c.NotAfter})
	}
	return h
}

// ownerView is an owner at one scrape.
type ownerView struct {
	events.Ref
	health
	target   string
	syncs    float64
	lastSync time.Time
}

func (m *Metrics) viewOwners() []ownerView {
	m.mu.Lock()
	defer m.mu.Unlock()
	views := make([]ownerView, 0, len(m.owners))
	for ref, o := range m.owners {
		views = append(views, ownerView{ref, o.health, o.target, o.syncs + o.pool.attempts() - o.joined, o.pool.lastAttempt})
	}
	return views
}

// collectOwners returns how many owners are tainted in each pool.
func (c collector) collectOwners(out sink) (tainted map[string]int) {
	kinds := map[events.Kind]float64{events.KindIngress: 0, events.KindService: 0}
	reasons, expiries, tainted := map[string]float64{}, map[events.Ref]time.Time{}, map[string]int{}
	var synced, withProblems []*ownerView
	views := c.viewOwners()
	for i := range views {
		o := &views[i]
		kinds[o.Kind]++
		for reason := range o.reasons {
			reasons[reason]++
		}
		for _, cert := range o.certificates {
			expiries[cert.secret] = cert.notAfter
		}
		tainted[o.target] += o.reasons[string(model.Tainted)]
		if len(o.reasons) > 0 {
			withProblems = append(withProblems, o)
		}
		if o.syncs > 0 && !o.lastSync.IsZero() {
			synced = append(synced, o)
		}
	}

	for kind, n := range kinds {
		out.put(objects, n, string(kind))
	}
	for reason, n := range reasons {
		out.put(objectsWithProblems, n, reason)
	}
	for _, o := range first(out, "objects-with-problems", byName(withProblems)) {
		for reason, n := range o.reasons {
			out.put(objectProblems, float64(n), string(o.Kind), o.Namespace, o.Name, reason)
		}
	}
	for _, o := range first(out, "dklb-objects", byName(synced)) {
		key := o.Namespace + "/" + o.Name
		out.put(dklbSyncs, o.syncs, controller(o.Kind), key)
		out.put(dklbLastSync, float64(o.lastSync.UnixNano()), controller(o.Kind), key)
	}
	soonest := slices.SortedFunc(maps.Keys(expiries), func(a, b events.Ref) int {
		return cmp.Or(expiries[a].Compare(expiries[b]), a.Compare(b))
	})
	for _, secret := range first(out, "certificates", soonest) {
		out.put(expiry, float64(expiries[secret].Unix()), secret.Namespace, secret.Name)
	}
	return tainted
}

func byName(views []*ownerView) []*ownerView {
	slices.SortFunc(views, func(a, b *ownerView) int { return a.Compare(b.Ref) })
	return views
}
