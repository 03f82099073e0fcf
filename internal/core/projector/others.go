package projector

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
)

// Others' pools are only recorded. They are kept apart from State.pools, so that
// nothing which plans, writes or counts pools comes across them.

func (s *State) applyOthers(e *events.Event) {
	switch {
	case e.Type == events.PoolsUnread && e.Reason == "":
		delete(s.unread, e.APIVersion)
	case e.Type == events.PoolsUnread:
		s.unread[e.APIVersion] = e.Reason
	case e.Live.Document == nil:
		delete(s.others, e.Pool)
	default:
		s.others[e.Pool] = cmp.Or(e.APIVersion, edgelbclient.V2)
	}
}

// OtherPools returns the names of the pools that exist and are only recorded, in
// order. One of them is among Pools too if an owner asks for it, until it has
// been read for that owner. A V1 pool never is read so.
func (s *State) OtherPools() []string { return slices.Sorted(maps.Keys(s.others)) }

// OtherAPIVersion returns the API version of one of OtherPools, or else "".
func (s *State) OtherAPIVersion(name string) string { return s.others[name] }

// Unread says why others' pools of an API version are not recorded, or returns "".
func (s *State) Unread(apiVersion string) string { return s.unread[apiVersion] }
