package projector

import (
	"iter"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// A canary belongs in no pool and has no entries. Its main Ingresses are those of
// its namespace that have one of its paths, and their backends send to it.

// pathKey is the same for a path of a canary and the one that it stands in for.
// The path is as typed, since a canary lacks the annotations that say how to read it.
type pathKey struct {
	host, path string
	pathType   events.PathType
}

func pathsOf(ing *events.Ingress) iter.Seq2[pathKey, events.Backend] {
	return func(yield func(pathKey, events.Backend) bool) {
		for _, rule := range ing.Rules {
			for _, path := range rule.Paths {
				if !yield(pathKey{rule.Host, path.Path, path.Type}, path.Backend) {
					return
				}
			}
		}
	}
}

// ruleKey finds either the canaries or the other Ingresses that name a host.
type ruleKey struct {
	hostKey
	canary bool
}

func (o *owner) isCanary() bool { return o.config.Canary != nil }

func (o *owner) rules() []events.Rule {
	if !o.present() || o.object.Ingress == nil {
		return nil
	}
	return o.object.Ingress.Rules
}

func (s *State) indexRules(o *owner) {
	for _, rule := range o.rules() {
		s.byRule.add(ruleKey{hostKey{o.Namespace, rule.Host}, o.isCanary()}, o.Ref)
	}
}

// unindexRules comes before an owner's object is replaced. Its partners may lose it.
func (s *State) unindexRules(o *owner) {
	partners := s.partners(o)
	for _, rule := range o.rules() {
		s.byRule.remove(ruleKey{hostKey{o.Namespace, rule.Host}, o.isCanary()}, o.Ref)
	}
	for _, partner := range partners {
		s.changedOwners.add(partner.Ref)
		if o.isCanary() {
			s.touch(partner)
		}
	}
}

// partners returns a canary's main Ingresses or a main Ingress's canaries, oldest first.
func (s *State) partners(o *owner) (partners []*owner) {
	var others []events.Ref
	for _, rule := range o.rules() {
		others = append(others, s.byRule[ruleKey{hostKey{o.Namespace, rule.Host}, !o.isCanary()}]...)
	}
	if len(others) == 0 {
		return nil
	}
	own := set[pathKey]{}
	for key := range pathsOf(o.object.Ingress) {
		own.add(key)
	}
	slices.SortFunc(others, events.Ref.Compare)
	for _, ref := range slices.Compact(others) {
		for key := range pathsOf(s.owners[ref].object.Ingress) {
			// A candidate may be about to change from one side to the other.
			if _, shared := own[key]; shared && ref != o.Ref {
				partners = append(partners, s.owners[ref])
				break
			}
		}
	}
	slices.SortFunc(partners, compareAge)
	return partners
}

// mainsOf returns nil unless the owner is a canary.
func (s *State) mainsOf(o *owner) []*owner {
	if !o.isCanary() {
		return nil
	}
	return s.partners(o)
}

func refsOf(owners []*owner) (refs []events.Ref) {
	for _, o := range owners {
		refs = append(refs, o.Ref)
	}
	return refs
}

// IsCanary reports whether an object is a canary Ingress of ours.
func (s *State) IsCanary(ref events.Ref) bool { return s.Owns(ref) && s.owners[ref].isCanary() }

// MainsOf returns the main Ingresses of a canary, or those that it had when it went.
func (s *State) MainsOf(ref events.Ref) []events.Ref {
	o := s.owners[ref]
	switch {
	case o == nil:
		return nil
	case !o.present():
		return o.Mains
	}
	return refsOf(s.mainsOf(o))
}

// CanariesOf returns the canaries of an Ingress, oldest first.
func (s *State) CanariesOf(ref events.Ref) []events.Ref {
	if !s.Owns(ref) || s.IsCanary(ref) {
		return nil
	}
	return refsOf(s.partners(s.owners[ref]))
}

// LoneCanaries returns the canaries that have no main Ingress, and so no pool, in order.
func (s *State) LoneCanaries() (lone []events.Ref) {
	for ref, o := range s.owners {
		if s.IsCanary(ref) && len(s.mainsOf(o)) == 0 {
			lone = append(lone, ref)
		}
	}
	slices.SortFunc(lone, events.Ref.Compare)
	return lone
}

// markCanaryChanges marks the canaries whose status follows a changed one.
func (s *State) markCanaryChanges() {
	var canaries []events.Ref
	for ref := range s.changedOwners {
		canaries = append(canaries, s.CanariesOf(ref)...)
	}
	s.changedOwners.add(canaries...)
}
