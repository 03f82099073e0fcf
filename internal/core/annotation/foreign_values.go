package annotation

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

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
		p.refuseGuards([]entry{e}) // it may be a private one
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
		elsewhere = elsewhere || l.HTTP != 0 && l.HTTP != p.cfg.HTTPPort
		elsewhere = elsewhere || l.HTTPS != 0 && l.HTTPS != p.cfg.HTTPSPort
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
	settle(p, e, &p.cfg.BackendTLS, tls)
}

func (p *parser) secureBackend(e entry) {
	if !slices.Contains(switchedOn, e.word()) {
		p.skip(e, "")
		return
	}
	settle(p, e, &p.cfg.BackendTLS, model.TLSOn)
}

// settle sets a field, unless another controller's key has given it another value.
func settle[T comparable](p *parser, e entry, field *T, value T) {
	var unset T
	if *field != unset && *field != value {
		p.skip(e, "another key says otherwise; use "+e.row.ours)
		return
	}
	*field = value
}

// defaultCookie is ingress-nginx's.
const defaultCookie = "INGRESSCOOKIE"

func (p *parser) affinity(e entry) {
	if e.word() != "cookie" && !slices.Contains(switchedOn, e.word()) {
		p.skip(e, "")
		return
	}
	domain, _ := splitKey(e.key)
	name := defaultCookie
	for _, key := range []string{domain + "/session-cookie-name", e.key + ".name"} {
		stated := trim(p.obj.Annotations[key])
		if cookieName.MatchString(stated) && !p.ignores(key) {
			name = stated
		}
	}
	p.setCookie(e, name)
}

// cookieName only checks the name, which affinity reads.
func (p *parser) cookieName(e entry) {
	if !cookieName.MatchString(e.value) {
		p.skip(e, "")
	}
}

func (p *parser) namedCookie(e entry) {
	if !cookieName.MatchString(e.value) {
		p.skip(e, "")
		return
	}
	p.setCookie(e, e.value)
}

func (p *parser) setCookie(e entry, name string) {
	if p.obj.Ingress == nil {
		p.skip(e, "")
		return
	}
	p.cfg.Traffic.Cookie = cmp.Or(p.cfg.Traffic.Cookie, name)
}

var balanceMethods = map[string]model.Balance{
	"roundrobin": model.RoundRobin, "round_robin": model.RoundRobin,
	"leastconn": model.LeastConn, "least_conn": model.LeastConn,
	"source": model.BySource, "ip_hash": model.BySource, "$remote_addr": model.BySource, "$binary_remote_addr": model.BySource,
}

func (p *parser) method(e entry) {
	method, known := balanceMethods[e.word()]
	switch {
	case !known:
		p.skip(e, "")
	case method == model.BySource:
		p.cfg.Balance = method // in ingress-nginx, a hash wins over load-balance
	default:
		settle(p, e, &p.cfg.Balance, method)
	}
}

// Edge-LB's time-outs, where an object states none.
const (
	defaultServerTimeout = 30 * time.Second
	defaultTunnelTimeout = time.Hour
)

// Of several keys for one time-out, the longest counts.
func connectTimeout(t *model.Timeouts, d time.Duration) { t.Connect = max(t.Connect, d) }
func queueTimeout(t *model.Timeouts, d time.Duration)   { t.Queue = max(t.Queue, d) }
func serverTimeout(t *model.Timeouts, d time.Duration)  { t.Server = max(t.Server, d) }
func tunnelTimeout(t *model.Timeouts, d time.Duration)  { t.Tunnel = max(t.Tunnel, d) }

// readTimeout is also how nginx's users keep an idle WebSocket open.
func readTimeout(t *model.Timeouts, d time.Duration) {
	serverTimeout(t, d)
	if d > defaultTunnelTimeout {
		tunnelTimeout(t, d)
	}
}

// sendTimeout only lengthens, since HAProxy has one time-out for both directions.
func sendTimeout(t *model.Timeouts, d time.Duration) {
	if d > defaultServerTimeout {
		serverTimeout(t, d)
	}
}

// timeout returns the reader of a key in which a bare number has the given unit.
func timeout(set func(*model.Timeouts, time.Duration), unit time.Duration) func(*parser, entry) {
	return func(p *parser, e entry) {
		d, ok := foreignDuration(e.word(), unit)
		switch {
		case p.ingress != nil:
			if p.ingress.Annotations[TimeoutsKey] == "" {
				p.skip(e, "use "+TimeoutsKey+" on the Ingress")
			}
		case !ok:
			p.skip(e, quote(e.value)+" is not a time-out; correct it, or use "+TimeoutsKey)
		default:
			set(&p.foreignTimeouts, d)
		}
	}
}

var wholeUnits = regexp.MustCompile(`^(\d+)(d?)$`)

// foreignDuration cuts what is longer than HAProxy can count down to maxTimeout.
func foreignDuration(text string, unit time.Duration) (time.Duration, bool) {
	if text == "infinity" || text == "infinite" {
		return maxTimeout, true
	}
	parts := wholeUnits.FindStringSubmatch(text)
	if parts == nil {
		d, err := time.ParseDuration(text)
		return min(d, maxTimeout).Round(time.Millisecond), err == nil && d >= time.Millisecond
	}
	if parts[2] == "d" {
		unit = 24 * time.Hour
	}
	count, _ := strconv.ParseInt(parts[1], 10, 64) // too many digits give the greatest number
	return time.Duration(min(count, int64(maxTimeout/unit))) * unit, count > 0
}

// mergeTimeouts fills in those that TimeoutsKey leaves out.
func (p *parser) mergeTimeouts() {
	own, foreign := &p.cfg.Traffic.Timeouts, p.foreignTimeouts
	own.Connect = cmp.Or(own.Connect, foreign.Connect)
	own.Queue = cmp.Or(own.Queue, foreign.Queue)
	own.Server = cmp.Or(own.Server, foreign.Server)
	own.Tunnel = cmp.Or(own.Tunnel, foreign.Tunnel)
}
