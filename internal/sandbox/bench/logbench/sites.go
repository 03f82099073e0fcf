package logbench

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// Pool is the one that every site is on.
const Pool = "web"

const (
	cluster       = "dev/kubernetes01"
	firstNodePort = 30000

	// guardedSite is the number of the one with an allow-list. Both of its lists are
	// equally long.
	guardedSite  = 10
	closedRanges = "9.0.0.0/8"
	openRanges   = "0.0.0.0/0"
)

// site is an Ingress with its Service. Each of its texts keeps its length, so a
// change to it is a change in place to the pool's document.
type site struct {
	number   int
	uid      string
	release  int
	nodePort int
	// ranges, if set, are the only clients that it admits.
	ranges string
}

func (s *site) name() string      { return fmt.Sprintf("storefront-%05d", s.number) }
func (s *site) namespace() string { return fmt.Sprintf("team-%02d", s.number%40) }
func (s *site) host() string      { return s.name() + ".apps.example.com" }
func (s *site) path() string      { return fmt.Sprintf("/api/r%07d", s.release) }
func (s *site) url() string       { return "http://" + s.host() + s.path() + "/cart" }

// config is each Ingress's own, so that none is spared the parsing.
func (s *site) config() string {
	return fmt.Sprintf("# %s\nname: %s\nrole: slave_public\nfrontends:\n  http:\n    mode: enabled\n    port: 80\n", s.name(), Pool)
}

func (s *site) object(kind events.Kind) *events.Object {
	return &events.Object{
		Ref: events.Ref{Kind: kind, Namespace: s.namespace(), Name: s.name()},
		UID: s.uid, Manager: "argocd-controller", Created: time.Date(2026, 1, 5, 9, 0, s.number, 0, time.UTC),
	}
}

func (s *site) ingress() *events.Object {
	o := s.object(events.KindIngress)
	o.Annotations = map[string]string{annotation.ConfigKey: s.config()}
	if s.ranges != "" {
		o.Annotations[annotation.SourceRangesKey] = s.ranges
	}
	o.Ingress = &events.Ingress{Rules: []events.Rule{{Host: s.host(), Paths: []events.Path{{
		Path: s.path(), Type: events.Prefix, Backend: events.Backend{Service: s.name(), Port: events.PortRef{Number: 80}},
	}}}}}
	return o
}

func (s *site) service() *events.Object {
	o := s.object(events.KindService)
	o.UID = fmt.Sprintf("5e7f1ce0-0000-4000-8000-%012d", s.number)
	o.Service = &events.Service{Type: "NodePort", Ports: []events.ServicePort{{Name: "http", Protocol: "TCP", Port: 80, NodePort: s.nodePort}}}
	return o
}

// writeManifests writes both objects as JSON documents.
func (s *site) writeManifests(w io.Writer) {
	metadata := func(o *events.Object) string {
		return fmt.Sprintf(`"namespace":%q,"name":%q,"uid":%q,"creationTimestamp":%q`, o.Namespace, o.Name, o.UID, o.Created.Format(time.RFC3339))
	}
	fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Service","metadata":{%s},`+
		`"spec":{"type":"NodePort","ports":[{"name":"http","port":80,"nodePort":%d}]}}`+"\n---\n", metadata(s.service()), s.nodePort)
	annotations := s.ingress().Annotations
	annotations["kubernetes.io/ingress.class"] = "edgelb"
	encoded, _ := json.Marshal(annotations) // plain data
	fmt.Fprintf(w, `{"apiVersion":"networking.k8s.io/v1","kind":"Ingress","metadata":{%s,"annotations":%s},`+
		`"spec":{"rules":[{"host":%q,"http":{"paths":[{"path":%q,"pathType":"Prefix","backend":{"service":{"name":%q,"port":{"number":80}}}}]}}]}}`+"\n---\n",
		metadata(s.ingress()), encoded, s.host(), s.path(), s.name())
}
