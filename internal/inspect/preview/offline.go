package preview

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Validate judges the files by themselves. Whatever they name but do not hold is
// taken to exist and to be in order.
func Validate(settings events.Settings, files []events.Object, now time.Time) (*Result, error) {
	applied, err := overlay(nil, files, now)
	if err != nil {
		return nil, err
	}
	a := assumptions{given: map[events.Ref]bool{}, made: map[events.Ref]events.Object{}, now: now}
	a.ours = cmp.Or(settings.Scope.IngressClass, model.DklbClass)
	for _, obj := range applied {
		a.given[obj.Ref] = true
	}
	for i := range applied {
		if applied[i].Ingress != nil {
			a.class(&applied[i])
			a.dependencies(&applied[i])
		}
	}
	a.secret(settings.DefaultCertificate)
	settings.SecretStore = true
	f := newFold(settings, now)
	f.offline = true
	f.loadObjects(slices.AppendSeq(applied, maps.Values(a.made)))
	return f.judge(files, nil), nil
}

// assumptions makes up what a cluster would have to hold.
type assumptions struct {
	given map[events.Ref]bool
	made  map[events.Ref]events.Object
	now   time.Time
	// ours is the class that needs no IngressClass.
	ours string
	// lastPort is the last node port that was made up.
	lastPort int
}

// class takes an Ingress for ours if only the cluster could tell, and it has
// our class's name or an annotation of ours.
func (a *assumptions) class(obj *events.Object) {
	_, annotated := obj.Annotations[annotation.ClassKey]
	name := obj.Ingress.ClassName
	decided := annotated || a.given[events.Ref{Kind: events.KindIngressClass, Name: name}]
	meantForUs := name == a.ours || annotation.HasOwn(obj.Annotations)
	if decided || !meantForUs {
		return
	}
	annotations := map[string]string{annotation.ClassKey: a.ours}
	maps.Copy(annotations, obj.Annotations)
	obj.Annotations = annotations
}

func (a *assumptions) dependencies(obj *events.Object) {
	splits := annotation.SplitsOf(obj)
	backend := func(to events.Backend) {
		a.service(obj.Namespace, to)
		for _, share := range splits[to.Service] {
			a.service(obj.Namespace, events.Backend{Service: share.Service, Port: to.Port})
		}
	}
	if obj.Ingress.Default != nil {
		backend(*obj.Ingress.Default)
	}
	for _, rule := range obj.Ingress.Rules {
		for _, path := range rule.Paths {
			backend(path.Backend)
		}
	}
	for _, tls := range obj.Ingress.TLS {
		a.secret(events.Ref{Kind: events.KindSecret, Namespace: obj.Namespace, Name: tls.Secret})
	}
}

func (a *assumptions) secret(ref events.Ref) {
	if ref.Name != "" && !a.given[ref] {
		a.made[ref] = events.Object{Ref: ref, Secret: &events.Secret{Digest: "assumed", NotAfter: a.now.AddDate(1, 0, 0)}}
	}
}

func (a *assumptions) service(namespace string, to events.Backend) {
	ref := events.Ref{Kind: events.KindService, Namespace: namespace, Name: to.Service}
	if a.given[ref] {
		return
	}
	if a.made[ref].Service == nil {
		a.made[ref] = events.Object{Ref: ref, Service: &events.Service{Type: "NodePort"}}
	}
	s := a.made[ref].Service
	a.lastPort++
	s.Ports = append(s.Ports, events.ServicePort{Name: to.Port.Name, Port: to.Port.Number, Protocol: "TCP", NodePort: a.lastPort})
}

// backtrackingPaths returns the refusals of a plan for pools that are empty.
func (f *fold) backtrackingPaths() (problems []events.Problem) {
	for _, pool := range f.state.Pools() {
		for _, o := range f.state.Desired(pool).Owners {
			if at := slices.IndexFunc(o.Routes, func(r model.Route) bool { return r.Backtracks != "" }); at >= 0 {
				problems = append(problems, model.TranslationError.Problem(o.Ref, "%s", o.Routes[at].Refusal()))
			}
		}
	}
	return problems
}
