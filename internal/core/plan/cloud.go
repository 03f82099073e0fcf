package plan

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

type balancer = edgelbclient.CloudBalancer

// cloudBalancers returns the pool's next cloud load balancers. They are matched
// by name, so that each owner, and an operator, can have its own.
func (p *planner) cloudBalancers(frontends []edgelbclient.Frontend) []balancer {
	exists := map[string]bool{}
	for i := range frontends {
		exists[frontends[i].EffectiveName()] = true
	}
	removed := map[string]bool{}
	for i := range p.live.HAProxy.Frontends {
		name := p.live.HAProxy.Frontends[i].EffectiveName()
		removed[name] = !exists[name]
	}

	stated, order := p.statedBalancers()
	var next []balancer
	for _, live := range p.live.CloudProvider.AWS.ELBs {
		preferences := stated[live.Name]
		delete(stated, live.Name)
		if chosen := p.chooseBalancer(&live, preferences, exists); chosen != nil {
			next = append(next, *chosen)
			continue
		}
		if len(preferences) == 0 && p.isWithdrawn(&live) {
			continue
		}
		before := len(live.Listeners)
		live.Listeners = slices.DeleteFunc(slices.Clone(live.Listeners), func(l edgelbclient.CloudListener) bool { return removed[l.LinkFrontend] })
		if len(live.Listeners) > 0 || before == 0 {
			next = append(next, live)
		}
	}
	for _, name := range order {
		if chosen := p.chooseBalancer(nil, stated[name], exists); chosen != nil {
			next = append(next, *chosen)
		}
	}
	return next
}

// statedBalancers returns each owner's version of each load balancer, oldest
// owner first, and their names in that order.
func (p *planner) statedBalancers() (stated map[string][]preference[*balancer], order []string) {
	stated = map[string][]preference[*balancer]{}
	// A listener names the frontend that would be made for its Ingress, which
	// may be sharing another's.
	actual := map[string]string{}
	for _, f := range p.frontends {
		for _, m := range f.members {
			if m.Spec.Cloud != "" {
				actual[m.listener.Name] = f.EffectiveName()
			}
		}
	}
	for i := range p.desired.Owners {
		o := p.owners[p.desired.Owners[i].Ref]
		for _, b := range statedBy(o) {
			for j, l := range b.Listeners {
				if name, shared := actual[l.LinkFrontend]; shared {
					b.Listeners[j].LinkFrontend = name
				}
			}
			if stated[b.Name] == nil {
				order = append(order, b.Name)
			}
			stated[b.Name] = append(stated[b.Name], preference[*balancer]{o, &b})
		}
	}
	return stated, order
}

// statedBy returns the load balancers of an owner's annotation.
func statedBy(o *owner) []balancer {
	if o.Spec.Cloud == "" {
		return nil
	}
	var doc edgelbclient.Pool
	if doc.UnmarshalJSON([]byte(`{"cloudProvider":`+o.Spec.Cloud+`}`)) != nil {
		return nil
	}
	return doc.CloudProvider.AWS.ELBs
}

// chooseBalancer returns the version of a load balancer that its owners ask
// for, or nil if live, which may be nil itself, is to stay.
func (p *planner) chooseBalancer(live *balancer, preferences []preference[*balancer], exists map[string]bool) *balancer {
	preferences = slices.DeleteFunc(slices.Clone(preferences), func(w preference[*balancer]) bool {
		at := slices.IndexFunc(w.value.Listeners, func(l edgelbclient.CloudListener) bool { return !exists[l.LinkFrontend] })
		if at >= 0 && w.owner.enforces() {
			missing := w.value.Listeners[at].LinkFrontend
			p.report(w.owner.Ref, model.TranslationError, "cloud load balancer %q is left as it is: pool %q has no frontend %q; %s",
				w.value.Name, p.desired.Name, model.Clip(missing), linkAdvice(w.owner, missing))
		}
		return at >= 0
	})
	chosen, change := choose(live, preferences, (*balancer).Equal)
	for _, w := range preferences {
		if w.owner.enforces() && !w.value.Equal(chosen) {
			p.report(w.owner.Ref, model.PoolMismatch, "another object in pool %q describes cloud load balancer %q otherwise, and has its way; "+
				"make the two agree, or name this one differently", p.desired.Name, w.value.Name)
		}
	}
	if !change {
		return nil
	}
	return chosen
}

// linkAdvice tells an owner what to do about a listener whose frontend is missing.
func linkAdvice(o *owner, missing string) string {
	text := "set linkFrontend to one of"
	for _, l := range o.Listeners {
		if l.Name == missing {
			return "the object's other Events say what keeps that frontend out"
		}
		text += " " + quote(l.Name)
	}
	return text
}

// isWithdrawn reports whether a load balancer that nobody states any more may
// be removed: it leads only to owners that list the ones they want. Anyone else
// on a shared frontend may depend on it, and a new one would have another DNS
// name.
func (p *planner) isWithdrawn(b *balancer) bool {
	linked := slices.DeleteFunc(slices.Clone(p.frontends), func(f *frontend) bool {
		return !slices.ContainsFunc(b.Listeners, func(l edgelbclient.CloudListener) bool { return l.LinkFrontend == f.EffectiveName() })
	})
	return len(linked) > 0 && !slices.ContainsFunc(linked, func(f *frontend) bool { return !f.statesBalancers() })
}

// statesBalancers reports whether all that the frontend serves belongs to active
// owners with a cloud configuration.
func (f *frontend) statesBalancers() bool {
	if f.creator == nil || len(f.members) == 0 || f.servesOthers() {
		return false
	}
	return !slices.ContainsFunc(f.members, func(m member) bool { return m.Spec.Cloud == "" || !m.enforces() })
}
