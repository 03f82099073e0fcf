package plan

import (
	"bytes"
	"cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/redact"
)

// lostPool returns what the log has of a pool that has vanished, or nil. It is
// planned against as if it were live, which puts back the redacted values that
// specs have. A kept owner goes without a health check whose path is lost.
func lostPool(desired *model.Pool, live *edgelbclient.Pool) *edgelbclient.Pool {
	if live != nil {
		return nil
	}
	logged, err := redact.Parse(desired.LostDocument)
	if err != nil || logged == nil {
		return nil
	}
	names := model.NamesFor(desired.Settings)
	logged = unmarked(names, logged)
	if !hasMarkers(logged) {
		return logged
	}
	entries := unredact(names, logged, redact.OriginalsIn(names))
	if changesUnmanaged := entries.unchecked[events.Ref{}]; changesUnmanaged {
		return logged
	}
	return entries.doc
}

// returningPool returns the lost pool to start from, or nil. To delete a pool of
// ours is the only way to mend its constraints or to make it private, so those
// follow its creator's spec. Nothing makes it public.
func (p *planner) returningPool(creator model.PoolSpec) *edgelbclient.Pool {
	if p.lost == nil {
		p.reportLost("the log no longer has its last version")
		return nil
	}
	pool := *p.lost
	if !p.madeByUs(&pool) {
		return &pool
	}
	pool.Constraints = cmp.Or(creator.Constraints, pool.Constraints)
	if role, network := creator.Placement(); role != model.PublicRole {
		pool.Role = role
		pool.VirtualNetworks = virtualNetworks(network)
	}
	return &pool
}

// lacksValues reports whether a returning pool still has a marker, and says so.
func (p *planner) lacksValues(next *edgelbclient.Pool) bool {
	if p.lost == nil {
		return false
	}
	text, _ := next.MarshalJSON() // it was decoded from JSON
	if !bytes.Contains(text, []byte(redact.Marker)) {
		return false
	}
	p.reportLost("the log has redacted a variable or a credential of it")
	return true
}

func (p *planner) reportLost(cause string) {
	for _, o := range p.active {
		p.report(o.Ref, model.TranslationError, "pool %q has vanished from Edge-LB, and cannot return as it was: %s; "+
			"have an operator create it again, or name another pool", p.desired.Name, cause)
	}
}

// mayHaveBeenPrivate reports whether to create the pool from a spec could move
// objects from private agents to public ones. A stated role proves nothing, since
// dklb's webhook writes the default into every object.
func (p *planner) mayHaveBeenPrivate(creator model.PoolSpec) bool {
	d := p.desired
	isForAll := d.Name == model.DefaultPoolName(d.Settings)
	isForOne := len(d.Owners) == 1 && model.IsGeneratedPoolName(d.Settings, d.Name)
	role, _ := creator.Placement()
	return len(d.ServedUnseen) > 0 && role == model.PublicRole && !isForAll && !isForOne
}

func (p *planner) reportUnseenLoss() {
	for _, o := range p.active {
		p.report(o.Ref, model.TranslationError, "pool %q has vanished from Edge-LB, by the address that %s still has, and the log "+
			"cannot tell whether it was private; have an operator create it again, or name another pool. If it never existed, "+
			"delete that object and apply it again", p.desired.Name, p.desired.ServedUnseen[0])
	}
}
