package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Touched returns the owners, in order, whose entries or pool settings account
// for the difference between two versions of a pool. Either may be nil.
func Touched(desired *model.Pool, before, after *edgelbclient.Pool) []events.Ref {
	names := model.NamesFor(desired.Settings)
	touched := map[events.Ref]bool{}
	if before != nil && after != nil {
		for i := range desired.Owners {
			o := &desired.Owners[i]
			if o.FollowsSpec() && statesChange(o.Spec, before, after) {
				touched[o.Ref] = true
			}
		}
	}

	before, after = differingParts(unmarked(names, before), unmarked(names, after))
	was := sharesOf(names, before)
	is := sharesOf(names, after)
	for ref, share := range was {
		if other := is[ref]; other == nil || !share.equal(other) {
			touched[cloneRef(ref)] = true
		}
	}
	for ref := range is {
		if was[ref] == nil {
			touched[cloneRef(ref)] = true
		}
	}
	return slices.SortedFunc(maps.Keys(touched), events.Ref.Compare)
}

// differingParts returns two versions without the backends and rules that both
// begin or end with. An owner's share differs in these just if it does in the whole.
func differingParts(before, after *edgelbclient.Pool) (_, _ *edgelbclient.Pool) {
	if before == nil || after == nil {
		return before, after
	}
	was, is := before.HAProxy, after.HAProxy
	was.Backends, is.Backends = trimCommon(was.Backends, is.Backends, (*edgelbclient.Backend).Equal)
	was.Frontends, is.Frontends = slices.Clone(was.Frontends), slices.Clone(is.Frontends)
	for i := range min(len(was.Frontends), len(is.Frontends)) {
		port := was.Frontends[i].Port()
		isShared := severalHavePort(was.Frontends, port) || severalHavePort(is.Frontends, port)
		if is.Frontends[i].Port() != port || isShared {
			continue
		}
		a, b := &was.Frontends[i].LinkBackend, &is.Frontends[i].LinkBackend
		a.Map, b.Map = trimCommon(a.Map, b.Map, func(x, y *edgelbclient.Rule) bool { return ruleText(x) == ruleText(y) })
	}
	return &edgelbclient.Pool{HAProxy: was}, &edgelbclient.Pool{HAProxy: is}
}

func severalHavePort(frontends []edgelbclient.Frontend, port int) bool {
	users := 0
	for i := range frontends {
		if frontends[i].Port() == port {
			users++
		}
	}
	return users > 1
}

// trimCommon cuts off the items that two lists begin or end with.
func trimCommon[T any](a, b []T, equal func(x, y *T) bool) (_, _ []T) {
	for len(a) > 0 && len(b) > 0 && equal(&a[0], &b[0]) {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && equal(&a[len(a)-1], &b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

// statesChange reports whether a spec states a setting of the pool that differs
// between two versions.
func statesChange(s model.PoolSpec, before, after *edgelbclient.Pool) bool {
	size := func(p *edgelbclient.Pool) int { return *cmp.Or(p.Count, new(serverCount)) }
	cloud := func(p *edgelbclient.Pool) *edgelbclient.Pool {
		return &edgelbclient.Pool{CloudProvider: p.CloudProvider}
	}
	switch {
	case s.CPUs != nil && before.CPUs != after.CPUs,
		s.Memory != nil && before.Mem != after.Mem,
		s.Size != nil && size(before) != size(after):
		return true
	}
	return s.Cloud != "" && !cloud(before).Equal(cloud(after))
}

// share is one owner's part of a pool.
type share struct {
	entries  []entry
	backends []*edgelbclient.Backend
}

func (s *share) equal(other *share) bool {
	return slices.Equal(s.entries, other.entries) && slices.EqualFunc(s.backends, other.backends, (*edgelbclient.Backend).Equal)
}

// entry is a rule, a default or a line, and the port that it is on.
type entry struct {
	port int
	text [6]string
}

func sharesOf(names model.Names, pool *edgelbclient.Pool) map[events.Ref]*share {
	if pool == nil {
		return nil
	}
	shares := make(map[events.Ref]*share, len(pool.HAProxy.Backends))
	of := func(ref events.Ref) *share {
		s := shares[ref]
		if s == nil {
			s = new(share)
			shares[ref] = s
		}
		return s
	}
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		add := func(r *edgelbclient.Rule) {
			if ref, _, ours := names.BackendOwner(r.Backend); ours && !isPackedFence(r) {
				of(ref).entries = append(of(ref).entries, entry{f.Port(), ruleText(r)})
			}
		}
		add(&edgelbclient.Rule{Backend: f.LinkBackend.DefaultBackend})
		for j := range f.LinkBackend.Map {
			add(&f.LinkBackend.Map[j])
		}
		for _, text := range f.MiscStrs {
			if ref, _, ours := names.LineOwner(text); ours {
				of(ref).entries = append(of(ref).entries, entry{f.Port(), [6]string{text}})
			}
		}
	}
	for i := range pool.HAProxy.Backends {
		if ref, _, ours := names.BackendOwner(pool.HAProxy.Backends[i].Name); ours {
			of(ref).backends = append(of(ref).backends, withoutSiblingLines(&pool.HAProxy.Backends[i]))
		}
	}
	return shares
}
