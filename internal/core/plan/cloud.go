package plan

import (
	"net/url"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

type balancer = edgelbclient.CloudBalancer

// balancerKey is the key of the setting that names a load balancer.
const balancerKey = "balancer"

// balance gives next its cloud load balancers, and notes whose they are.
func (p *planner) balance(next *edgelbclient.Pool) {
	balancers := p.cloudBalancers(next.HAProxy.Frontends)
	if p.pinned {
		balancers = p.rolledBack(balancers, next)
	}
	next.CloudProvider.AWS.ELBs = balancers
	if len(balancers) == 0 && len(p.live.CloudProvider.AWS.ELBs) > 0 {
		next.CloudProvider = edgelbclient.CloudProvider{} // Edge-LB refuses an empty list
	}
	for _, b := range balancers {
		held, isHeld := p.balancerSetting(b.Name)
		if isHeld && held.owner.keepsBalancers() {
			p.note(next, held)
			continue
		}
		stater := p.stater(held.owner, func(s *model.PoolSpec) bool {
			return slices.ContainsFunc(statedIn(s), func(stated balancer) bool { return stated.Name == b.Name })
		})
		if stater != nil && (isHeld || stater.enforces()) {
			p.note(next, setting{owner: stater, key: balancerKey, value: url.PathEscape(b.Name)})
		}
	}
}

// rolledBack returns the load balancers with those of owners as the pin has them.
func (p *planner) rolledBack(balancers []balancer, next *edgelbclient.Pool) []balancer {
	notes := slices.Concat(p.liveSettings, p.settingsIn(next))
	isRolledBack := func(name string) bool {
		return slices.ContainsFunc(notes, func(s setting) bool { return s.isOfBalancer(name) && !s.owner.keepsSettings() })
	}
	named := func(all []balancer, name string) int {
		return slices.IndexFunc(all, func(b balancer) bool { return b.Name == name })
	}
	isDangling := func(l edgelbclient.CloudListener) bool {
		return !slices.ContainsFunc(next.HAProxy.Frontends, func(f edgelbclient.Frontend) bool { return f.EffectiveName() == l.LinkFrontend })
	}

	balancers = slices.DeleteFunc(balancers, func(b balancer) bool { return isRolledBack(b.Name) && named(p.pinnedBalancers, b.Name) < 0 })
	for _, then := range p.pinnedBalancers {
		if !isRolledBack(then.Name) || slices.ContainsFunc(then.Listeners, isDangling) {
			continue
		}
		if at := named(balancers, then.Name); at >= 0 {
			balancers[at] = then
		} else {
			balancers = append(balancers, then)
		}
	}
	return balancers
}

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
		for _, b := range statedIn(&o.Spec) {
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

// statedIn returns the load balancers of an owner's annotation.
func statedIn(spec *model.PoolSpec) []balancer {
	if spec.Cloud == "" {
		return nil
	}
	var doc edgelbclient.Pool
	if doc.UnmarshalJSON([]byte(`{"cloudProvider":`+spec.Cloud+`}`)) != nil {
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

// isWithdrawn reports whether a load balancer that nobody states was put there by
// an owner that has since dropped it, or left. A back-out withdraws none, since a
// new one would have another DNS name.
func (p *planner) isWithdrawn(b *balancer) bool {
	held, isHeld := p.balancerSetting(b.Name)
	return isHeld && !held.owner.keepsBalancers()
}

func (o *owner) keepsBalancers() bool { return o.keepsSettings() || o.recording != nil }

func (p *planner) balancerSetting(name string) (setting, bool) {
	return findSetting(p.liveSettings, func(s setting) bool { return s.isOfBalancer(name) })
}

func (s setting) isOfBalancer(name string) bool {
	return s.key == balancerKey && s.value == url.PathEscape(name)
}
