package auditlog

import (
	"cmp"
	"slices"

	"github.com/edgesync/edgesync/events"
)

const (
	// maxRequests bounds an attribution. Two requests of a user show that several
	// fit, and leave room for other users.
	maxRequests = 10
	maxPerUser  = 2
)

var bestFirst = []events.Match{events.MatchExact, events.MatchVersion, events.MatchTime}

// Merge returns what two attributions of one change say together. Merging either
// into the result again changes nothing, so files can be read in any order, and twice.
func Merge(a, b events.Attribution) events.Attribution {
	all := slices.Concat(a.Requests, b.Requests)
	slices.SortFunc(all, compareRequests)
	all = slices.Compact(all)

	merged := events.Attribution{Seq: a.Seq, NamespaceDeletion: cmp.Or(a.NamespaceDeletion, b.NamespaceDeletion)}
	if other := b.NamespaceDeletion; other != nil && compareRequests(*other, *merged.NamespaceDeletion) < 0 {
		merged.NamespaceDeletion = other
	}
	perUser := map[[2]string]int{}
	for _, r := range all {
		user := [2]string{r.User, r.Impersonated}
		ruledOut := slices.ContainsFunc(all, func(other events.Request) bool { return rulesOut(other, r) })
		if !ruledOut && perUser[user] < maxPerUser {
			perUser[user]++
			merged.Requests = append(merged.Requests, r)
		}
	}
	if len(merged.Requests) > maxRequests {
		merged.Requests = merged.Requests[:maxRequests]
		merged.More = true
	}
	// A better match may have ruled out those that there was no room for.
	hadMore := a.More || b.More
	isInexact := len(merged.Requests) > 0 && merged.Requests[0].Match != events.MatchExact
	if hadMore && isInexact {
		merged.More = true
	}
	return merged
}

func compareRequests(a, b events.Request) int {
	return cmp.Or(
		cmp.Compare(slices.Index(bestFirst, a.Match), slices.Index(bestFirst, b.Match)),
		a.Received.Compare(b.Received),
		cmp.Compare(a.AuditID, b.AuditID),
		cmp.Compare(a.User, b.User),
	)
}

// rulesOut reports whether one request shows that another did not make the change.
func rulesOut(one, other events.Request) bool {
	if one.Match == events.MatchTime || one == other {
		return false
	}
	if one.Match == events.MatchExact && other.Match != events.MatchExact {
		return true
	}
	// The change had been made before the other arrived.
	return one.Completed.Before(other.Received) && compareRequests(one, other) < 0
}
