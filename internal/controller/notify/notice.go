package notify

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/text/display"
)

// oldDecision is the age from which a decision is no news. A new store logs the
// pins that it finds, however old.
const oldDecision = time.Hour

// Change is what is known of an observed version of a pool.
type Change struct {
	// Text says who made it, and when.
	Text string
	// SomeoneElse says that some of it is not edgesync's, and Unsure that it may not be.
	SomeoneElse, Unsure bool
	// Causes are the owners whose entries edgesync changed.
	Causes []events.Cause
}

// notice is one line of a message.
type notice struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Text string    `json:"text"`
	// Key is the same in each replica that logs this, and each time that it recurs.
	Key string `json:"key"`
	// AsStandby says that it was logged by a standby, which may learn of it late.
	AsStandby bool `json:"asStandby,omitempty"`
}

func newNotice(kind, text string, identity ...any) notice {
	sum := sha256.Sum256(fmt.Appendln([]byte(kind), identity...))
	return notice{Kind: kind, Text: plain(text), Key: hex.EncodeToString(sum[:6])}
}

// noticesOf returns what there is to tell of an event, which is mostly nothing.
func (n *Notifier) noticesOf(ctx context.Context, e *events.Event) []notice {
	one := func(kind, subject string, identity ...any) []notice {
		return []notice{newNotice(kind, about(subject, n.config.Describe(e)), e.Pool, identity)}
	}
	pool := display.Labelled("pool", e.Pool)
	switch e.Type {
	case events.OwnerTainted:
		return one("taint", e.Object.String(), e.Object.Ref, e.Taint.Version)
	case events.RolloutChecked:
		if e.Rollout.State == events.Tainted {
			return one("taint", pool, e.Rollout.Revision)
		}
	case events.WriteSettled:
		return n.ownBackOut(e)
	case events.PoolObserved:
		return n.observed(ctx, e)
	case events.PoolRecorded:
		if n.config.RecordOnly {
			return n.observed(ctx, e)
		}
	case events.WritesHeld, events.WritesResumed:
		if !n.config.DryRun {
			return one("hold", "", e.Reason)
		}
	case events.RemovalsHeld:
		return one("hold", "", slices.SortedFunc(slices.Values(e.Owners), events.Ref.Compare))
	case events.OperatorDecided:
		if e.Time.Sub(e.Decision.Made) < oldDecision {
			return one("decision", pool, e.Decision.ID)
		}
	case events.CheckBreached:
		return one("breach", pool, e.Check)
	case events.CheckRestored:
		return one("breach over", pool, e.Check)
	case events.LeadTaken:
		if last := n.state.Leader; last != "" && last != e.Leader {
			return one("failover", fmt.Sprintf("from %q", last), e.Leader, e.Time)
		}
	case events.HealthChanged:
		return n.health(e)
	}
	return nil
}

func about(subject, text string) string {
	if subject == "" {
		return text
	}
	return subject + ": " + text
}

func (n *Notifier) ownBackOut(e *events.Event) []notice {
	if e.Outcome.Result != events.Applied {
		return nil
	}
	sent, err := n.config.Store.Record(e.Outcome.Intent)
	n.warn("cannot read whether a write was a back-out", err)
	if sent.Intent == nil {
		return nil
	}
	return n.backOut(e, sent.Intent.Causes)
}

// backOut is for an event that records a live version, written for these causes.
func (n *Notifier) backOut(e *events.Event, causes []events.Cause) []notice {
	if !slices.ContainsFunc(causes, func(c events.Cause) bool { return c.BackedOut }) {
		return nil
	}
	write := events.Event{Type: events.WriteIntended, Intent: &events.Intent{Action: events.Update, Causes: causes}}
	return []notice{newNotice("back-out", about("pool "+e.Pool, n.config.Describe(&write)), e.Pool, e.Live.Revision)}
}

func (n *Notifier) observed(ctx context.Context, e *events.Event) []notice {
	change, err := n.config.Explain(ctx, e)
	if err != nil {
		change = Change{Text: "changed, and the log does not tell by whom: " + err.Error(), Unsure: true}
	}
	notices := n.backOut(e, change.Causes)
	// What a standby cannot place is as a rule its leader's write.
	suspect := change.Unsure && !n.isStandby()
	if change.SomeoneElse || suspect {
		notices = append(notices, newNotice("drift", about("pool "+e.Pool, change.Text), e.Pool, e.Live.Revision))
	}
	return notices
}

func (n *Notifier) health(e *events.Event) (notices []notice) {
	for _, h := range e.Health {
		if h.State == events.HealthUnknown {
			continue
		}
		subject := "pool " + e.Pool
		if h.Owner != (events.Ref{}) {
			subject = h.Owner.String() + " in " + subject
		}
		text := n.config.Describe(&events.Event{Type: e.Type, Health: []events.BackendHealth{h}})
		notices = append(notices, newNotice("health", about(subject, text), e.Pool, h.Backend, h.State))
	}
	return notices
}
