package why

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// claim is a part of an object's spec that asks for the request. It is read
// from the object, since an invalid one has no desired state.
type claim struct {
	owner events.Ref
	pool  string
	rule  string
	// host and path are an Ingress rule's.
	host string
	path events.Path
	// backend is the name that its backend would have.
	backend string
	// specific says that it names the host or, for a Service, the port.
	specific bool
	// isDefault marks a default backend, and refused a path that cannot be used.
	isDefault, refused bool
	// miss says why a path that comes near the request does not match it.
	miss string
}

func (in *inquiry) findClaims() {
	names := model.NamesFor(in.state.Settings())
	for _, ref := range in.state.AllOwners() {
		if !in.state.Owns(ref) {
			continue
		}
		var claims []claim
		if obj := in.state.Object(ref); obj.Ingress == nil {
			claims = in.serviceClaims(names, obj)
		} else if in.URL.Scheme != routing.TCP {
			claims = in.ingressClaims(names, obj)
		}
		for _, c := range claims {
			st, _ := in.state.Status(ref)
			c.owner, c.pool = ref, st.Pool
			// An object whose annotation cannot be read has only a made-up pool.
			if sync := in.state.Sync(c.pool); !sync.Exists && sync.Failing == "" {
				if loss, _ := in.whyKept(ref); loss != Absent {
					c.pool = ""
				}
			}
			if c.miss != "" {
				in.misses = append(in.misses, c)
			} else {
				in.claims = append(in.claims, c)
			}
		}
	}
}

func (in *inquiry) serviceClaims(names model.Names, obj *events.Object) (claims []claim) {
	// Where the annotation is invalid, the Service's own ports are the best guess.
	config, _ := annotation.Parse(obj)
	for _, port := range obj.Service.Ports {
		bound, mapped := config.Ports[port.Port]
		if !mapped {
			bound = port.Port
		}
		if bound == in.URL.Port {
			claims = append(claims, claim{rule: fmt.Sprintf("port %d", port.Port), backend: names.ServicePort(obj.Ref, port.Port), specific: true})
		}
	}
	return claims
}

func (in *inquiry) ingressClaims(names model.Names, obj *events.Object) (claims []claim) {
	host := strings.TrimSuffix(in.URL.Host, ".")
	_, parent, _ := strings.Cut(host, ".")
	style := in.state.PathStyle(obj.Ref)
	isEarlier := in.state.Settings().EarlierRules()
	if isEarlier {
		style = pattern.AllRegexps // that is what its paths asked for then
	}
	covered := len(obj.Ingress.Rules) == 0
	named := false
	for _, rule := range obj.Ingress.Rules {
		if rule.Host != "" && !strings.EqualFold(rule.Host, host) && rule.Host != "*."+parent {
			continue
		}
		covered = true
		named = named || rule.Host != ""
		for _, typed := range rule.Paths {
			path := style.Read(obj.Ingress, typed)
			text, err := pattern.Path(path.Type, path.Path)
			c := claim{host: rule.Host, path: path, backend: names.IngressBackend(obj.Ref, path.Backend), specific: rule.Host != "", refused: err != nil}
			if err == nil && !in.matcher.Path(edgelbclient.HTTP, &edgelbclient.Rule{PathReg: text}, in.URL.Path) {
				c.miss = style.NearMiss(obj.Ingress, typed, in.URL.Path)
				if c.miss == "" || isEarlier {
					continue
				}
			}
			c.rule = fmt.Sprintf("%s %s to %s", cmp.Or(rule.Host, "any host"), cmp.Or(model.Clip(typed.Path), "/"), cmp.Or(path.Backend.Service, path.Backend.Resource))
			if path.Backend.Resource != "" {
				c.backend = names.Fallback(obj.Ref)
			}
			claims = append(claims, c)
		}
	}
	if to := obj.Ingress.Default; to != nil && covered {
		claims = append(claims, claim{rule: "default backend " + to.Service, backend: names.IngressBackend(obj.Ref, *to), specific: named, isDefault: true})
	}
	return claims
}
