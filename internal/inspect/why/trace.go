package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"net/netip"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
)

// Change is the revision since which a request has gone where it goes.
type Change struct {
	// Seq is that of the write's outcome, or of the observation.
	Seq      events.Seq `json:"seq"`
	Revision string     `json:"revision,omitempty"`
	// When is when Edge-LB took it.
	When moment.When `json:"live"`
	// Leaders and Late are as in [history.Author], if edgesync wrote it.
	Late    bool     `json:"late,omitempty"`
	Leaders []string `json:"leaders,omitempty"`
	// Observed says that edgesync did not write it or, with AuthorUnsure, that the
	// log does not tell.
	Observed     bool `json:"observed,omitempty"`
	AuthorUnsure bool `json:"authorUnsure,omitempty"`
	// AfterRestore says that edgesync may have written it, in the part of the log
	// that a restore lost.
	AfterRestore bool `json:"afterRestore,omitempty"`
	// AtLeast, if set, says why earlier versions are unknown. The request may then
	// have gone there for longer.
	AtLeast string `json:"atLeast,omitempty"`
	// Before is where the request went until then, if the log has that.
	Before *routes.Destination `json:"before,omitempty"`
	// Cause is the event that made it so or, with AtLeast, the last one of the
	// route's owner before the compaction.
	Cause *history.Cause `json:"cause,omitempty"`
	// Repairs is the observed change that the write took back.
	Repairs events.Seq `json:"repairs,omitempty"`
	// Uptake is nil if the pool does not exist.
	Uptake *Uptake `json:"uptake,omitempty"`
}

// tracer follows one request through the versions of one pool.
type tracer struct {
	*inquiry
	pool   string
	legend *routes.Legend
	url    routing.URL
	// frontend is the one that takes the request at the inquiry's moment, or nil.
	frontend *edgelbclient.Frontend
	// served is the version that the answer goes by.
	served moment.Served
	// rules compares today's with those of the release that ran then.
	rules moment.Rules
	// inTrial says that the pool's last write was a trial.
	inTrial bool
	// mayTake caches, by protocol and by a rule's JSON, whether the rule may take
	// the request.
	mayTake map[edgelbclient.Protocol]map[string]bool
}

// fingerprint is the same for two decisions that send a request to the same
// place, whichever rules they go by.
func fingerprint(d routing.Decision) string {
	if d.Backend == nil || d.Outcome == routing.Redirected {
		return fmt.Sprintf("%s %q %s %d", d.Outcome, d.Doubts, d.Location, d.RedirectCode)
	}
	return fmt.Sprintf("%s %q %q %q %q %v %q %t",
		d.Outcome, d.Doubts, d.Backend.Name, routes.Servers(d.Backend), routes.TrafficFingerprint(d.Backend), []netip.Prefix(d.Sources),
		[]string{d.ServicePath, d.ServiceHost, d.ForwardedPrefix}, d.Maintenance)
}

func (t *tracer) reaches(name string, port int) bool {
	// Behind a cloud load balancer or a port from Mesos, only the name identifies it.
	indirect := t.frontend != nil && t.frontend.Port() != t.url.Port
	return port == t.url.Port || (indirect && name == t.frontend.Name)
}

// decide follows the request through any version of the pool, which may be nil.
func (t *tracer) decide(pool *edgelbclient.Pool) (frontend *edgelbclient.Frontend, _ routing.Decision) {
	address := func(f *edgelbclient.Frontend) string { return cmp.Or(f.BindAddress, "0.0.0.0") }
	for i := 0; pool != nil && i < len(pool.HAProxy.Frontends); i++ {
		f := &pool.HAProxy.Frontends[i]
		if !t.reaches(f.Name, f.Port()) {
			continue
		}
		sameAddress := t.frontend != nil && address(f) == address(t.frontend)
		if frontend == nil || sameAddress {
			frontend = f
		}
	}
	return frontend, t.matcher.Decide(pool, frontend, t.url)
}

// poolAt returns the pool as Edge-LB had it at a sequence.
func (t *tracer) poolAt(seq events.Seq) (redact.Logged, error) {
	v, err := moment.ReadVersion(t.log, t.pool, seq)
	return v.Pool, err
}

// trace is what one live version did with the request.
type trace struct {
	seq         events.Seq
	fingerprint string
}

// lastChange looks back from a sequence. It returns nil if the pool has never had a version.
func (t *tracer) lastChange(ctx context.Context, from events.Seq, now string) (*Change, error) {
	var since events.Seq
	for size := 2; ; size = min(2*size, 256) {
		// The versions after this one send the request where it does.
		until, err := t.log.LastReroute(t.pool, t.url.Hosts(), cmp.Or(since, from))
		if err != nil {
			return nil, err
		}
		if until == 0 {
			return t.firstChange(ctx, since, now)
		}
		traces, err := t.tracesBack(ctx, until, size)
		if err != nil {
			return nil, err
		}
		for _, tr := range slices.Backward(traces) {
			if tr.fingerprint != now {
				return t.change(ctx, since)
			}
			since = tr.seq
		}
		if len(traces) < size {
			return t.firstChange(ctx, since, now)
		}
		if !t.deadline.IsZero() && time.Now().After(t.deadline) {
			return t.atLeast(ctx, since, `the search ended there; "edgesync why" goes all the way back`)
		}
	}
}

// firstChange is for a request that every kept version sends to the same place.
func (t *tracer) firstChange(ctx context.Context, since events.Seq, now string) (*Change, error) {
	first, err := t.log.First()
	if err != nil || first.Seq == 0 {
		return nil, err
	}
	compacted, err := t.log.Live(t.pool, first.Seq-1)
	if err != nil {
		return nil, err
	}
	before, err := t.fingerprintOf(compacted.Text)
	switch {
	case err != nil:
		return nil, err
	case before != now:
		return t.change(ctx, since)
	case compacted.Text == "":
		return nil, nil
	}
	e := &compacted.Event
	c := &Change{Seq: e.Seq, Revision: e.Live.Revision, When: moment.Exactly(e.Time), AtLeast: "older records were compacted"}
	c.Cause, err = t.carriedCause(compacted)
	return c, err
}

func (t *tracer) atLeast(ctx context.Context, seq events.Seq, why string) (*Change, error) {
	r, err := history.RevisionAt(ctx, t.log, t.pool, seq)
	return &Change{Seq: seq, Revision: r.ID, When: moment.Exactly(r.Time), AtLeast: why}, err
}

// tracesBack returns the traces of the last n live versions up to a sequence,
// oldest first. A difference only applies forwards, so they come in batches.
func (t *tracer) tracesBack(ctx context.Context, until events.Seq, n int) ([]trace, error) {
	var from events.Seq
	for record, err := range t.log.VersionsBackward(t.pool, 1, until) {
		if err != nil {
			return nil, err
		}
		if record.Live != nil {
			from = record.Seq
			n--
			if n == 0 {
				break
			}
		}
	}
	if from == 0 {
		return nil, nil
	}

	var traces []trace
	var last events.Seq // the event whose document is in text
	var text events.Expansion
	for record, err := range t.log.Versions(t.pool, from, until) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		doc := record.Document()
		appliesToText := doc != nil && (doc.Base == 0 || doc.Base == last)
		if !appliesToText {
			version, err := t.log.Latest(t.pool, record.Seq)
			if err != nil {
				return nil, err
			}
			doc = events.Whole(version.Text)
		}
		err = text.Next(doc)
		last = record.Seq
		if err == nil && record.Live != nil {
			tr := trace{seq: record.Seq}
			if len(traces) > 0 && !t.url.ReroutedBy(record.Live) {
				tr.fingerprint = traces[len(traces)-1].fingerprint
			} else {
				tr.fingerprint, err = t.fingerprintOf(text.String())
			}
			traces = append(traces, tr)
		}
		if err != nil {
			return nil, fmt.Errorf("read pool %q at sequence %d: %w", t.pool, record.Seq, err)
		}
	}
	return traces, nil
}

func (t *tracer) fingerprintOf(text string) (string, error) {
	pool, err := redact.Parse(t.excerpt(text))
	if err != nil {
		return "", err
	}
	_, d := t.decide(pool)
	return fingerprint(d), nil
}

// successor returns nil unless the request may have gone elsewhere by then. pending
// is where the plan sends it, if that is elsewhere.
func (t *tracer) successor(ctx context.Context, now string, pending *routes.Destination) (*Successor, error) {
	// A replica that does not watch reads no pool either. What it found afterwards
	// need not be what Edge-LB had in between.
	if gap, err := t.Blind(t.Asked); gap != "" || err != nil {
		return &Successor{Reason: gap}, err
	}
	later, err := history.Unsure(ctx, t.Moment, t.pool, t.Asked)
	if err != nil {
		return nil, err
	}
	for _, next := range later {
		version, err := moment.ReadVersion(t.LogOf(next.Replica), t.pool, next.Seq)
		if err != nil {
			return nil, err
		}
		if f, d := t.decide(version.Pool.Redacted()); fingerprint(d) != now {
			return &Successor{Replica: next.Replica, Seq: next.Seq, When: next.When, To: t.legend.Destination(f, d)}, nil
		}
	}
	return t.unseenWrite(ctx, now, pending)
}

// unseenWrite is for a write that may have been live although no version shows it,
// since another can replace it before the next read.
func (t *tracer) unseenWrite(ctx context.Context, now string, pending *routes.Destination) (*Successor, error) {
	if intent := t.OpenWrite(t.pool); intent != 0 {
		sent, err := t.log.Latest(t.pool, t.Seq)
		if err != nil {
			return nil, err
		}
		then, err := t.fingerprintOf(sent.Text)
		if err != nil || then != now {
			return &Successor{Reason: fmt.Sprintf("the write of sequence %d sends it elsewhere, and may have been live", intent)}, err
		}
	}
	if t.state.Daemon().Role != projector.Standby || t.LeadsNext() {
		return nil, nil
	}
	if pending != nil {
		return &Successor{Reason: "the leader may have written what is desired since this standby last read the pool"}, nil
	}
	plans, err := history.OtherPlans(ctx, t.Moment, t.pool, t.Asked)
	for _, planned := range plans {
		if _, d := t.decide(planned); fingerprint(d) != now {
			return &Successor{Reason: "the leader may have written what was desired a moment before, or ended a move"}, nil
		}
	}
	return nil, err
}
