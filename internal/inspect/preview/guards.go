package preview

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
)

// Guard is a default that acts on how a request is sent, not on its URL. So no
// class of the impact has it.
type Guard string

// The guards that dklb and earlier releases did not write.
const (
	SNIGuard            Guard = "sni"
	ForwardedProtoGuard Guard = "forwarded-proto"
)

var guardEffects = map[Guard]string{
	SNIGuard:            "an HTTPS client whose SNI is missing, or is not its Host, starts to get 421; a proxy in front must send the host as SNI",
	ForwardedProtoGuard: "X-Forwarded-Proto starts to be the true scheme; a proxy in front must be in --trusted-proxies to set it",
}

// newGuards returns the guards that start to act on what a pool already serves.
func newGuards(names model.Names, before, after *edgelbclient.Pool) (guards []Guard) {
	if before == nil || after == nil {
		return nil
	}
	starts := func(isGuard func(line string) bool) bool {
		return !hasLine(before, isGuard) && hasLine(after, isGuard)
	}
	overHTTPS := servesCluster(names, before, edgelbclient.HTTPS)
	if overHTTPS && starts(isSNILine) {
		guards = append(guards, SNIGuard)
	}
	if (overHTTPS || servesCluster(names, before, edgelbclient.HTTP)) && starts(model.IsForwardingLine) {
		guards = append(guards, ForwardedProtoGuard)
	}
	return guards
}

func isSNILine(line string) bool { return strings.HasPrefix(line, model.SetNames) }

// servesCluster reports whether a frontend with that protocol sends requests to the cluster.
func servesCluster(names model.Names, pool *edgelbclient.Pool, protocol edgelbclient.Protocol) bool {
	return slices.ContainsFunc(pool.HAProxy.Frontends, func(f edgelbclient.Frontend) bool {
		return f.Protocol == protocol && plan.SendsTo(names, &f)
	})
}

// hasLine reports whether a line that edgesync wrote is of some kind.
func hasLine(pool *edgelbclient.Pool, isKind func(line string) bool) bool {
	matches := func(line string) bool { return isKind(line) && model.HasOwner(line) }
	inFrontend := func(f edgelbclient.Frontend) bool { return slices.ContainsFunc(f.MiscStrs, matches) }
	inBackend := func(b edgelbclient.Backend) bool { return slices.ContainsFunc(b.MiscStrs, matches) }
	return slices.ContainsFunc(pool.HAProxy.Frontends, inFrontend) || slices.ContainsFunc(pool.HAProxy.Backends, inBackend)
}
