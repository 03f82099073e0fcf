package status

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// sweepDelay lets the first plans find the problems that last, so that their
// Events are not deleted and made again.
const sweepDelay = 5 * time.Second

// problemEvents holds the Events of problems that are in the cluster: by object
// and name, when this process last wrote each, or zero if it has not. Unlike a
// queue's memory it outlasts the object, whose Events have to be deleted.
type problemEvents struct {
	mu      sync.Mutex
	written map[events.Ref]map[string]time.Time
}

func (p *problemEvents) has(ref events.Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.written[ref]) > 0
}

func (p *problemEvents) of(ref events.Ref) map[string]time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.written[ref])
}

func (p *problemEvents) set(ref events.Ref, name string, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.written[ref] == nil {
		p.written[ref] = map[string]time.Time{}
	}
	p.written[ref][name] = at
}

func (p *problemEvents) remove(ref events.Ref, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.written[ref], name)
	if len(p.written[ref]) == 0 {
		delete(p.written, ref)
	}
}

// replace takes over the result of a list that began at the given time, and
// returns the objects that have Events or had some.
func (p *problemEvents) replace(listed map[events.Ref]map[string]time.Time, began time.Time) []events.Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.written
	p.written = listed
	for ref, names := range old {
		for name, at := range names {
			if _, exists := listed[ref][name]; !exists && at.Before(began) {
				continue
			}
			if listed[ref] == nil {
				listed[ref] = map[string]time.Time{}
			}
			listed[ref][name] = at
		}
	}
	return slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(listed))
}

// Sweep has the cluster's Events listed soon, to delete those of problems that
// ended while this process was not the one to report. It never blocks.
func (r *Reporter) Sweep() { wait.Signal(r.sweepDue) }

func (r *Reporter) runSweeps(ctx context.Context) {
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.sweepDue:
			if due == nil {
				due = time.After(sweepDelay)
			}
		case <-due:
			due = nil
			if err := r.sweep(ctx); err != nil && ctx.Err() == nil {
				r.config.Log.Warn().Err(err).Msg("cannot look for Events of problems that have ended; retrying")
				due = time.After(lastRetry)
			}
		}
	}
}

func (r *Reporter) sweep(ctx context.Context) error {
	began := time.Now()
	found, err := r.client.ListEvents(ctx, fields.AndSelectors(
		fields.OneTermEqualSelector("source", r.config.Component),
		fields.OneTermNotEqualSelector("reason", published),
		fields.OneTermNotEqualSelector("reason", inSync)))
	if err != nil {
		return r.unlessForbidden(err)
	}
	listed := map[events.Ref]map[string]time.Time{}
	for i := range found {
		event := &found[i]
		if event.Name != r.problemEventName(event) {
			continue // the daemon of another class wrote it
		}
		ref := subjectOf(event)
		if listed[ref] == nil {
			listed[ref] = map[string]time.Time{}
		}
		listed[ref][event.Name] = time.Time{}
	}
	r.Enqueue(r.problemEvents.replace(listed, began)...)
	return nil
}

func subjectOf(event *corev1.Event) events.Ref {
	about := event.InvolvedObject
	return events.Ref{Kind: events.Kind(about.Kind), Namespace: event.Namespace, Name: about.Name}
}

// unlessForbidden passes over a refusal to list or delete Events, which older
// manifests did not grant. It logs the first.
func (r *Reporter) unlessForbidden(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	r.toldForbidden.Do(func() {
		r.config.Log.Warn().Err(err).
			Msg(`the Event of a problem that has ended stays until it expires; apply what "edgesync manifests" prints`)
	})
	return nil
}
