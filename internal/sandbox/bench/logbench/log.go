package logbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Log is the store of a cluster whose sites, all on one pool, keep changing. Of
// ten writes, six follow new paths, two a new node port, one a deleted Ingress
// and one its return. One write in eight of the first two kinds carries a burst
// of up to five changes. Each write has its intent, its outcome and a verdict.
// A tenth of the sites never change.
type Log struct {
	// Head is its last event. Changes counts those of objects after the first list.
	Head    events.Seq
	Changes int
	// Listed is the last event of the first write, and Document the pool's last
	// text.
	Listed   events.Seq
	Document string
	// Moments are spread over its second half.
	Moments []Moment

	sites []site
}

// Moment is a sequence, with requests to ask about then.
type Moment struct {
	Seq events.Seq
	// Changed is for a site that changes now and then, and Unchanged for one that
	// never has.
	Changed, Unchanged Request
}

// Request is a URL, and the outcome since which it has gone where it goes.
type Request struct {
	URL   string
	Since events.Seq
}

const (
	moments = 7
	// commitEvents is more than a daemon's commits have. The pages are as full.
	commitEvents = 4000
)

// author writes a Log.
type author struct {
	Log
	journal *journal.Journal
	random  *rand.Rand
	batch   []events.Event

	document  *document
	chain     store.DocumentChain
	frontends []string
	freePorts []int
	// written has each site's last outcome.
	written []events.Seq
}

// Write makes a Log of at least so many events in dir.
func Write(ctx context.Context, dir string, sites int, length events.Seq) (_ *Log, err error) {
	s, err := store.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	a := &author{random: rand.New(rand.NewPCG(1, 2)), written: make([]events.Seq, sites)}
	if a.journal, err = journal.Open(s); err != nil {
		return nil, err
	}
	if err := a.list(sites); err != nil {
		return nil, err
	}
	for a.Head < length && err == nil {
		a.change()
		if a.Head >= length/2+length/2*events.Seq(len(a.Moments)+1)/moments {
			a.noteMoment()
		}
		if len(a.batch) >= commitEvents {
			err = cmp.Or(ctx.Err(), a.commit())
		}
	}
	if err = cmp.Or(err, a.commit()); err != nil {
		return nil, err
	}
	a.Document = string(a.document.text)
	return &a.Log, a.checkDocument()
}

func (a *author) add(e events.Event) events.Seq {
	a.batch = append(a.batch, e)
	a.Head++
	return a.Head
}

func (a *author) commit() error {
	_, err := a.journal.Append(nil, a.batch...)
	a.batch = nil
	return cmp.Or(err, a.journal.Save())
}

func (a *author) newUID() string {
	r := a.random
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Uint64()>>16)
}

func (a *author) desired() *model.Pool {
	return journal.Ask(a.journal, func(s *projector.State) *model.Pool { return s.Desired(Pool) })
}

// list logs a first start, up to the write that creates the pool.
func (a *author) list(sites int) error {
	a.add(events.Event{Type: events.DaemonStarted, Version: "v1.0.0"})
	a.add(events.Event{Type: events.SettingsChanged, Settings: &events.Settings{Cluster: cluster, PoolGroup: "dcos-edgelb/pools", PoolSize: 1}})
	var causes []events.Cause
	for n := range sites {
		s := site{number: n, uid: a.newUID(), nodePort: firstNodePort + n}
		a.sites = append(a.sites, s)
		a.freePorts = append(a.freePorts, firstNodePort+sites+n)
		a.add(events.Event{Type: events.ObjectAdded, Via: events.ViaList, Object: s.service()})
		seq := a.add(events.Event{Type: events.ObjectAdded, Via: events.ViaList, Object: s.ingress()})
		causes = append(causes, events.Cause{Owner: s.ingress().Ref, Seq: seq})
	}
	a.add(events.Event{Type: events.ViewSynced})
	if err := a.commit(); err != nil {
		return err
	}

	pool := plan.Make(a.desired(), nil, nil).Next
	text, err := redact.Text(pool)
	if err != nil {
		return err
	}
	if a.document, err = newDocument(text, a.sites); err != nil {
		return err
	}
	holdings, _ := plan.Holdings(model.NamesOf(cluster), pool, func(events.Ref) []string { return nil })
	a.frontends = holdings[0].Frontends
	outcome := a.write(events.Create, text, causes, events.Version{Holdings: events.Holdings{Set: holdings}})
	for n := range a.written {
		a.written[n] = outcome
	}
	a.Listed = a.add(events.Event{Type: events.PoolAddressed, Pool: Pool, Addresses: &events.Addresses{Frontends: []events.FrontendAddresses{
		{Name: a.frontends[0], Ports: []int{80}, Private: []string{"10.0.0.7"}, Public: []string{"192.0.2.7"}},
	}}})
	return nil
}

// write logs an intent, its outcome and a verdict, and returns the outcome.
func (a *author) write(action events.Action, text string, causes []events.Cause, live events.Version) events.Seq {
	intent := &events.Intent{Action: action, Basis: a.Head, Causes: causes}
	intent.Document = a.next(text)
	intent.Revision = intent.Document.Digest[:12]
	a.chain.Seq = a.add(events.Event{Type: events.WriteIntended, Pool: Pool, Intent: intent})

	outcome := &events.Outcome{Intent: a.Head, Result: events.Applied, Acknowledged: time.Now().UTC()}
	live.Document = a.next(text)
	live.Revision = intent.Revision
	a.chain.Seq = a.add(events.Event{Type: events.WriteSettled, Pool: Pool, Outcome: outcome, Live: &live})

	a.add(events.Event{Type: events.RolloutChecked, Pool: Pool, Rollout: &events.Rollout{
		Revision: live.Revision, Version: a.chain.Seq, State: events.InSync, Instances: 2, Running: 2,
	}})
	return a.chain.Seq
}

func (a *author) next(text string) (doc *events.Document) {
	doc, a.chain = a.chain.Next(text)
	if doc.Base == 0 {
		return events.Whole(strings.Clone(text)) // it has to last until the commit
	}
	return doc
}

// burst is the changes that one write carries out.
type burst struct {
	sites  []*site
	causes []events.Cause
	live   events.Version
}

func (a *author) note(b *burst, s *site, what events.Type, o *events.Object) {
	a.Changes++
	seq := a.add(events.Event{Type: what, Via: events.ViaWatch, Object: o})
	b.sites, b.causes = append(b.sites, s), append(b.causes, events.Cause{Owner: s.object(events.KindIngress).Ref, Seq: seq})
}

func (a *author) carryOut(b *burst, text string) {
	b.live.Reroutes = new(events.Reroutes)
	for _, s := range b.sites {
		b.live.Reroutes.Hosts = append(b.live.Reroutes.Hosts, s.host())
	}
	slices.Sort(b.live.Reroutes.Hosts)
	outcome := a.write(events.Update, text, b.causes, b.live)
	for _, s := range b.sites {
		a.written[s.number] = outcome
	}
}

func (a *author) hold(b *burst, s *site) {
	holding := events.Holding{Owner: s.object(events.KindIngress).Ref, Frontends: a.frontends, NodePorts: []int{s.nodePort}}
	b.live.Holdings.Set = append(b.live.Holdings.Set, holding)
}

// busySite returns one of the sites that change.
func (a *author) busySite() *site {
	for {
		if s := &a.sites[a.random.IntN(len(a.sites))]; s.number%10 != 0 {
			return s
		}
	}
}

func (a *author) change() {
	kind := a.random.IntN(9)
	size := 1
	if kind == 0 {
		a.recreate(a.busySite())
		return
	}
	if a.random.IntN(8) == 0 {
		size = 2 + a.random.IntN(4)
	}
	b := new(burst)
	for range size {
		switch s := a.busySite(); {
		case slices.Contains(b.sites, s):
		case kind <= 2:
			old := s.nodePort
			s.nodePort = a.freePorts[0]
			a.freePorts = append(a.freePorts[1:], old)
			a.document.replace(a.document.backends[s.number], ":"+strconv.Itoa(old), ":"+strconv.Itoa(s.nodePort))
			a.note(b, s, events.ObjectChanged, s.service())
			a.hold(b, s)
		default:
			old := s.path()
			s.release++
			a.document.replace(a.document.rules[s.number], old, s.path())
			a.note(b, s, events.ObjectChanged, s.ingress())
		}
	}
	a.carryOut(b, a.document.version())
}

func (a *author) recreate(s *site) {
	b := new(burst)
	ref := s.ingress().Ref
	a.note(b, s, events.ObjectDeleted, &events.Object{Ref: ref, UID: s.uid})
	b.live.Holdings.Dropped = []events.Ref{ref}
	a.carryOut(b, a.document.version(s.number))

	b = new(burst)
	s.uid = a.newUID()
	a.note(b, s, events.ObjectAdded, s.ingress())
	a.hold(b, s)
	a.carryOut(b, a.document.version())
}

func (a *author) noteMoment() {
	busy := a.busySite()
	for a.written[busy.number] <= a.Listed {
		busy = a.busySite()
	}
	a.Moments = append(a.Moments, Moment{a.Head, Request{busy.url(), a.written[busy.number]}, Request{a.sites[0].url(), a.written[0]}})
}

// checkDocument shows that the log's last document is what the plan wants.
func (a *author) checkDocument() error {
	live, err := redact.Parse(a.Document)
	if err != nil {
		return err
	}
	if next := plan.Make(a.desired(), live, nil); next.Action != "" {
		return fmt.Errorf("the benchmark's last document is not the plan's, which would %s it", next.Action)
	}
	return nil
}

// manifests returns the objects as they are at the end of the log.
func (l *Log) manifests() string {
	var text strings.Builder
	for i := range l.sites {
		l.sites[i].writeManifests(&text)
	}
	return text.String()
}
