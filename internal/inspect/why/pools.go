package why

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// relevance says how likely a pool is the one that a question is about.
type relevance int

const (
	notListening relevance = iota
	listens
	serves
)

// candidate is a pool that a request may reach.
type candidate struct {
	moment.Served
	name      string
	relevance relevance
}

// candidates returns the pools that may get the request, the likeliest first.
func (in *inquiry) candidates(ctx context.Context) ([]candidate, error) {
	if in.Pool != "" {
		c, err := in.candidate(in.Pool, in.Seq)
		return []candidate{c}, cmp.Or(in.CheckPool(in.Pool), err)
	}
	upcoming, err := history.Upcoming(ctx, in.Moment, in.Asked)
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(in.Pools(), maps.Keys(upcoming))
	slices.Sort(names)
	var pools []candidate
	for _, name := range slices.Compact(names) {
		c, err := in.candidate(name, in.Seq)
		// The request may have gone by a version that was recorded later.
		next := candidate{name: name, Served: moment.Served{Version: upcoming[name]}}
		c.relevance = max(c.relevance, in.relevanceOf(&next))
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if c.relevance > notListening {
			pools = append(pools, c)
		}
	}
	if !slices.ContainsFunc(pools, func(c candidate) bool { return c.relevance == serves }) {
		// A pool is deleted with its last object, and that may be the answer.
		deleted, err := in.Deleted(20)
		if err != nil {
			return nil, err
		}
		for _, gone := range deleted {
			c, err := in.candidate(gone.Name, gone.Seq-1)
			if err != nil {
				return nil, err
			}
			if c.relevance == serves {
				pools = append(pools, candidate{name: gone.Name, Served: moment.Served{Version: moment.Version{Seq: gone.Seq}}, relevance: listens})
				break
			}
		}
	}
	slices.SortFunc(pools, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.relevance, a.relevance), cmp.Compare(b.Seq, a.Seq))
	})
	return pools, nil
}

func (in *inquiry) candidate(name string, seq events.Seq) (c candidate, err error) {
	c.name = name
	if seq == in.Seq {
		c.Served, err = in.Served(name)
	} else {
		c.Version, err = moment.ReadVersion(in.log, name, seq)
	}
	if err != nil {
		return c, err
	}
	c.relevance = in.relevanceOf(&c)
	if c.Behind {
		stored := c
		if stored.Version, err = in.Version(name); err != nil {
			return c, err
		}
		c.relevance = max(c.relevance, in.relevanceOf(&stored))
	}
	if slices.ContainsFunc(in.claims, func(cl claim) bool { return cl.pool == name && cl.specific }) {
		c.relevance = serves
	}
	return c, nil
}

func (in *inquiry) relevanceOf(c *candidate) relevance {
	found := notListening
	for _, u := range in.URL.Readings() {
		for _, f := range in.frontends(c, u) {
			if in.isFor(c.name, f, u) {
				return serves
			}
			found = listens
		}
	}
	return found
}

// isFor reports whether a frontend was set up with this request in mind.
func (in *inquiry) isFor(pool string, f *edgelbclient.Frontend, u routing.URL) bool {
	for _, a := range in.state.Addresses(pool) {
		if slices.Contains(slices.Concat(a.Hostnames, a.Private, a.Public), u.Host) {
			return true
		}
	}
	if f.Protocol == edgelbclient.TCP || u.Scheme == routing.TCP {
		return in.URL.Port != 0 && routing.Understands(f.Protocol, u.Scheme)
	}
	return slices.ContainsFunc(f.LinkBackend.Map, func(r edgelbclient.Rule) bool { return in.matcher.NamesHost(f.Protocol, &r, u) })
}

// frontends returns those that a URL's port leads to: as their own port, as the
// one that Mesos gave them, or through a cloud load balancer.
func (in *inquiry) frontends(c *candidate, u routing.URL) []*edgelbclient.Frontend {
	pool := c.Pool.Redacted()
	if pool == nil {
		return nil
	}
	var names []string
	for _, a := range in.state.Addresses(c.name) {
		if slices.Contains(a.Ports, u.Port) {
			names = append(names, a.Name)
		}
	}
	var bound, behind []*edgelbclient.Frontend
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		givenByMesos := f.Port() == 0 && slices.Contains(names, f.EffectiveName())
		if f.Port() == u.Port || givenByMesos {
			bound = append(bound, f)
		}
		for _, elb := range pool.CloudProvider.AWS.ELBs {
			if slices.ContainsFunc(elb.Listeners, func(l edgelbclient.CloudListener) bool {
				return l.Port == u.Port && l.LinkFrontend == f.EffectiveName() && l.Protocol != edgelbclient.TLS
			}) {
				behind = append(behind, f)
				break
			}
		}
	}
	if len(bound) == 0 {
		return behind
	}
	return bound
}
