package projector

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

const meanwhileMain = "meanwhile the main Ingress's Service gets its requests"

// translateCanary judges a canary by itself. It asks nothing of any pool.
func translateCanary(o *owner) *translation {
	t := &translation{Owner: model.Owner{Ref: o.Ref, State: model.Active, Created: o.object.Created}}
	if o.configErr != nil {
		t.faults = append(t.faults, o.configErr.Error())
	}
	if fault := oversize(o.object.Ingress); fault != "" {
		t.faults = append(t.faults, fault)
	}
	for _, fault := range t.faults {
		t.State = model.Kept
		t.warn(model.TranslationError, "%s (%s)", fault, meanwhileMain)
	}
	if o.config.Paused {
		t.State = model.Kept
		t.warn(model.TranslationPaused, "its main Ingress's entries in Edge-LB stay as they are; remove the annotation %s to go on", annotation.PausedKey)
	}
	return t
}

// offer is a canary's backend for a path.
type offer struct {
	canary *owner
	to     events.Backend
}

// findOffers notes what the valid canaries of an Ingress offer, the oldest's first.
func (t *ingressTranslator) findOffers(o *owner) {
	for _, canary := range t.state.partners(o) {
		if canary.config.Paused {
			// Only the live pool knows what it asked for before.
			t.State = model.Kept
			t.warn(model.TranslationPaused, "its entries in Edge-LB stay as they are, since its canary %s is paused; "+
				"remove the annotation %s there to go on", canary.Ref, annotation.PausedKey)
		}
		if len(t.state.request(canary).faults) > 0 {
			continue
		}
		if t.offers == nil {
			t.offers = map[pathKey][]offer{}
		}
		for key, to := range pathsOf(canary.object.Ingress) {
			t.offers[key] = append(t.offers[key], offer{canary, to})
		}
	}
}

func (t *ingressTranslator) tellCanary(canary *owner, reason model.Reason, format string, args ...any) {
	if t.ofCanaries == nil {
		t.ofCanaries = map[events.Ref]*translation{}
	}
	if t.ofCanaries[canary.Ref] == nil {
		t.ofCanaries[canary.Ref] = &translation{Owner: model.Owner{Ref: canary.Ref}}
	}
	t.ofCanaries[canary.Ref].warn(reason, format, args...)
}

// pathBackend makes sure that there is a backend for a path, and returns its name.
func (t *ingressTranslator) pathBackend(key pathKey, to events.Backend) string {
	name := t.backend(to)
	if model.IsFallback(name) {
		return name
	}
	var winner *owner
	for _, o := range t.offers[key] {
		switch {
		case o.to == to, o.canary == winner:
			// Argo Rollouts and Flagger copy the paths of other Services too.
		case winner != nil:
			t.tellCanary(o.canary, model.CanaryIgnored, "%s already has a canary, %s; remove one of the two", key, winner.Ref)
		default:
			if weighted, added := t.addCanary(name, to, o); added {
				name, winner = weighted, o.canary
			}
		}
	}
	return name
}

// addCanary makes sure that a backend has its variants for an offer, and returns
// the name of the weighted one.
func (t *ingressTranslator) addCanary(plain string, to events.Backend, o offer) (weighted string, added bool) {
	targets := t.targets(to)
	x, usable := t.canaryTarget(o, targets)
	if !usable {
		return "", false
	}
	asked := o.canary.config.Canary
	canary := model.Canary{Ingress: o.canary.Name, Service: x.Service, Port: strconv.Itoa(x.port.Port), CanaryMatch: asked.CanaryMatch}
	weighted = canary.Backend(plain, model.Weighted)
	if t.hasBackend(weighted) {
		return weighted, true
	}
	if !kinds.IsPort(x.port, to.Port) {
		x.ownPort = x.port.Port
	}
	// Each variant has all the servers, and so the guards of all their Services.
	weights := map[model.Variant]int{model.Weighted: asked.Weight, model.CanaryOnly: asked.Total, model.MainOnly: 0}
	for _, variant := range append([]model.Variant{model.Weighted}, asked.Overrides()...) {
		name := canary.Backend(plain, variant)
		b, reached := t.backendFor(name, to.Port, withCanary(targets, x, weights[variant], asked.Total), t.config)
		if !reached {
			b = t.substitute(name)
		}
		if variant == model.Weighted {
			b.Canary = &canary
		}
		t.Backends = append(t.Backends, b)
	}
	return weighted, true
}

// canaryTarget looks up an offer's Service. If that cannot join the targets, the
// canary is told why.
func (t *ingressTranslator) canaryTarget(o offer, targets []target) (_ target, usable bool) {
	x := t.target(annotation.Share{Service: o.to.Service}, o.to.Port)
	if t.awaitsTwin(x) {
		return x, false
	}
	// A server is known by its Service, and HAProxy refuses one node port twice.
	clashes := func(other target) bool {
		return other.fault == "" && (other.Service == x.Service) != (other.port.NodePort == x.port.NodePort)
	}
	if x.fault == "" && slices.ContainsFunc(targets, clashes) {
		x.fault = "the main Ingress has that Service on another port, or that node port for another Service (give the canary a Service of its own)"
	}
	if x.fault != "" {
		t.tellCanary(o.canary, model.InvalidBackendService, "port %q of Service %q cannot be reached: %s; %s",
			model.Clip(o.to.Port.String()), model.Clip(o.to.Service), x.fault, meanwhileMain)
		return x, false
	}

	stated, err := annotation.ParseBackend(t.state.objects[sibling(t.Ref, events.KindService, x.Service)], o.canary.object, x.port)
	if err != nil {
		t.tellCanary(o.canary, model.CanaryIgnored, "Service %q: %v (%s)", x.Service, err, meanwhileMain)
		return x, false
	}
	for _, wanted := range []model.Sources{o.canary.config.Sources, stated.Sources} {
		if client, opened := t.Sources.Beyond(wanted); opened {
			t.tellCanary(o.canary, model.CanaryIgnored, "it or its Service admits only %s, but a canary has the source ranges of %s, "+
				"which admits %s; give both the same ranges (%s)", wanted, t.Ref, client, meanwhileMain)
			return x, false
		}
	}
	return x, true
}

// withCanary returns the targets with a canary that gets weight in total requests.
// They share the rest as they did the whole.
func withCanary(targets []target, canary target, weight, total int) []target {
	targets = slices.Clone(targets)
	whole := 0
	for i := range targets {
		whole += targets[i].Weight
		targets[i].Weight *= total - weight
	}
	at := slices.IndexFunc(targets, func(x target) bool { return x.Service == canary.Service && x.fault == "" })
	if at < 0 {
		at = len(targets)
		targets = append(targets, canary)
	}
	targets[at].Weight += weight * max(1, whole)
	return targets
}

// reusePlainNames gives a weighted backend the plain name if nothing else needs
// it. HAProxy then still knows which servers are down when a canary comes or goes.
func (t *ingressTranslator) reusePlainNames() {
	for _, b := range slices.Clone(t.Backends) {
		if b.Canary == nil {
			continue
		}
		plain := model.PlainBackend(b.Name)
		if t.Default == plain || slices.ContainsFunc(t.Routes, func(r model.Route) bool { return r.Backend == plain }) {
			continue
		}
		t.Backends = slices.DeleteFunc(t.Backends, func(other model.Backend) bool { return other.Name == plain })
		t.Backends[slices.IndexFunc(t.Backends, func(other model.Backend) bool { return other.Name == b.Name })].Name = plain
		for i := range t.Routes {
			if t.Routes[i].Backend == b.Name {
				t.Routes[i].Backend = plain
			}
		}
	}
}

// isPublished reports whether a pool is to send to an owner's Services.
func (s *State) isPublished(o *owner) bool {
	isActive := func(o *owner) bool { return s.translate(o).State == model.Active }
	if o.isCanary() {
		return isActive(o) && slices.ContainsFunc(s.mainsOf(o), isActive)
	}
	return isActive(o)
}

// canaryStatus completes a canary's status from that of its oldest main Ingress.
func (s *State) canaryStatus(o *owner, status model.Status) model.Status {
	t := s.translate(o)
	mains := s.mainsOf(o)
	status.Problems = slices.Concat(s.problems(o, t), unmatchedPaths(o, mains))
	for _, main := range mains {
		if told := s.translate(main).ofCanaries[o.Ref]; told != nil {
			status.Problems = append(status.Problems, told.problems...)
		}
		for _, p := range s.safetyProblems(main) {
			if model.Reason(p.Reason) == model.RolledBack {
				status.Problems = append(status.Problems, model.RolledBack.Problem(o.Ref, "it follows %s, and %s", main.Ref, p.Message))
			}
		}
	}
	slices.SortFunc(status.Problems, model.CompareProblems)
	status.Problems = slices.Compact(status.Problems)

	status.Write = model.SetAddresses
	if len(mains) > 0 {
		main, _ := s.Status(mains[0].Ref)
		status.Pool, status.Addresses, status.Write, status.Progress = main.Pool, main.Addresses, main.Write, main.Progress
		if main.Progress.Behind != "" {
			status.Progress.Behind = fmt.Sprintf("it follows %s, and %s", main.Owner, main.Progress.Behind)
		}
	}
	switch {
	case o.config.Paused:
		status.Write, status.Progress.Behind = model.LeaveAddresses, "it is paused"
	case t.State == model.Kept:
		status.Progress.Behind = "it is invalid"
	}
	return status
}

// unmatchedPaths tells of what a canary has and none of its main Ingresses does.
func unmatchedPaths(canary *owner, mains []*owner) []events.Problem {
	t := translation{Owner: model.Owner{Ref: canary.Ref}}
	ing := canary.object.Ingress
	matched := set[pathKey]{}
	defaultIsCopy := false
	for _, main := range mains {
		for key := range pathsOf(main.object.Ingress) {
			matched.add(key)
		}
		if theirs := main.object.Ingress.Default; theirs != nil && ing.Default != nil && *theirs == *ing.Default {
			defaultIsCopy = true
		}
	}
	for key := range pathsOf(ing) {
		if _, found := matched[key]; !found {
			t.warn(model.CanaryIgnored, "it serves nothing for %s: no main Ingress in its namespace has that host, path and pathType; "+
				"add one, or remove %s", key, annotation.CanaryKey)
		}
	}
	ownDefault := ing.Default != nil && !defaultIsCopy
	if len(t.problems) == 0 && (ownDefault || len(mains) == 0) {
		t.warn(model.CanaryIgnored, "only the paths of its rules can be canaries, and no default backend; name the main Ingress's host and path")
	}
	return t.problems
}

// String names a path for its owner.
func (k pathKey) String() string {
	return fmt.Sprintf("%q (%s)", model.Clip(k.host+k.path), model.Clip(string(k.pathType)))
}
