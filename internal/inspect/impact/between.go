package impact

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
)

// End is one of the two moments that are compared.
type End struct {
	*moment.Moment
	// Asked is the instant within the moment.
	Asked time.Time
}

// Report is the impact of all that happened between two moments.
type Report struct {
	From events.Seq `json:"from"`
	To   events.Seq `json:"to"`
	// These say whose sequences those are, where several logs are read.
	FromReplica string `json:"fromReplica,omitempty"`
	ToReplica   string `json:"toReplica,omitempty"`
	// Classes is never nil.
	Classes []Class `json:"classes"`
	// Unsure says where the log may have missed something at either moment, and why a
	// pool may have served another version.
	Unsure []string `json:"unsure,omitempty"`

	// sides has each pool at the two moments, the earlier first.
	sides map[string][2]side
}

// Between compares what the instances of a pool served at two moments, or with ""
// those of every pool.
func Between(ctx context.Context, from, to End, pool string) (*Report, error) {
	r, err := Compare(ctx, from, to, pool)
	if err != nil {
		return nil, err
	}
	return r, r.FindCauses(ctx, r.Classes)
}

// Compare is [Between] without the search for causes.
func Compare(ctx context.Context, from, to End, pool string) (*Report, error) {
	pools := []string{pool}
	if pool == "" {
		upcoming, err := history.Upcoming(ctx, to.Moment, to.Asked)
		if err != nil {
			return nil, err
		}
		pools = slices.AppendSeq(slices.Concat(from.Pools(), to.Pools()), maps.Keys(upcoming))
		slices.Sort(pools)
	} else if err := to.CheckPool(pool); err != nil && from.CheckPool(pool) != nil {
		return nil, err
	}
	r := &Report{From: from.Seq, To: to.Seq, FromReplica: from.Replica, ToReplica: to.Replica, Classes: []Class{}, sides: map[string][2]side{}}
	for _, at := range []End{from, to} {
		warning, err := at.Blind(at.Asked)
		if err != nil {
			return nil, err
		}
		r.doubt(warning)
		if pool == "" {
			r.doubt(at.Unread()...)
		}
	}
	for _, name := range slices.Compact(pools) {
		before, err := r.side(ctx, from, name)
		if err != nil {
			return nil, err
		}
		after, err := r.side(ctx, to, name)
		if err != nil {
			return nil, err
		}
		r.Classes = append(r.Classes, Of(name, before.Version, after.Version)...)
		// The cause lies before the later moment, whichever that is.
		r.sides[name] = [2]side{before, after}
		if to.Time.Before(from.Time) {
			r.sides[name] = [2]side{after, before}
		}
	}
	Sort(r.Classes)
	return r, nil
}

// FindCauses sets Since in some of the report's classes, or in copies of them. After an
// error, those that have it are right.
func (r *Report) FindCauses(ctx context.Context, classes []Class) error {
	open := map[string][]*Class{}
	for i := range classes {
		if c := &classes[i]; !c.TooComplex && c.Since == nil {
			open[c.Pool] = append(open[c.Pool], c)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(open)) {
		if err := findCauses(ctx, pool, open[pool], r.sides[pool][0], r.sides[pool][1]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) doubt(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(r.Unsure, note) {
			r.Unsure = append(r.Unsure, note)
		}
	}
}

// side is what a pool served at a moment.
type side struct {
	Version
	moment *moment.Moment
	logged moment.Version
}

// side notes in the report if the version is unsure.
func (r *Report) side(ctx context.Context, at End, pool string) (side, error) {
	served, err := at.Served(pool)
	if err != nil {
		return side{}, err
	}
	next, err := history.Unsure(ctx, at.Moment, pool, at.Asked)
	if err != nil {
		return side{}, err
	}
	var doubt string
	switch {
	case served.Certainty == moment.Unsure:
		doubt = served.Reason
	case len(next) > 0:
		doubt = fmt.Sprintf("Edge-LB may already have had the version of sequence %s, which it took %s", next[0].Cite(), next[0].When)
	case at.OpenWrite(pool) != 0:
		doubt = fmt.Sprintf("the write of sequence %d was not settled yet", at.OpenWrite(pool))
	}
	if doubt != "" {
		r.doubt(fmt.Sprintf("pool %q at sequence %s: %s", pool, moment.Replica{Name: at.Replica}.Cite(at.Seq), doubt))
	}
	return side{Version{served.Pool.Redacted(), routes.NewLegend(at.State(), pool)}, at.Moment, served.Version}, nil
}

// findCauses goes back through a pool's versions, and gives each class the last
// one that changed the fate of its example.
func findCauses(ctx context.Context, pool string, open []*Class, early, late side) error {
	log := late.moment.Log()
	sameLog := log == early.moment.Log()
	var matcher routing.Matcher
	last := late.logged
	for record, err := range log.VersionsBackward(pool, 1, late.logged.Seq) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		isEarlier := record.Seq <= early.logged.Seq
		if !sameLog {
			isEarlier = record.Time.Before(early.moment.Time)
		}
		if len(open) == 0 || isEarlier {
			break
		}
		mayReroute := func(c *Class) bool { return c.url.ReroutedBy(record.Live) }
		if record.Live == nil || !slices.ContainsFunc(open, mayReroute) {
			continue
		}
		after := last
		if after.Seq != record.Seq {
			if after, err = moment.ReadVersion(log, pool, record.Seq); err != nil {
				return err
			}
		}
		before, err := moment.ReadVersion(log, pool, record.Seq-1)
		if err != nil {
			return err
		}
		last = before
		step, err := why.NewStep(ctx, log, late.Legend, pool, record.Seq, before.Pool, after.Pool)
		if err != nil {
			return err
		}
		was, is := newTables(before.Pool.Redacted()), newTables(after.Pool.Redacted())
		for _, c := range open {
			old, now := was.at(c.socket), is.at(c.socket)
			differences, _ := changes(
				late.Legend.Destination(old.Frontend, matcher.Lookup(old, c.url)),
				late.Legend.Destination(now.Frontend, matcher.Lookup(now, c.url)), false)
			if len(differences) == 0 {
				continue
			}
			if c.Since, err = step.Change(ctx, cmp.Or(now.Frontend, old.Frontend), c.url); err != nil {
				return err
			}
		}
		open = slices.DeleteFunc(open, func(c *Class) bool { return c.Since != nil })
	}
	return nil
}

// tables indexes the frontends of a pool as they are asked for.
type tables struct {
	pool      *edgelbclient.Pool
	frontends map[socket]*edgelbclient.Frontend
	made      map[socket]*routing.Table
}

func newTables(pool *edgelbclient.Pool) tables {
	return tables{pool, frontends(pool), map[socket]*routing.Table{}}
}

func (t tables) at(s socket) *routing.Table {
	if t.made[s] == nil {
		t.made[s] = routing.NewTable(t.pool, t.frontends[s])
	}
	return t.made[s]
}
