package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/store"
)

// Lag says that a pool's instances do not all treat a request as the revision in
// Edge-LB does, or may not.
type Lag struct {
	Reason string `json:"reason"`
	// Unsure says that some instance may have sent the request elsewhere than the
	// answer has it.
	Unsure bool `json:"unsure,omitempty"`
	// Other is such a revision, or else the one that they refuse. It is nil if the
	// log does not tell what they run.
	Other *Running `json:"other,omitempty"`
}

func (l *Lag) fact() Fact {
	fact := Fact{Label: "not served", Text: l.Reason, Warning: true}
	if l.Unsure {
		fact.Label = "unsure"
	}
	if other := l.Other; other != nil {
		fact.Text += fmt.Sprintf("; by revision %s it %s", other.Revision, other.To.Detailed())
		fact.Revision = other.Seq
	}
	return fact
}

// lag returns nil if the request goes to the same place, whose fingerprint is
// given, by each version that an instance may run and by the stored one.
func (t *tracer) lag(ctx context.Context, served string) (lag *Lag, err error) {
	lag = &Lag{Reason: t.served.Reason}
	if t.served.Certainty == moment.Unsure {
		lag.Other, err = t.dissenting(ctx, served)
		compacted := errors.Is(err, store.ErrCompacted)
		if err != nil && !compacted {
			return nil, err
		}
		lag.Unsure = lag.Other != nil || compacted || t.served.Oldest == 0
	}
	if !lag.Unsure && t.served.Behind {
		if lag.Other, err = t.differing(t.Seq, served); err != nil {
			return nil, err
		}
	}
	if !lag.Unsure && lag.Other == nil {
		return nil, nil
	}
	return lag, nil
}

// dissenting returns the newest version that an instance may run, and that sends
// the request elsewhere.
func (t *tracer) dissenting(ctx context.Context, served string) (*Running, error) {
	oldest := cmp.Or(t.served.Oldest, t.served.Newest)
	for seq := t.served.Newest; ; {
		other, err := t.differing(seq, served)
		if err = cmp.Or(err, ctx.Err()); err != nil || other != nil || seq <= oldest {
			return other, err
		}
		rerouted, err := t.log.LastReroute(t.pool, t.url.Hosts(), seq)
		if err != nil {
			return nil, err
		}
		seq = max(rerouted, oldest+1) - 1
	}
}

// differing returns the version that was live at a sequence, or nil if it gives
// the request that fingerprint too.
func (t *tracer) differing(seq events.Seq, served string) (*Running, error) {
	v, err := moment.ReadVersion(t.log, t.pool, seq)
	if err != nil {
		return nil, err
	}
	f, d := t.decide(v.Pool.Redacted())
	if fingerprint(d) == served {
		return nil, nil
	}
	return &Running{Seq: v.Seq, Revision: v.Revision, To: t.legend.Destination(f, d)}, nil
}

// servedSince is lastChange for the version that the instances serve.
func (t *tracer) servedSince(ctx context.Context, served string) (*Change, error) {
	if !t.served.Behind {
		return t.lastChange(ctx, t.Seq, served)
	}
	first, err := t.log.First()
	if err != nil || t.served.Seq < first.Seq {
		return nil, err // compaction has kept the version, but not what led to it
	}
	return t.lastChange(ctx, t.served.Seq, served)
}

func (t *tracer) addOutage(a *Answer) (err error) {
	if a.Outcome != routing.Forwarded {
		return nil
	}
	a.Outage, err = t.Outage(t.pool, a.Backend, t.Asked)
	if a.Outage != nil && a.Outage.Doubt == "" {
		a.Outcome = routing.Unavailable
	}
	return err
}

func outageFact(o *moment.Outage) Fact {
	text := "none has been healthy since " + moment.LocalClock(o.Since)
	if o.Doubt != "" {
		text = fmt.Sprintf("none was healthy at %s; %s", moment.LocalClock(o.Since), o.Doubt)
	}
	return Fact{Label: "servers", Text: text, Warning: true}
}

// Verdict says what becomes of the request on the pool's instances.
func (a *Answer) Verdict() string {
	text := a.PlainVerdict()
	switch {
	case a.Outage == nil:
	case a.Outage.Doubt == "":
		text = a.Failure() + ": " + a.Target() + " has no healthy server"
	default:
		text += " if a server is healthy, and otherwise " + a.Failure()
	}
	switch {
	case len(a.Doubts) > 0:
		return routes.ByRulesAlone + text
	case a.Lag != nil && a.Lag.Unsure:
		return fmt.Sprintf("cannot be told for sure; on an instance that runs revision %s it %s", a.Revision, text)
	case a.Outage != nil && a.Outage.Doubt != "":
		return "cannot be told for sure; it " + text
	}
	return text
}
