package report

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
)

const (
	// refreshInterval keeps an Event from the server's expiry, by default an
	// hour after its last write.
	refreshInterval = 30 * time.Minute
	maxMessageBytes = 1024
	// maxNamePrefix leaves room for the hash in a name of 253 characters.
	maxNamePrefix = 230
)

// problemMemory holds when the Event of each lasting problem was last written,
// by the Event's name.
type problemMemory struct{ written map[string]time.Time }

func (r *Reporter) syncProblems(ctx context.Context, t task, m *problemMemory) (time.Duration, error) {
	var next time.Duration
	var failure error
	lasting := map[string]bool{}
	for _, problem := range t.want.Problems {
		name := eventName(t, problem)
		lasting[name] = true
		if time.Since(m.written[name]) >= refreshInterval {
			if err := r.record(ctx, t, name, corev1.EventTypeWarning, problem); err != nil {
				failure = cmp.Or(failure, err)
				continue
			}
			if m.written == nil {
				m.written = map[string]time.Time{}
			}
			m.written[name] = time.Now()
		}
		due := max(refreshInterval-time.Since(m.written[name]), time.Millisecond)
		next = min(due, cmp.Or(next, due))
	}
	maps.DeleteFunc(m.written, func(name string, _ time.Time) bool { return !lasting[name] })
	return next, failure
}

func (r *Reporter) record(ctx context.Context, t task, name, eventType string, problem events.Problem) error {
	resource, err := r.client.Resource(ctx, t.ref.Kind)
	if err != nil {
		return err
	}
	now := metav1.Now()
	return r.client.RecordEvent(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.ref.Namespace, Name: name},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: resource.APIVersion,
			Kind:       string(t.ref.Kind),
			Namespace:  t.ref.Namespace,
			Name:       t.ref.Name,
			UID:        types.UID(t.seen.UID),
		},
		Type:           eventType,
		Reason:         problem.Reason,
		Message:        eventMessage(problem.Message),
		Source:         corev1.EventSource{Component: r.config.Component, Host: r.config.Host},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	})
}

// eventName is the same for one problem of one object in every process, so a
// restart or a new leader counts an Event up and does not repeat it.
func eventName(t task, problem events.Problem) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", t.seen.UID, problem.Reason, problem.Message))
	prefix := strings.TrimRight(t.ref.Name[:min(len(t.ref.Name), maxNamePrefix)], ".-")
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
