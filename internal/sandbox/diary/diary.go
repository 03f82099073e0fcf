// Package diary writes a real store step by step, as the daemon would, for tests
// of what is asked of a log. Nothing runs by itself, so a test decides where a
// burst ends and which write goes unanswered.
package diary

import (
	"cmp"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

// Diary is a store with the settings of a [scene.Scene], and its fold.
type Diary struct {
	*store.Store
	// Via is how the next changes to objects are learnt.
	Via events.Via

	t     scene.T
	state *projector.State
	live  map[string]*edgelbclient.Pool
	last  map[string]document
}

type document struct {
	seq  events.Seq
	text string
}

// New starts a log in dir whose view is fresh.
func New(t scene.T, dir string) *Diary {
	t.Helper()
	d := &Diary{Via: events.ViaWatch, t: t, state: projector.New(), live: map[string]*edgelbclient.Pool{}, last: map[string]document{}}
	var err error
	d.Store, err = store.Open(dir)
	d.must(err)
	t.Cleanup(func() { _ = d.Close() })
	d.must(d.Follow(0, func(batch []store.Record) {
		for i := range batch {
			d.state.Apply(&batch[i].Event)
		}
	}))
	d.Add(events.Event{Type: events.DaemonStarted}, events.Event{Type: events.SettingsChanged, Settings: &scene.Settings}, events.Event{Type: events.ViewSynced})
	return d
}

func (d *Diary) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("diary: %v", err)
	}
}

// Add appends events, and returns the last sequence.
func (d *Diary) Add(batch ...events.Event) events.Seq {
	d.t.Helper()
	seq, err := d.Append(nil, batch...)
	d.must(err)
	return seq
}

// Apply adds or changes objects, each younger than those before it.
func (d *Diary) Apply(objects ...scene.Object) events.Seq {
	d.t.Helper()
	var batch []events.Event
	for i, o := range objects {
		e := events.Event{Type: events.ObjectAdded, Via: d.Via, Object: &o.Object}
		o.Created = time.Unix(int64(d.state.Seq())+int64(i), 0).UTC()
		if old := d.state.Object(o.Ref); old != nil {
			e.Type, o.Created = events.ObjectChanged, old.Created
		}
		if o.Manager != "" {
			e.Mutation = &events.Mutation{Creation: e.Type == events.ObjectAdded}
		}
		batch = append(batch, e)
	}
	return d.Add(batch...)
}

// Delete deletes an object.
func (d *Diary) Delete(o scene.Object) events.Seq {
	d.t.Helper()
	return d.Add(events.Event{Type: events.ObjectDeleted, Via: d.Via, Object: &events.Object{Ref: o.Ref}})
}

// Pool returns a pool as it was last recorded, or nil.
func (d *Diary) Pool(name string) *edgelbclient.Pool { return d.live[name] }

// Sync carries out each pool's plan, and returns the last sequence.
func (d *Diary) Sync() events.Seq {
	d.t.Helper()
	for _, name := range d.state.Pools() {
		if settle := d.Intend(name); settle != nil {
			settle(events.Outcome{Result: events.Applied, Acknowledged: time.Now().UTC()})
		}
	}
	return d.state.Seq()
}

// Intend records the intent of a pool's plan, and returns what settles it. That
// is nil if the pool is in step.
func (d *Diary) Intend(name string) (settle func(events.Outcome) events.Seq) {
	d.t.Helper()
	desired := d.state.Desired(name)
	next := plan.Make(desired, d.live[name], nil)
	intent := events.Intent{Action: next.Action, Basis: d.state.Seq(), Relaunch: next.Relaunch}
	if findings := d.state.FindingsChange(name, next.Problems); findings != nil {
		d.Add(events.Event{Type: events.PoolChecked, Pool: name, Findings: findings})
	}
	if next.Action == "" {
		return nil
	}
	for _, ref := range plan.Touched(desired, d.live[name], next.Next) {
		intent.Causes = append(intent.Causes, events.Cause{Owner: ref, Seq: d.state.Cause(ref)})
	}
	return d.Send(name, next.Next, intent)
}

// Send records the intent to write any pool, and returns what settles it. The
// action is an update unless the intent says otherwise.
func (d *Diary) Send(name string, next *edgelbclient.Pool, intent events.Intent) (settle func(events.Outcome) events.Seq) {
	d.t.Helper()
	intent.Action, intent.Basis = cmp.Or(intent.Action, events.Update), cmp.Or(intent.Basis, d.state.Seq())
	intent.Document, intent.Revision = d.document(name, next)
	seq := d.Add(events.Event{Type: events.WriteIntended, Pool: name, Intent: &intent})
	return func(outcome events.Outcome) events.Seq {
		d.t.Helper()
		left := d.live[name]
		outcome.Intent = seq
		if outcome.Result == events.Applied {
			left = next
		}
		return d.version(events.Event{Type: events.WriteSettled, Pool: name, Outcome: &outcome}, left)
	}
}

// Observe records a pool as another replica has written it: the plan of its log,
// with some edits by hand on top.
func (d *Diary) Observe(leader *Diary, name string, edits ...func(*edgelbclient.Pool)) events.Seq {
	d.t.Helper()
	leader.Sync()
	for _, edit := range edits {
		leader.Edit(name, edit)
	}
	return d.version(events.Event{Type: events.PoolObserved, Pool: name}, leader.Pool(name))
}

// Edit changes or creates a pool as an operator would, and records that as
// observed.
func (d *Diary) Edit(name string, edit func(*edgelbclient.Pool)) events.Seq {
	d.t.Helper()
	pool := &edgelbclient.Pool{Name: name}
	if live := d.live[name]; live != nil {
		text, err := live.MarshalJSON()
		d.must(err)
		d.must(pool.UnmarshalJSON(text))
	}
	edit(pool)
	return d.version(events.Event{Type: events.PoolObserved, Pool: name}, pool)
}

func (d *Diary) version(e events.Event, pool *edgelbclient.Pool) events.Seq {
	d.t.Helper()
	holdings, secrets := plan.Holdings(model.NamesFor(scene.Settings), pool, d.state.UIDs)
	e.Live = &events.Version{Holdings: d.state.HoldingsChange(e.Pool, holdings, secrets)}
	e.Live.Document, e.Live.Revision = d.document(e.Pool, pool)
	before, err := redact.Text(d.live[e.Pool])
	d.must(err)
	e.Live.Reroutes = routing.OutlineOf(before).Reroutes(routing.OutlineOf(d.last[e.Pool].text))
	d.live[e.Pool] = pool
	return d.Add(e)
}

// document is for the very next event.
func (d *Diary) document(name string, pool *edgelbclient.Pool) (doc *events.Document, revision string) {
	d.t.Helper()
	text, err := redact.Text(pool)
	d.must(err)
	switch base := d.last[name]; {
	case pool == nil:
	case base.text == "":
		doc = events.Whole(text)
	default:
		doc = events.Difference(base.seq, base.text, text)
	}
	d.last[name] = document{d.state.Seq() + 1, text}
	return doc, redact.Revision(pool, text)
}
