package projector

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/policy"
)

// label matches the name of a Service or of a port. Both go into a backend's
// name, and some API servers take any text there.
var label = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

type ingressKind struct{}

func (ingressKind) translate(s *State, t *translation, o *owner) {
	translator := ingressTranslator{translation: t, state: s, names: model.NamesFor(s.settings), config: *o.config}
	translator.findOffers(o)
	translator.run(o.object)
	// What an unreadable annotation asked for is unknown, and a redirect that is
	// dropped by mistake serves the site in the clear.
	t.Redirect = t.Redirect || o.configErr != nil
}

func (ingressKind) eachBackend(obj *events.Object, visit func(string, ...events.PortRef)) {
	for to := range kinds.Backends(obj.Ingress) {
		visit(to.Service, to.Port)
	}
}

func (ingressKind) usesDefaults() bool { return true }

func (ingressKind) ownsStatus(*events.Object) bool { return true }

// quotaPorts is 0 because Ingresses share their ports.
func (ingressKind) quotaPorts(events.Holding) int { return 0 }

type ingressTranslator struct {
	*translation
	state  *State
	names  model.Names
	config annotation.Config
	offers map[pathKey][]offer
}

func ingressListeners(names model.Names, obj *events.Object, c annotation.Config) []model.Listener {
	var listeners []model.Listener
	if c.HTTPMode != annotation.HTTPDisabled {
		listeners = append(listeners, model.Listener{Name: names.IngressFrontend(obj.Ref, model.HTTP), Protocol: model.HTTP, Port: c.HTTPPort})
	}
	if len(obj.Ingress.TLS) > 0 {
		listeners = append(listeners, model.Listener{Name: names.IngressFrontend(obj.Ref, model.HTTPS), Protocol: model.HTTPS, Port: c.HTTPSPort})
	}
	return listeners
}

func (t *ingressTranslator) run(obj *events.Object) {
	ing := obj.Ingress
	t.Listeners = ingressListeners(t.names, obj, t.config)
	if t.config.HTTPSIfLive {
		t.HTTPSIfLive = t.config.HTTPSPort
	}
	t.ShareHosts = t.config.ShareHosts
	t.Redirect = t.config.HTTPMode == annotation.HTTPRedirect
	switch {
	case len(t.Listeners) == 0:
		t.warn(model.NoCertificate, "nothing is published: HTTP is disabled and there is no spec.tls; add one, or enable HTTP")
	case t.Redirect && len(ing.TLS) == 0 && !t.config.OffloadedTLS:
		t.warn(model.NoCertificate, "requests are redirected to HTTPS, but there is no spec.tls to serve them; add one, or enable HTTP")
	}

	fallback := t.substitute(t.names.Fallback(t.Ref))
	fallback.TLS = model.TLSOff
	t.Backends = append(t.Backends, fallback)
	if fault := oversize(ing); fault != "" {
		t.refuse("%s", fault)
		return
	}
	if ing.Default != nil {
		if name := t.backend(*ing.Default); name != fallback.Name {
			t.Default = name
		}
	}
	for _, rule := range ing.Rules {
		t.rule(ing, rule)
	}
	t.reusePlainNames()
	t.addSpareRoutes()
	t.reviewPaths(ing)
	for _, tls := range ing.TLS {
		t.certificate(tls.Secret)
	}
}

// maxEntries bounds the time spent on one Ingress, during which no other is
// folded. That many routes would take about all the room that Edge-LB has.
const maxEntries = 5000

// oversize says what an Ingress has too many of, or returns "".
func oversize(ing *events.Ingress) string {
	paths := 0
	for _, rule := range ing.Rules {
		paths += max(1, len(rule.Paths))
	}
	switch {
	case paths > maxEntries:
		return fmt.Sprintf("it has %d paths, and the limit is %d; split it into several Ingresses", paths, maxEntries)
	case len(ing.TLS) > maxEntries:
		return fmt.Sprintf("it has %d entries in spec.tls, and the limit is %d; split it into several Ingresses", len(ing.TLS), maxEntries)
	}
	return ""
}

func (t *ingressTranslator) rule(ing *events.Ingress, rule events.Rule) {
	if rule.Host != "" {
		if err := pattern.CheckHost(rule.Host); err != nil {
			t.refuse("host %q is refused: %v", model.Clip(rule.Host), err)
			return
		}
	}
	if !slices.Contains(t.Hosts, rule.Host) {
		t.Hosts = append(t.Hosts, rule.Host)
	}
	for _, typed := range rule.Paths {
		path := t.config.Paths.Read(ing, typed)
		text, err := pattern.Path(path.Type, path.Path)
		if err != nil {
			t.refuse("path %q is refused: %v", model.Clip(typed.Path), err)
			continue
		}
		route := model.Route{
			Host: rule.Host, Path: path.Path, Type: path.Type, Pattern: text,
			Backend: t.pathBackend(pathKey{rule.Host, typed.Path, typed.Type}, path.Backend),
			Widened: t.config.Paths == pattern.Dklb && path.Type != typed.Type,
		}
		if path.Type != typed.Type {
			route.Retyped = new(typed)
		}
		// The plan refuses it, since that depends on whether it is live.
		if err := pattern.CheckBacktracking(path.Type, path.Path); err != nil {
			route.Backtracks = err.Error()
		}
		if t.config.Traffic.Rewrite.Target != "" {
			if route.Groups, err = pattern.Groups(path.Type, path.Path); err != nil {
				t.refuse("path %q cannot be rewritten: %v", model.Clip(typed.Path), err)
			}
		}
		t.Routes = append(t.Routes, route)
	}
}

// backend makes sure that there is a backend for to, and returns its name.
func (t *ingressTranslator) backend(to events.Backend) string {
	switch {
	case to.Resource != "":
		t.warn(model.InvalidBackendService, "backend %q is a resource, and Edge-LB can only send to a Service; %s",
			model.Clip(to.Resource), t.meanwhile())
		return t.names.Fallback(t.Ref)
	case !label.MatchString(to.Service):
		t.refuse("%q cannot be the name of a Service; correct it", model.Clip(to.Service))
		return t.names.Fallback(t.Ref)
	case !isValidPort(to.Port):
		t.refuse("%q cannot be a port of Service %q; give its name, or a number from 1 to 65535", model.Clip(to.Port.String()), to.Service)
		return t.names.Fallback(t.Ref)
	}

	name := t.names.IngressBackend(t.Ref, to)
	if t.hasBackend(name) {
		return name
	}
	targets := t.targets(to)
	b, reached := t.backendFor(name, to.Port, targets, t.config)
	if !reached {
		if !t.awaitsTwin(targets[0]) {
			t.warn(model.InvalidBackendService, "port %s of Service %q cannot be reached: %s; %s", to.Port, to.Service, targets[0].fault, t.meanwhile())
		}
		b = t.substitute(name)
	}
	t.Backends = append(t.Backends, b)
	return name
}

func (t *ingressTranslator) hasBackend(name string) bool {
	return slices.ContainsFunc(t.Backends, func(b model.Backend) bool { return b.Name == name })
}

// targets returns the Services of a backend's split, or else its one Service.
func (t *ingressTranslator) targets(to events.Backend) (targets []target) {
	for _, share := range sharesOf(t.config, to.Service) {
		targets = append(targets, t.target(share, to.Port))
	}
	return targets
}

func (t *ingressTranslator) target(share annotation.Share, port events.PortRef) target {
	x := t.state.reach(t.Ref, share, port)
	ref := sibling(t.Ref, events.KindService, share.Service)
	x.tls = cmp.Or(t.config.BackendTLS, x.stated.BackendTLS, t.backendTLS(ref, x.port))
	t.reviewRanges(t.state.objects[ref])
	return x
}

func isValidPort(port events.PortRef) bool {
	if port.Name != "" {
		return label.MatchString(port.Name)
	}
	return port.Number >= 1 && port.Number <= 65535
}

// reviewRanges warns of source ranges on a Service, which may be nil, that has no
// entries of its own for them to restrict.
func (t *ingressTranslator) reviewRanges(service *events.Object) {
	if service == nil || companion.Served(service) {
		return
	}
	if _, found := service.Annotations[annotation.SourceRangesKey]; found {
		p := model.AnnotationWarning.Problem(t.Ref, "%s on Service %q has no effect, and turns nobody away; put it on this Ingress",
			annotation.SourceRangesKey, service.Name)
		if !slices.Contains(t.problems, p) {
			t.problems = append(t.problems, p)
		}
	}
}

// substitute returns a backend that sends to the default backend's Service.
func (t *ingressTranslator) substitute(name string) model.Backend {
	to := t.state.settings.DefaultBackend
	port, _ := t.state.servicePort(to.Service, to.Port) // without it, HAProxy answers
	return model.Backend{Name: name, NodePort: port.NodePort, Substitute: true}
}

// meanwhile says where the requests for an unreachable backend go.
func (t *ingressTranslator) meanwhile() string {
	if t.substitute("").NodePort == 0 {
		return "meanwhile its requests get 503"
	}
	return "meanwhile its requests go to the default backend"
}

func (t *ingressTranslator) certificate(name string) {
	if name == "" {
		return // it asks for whatever certificate the frontend has
	}
	c := model.Certificate{Secret: sibling(t.Ref, events.KindSecret, name)}
	if slices.ContainsFunc(t.Certificates, func(have model.Certificate) bool { return have.Secret == c.Secret }) {
		return
	}
	var fault string
	switch obj := t.state.objects[c.Secret]; {
	case !t.state.settings.SecretStore:
		fault = noServiceAccount
	case obj == nil:
		fault = "it does not exist (create it in the Ingress's namespace, or correct the name)"
	case obj.Secret.Invalid != "":
		fault = obj.Secret.Invalid
	default:
		c.Digest, c.NotAfter = obj.Secret.Digest, obj.Secret.NotAfter
		if t.CertificateNames == nil {
			t.CertificateNames = map[string][]string{}
			t.KeyTypes = map[string]events.KeyType{}
		}
		t.CertificateNames[name] = policy.HostNames(obj.Secret)
		t.KeyTypes[name] = obj.Secret.KeyType
	}
	if fault != "" {
		t.warn(model.SecretReflectionError, "Secret %q cannot be served: %s; a certificate that is being served stays", model.Clip(name), fault)
	}
	t.Certificates = append(t.Certificates, c)
}

// Certificates returns the usable certificates that each Ingress wants served.
func (s *State) Certificates() map[events.Ref][]model.Certificate {
	all := map[events.Ref][]model.Certificate{}
	for ref, o := range s.owners {
		if o.present() && o.object.Ingress != nil && len(o.object.Ingress.TLS) > 0 {
			all[ref] = s.CertificatesOf(ref)
		}
	}
	return all
}

// CertificatesOf is Certificates for one owner.
func (s *State) CertificatesOf(ref events.Ref) []model.Certificate {
	o := s.owners[ref]
	if o == nil || !o.present() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.translate(o).Certificates), func(c model.Certificate) bool { return c.Digest == "" })
}
