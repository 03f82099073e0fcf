package sync

import (
	"errors"
	"fmt"
	"math"
	"strings"
	gosync "sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/store"
)

// recorder writes one pool's versions to the log. Its texts are redacted, and
// empty for an absent pool.
type recorder struct {
	config *Config
	name   string
	log    zerolog.Logger

	// loading is held by whoever records the pool while it has no loop.
	loading *gosync.Mutex
	loaded  bool
	// wasOthers says that the log has the pool as someone else's, and isV1 that it
	// is a V1 pool.
	wasOthers, isV1 bool
	// agreed says that the log has been seen to have the live pool's entries.
	agreed bool
	// live is the last version that was read.
	live  string
	reads textMemo
	// outline is that of live, or nil if it is yet to be made.
	outline *routing.Outline
	// chain ends in the last version of any kind.
	chain store.DocumentChain
	// open is the intent that is not yet settled.
	open *openIntent
	// lastSettled is when the last write was settled that took effect, or may yet.
	lastSettled time.Time
}

type openIntent struct {
	seq      events.Seq
	action   events.Action
	relaunch bool
	probe    bool
	text     string
	// sent is nil for a deletion, or if the daemon has restarted since.
	sent *edgelbclient.Pool
	// Both of these are zero if the daemon died before the answer.
	acknowledged time.Time
	err          error
}

func (r *recorder) load() error {
	if r.loaded {
		return nil
	}
	r.loading.Lock()
	defer r.loading.Unlock()
	latest, err := r.config.Store.Latest(r.name, math.MaxUint64)
	if err != nil {
		return err
	}
	r.chain = latest.Chain()
	r.live = latest.Text
	r.wasOthers = latest.Event.Type == events.PoolRecorded && latest.Text != ""
	r.isV1 = latest.Event.APIVersion == edgelbclient.V1
	if intent := latest.Event.Intent; intent != nil {
		live, err := r.config.Store.Live(r.name, math.MaxUint64)
		if err != nil {
			return err
		}
		r.live = live.Text
		r.open = &openIntent{seq: latest.Event.Seq, action: intent.Action, relaunch: intent.Relaunch, text: latest.Text}
	}
	r.loaded = true
	return nil
}

// intend records a write before it is sent, and returns its revision.
func (r *recorder) intend(step Step) (revision string, err error) {
	intent := step.Intent
	// The write waits for both, so they are made side by side. The revision of
	// most pools does not depend on their text.
	var digesting gosync.WaitGroup
	digesting.Go(func() { intent.Revision = redact.Revision(step.Next, "") })
	text, err := redact.Text(step.Next)
	digesting.Wait()
	if err != nil {
		return "", err
	}
	if strings.Contains(text, redact.Marker) {
		intent.Revision = redact.Revision(step.Next, text)
	}
	var next store.DocumentChain
	intent.Document, next = r.chain.Next(text)
	batch := append(r.findings(step.Findings), events.Event{Type: events.WriteIntended, Pool: r.name, Intent: &intent})
	if next.Seq, err = r.config.Store.Append(nil, batch...); err != nil {
		return "", fmt.Errorf("record the intent: %w", err)
	}
	r.chain = next
	r.open = &openIntent{seq: next.Seq, action: intent.Action, relaunch: intent.Relaunch, probe: intent.Probe, text: text, sent: step.Next}
	return intent.Revision, nil
}

// intentHasMarker is false for most pools, which have nothing to redact.
func (r *recorder) intentHasMarker() bool { return strings.Contains(r.open.text, redact.Marker) }

// answered keeps Edge-LB's answer to the open intent for its outcome.
func (r *recorder) answered(err error) {
	r.open.err = err
	if err == nil {
		r.open.acknowledged = time.Now().UTC()
	}
}

func (r *recorder) findings(change *events.Findings) []events.Event {
	if change == nil {
		return nil
	}
	return []events.Event{{Type: events.PoolChecked, Pool: r.name, Findings: change}}
}

func (r *recorder) recordFindings(change *events.Findings) error {
	if _, err := r.config.Store.Append(nil, r.findings(change)...); err != nil {
		return fmt.Errorf("record the pool's problems: %w", err)
	}
	return nil
}

// observe records a fresh read, which settles the open intent if there is one.
func (r *recorder) observe(live *edgelbclient.Pool) (result events.Result, err error) {
	if err := r.load(); err != nil {
		return "", err
	}
	if live == nil && r.isV1 {
		return "", nil
	}
	text, err := r.reads.text(live)
	if err != nil {
		return "", err
	}
	if r.open != nil {
		if result, err = r.settle(live, text); err != nil {
			return "", err
		}
	}
	if text == r.live && !r.wasOthers && !r.entriesDiffer(live) {
		return result, nil
	}
	if err := r.appendVersion(events.Event{Type: events.PoolObserved}, live, text); err != nil {
		return "", err
	}
	r.log.Info().Bool("exists", live != nil).Msg("pool observed")
	return result, nil
}

// entriesDiffer reports whether an unchanged pool has other entries of ours than
// the log says, as it does when a start has widened what is ours.
func (r *recorder) entriesDiffer(live *edgelbclient.Pool) bool {
	if !r.agreed {
		r.agreed = live == nil || len(r.config.Planner.Holdings(r.name, live).Set) == 0
	}
	return !r.agreed
}

func (r *recorder) settle(live *edgelbclient.Pool, text string) (events.Result, error) {
	open := r.open
	outcome := &events.Outcome{Intent: open.seq, Result: events.NotApplied, Acknowledged: open.acknowledged}
	if open.err != nil {
		outcome.Error = open.err.Error()
	}
	shows, err := open.showsIn(live, text)
	if err != nil {
		return "", err
	}
	unsent := errors.Is(open.err, errNotPermitted) || errors.Is(open.err, errNotSent)
	turnedDown := unsent || errors.Is(open.err, edgelbclient.ErrDenied) ||
		errors.Is(open.err, edgelbclient.ErrExists) || errors.Is(open.err, edgelbclient.ErrNotFound)

	// left is the pool as the write left it. If the read shows something else,
	// that is somebody's later change.
	left := r.live
	switch {
	case unsent:
	case errors.Is(open.err, edgelbclient.ErrInvalid):
		outcome.Result = events.Refused
	case turnedDown:
	case open.probe && open.err != nil && text == r.live:
		// A probe may send the pool as it is, and then only the answer tells.
	case shows:
		outcome.Result, left = events.Applied, text
	case !open.acknowledged.IsZero():
		outcome.Result, left = events.Applied, open.text
	}
	if outcome.Result != events.Refused && !turnedDown {
		r.lastSettled = time.Now()
	}
	if left != text {
		if live, err = redact.Parse(left); err != nil {
			return "", err
		}
	}
	if err := r.appendVersion(events.Event{Type: events.WriteSettled, Outcome: outcome}, live, left); err != nil {
		return "", err
	}
	r.open = nil
	r.log.Info().Str("action", string(open.action)).Str("result", string(outcome.Result)).Bool("relaunch", open.relaunch).
		Uint64("intent", uint64(open.seq)).Msg("write settled")
	return outcome.Result, nil
}

// showsIn reports whether a pool, whose redacted text is given, means what the
// intent does.
func (o *openIntent) showsIn(live *edgelbclient.Pool, text string) (bool, error) {
	if o.text == text || (o.sent != nil && o.sent.Equal(live)) {
		return true, nil
	}
	first, errA := redact.Parse(o.text)
	second, errB := redact.Parse(text)
	return model.AllRespaced(first).Equal(model.AllRespaced(second)), errors.Join(errA, errB)
}

func (r *recorder) appendVersion(e events.Event, pool *edgelbclient.Pool, text string) (err error) {
	redacted := pool
	if strings.Contains(text, redact.Marker) {
		if redacted, err = redact.Parse(text); err != nil {
			return err
		}
	}
	doc, next := r.chain.Next(text)
	e.Pool = r.name
	e.Live = &events.Version{Document: doc, Revision: redact.Revision(pool, text), Holdings: r.config.Planner.Holdings(r.name, pool)}
	if r.outline == nil {
		r.outline = new(routing.OutlineOf(r.live))
	}
	outline := routing.OutlineOf(text)
	e.Live.Reroutes = r.outline.Reroutes(outline)
	if next.Seq, err = r.config.Store.Append(nil, e); err != nil {
		return fmt.Errorf("record the pool: %w", err)
	}
	r.chain = next
	r.live = text
	r.outline = &outline
	r.wasOthers = false
	r.isV1 = false
	if r.config.OnLive != nil {
		r.config.OnLive(r.name, next.Seq, redacted)
	}
	return nil
}
