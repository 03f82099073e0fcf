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
// A tenth of the sites never change, but that one of them has its allow-list off
// for a short while near the start.
type Log struct {
	// Head is its last event.
	Head events.Seq
	// Listed is the last event of the first write, and Document the pool's last
	// text.
	Listed   events.Seq
	Document string
	// Moments are spread over its second half.
	Moments []Moment
	// Opened is the event that took the allow-list off, and Open its write's outcome.
	// Both are 0 with too few sites.
	Opened, Open events.Seq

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

// generator writes a Log.
type generator struct {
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
	g := &generator{random: rand.New(rand.NewPCG(1, 2)), written: make([]events.Seq, sites)}
	if g.journal, err = journal.Open(s); err != nil {
		return nil, err
	}
	if err := g.list(sites); err != nil {
		return nil, err
	}
	if sites > guardedSite {
		g.Opened = g.Head + 1
		g.setRanges(openRanges)
		g.Open = g.written[guardedSite]
		g.change()
		g.setRanges(closedRanges)
	}
	for g.Head < length && err == nil {
		g.change()
		if g.Head >= length/2+length/2*events.Seq(len(g.Moments)+1)/moments {
			g.noteMoment()
		}
		if len(g.batch) >= commitEvents {
			err = cmp.Or(ctx.Err(), g.commit())
		}
	}
	if err = cmp.Or(err, g.commit()); err != nil {
		return nil, err
	}
	g.Document = string(g.document.text)
	return &g.Log, g.checkDocument()
}

func (g *generator) add(e events.Event) events.Seq {
	g.batch = append(g.batch, e)
	g.Head++
	return g.Head
}

func (g *generator) commit() error {
	_, err := g.journal.Append(nil, g.batch...)
	g.batch = nil
	return cmp.Or(err, g.journal.Save())
}

func (g *generator) newUID() string {
	r := g.random
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Uint64()>>16)
}

func (g *generator) desired() *model.Pool {
	return journal.Ask(g.journal, func(s *projector.State) *model.Pool { return s.Desired(Pool) })
}

// list logs a first start, up to the write that creates the pool.
func (g *generator) list(sites int) error {
	g.add(events.Event{Type: events.DaemonStarted, Version: "v1.0.0"})
	g.add(events.Event{Type: events.SettingsChanged, Settings: &events.Settings{Rules: events.CurrentRules, Cluster: cluster, PoolGroup: "dcos-edgelb/pools", PoolSize: 1}})
	var causes []events.Cause
	for n := range sites {
		s := site{number: n, uid: g.newUID(), nodePort: firstNodePort + n}
		if n == guardedSite {
			s.ranges = closedRanges
		}
		g.sites = append(g.sites, s)
		g.freePorts = append(g.freePorts, firstNodePort+sites+n)
		g.add(events.Event{Type: events.ObjectAdded, Via: events.ViaList, Object: s.service()})
		seq := g.add(events.Event{Type: events.ObjectAdded, Via: events.ViaList, Object: s.ingress()})
		causes = append(causes, events.Cause{Owner: s.ingress().Ref, Seq: seq})
	}
	g.add(events.Event{Type: events.ViewSynced})
	if err := g.commit(); err != nil {
		return err
	}

	pool := plan.Make(g.desired(), nil, nil).Next
	text, err := redact.Text(pool)
	if err != nil {
		return err
	}
	if g.document, err = newDocument(text, g.sites); err != nil {
		return err
	}
	holdings, _ := plan.Holdings(model.NamesOf(cluster), pool, func(events.Ref) []string { return nil })
	g.frontends = holdings[0].Frontends
	outcome := g.write(events.Create, text, causes, events.Version{Holdings: events.Holdings{Set: holdings}})
	for n := range g.written {
		g.written[n] = outcome
	}
	g.Listed = g.add(events.Event{Type: events.PoolAddressed, Pool: Pool, Addresses: &events.Addresses{Frontends: []events.FrontendAddresses{
		{Name: g.frontends[0], Ports: []int{80}, Private: []string{"10.0.0.7"}, Public: []string{"192.0.2.7"}},
	}}})
	return nil
}

// write logs an intent, its outcome and a verdict, and returns the outcome.
func (g *generator) write(action events.Action, text string, causes []events.Cause, live events.Version) events.Seq {
	intent := &events.Intent{Action: action, Basis: g.Head, Causes: causes}
	intent.Document = g.next(text)
	intent.Revision = intent.Document.Digest[:12]
	g.chain.Seq = g.add(events.Event{Type: events.WriteIntended, Pool: Pool, Intent: intent})

	outcome := &events.Outcome{Intent: g.Head, Result: events.Applied, Acknowledged: time.Now().UTC()}
	live.Document = g.next(text)
	live.Revision = intent.Revision
	g.chain.Seq = g.add(events.Event{Type: events.WriteSettled, Pool: Pool, Outcome: outcome, Live: &live})

	g.add(events.Event{Type: events.RolloutChecked, Pool: Pool, Rollout: &events.Rollout{
		Revision: live.Revision, Version: g.chain.Seq, State: events.InSync, Instances: 2, Running: 2,
	}})
	return g.chain.Seq
}

func (g *generator) next(text string) (doc *events.Document) {
	doc, g.chain = g.chain.Next(text)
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

func (g *generator) note(b *burst, s *site, what events.Type, o *events.Object) {
	seq := g.add(events.Event{Type: what, Via: events.ViaWatch, Object: o})
	b.sites, b.causes = append(b.sites, s), append(b.causes, events.Cause{Owner: s.object(events.KindIngress).Ref, Seq: seq})
}

func (g *generator) carryOut(b *burst, text string) {
	b.live.Reroutes = new(events.Reroutes)
	for _, s := range b.sites {
		b.live.Reroutes.Hosts = append(b.live.Reroutes.Hosts, s.host())
	}
	slices.Sort(b.live.Reroutes.Hosts)
	outcome := g.write(events.Update, text, b.causes, b.live)
	for _, s := range b.sites {
		g.written[s.number] = outcome
	}
}

func (g *generator) addEntries(b *burst, s *site) {
	holding := events.Holding{Owner: s.object(events.KindIngress).Ref, Frontends: g.frontends, NodePorts: []int{s.nodePort}}
	b.live.Holdings.Set = append(b.live.Holdings.Set, holding)
}

// busySite returns one of the sites that change.
func (g *generator) busySite() *site {
	for {
		if s := &g.sites[g.random.IntN(len(g.sites))]; s.number%10 != 0 {
			return s
		}
	}
}

func (g *generator) change() {
	kind := g.random.IntN(9)
	size := 1
	if kind == 0 {
		g.recreate(g.busySite())
		return
	}
	if g.random.IntN(8) == 0 {
		size = 2 + g.random.IntN(4)
	}
	b := new(burst)
	for range size {
		switch s := g.busySite(); {
		case slices.Contains(b.sites, s):
		case kind <= 2:
			old := s.nodePort
			s.nodePort = g.freePorts[0]
			g.freePorts = append(g.freePorts[1:], old)
			g.document.replace(g.document.backends[s.number], ":"+strconv.Itoa(old), ":"+strconv.Itoa(s.nodePort))
			g.note(b, s, events.ObjectChanged, s.service())
			g.addEntries(b, s)
		default:
			old := s.path()
			s.release++
			g.document.replace(g.document.rules[s.number], old, s.path())
			g.note(b, s, events.ObjectChanged, s.ingress())
		}
	}
	g.carryOut(b, g.document.version())
}

func (g *generator) setRanges(ranges string) {
	s := &g.sites[guardedSite]
	g.document.replace(g.document.backends[s.number], s.ranges, ranges)
	s.ranges = ranges
	b := new(burst)
	g.note(b, s, events.ObjectChanged, s.ingress())
	g.carryOut(b, g.document.version())
}

func (g *generator) recreate(s *site) {
	b := new(burst)
	ref := s.ingress().Ref
	g.note(b, s, events.ObjectDeleted, &events.Object{Ref: ref, UID: s.uid})
	b.live.Holdings.Dropped = []events.Ref{ref}
	g.carryOut(b, g.document.version(s.number))

	b = new(burst)
	s.uid = g.newUID()
	g.note(b, s, events.ObjectAdded, s.ingress())
	g.addEntries(b, s)
	g.carryOut(b, g.document.version())
}

func (g *generator) noteMoment() {
	busy := g.busySite()
	for g.written[busy.number] <= g.Listed {
		busy = g.busySite()
	}
	g.Moments = append(g.Moments, Moment{g.Head, Request{busy.url(), g.written[busy.number]}, Request{g.sites[0].url(), g.written[0]}})
}

// checkDocument shows that the log's last document is what the plan wants.
func (g *generator) checkDocument() error {
	live, err := redact.Parse(g.Document)
	if err != nil {
		return err
	}
	if next := plan.Make(g.desired(), live, nil); next.Action != "" {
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
