package impact

import (
	"net/netip"
	"slices"

	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/routes"
)

// changes returns how two destinations differ for a client, if at all, and an
// address that one of them admits and the other does not. unsure is as in a
// [routing.Pair].
func changes(before, after routes.Destination, unsure bool) (all []Change, client netip.Addr) {
	if change, differs := outcomeChange(before, after); differs {
		all = append(all, change)
	}
	bothForwarded := before.Outcome == routing.Forwarded && after.Outcome == routing.Forwarded
	if bothForwarded && before.Recipe != after.Recipe {
		all = append(all, Rewritten)
	}
	if bothForwarded && !slices.Equal(before.Visible, after.Visible) {
		all = append(all, HeadersOrLimits)
	}
	// Ranges come before a backend's redirect, and before its 503.
	bothServed := isServed(before) && isServed(after)
	bothFail := before.Outcome == routing.Unavailable && after.Outcome == routing.Unavailable
	if bothServed || bothFail {
		admitted, opened := after.Sources.Beyond(before.Sources)
		refused, closed := before.Sources.Beyond(after.Sources)
		switch {
		case bothFail && (opened || closed):
			all = append(all, OtherError)
		case opened && closed:
			all = append(all, Opened, Closed)
			client = admitted
		case opened:
			all = append(all, Opened)
			client = admitted
		case closed:
			all = append(all, Closed)
			client = refused
		}
	}
	if unsure || !slices.Equal(before.Doubts, after.Doubts) {
		all = append(all, CannotTell)
	}
	slices.SortFunc(all, Change.compare)
	return all, client
}

func isServed(d routes.Destination) bool {
	return d.Outcome == routing.Forwarded || d.Outcome == routing.Redirected
}

func outcomeChange(before, after routes.Destination) (change Change, differs bool) {
	switch {
	case after.Outcome == routing.Redirected:
		sameTarget := before.RedirectPort == after.RedirectPort && before.Recipe == after.Recipe
		return Redirected, before.Outcome != routing.Redirected || !sameTarget
	case after.Outcome == routing.Forwarded && before.Outcome == routing.Forwarded:
		return Rerouted, !before.SameTarget(after)
	case after.Outcome == routing.Forwarded && before.Outcome == routing.Denied:
		return Opened, true
	case after.Outcome == routing.Forwarded:
		return NewlyServed, true
	case after.Outcome == routing.Denied && isServed(before):
		return Closed, true
	case isServed(before):
		return NoLongerServed, true
	}
	return OtherError, before.Outcome != after.Outcome
}
