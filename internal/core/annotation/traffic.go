package annotation

import (
	"regexp"
	"time"

	"github.com/edgesync/edgesync/internal/core/model"
)

// The annotations that say how an owner's Services are spoken to.
const (
	BalanceKey       = Prefix + "balance"
	StickyCookieKey  = Prefix + "sticky-cookie"
	TimeoutsKey      = Prefix + "timeouts"
	HealthPathKey    = Prefix + "health-check-path"
	ProxyProtocolKey = Prefix + "proxy-protocol"
)

func (p *parser) traffic() {
	p.sources()
	p.splits()
	p.balance()
	p.stickyCookie()
	p.timeouts()
	p.healthPath()
	p.proxyProtocol()
}

func (p *parser) balance() {
	text := p.obj.Annotations[BalanceKey]
	switch method := model.Balance(keyword(text)); method {
	case "", model.LeastConn, model.RoundRobin, model.BySource:
		p.cfg.Balance = method
	default:
		p.report.fail("%s: %s is not known; write leastconn, roundrobin or source", BalanceKey, quote(text))
	}
}

var cookieName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func (p *parser) stickyCookie() {
	switch name := trim(p.obj.Annotations[StickyCookieKey]); {
	case name == "":
	case p.obj.Service != nil:
		p.report.fail("%s belongs on an Ingress, since a Service's bytes are passed on as they are; use sessionAffinity: ClientIP", StickyCookieKey)
	case indexFold([]string{"true", "false", "yes", "no", "on", "off"}, name) >= 0:
		p.report.fail("%s: %s is not a switch but the cookie's name; write one such as route, or remove the annotation", StickyCookieKey, quote(name))
	case !cookieName.MatchString(name):
		p.report.fail("%s: %s cannot name a cookie; use up to 64 letters, digits, _ and -, starting with a letter or digit", StickyCookieKey, quote(name))
	default:
		p.cfg.Traffic.Cookie = name
	}
}

const clientTimeoutHint = "that time-out belongs to the frontend, which others may share; for idle connections set tunnel"

var timeoutsLevel = level{
	place: "at the top",
	keys:  []string{"connect", "queue", "server", "tunnel"},
	hints: map[string]string{"client": clientTimeoutHint, "http-request": clientTimeoutHint},
}

func (p *parser) timeouts() {
	doc := document{name: TimeoutsKey, report: p.report}
	m, _ := doc.open(p.obj.Annotations[TimeoutsKey]).mapping(timeoutsLevel)
	p.cfg.Traffic.Timeouts = model.Timeouts{
		Connect: m.get("connect").timeout(), Queue: m.get("queue").timeout(),
		Server: m.get("server").timeout(), Tunnel: m.get("tunnel").timeout(),
	}
	if p.obj.Service != nil && p.cfg.Traffic.Timeouts.Server != 0 {
		m.get("server").warn("has no effect on an open TCP connection; set tunnel")
	}
}

// maxTimeout keeps clear of 2^31 milliseconds, where HAProxy overflows.
const maxTimeout = 24 * 24 * time.Hour

func (v value) timeout() time.Duration {
	text, ok := v.text()
	if !ok {
		return 0
	}
	switch d, err := time.ParseDuration(text); {
	case err != nil:
		v.fail("%s is not a duration; write it with ms, s, m or h, such as 90s", quote(text))
	case d < time.Millisecond || d > maxTimeout:
		v.fail("%s is out of range; write from 1ms to %.0fh", quote(text), maxTimeout.Hours())
	default:
		return d.Round(time.Millisecond)
	}
	return 0
}

// healthPath is a request target without the marks that haproxy.cfg gives a
// meaning: blanks, quotes, #, $ and the backslash.
var healthPath = regexp.MustCompile(`^/([A-Za-z0-9/._~!&()*+,;=:@?-]|%[0-9A-Fa-f]{2})*$`)

const maxHealthPath = 512

func (p *parser) healthPath() {
	switch path := trim(p.obj.Annotations[HealthPathKey]); {
	case path == "":
	case len(path) > maxHealthPath || !healthPath.MatchString(path):
		p.report.fail("%s: %s is not a path; write one such as /healthz, of at most %d bytes, with blanks, quotes and the like as %%XX",
			HealthPathKey, quote(path), maxHealthPath)
	default:
		p.cfg.Traffic.HealthPath = path
	}
}

func (p *parser) proxyProtocol() {
	text := p.obj.Annotations[ProxyProtocolKey]
	switch version := model.ProxyProtocol(keyword(text)); version {
	case "", model.ProxyV1, model.ProxyV2:
		p.cfg.Traffic.Proxy = version
	default:
		p.report.fail("%s: %s is not known; write v1 or v2, or remove the annotation", ProxyProtocolKey, quote(text))
	}
}
