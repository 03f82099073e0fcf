package status

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

const (
	// refreshInterval keeps an Event from the server's expiry, by default an
	// hour after its last write.
	refreshInterval = 30 * time.Minute
	maxMessageBytes = 1024
	// maxNamePrefix leaves room for the hash in a name of 253 characters.
	maxNamePrefix = 230
)

// syncProblems keeps an Event for each problem that lasts, and deletes the rest.
func (r *Reporter) syncProblems(ctx context.Context, t task, _ *struct{}) (time.Duration, error) {
	var next time.Duration
	var failure error
	written := r.problemEvents.of(t.ref)
	lasting := map[string]bool{}
	for _, problem := range t.want.Problems {
		eventType := corev1.EventTypeWarning
		if model.IsNotice(problem) {
			eventType = corev1.EventTypeNormal
		}
		event := r.newEvent(t, eventType, problem)
		event.Name = r.problemEventName(event)
		if lasting[event.Name] {
			continue
		}
		lasting[event.Name] = true
		due := refreshInterval - time.Since(written[event.Name])
		if due <= 0 {
			// A request that fails may have taken effect.
			r.problemEvents.set(t.ref, event.Name, time.Time{})
			if err := r.record(ctx, event); err != nil {
				failure = cmp.Or(failure, err)
				continue
			}
			r.problemEvents.set(t.ref, event.Name, time.Now())
			due = refreshInterval
		}
		next = min(due, cmp.Or(next, due))
	}
	for name := range written {
		if lasting[name] {
			continue
		}
		if err := r.unlessForbidden(r.client.DeleteEvent(ctx, t.ref.Namespace, name)); err != nil {
			r.problemEvents.set(t.ref, name, time.Time{})
			failure = cmp.Or(failure, err)
			continue
		}
		r.problemEvents.remove(t.ref, name)
	}
	return next, failure
}

// newEvent returns an Event that has no name yet.
func (r *Reporter) newEvent(t task, eventType string, problem events.Problem) *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.ref.Namespace},
		InvolvedObject: corev1.ObjectReference{
			Kind:      string(t.ref.Kind),
			Namespace: t.ref.Namespace,
			Name:      t.ref.Name,
			UID:       types.UID(t.seen.UID),
		},
		Type:           eventType,
		Reason:         problem.Reason,
		Message:        eventMessage(problem.Message),
		Source:         corev1.EventSource{Component: r.config.Component, Host: r.config.Host},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}

func (r *Reporter) record(ctx context.Context, event *corev1.Event) error {
	resource, err := r.client.Resource(ctx, events.Kind(event.InvolvedObject.Kind))
	if err != nil {
		return err
	}
	event.InvolvedObject.APIVersion = resource.APIVersion
	return r.client.RecordEvent(ctx, event)
}

// problemEventName depends only on the Event and the daemon's class, so it also
// tells which of the Events in a list are this daemon's. A Warning of the default
// class is named as in earlier releases.
func (r *Reporter) problemEventName(event *corev1.Event) string {
	key := event.Message
	if event.Type != corev1.EventTypeWarning || r.config.Class != "" {
		key = fmt.Sprintf("%s %q %s", event.Type, r.config.Class, event.Message)
	}
	return eventName(event, key)
}

// eventName is the same for one object, reason and key in every process, so a
// restart or a new leader counts an Event up and does not repeat it.
func eventName(event *corev1.Event, key string) string {
	about := event.InvolvedObject
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", about.UID, event.Reason, key))
	prefix := strings.TrimRight(about.Name[:min(len(about.Name), maxNamePrefix)], ".-")
	return fmt.Sprintf("%s.%x", prefix, sum[:8])
}

// eventMessage makes a message one line of valid UTF-8 that fits an Event.
func eventMessage(message string) string {
	message = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, message)
	if len(message) <= maxMessageBytes {
		return message
	}
	const ellipsis = "..."
	end := maxMessageBytes - len(ellipsis)
	for !utf8.RuneStart(message[end]) {
		end--
	}
	return message[:end] + ellipsis
}
