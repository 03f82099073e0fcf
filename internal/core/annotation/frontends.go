package annotation

import (
	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/events"
)

var (
	servicePortLevel = level{
		place: "in an entry of a Service's frontends",
		keys:  []string{"servicePort", "port"},
		hints: map[string]string{"bindport": `did you mean "port"?`},
	}
	ingressLevel = level{place: "under an Ingress's frontends", keys: []string{"http", "https"}}
	httpLevel    = level{place: "under an Ingress's frontends.http", keys: []string{"mode", "port"}}
	httpsLevel   = level{place: "under an Ingress's frontends.https", keys: []string{"port"}}
)

func (p *parser) ingressFrontends(v value) {
	if v.is(yaml.SequenceNode) && !v.absent() {
		v.fail("a list is the form for a Service; an Ingress takes the keys http and https")
		return
	}
	before := p.report.failures
	frontends, _ := v.mapping(ingressLevel)
	http, _ := frontends.get("http").mapping(httpLevel)
	https, _ := frontends.get("https").mapping(httpsLevel)

	modeValue := http.get("mode")
	mode, _ := modeValue.oneOf("enabled", "disabled", "redirect")
	switch mode {
	case "disabled":
		p.cfg.HTTPMode = HTTPDisabled
	case "redirect":
		p.cfg.HTTPMode = HTTPRedirect
	}
	// dklb reads the mode case-sensitively, so a takeover changes traffic here.
	if p.cfg.HTTPMode != HTTPEnabled && trim(modeValue.node.Value) != mode {
		modeValue.warn("%s is read as %s, but dklb would serve plain HTTP; write %s", quote(modeValue.node.Value), mode, mode)
	}

	if port, ok := http.get("port").port(); ok {
		p.cfg.HTTPPort = port
	}
	if port, ok := https.get("port").port(); ok {
		p.cfg.HTTPSPort = port
		if p.obj.Ingress != nil && len(p.obj.Ingress.TLS) == 0 {
			p.cfg.HTTPSIfLive = true
			v.warn("https.port without spec.tls only keeps HTTPS that is served already; add an entry there, " +
				"with no secretName to use the frontend's certificates, or remove https.port")
		}
	}
	both := p.cfg.HTTPMode != HTTPDisabled && p.obj.Ingress != nil && len(p.obj.Ingress.TLS) > 0
	if both && p.cfg.HTTPPort == p.cfg.HTTPSPort && p.report.failures == before {
		v.fail("HTTP and HTTPS both want port %d; change one, or set http.mode to disabled", p.cfg.HTTPPort)
	}
}

func (p *parser) serviceFrontends(v value) {
	if v.absent() {
		return
	}
	if v.is(yaml.MappingNode) && indexFold(ingressLevel.keys, v.node.Content[0].Value) >= 0 {
		v.fail("http and https are the form for an Ingress; a Service takes a list of servicePort and port")
		return
	}
	var ports []events.ServicePort
	if p.obj.Service != nil {
		ports = p.obj.Service.Ports
	}
	has := make(map[int]bool, len(ports))
	for _, port := range ports {
		has[port.Port] = true
	}

	before := p.report.failures
	lines := make(map[int]int)
	for _, item := range v.list() {
		if item.absent() {
			continue
		}
		entry, ok := item.mapping(servicePortLevel)
		if ok {
			entry.get("servicePort").required("servicePort: 80")
		}
		from, ok := entry.get("servicePort").port()
		switch {
		case !ok:
		case !has[from]:
			item.warn("is ignored, since the Service has no port %d; correct or remove it", from)
		case lines[from] != 0:
			item.warn("is ignored, since line %d already maps port %d; remove it", lines[from], from)
		default:
			lines[from] = item.line
			if to, ok := entry.get("port").port(); ok {
				if p.cfg.Ports == nil {
					p.cfg.Ports = make(map[int]int)
				}
				p.cfg.Ports[from] = to
			}
		}
	}
	if p.report.failures == before {
		p.checkClashes(v, ports, lines)
	}
}

// checkClashes reports Service ports that end up on one pool port. Only TCP
// ports are published, so only they can clash.
func (p *parser) checkClashes(v value, ports []events.ServicePort, lines map[int]int) {
	users := make(map[int]int, len(ports))
	for _, port := range ports {
		if port.Protocol != "TCP" {
			continue
		}
		to, mapped := p.cfg.Ports[port.Port]
		if !mapped {
			to = port.Port
		}
		if other, taken := users[to]; taken && other != port.Port {
			v.line = max(lines[other], lines[port.Port])
			v.fail("Service ports %d and %d both want pool port %d; map one of them to another port", other, port.Port, to)
		}
		users[to] = port.Port
	}
}
