package projector

import (
	"fmt"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

// translation is what one object asks of its pool, and what is wrong with it.
type translation struct {
	model.Owner
	problems []events.Problem
	// version is empty until it is asked for.
	version string
	// faults are why it is invalid, without what follows from that.
	faults []string
	// breaches are the same for the tenant policy.
	breaches []string
	// set is the StatefulSet whose pods have ports of their own, if any have.
	set *events.Object
	// lacking are the companions whose node ports it is waiting for.
	lacking []events.Ref
}

// maxProblems bounds an object's problems of one reason. Each becomes an Event.
const maxProblems = 50

func (t *translation) warn(reason model.Reason, format string, args ...any) {
	told := 0
	for _, p := range t.problems {
		if model.Reason(p.Reason) == reason {
			told++
		}
	}
	switch {
	case told < maxProblems:
		t.problems = append(t.problems, reason.Problem(t.Ref, format, args...))
	case told == maxProblems:
		t.problems = append(t.problems, reason.Problem(t.Ref, "there are more problems of this kind than the %d that are told; mend those first", maxProblems))
	}
}

// refuse makes the owner invalid. Translation goes on, so that every fault is
// told at once.
func (t *translation) refuse(format string, args ...any) {
	t.State, t.faults = model.Kept, append(t.faults, fmt.Sprintf(format, args...))
	t.warn(model.TranslationError, "%s (meanwhile its entries in Edge-LB stay as they are)", t.faults[len(t.faults)-1])
}

// translate returns the translation of an owner that is present.
func (s *State) translate(o *owner) *translation { return s.withinQuota(o, s.request(o)) }

// request is translate with no regard to what other owners ask for.
func (s *State) request(o *owner) *translation {
	if o.translation != nil {
		return o.translation
	}
	c := *o.config
	t := &translation{Owner: model.Owner{Ref: o.Ref, State: model.Active, Created: o.object.Created, Spec: c.Spec}}
	t.Traffic, t.Guards = c.Traffic, c.Guards
	t.Traffic.Balance = "" // each backend has its own
	t.Restricted, t.Sources = c.Restricted, c.Sources
	if c.Creation == model.Never || c.Creation == model.Once && o.Served {
		t.NoCreate = c.Creation
	}
	if imports := len(c.Import.Frontends)+len(c.Import.Backends) > 0; imports && s.settings.AllowImport {
		t.Import = c.Import
	} else if imports {
		t.refuse("%s needs the operator's consent; have edgesync run with --allow-import, or remove the annotation", annotation.ImportKey)
	}
	if o.configErr != nil {
		t.refuse("%v", o.configErr)
	}
	for _, warning := range c.Warnings {
		t.warn(model.AnnotationWarning, "%s", warning)
	}
	if c.Spec.Cloud != "" && c.Pool != "" && !strings.HasPrefix(c.Pool, model.CloudPrefix) {
		t.warn(model.AnnotationWarning, "pool name %q is not used: with a cloud configuration it must start with %q, "+
			"so edgesync chooses the pool", c.Pool, model.CloudPrefix)
	}

	names := model.NamesFor(s.settings)
	if o.object.Ingress != nil {
		(&ingressTranslator{translation: t, state: s, names: names, config: c}).run(o.object)
		// What an unreadable annotation asked for is unknown, and a redirect
		// that is dropped by mistake serves the site in the clear.
		t.Redirect = t.Redirect || o.configErr != nil
	} else {
		s.translateKin(t, names, o.object, c)
	}
	s.reviewAnnotations(t, o.object, c)
	t.reviewTraffic(o.object, c)
	s.applyPolicy(t, o)

	if c.Paused {
		t.State = model.Kept
		t.warn(model.TranslationPaused, "its entries in Edge-LB and its status stay as they are; "+
			"remove the annotation %s to go on", annotation.PausedKey)
	}
	o.translation = t
	return t
}

func (s *State) translateService(t *translation, names model.Names, obj *events.Object, c annotation.Config) {
	for _, port := range obj.Service.Ports {
		if port.Protocol != tcp {
			t.warn(model.UnsupportedProtocol, "port %d/%s is not published: Edge-LB carries only TCP; "+
				"reach it through its node port instead", port.Port, port.Protocol)
			continue
		}
		if port.NodePort == 0 {
			t.refuse("port %d has no node port, and Edge-LB reaches a Service through those alone; "+
				"give it a nodePort, or set allocateLoadBalancerNodePorts to true", port.Port)
			continue
		}
		listener := model.Listener{Name: names.ServicePort(obj.Ref, port.Port), Protocol: model.TCP, Port: port.Port}
		if mapped, stated := c.Ports[port.Port]; stated {
			listener.Port = mapped
		}
		if c.Spec.Cloud != "" {
			listener.Port = 0 // the cloud load balancer finds it by name
		}
		t.Listeners = append(t.Listeners, listener)
		t.Backends = append(t.Backends, s.serviceBackend(t, listener.Name, obj, port, c))
	}
}
