package plan

import (
	"cmp"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
)

// An Ingress with limits counts its clients in one stick table, which is in one
// of its backends. A table keeps the size with which it was first written, so one
// Ingress's limits never change another's entries.
const (
	// clientsPerMB gives all tables an eighth of a pool's memory, at 256 bytes a client.
	clientsPerMB = 1 << 20 / 8 / 256
	// A new table gets this fraction of what the others have left.
	tableShare   = 64
	minTableSize = 64
	defaultMemMB = 992
)

// tables has the size of each owner's table, and the room that is left.
type tables struct {
	sizes map[events.Ref]int
	room  int
}

func (p *planner) liveTables() *tables {
	t := &tables{sizes: map[events.Ref]int{}, room: cmp.Or(p.live.Mem, defaultMemMB) * clientsPerMB}
	for i := range p.live.HAProxy.Backends {
		b := &p.live.HAProxy.Backends[i]
		ref, _, ours := p.names.BackendOwner(b.Name)
		if table, found := feature.ReadTable(b.MiscStrs); found && ours && t.sizes[ref] == 0 {
			t.sizes[ref] = table.Size
			t.room -= table.Size
		}
	}
	return t
}

// tableFor returns the table in which one of an owner's backends counts.
func (p *planner) tableFor(o *owner, backend string) feature.Table {
	if p.tables == nil {
		p.tables = p.liveTables()
	}
	if p.tables.sizes[o.Ref] <= 0 {
		p.tables.sizes[o.Ref] = max(p.tables.room/tableShare, minTableSize)
		p.tables.room -= p.tables.sizes[o.Ref]
	}
	if i := slices.IndexFunc(o.Backends, func(b model.Backend) bool { return p.named[b.Name] && !b.Substitute }); i >= 0 {
		backend = o.Backends[i].Name
	}
	return feature.Table{Backend: backend, Size: p.tables.sizes[o.Ref]}
}

// mendTables has a backend of ours count in another table of its owner's, if the one
// that it names is gone. HAProxy would refuse the whole pool.
func (p *planner) mendTables(backends []edgelbclient.Backend) {
	counting := map[string]string{}
	for i := range backends {
		if table, found := feature.ReadTable(backends[i].MiscStrs); found {
			counting[backends[i].Name] = table.Backend
		}
	}
	successors := map[string]string{}
	for i := range backends {
		b := &backends[i]
		lost := counting[b.Name]
		if lost == "" || counting[lost] != "" {
			continue
		}
		if _, _, ours := p.names.BackendOwner(b.Name); !ours {
			continue
		}
		successors[lost] = cmp.Or(successors[lost], b.Name)
		b.MiscStrs = slices.Clone(b.MiscStrs)
		for j, line := range b.MiscStrs {
			b.MiscStrs[j] = feature.MoveTable(line, lost, successors[lost])
		}
	}
}
