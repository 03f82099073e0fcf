package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// The types of a Service's conditions. The first two are also the reasons of
// Normal Events.
const (
	published = "Published"
	inSync    = "InSync"
	tainted   = "Tainted"
)

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: kube.ReasonPrefix + reason, Message: eventMessage(message)}
}

func publishedMessage(s *model.Status) string {
	if s.Progress.Revision == "" {
		return fmt.Sprintf("pool %q has its entries", s.Pool)
	}
	return fmt.Sprintf("Edge-LB took its entries at %s, in revision %s of pool %q",
		s.Progress.Published.UTC().Format(time.RFC3339), s.Progress.Revision, s.Pool)
}

func inSyncMessage(s *model.Status) string {
	if s.Progress.Revision == "" {
		return fmt.Sprintf("every instance of pool %q runs its entries", s.Pool)
	}
	return fmt.Sprintf("every instance of pool %q runs its entries of revision %s", s.Pool, s.Progress.Revision)
}

// conditionsOf returns the conditions that a status stands for, without times.
func conditionsOf(s *model.Status) []metav1.Condition {
	taint := condition(tainted, metav1.ConditionFalse, "NotTainted", "")
	if s.Progress.State == events.Tainted {
		taint = condition(tainted, metav1.ConditionTrue, "Tainted", s.Progress.Behind)
	}
	if s.Progress.State == "" || s.Progress.Behind != "" {
		why := cmp.Or(s.Progress.Behind, fmt.Sprintf("pool %q does not serve it", s.Pool))
		return []metav1.Condition{
			condition(published, metav1.ConditionFalse, "Behind", why), condition(inSync, metav1.ConditionFalse, "Behind", why), taint,
		}
	}

	running := condition(inSync, metav1.ConditionUnknown, "Unchecked", "the pool's instances have not been seen to run its entries")
	switch s.Progress.State {
	case events.InSync:
		running = condition(inSync, metav1.ConditionTrue, "InSync", inSyncMessage(s))
	case events.Partial:
		running = condition(inSync, metav1.ConditionFalse, "Partial", "not all of the pool's instances run its entries")
	case events.Unreachable:
		running = condition(inSync, metav1.ConditionUnknown, "Unreachable", "the pool's instances cannot be asked")
	}
	return []metav1.Condition{condition(published, metav1.ConditionTrue, "Published", publishedMessage(s)), running, taint}
}

// nextConditions returns all that a Service should have, others' included, and
// whether that differs from what it has.
func (r *Reporter) nextConditions(t task) (next []metav1.Condition, differs bool) {
	paused := slices.ContainsFunc(t.want.Problems, func(p events.Problem) bool { return p.Reason == string(model.TranslationPaused) })
	if t.ref.Kind != events.KindService || !t.want.PoolsListed || paused || t.seen.Terminating || !r.client.KeepsConditions() {
		return nil, false
	}
	next = slices.Clone(t.seen.Conditions)
	if !t.want.Owned {
		next = slices.DeleteFunc(next, kube.OurCondition)
		return next, len(next) < len(t.seen.Conditions)
	}
	if t.want.Progress == (model.Progress{}) && len(t.want.Problems) == 0 && !slices.ContainsFunc(next, kube.OurCondition) {
		return nil, false // its first write is on the way
	}
	for _, c := range conditionsOf(&t.want) {
		if old := meta.FindStatusCondition(next, c.Type); old == nil || kube.OurCondition(*old) {
			differs = meta.SetStatusCondition(&next, c) || differs
		}
	}
	return next, differs
}
