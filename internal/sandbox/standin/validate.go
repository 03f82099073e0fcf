package standin

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const namePattern = `[a-z0-9]([a-z0-9-]*[a-z0-9])?`

var (
	validName        = regexp.MustCompile(`^` + namePattern + `$`)
	validNamespace   = regexp.MustCompile(`^(` + namePattern + `(/` + namePattern + `)*)?$`)
	validSecretFile  = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]*$`)
	validCertificate = regexp.MustCompile(`^\$(AUTOCERT|(SECRETS|ENVFILE)/[a-zA-Z0-9_-]+)$`)
)

// A set reports repeats.
type set[T comparable] map[T]bool

// add reports whether v is new.
func (s set[T]) add(v T) bool {
	fresh := !s[v]
	s[v] = true
	return fresh
}

// validate returns the first fault that Edge-LB would answer with 400. It is
// no stricter than Edge-LB: what goes into haproxy.cfg unchecked passes.
func (d *document) validate() error {
	switch {
	case d.APIVersion == "V1":
		return errors.New("apiVersion V1 on a V2 route")
	case !validName.MatchString(d.Name):
		return fmt.Errorf("invalid pool name %q", d.Name)
	case !validNamespace.MatchString(d.Namespace):
		return fmt.Errorf("invalid namespace %q", d.Namespace)
	}
	for _, check := range []func() error{
		d.validatePorts, d.validateSecrets, d.validateNetworks,
		d.validateFrontends, d.validateBackends, d.validateReferences,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (d *document) validatePorts() error {
	ports := d.Ports
	if len(ports) == 0 {
		ports = []int{d.HAProxy.Stats.BindPort}
		for _, f := range d.HAProxy.Frontends {
			ports = append(ports, f.BindPort)
		}
	}
	seen := set[int]{}
	for _, port := range ports {
		if port < 0 || port > maxPort {
			return fmt.Errorf("port %d is out of range", port)
		}
		if port != 0 && !seen.add(port) {
			return fmt.Errorf("port %d is used twice", port)
		}
	}
	return nil
}

func (d *document) validateSecrets() error {
	secrets := set[string]{}
	files := set[string]{}
	for _, s := range d.Secrets {
		switch {
		case s.Secret == "":
			return errors.New("a secret has no name")
		case !validSecretFile.MatchString(s.File):
			return fmt.Errorf("invalid secret file %q", s.File)
		case !secrets.add(s.Secret):
			return fmt.Errorf("secret %q is listed twice", s.Secret)
		case !files.add(s.File):
			return fmt.Errorf("secret file %q is listed twice", s.File)
		}
	}
	return nil
}

func (d *document) validateNetworks() error {
	names := set[string]{}
	for _, n := range d.VirtualNetworks {
		if n.Name == "" {
			return errors.New("a virtual network has no name")
		}
		if !names.add(n.Name) {
			return fmt.Errorf("virtual network %q is listed twice", n.Name)
		}
	}
	return nil
}

func (d *document) validateFrontends() error {
	names := set[string]{}
	for _, f := range d.HAProxy.Frontends {
		if !names.add(f.Name) {
			return fmt.Errorf("frontend %q is defined twice", f.Name)
		}
		if err := f.validate(); err != nil {
			return fmt.Errorf("frontend %q: %w", f.Name, err)
		}
	}
	return nil
}

func (f *frontend) validate() error {
	switch {
	case f.Protocol == "":
		return errors.New("no protocol")
	case strings.ContainsAny(f.BindAddress, "*[]"):
		return fmt.Errorf("invalid bindAddress %q", f.BindAddress)
	case f.RedirectToHTTPS != nil && f.Protocol != protoHTTP:
		return errors.New("redirectToHttps needs protocol HTTP")
	case len(f.Certificates) == 0 && (f.Protocol == protoHTTPS || f.Protocol == protoTLS):
		return fmt.Errorf("protocol %s needs a certificate", f.Protocol)
	}
	for _, c := range f.Certificates {
		if !validCertificate.MatchString(c) {
			return fmt.Errorf("invalid certificate %q", c)
		}
	}
	for _, e := range f.LinkBackend.Map {
		if e.Backend == "" {
			return errors.New("a map entry has no backend")
		}
		if e == (mapEntry{Backend: e.Backend}) {
			return fmt.Errorf("the map entry for %q has no condition", e.Backend)
		}
		if err := validateRegexes(e.HostReg, e.PathReg); err != nil {
			return err
		}
	}
	return nil
}

func (d *document) validateBackends() error {
	names := set[string]{}
	for _, b := range d.HAProxy.Backends {
		if b.Name == "" {
			return errors.New("a backend has no name")
		}
		if !names.add(b.Name) {
			return fmt.Errorf("backend %q is defined twice", b.Name)
		}
		if err := b.validate(); err != nil {
			return fmt.Errorf("backend %q: %w", b.Name, err)
		}
	}
	return nil
}

func (b *backend) validate() error {
	from, to := b.RewriteHTTP.Path.FromPath, b.RewriteHTTP.Path.ToPath
	switch {
	case b.Protocol == "":
		return errors.New("no protocol")
	case len(b.Services) == 0:
		return errors.New("no services")
	// The root is the only exception that later releases are known to make.
	case strings.HasSuffix(from, "/") != strings.HasSuffix(to, "/") && from != "/" && to != "/":
		return fmt.Errorf("only one of fromPath %q and toPath %q ends in a slash", from, to)
	}
	for _, s := range b.Services {
		if err := s.validate(); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) validate() error {
	e := s.Endpoint
	app := s.Marathon
	m := s.Mesos
	if e.Type == endpointAddress {
		if e.Address == "" || e.Port < 0 {
			return errors.New("an ADDRESS endpoint needs an address and a port")
		}
		return nil
	}
	if e.PortName == "" && !e.AllPorts && (e.Port < 1 || e.Port > maxPort) {
		return errors.New("an endpoint needs portName, allPorts or a valid port")
	}
	hasApp := app.ServiceID+app.ServiceIDPattern != ""
	hasFramework := m.FrameworkName+m.FrameworkNamePattern+m.FrameworkID+m.FrameworkIDPattern != ""
	hasTask := m.TaskName+m.TaskNamePattern+m.TaskID+m.TaskIDPattern != ""
	if !hasApp && (!hasFramework || !hasTask) {
		return errors.New("a service needs a Marathon service ID, or a framework and a task")
	}
	return validateRegexes(app.ServiceIDPattern, app.ContainerNamePattern,
		m.FrameworkNamePattern, m.FrameworkIDPattern, m.TaskNamePattern, m.TaskIDPattern)
}

func validateRegexes(patterns ...string) error {
	for _, p := range patterns {
		if p == "" {
			continue
		}
		if _, err := regexp.Compile(p); err != nil {
			return fmt.Errorf("invalid regular expression %q: %w", p, err)
		}
	}
	return nil
}

func (d *document) validateReferences() error {
	defined := set[string]{}
	named := set[string]{}
	for _, b := range d.HAProxy.Backends {
		defined.add(b.Name)
	}
	for _, f := range d.HAProxy.Frontends {
		targets := []string{f.LinkBackend.DefaultBackend}
		for _, e := range f.LinkBackend.Map {
			targets = append(targets, e.Backend)
		}
		for _, name := range targets {
			if name != "" && !defined[name] {
				return fmt.Errorf("frontend %q names backend %q, which does not exist", f.Name, name)
			}
			named.add(name)
		}
	}
	for _, b := range d.HAProxy.Backends {
		if !named[b.Name] {
			return fmt.Errorf("no frontend names backend %q", b.Name)
		}
	}
	return nil
}
