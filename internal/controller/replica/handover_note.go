package replica

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

const (
	// leaderKey has the leader's note. Each replica's list of removals is under
	// removalsKey and its store's name.
	leaderKey   = "handover.leader"
	removalsKey = "handover.removals."

	// A removal is shared once it has waited overdue for a write. The list counts
	// for removalsLife, so that a dead replica's does not stay for ever.
	overdue      = 5 * time.Second
	removalsLife = time.Hour

	// These keep the notes from taking the room that pins need.
	maxOwners = 2000
	maxTaints = 200
)

// note is what the leader tells those who may follow it.
type note struct {
	// Store names the replica that wrote it.
	Store    string       `json:"store"`
	Taints   []taint      `json:"taints,omitempty"`
	Held     []events.Ref `json:"held,omitempty"`
	Retained []events.Ref `json:"retained,omitempty"`
	// Decided has the IDs of the decisions that it allows for.
	Decided []string `json:"decided,omitempty"`
}

type taint struct {
	Owner events.Ref `json:"owner"`
	Pool  string     `json:"pool"`
	events.Taint
}

func (n *note) empty() bool { return len(n.Taints)+len(n.Held)+len(n.Retained) == 0 }

// removals are the owners that one replica saw go, and that pools still serve.
type removals struct {
	Made   time.Time    `json:"made"`
	Owners []events.Ref `json:"owners"`
}

func (r *removals) expired(now time.Time) bool { return now.Sub(r.Made) > removalsLife }

// parse returns nil for a value that is absent or damaged, which tells nothing.
func parse[T note | removals](value string) *T {
	var parsed *T
	if json.Unmarshal([]byte(value), &parsed) != nil {
		return nil
	}
	return parsed
}

func format[T note | removals](v *T) string {
	text, _ := json.Marshal(v) // plain data
	return string(text)
}

func first[T any](all []T, n int) []T { return all[:min(n, len(all))] }

// noteOf returns a leader's note, given the decisions that its log has.
func noteOf(store string, own *projector.Safeguards, decisions []*events.Decision) *note {
	n := &note{Store: store}
	for _, t := range first(own.Taints, maxTaints) {
		n.Taints = append(n.Taints, taint{t.Owner, t.Pool, t.Taint})
	}
	for _, d := range own.Departures {
		switch d.Fate {
		case projector.Held:
			n.Held = append(n.Held, d.Owner)
		case projector.Retained:
			n.Retained = append(n.Retained, d.Owner)
		}
	}
	n.Held, n.Retained = first(n.Held, maxOwners), first(n.Retained, maxOwners)
	for _, d := range decisions {
		if len(d.Owners) > 0 && !n.empty() {
			n.Decided = append(n.Decided, d.ID)
		}
	}
	return n
}

// overrule takes out what operators have decided since the note was written, as
// they may while no replica leads.
func (n *note) overrule(decisions []*events.Decision) {
	for _, d := range decisions {
		if slices.Contains(n.Decided, d.ID) {
			continue
		}
		named := func(ref events.Ref) bool { return slices.Contains(d.Owners, ref) }
		switch d.Verb {
		case events.Retry:
			n.Taints = slices.DeleteFunc(n.Taints, func(t taint) bool { return named(t.Owner) })
		case events.Approve:
			n.Held = slices.DeleteFunc(n.Held, named)
		case events.Prune:
			n.Retained = slices.DeleteFunc(n.Retained, named)
		}
	}
}

// AdoptNote returns the events that bring the leader's note, if the ConfigMap's
// data has one, into the log of a store.
func AdoptNote(s *projector.State, data map[string]string, decisions []*events.Decision, store string) []events.Event {
	n := parse[note](data[leaderKey])
	if n == nil {
		return nil
	}
	n.overrule(decisions)
	return n.adopt(s, n.Store == store)
}

// adopt returns the events that make a log agree with the note. Taints that the
// note lacks are lifted, unless it is that log's own and so no newer.
func (n *note) adopt(s *projector.State, own bool) (batch []events.Event) {
	have := map[events.Ref]events.Taint{}
	for _, t := range s.Safeguards().Taints {
		have[t.Owner] = t.Taint
		if !own && !slices.ContainsFunc(n.Taints, func(shared taint) bool { return shared.Owner == t.Owner }) {
			batch = append(batch, events.Event{Type: events.TaintLifted, Object: &events.Object{Ref: t.Owner}, Pool: t.Pool})
		}
	}
	for _, t := range n.Taints {
		// A taint of another version is over, or waits for this log to catch up.
		if fate, _ := s.FateOf(t.Owner); fate != projector.Orphaned && have[t.Owner].Version != t.Version && s.OwnerVersion(t.Owner) == t.Version {
			batch = append(batch, events.Event{Type: events.OwnerTainted, Object: &events.Object{Ref: t.Owner}, Pool: t.Pool, Taint: &t.Taint})
		}
	}

	unknown := withFate(s, slices.Concat(n.Held, n.Retained), projector.Orphaned)
	batch = appendOwners(batch, events.RemovalsSeen, unknown)
	batch = appendOwners(batch, events.RemovalsHeld, withFate(s, n.Held, projector.Orphaned, ""))
	return appendOwners(batch, events.RemovalsRetained, withFate(s, n.Retained, projector.Orphaned, projector.Held, ""))
}

// AdoptRemovals returns the event that turns orphans into deleted owners, where
// another replica saw them go.
func AdoptRemovals(s *projector.State, data map[string]string, now time.Time) []events.Event {
	var owners []events.Ref
	for key, value := range data {
		if !strings.HasPrefix(key, removalsKey) {
			continue
		}
		if r := parse[removals](value); r != nil && !r.expired(now) {
			owners = append(owners, withFate(s, r.Owners, projector.Orphaned)...)
		}
	}
	slices.SortFunc(owners, events.Ref.Compare)
	return appendOwners(nil, events.RemovalsSeen, slices.Compact(owners))
}

// withFate returns those owners that are gone, with one of these fates.
func withFate(s *projector.State, owners []events.Ref, fates ...projector.Fate) []events.Ref {
	return slices.DeleteFunc(slices.Clone(owners), func(ref events.Ref) bool {
		fate, gone := s.FateOf(ref)
		return !gone || !slices.Contains(fates, fate)
	})
}

func appendOwners(batch []events.Event, typ events.Type, owners []events.Ref) []events.Event {
	if len(owners) == 0 {
		return batch
	}
	return append(batch, events.Event{Type: typ, Owners: owners})
}
