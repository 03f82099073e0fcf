package annotation

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/internal/core/model"
)

// allowList takes a list of ranges that agrees with those read so far.
func (p *parser) allowList(e entry) {
	list := parser{obj: p.obj, report: p.report}
	list.ranges(e.key, words(strings.ReplaceAll(e.value, ",", " ")))
	sources := list.cfg.Sources
	switch {
	case len(sources) == 0:
		p.cfg.Restricted, p.cfg.Sources = true, nil
	case sources.Open():
	case !p.cfg.Restricted:
		p.cfg.Restricted, p.cfg.Sources, p.cfg.SourcesKey = true, sources, e.key
	case len(p.cfg.Sources) > 0 && !slices.Equal(sources, p.cfg.Sources):
		p.cfg.Sources = nil
		p.report.fail("%s and %s admit different clients; make them agree, or remove one", cmp.Or(p.cfg.SourcesKey, p.ownRangesKey()), e.key)
	}
}

// redirect overrides dklb-config's "enabled", which dklb's webhook wrote into
// every Ingress and which therefore states nothing.
func (p *parser) redirect() {
	if p.cfg.HTTPMode == HTTPEnabled {
		p.cfg.HTTPMode = HTTPRedirect
	}
}

// asksForRedirect takes a switch, AWS's port or Traefik's entry point.
func (p *parser) asksForRedirect(e entry) bool {
	if p.obj.Ingress == nil {
		return false
	}
	word := e.word()
	known := slices.Contains(switchedOn, word) || slices.Contains(secureEntries, word) || word == strconv.Itoa(p.cfg.HTTPSPort)
	if !known {
		p.skip(e, quote(e.value)+` is not understood; write "true"`)
	}
	return known
}

func (p *parser) redirectWithTLS(e entry) {
	if p.asksForRedirect(e) && ShapeOf(p.obj).TLS {
		p.redirect()
	}
}

func (p *parser) redirectAlways(e entry) {
	if p.asksForRedirect(e) {
		p.redirect()
		p.cfg.OffloadedTLS = !ShapeOf(p.obj).TLS
	}
}

// httpsOnly redirects plain HTTP, since to close its port would relaunch the pool.
func (p *parser) httpsOnly(e entry) {
	switch {
	case p.obj.Ingress == nil:
	case ShapeOf(p.obj).TLS:
		p.redirect()
	default:
		p.cfg.Guards = append(p.cfg.Guards, e.key)
		p.report.fail("%s rules out plain HTTP, and there is no spec.tls; add one, or list the key in %s", e.key, IgnoreKey)
	}
}

// The usual names of Traefik's entry points, and Kong's protocols.
var (
	plainEntries  = words("http web ws grpc")
	secureEntries = words("https websecure wss grpcs")
)

// entryPoints reads on which listeners an Ingress may be reached.
func (p *parser) entryPoints(e entry) {
	entries := listItems(e.word())
	hasOneOf := func(names []string) bool {
		return slices.ContainsFunc(entries, func(name string) bool { return slices.Contains(names, name) })
	}
	switch {
	case p.obj.Ingress == nil, hasOneOf(plainEntries):
	case hasOneOf(secureEntries):
		p.httpsOnly(e)
	default:
		p.refuseGuards([]entry{e}) // an unknown entry point may be a private one
	}
	if hasOneOf(words("grpc grpcs")) {
		p.skip(e, onlyHTTP1)
	}
}

// listenPorts reads AWS's list, such as [{"HTTP": 80}, {"HTTPS": 443}].
func (p *parser) listenPorts(e entry) {
	if p.obj.Ingress == nil {
		return
	}
	var listeners []struct{ HTTP, HTTPS int }
	err := json.Unmarshal([]byte(e.value), &listeners)
	var plain, secure, elsewhere bool
	for _, l := range listeners {
		plain = plain || l.HTTP != 0
		secure = secure || l.HTTPS != 0
		otherHTTP := l.HTTP != 0 && l.HTTP != p.cfg.HTTPPort
		otherHTTPS := l.HTTPS != 0 && l.HTTPS != p.cfg.HTTPSPort
		elsewhere = elsewhere || otherHTTP || otherHTTPS
	}
	if secure && !plain {
		p.httpsOnly(e)
	}
	lacksTLS := secure && !ShapeOf(p.obj).TLS
	if err != nil || elsewhere || lacksTLS {
		p.skip(e, "ports come from frontends in "+ConfigKey+", and HTTPS from spec.tls")
	}
}

const onlyHTTP1 = "an Ingress speaks HTTP/1.1 to its Services; for other protocols use a LoadBalancer Service"

var backendProtocols = map[string]model.BackendTLS{
	"http": model.TLSOff, "auto_http": model.TLSOff, "h1": model.TLSOff, "ws": model.TLSOff,
	"https": model.TLSOn, "h1-ssl": model.TLSOn, "wss": model.TLSOn,
}

func (p *parser) protocol(e entry) {
	tls, known := backendProtocols[e.word()]
	if !known {
		p.skip(e, onlyHTTP1)
		return
	}
	p.setBackendTLS(e, tls)
}

func (p *parser) secureBackend(e entry) {
	if !slices.Contains(switchedOn, e.word()) {
		p.skip(e, "")
		return
	}
	p.setBackendTLS(e, model.TLSOn)
}

// setBackendTLS skips a key that contradicts an earlier one.
func (p *parser) setBackendTLS(e entry, tls model.BackendTLS) {
	if p.cfg.BackendTLS != model.TLSAsLive && p.cfg.BackendTLS != tls {
		p.skip(e, "another key says otherwise; use "+e.row.ours)
		return
	}
	p.cfg.BackendTLS = tls
}
