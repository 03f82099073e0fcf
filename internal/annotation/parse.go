package annotation

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/spelling"
)

// The annotations that Parse reads.
const (
	ConfigKey = "kubernetes.dcos.io/dklb-config"
	PausedKey = "kubernetes.dcos.io/dklb-paused"

	// Prefix starts every annotation that dklb does not know. Parse must be
	// shown all of them, since it refuses those that it cannot honour.
	Prefix             = "edgesync.dcos.io/"
	BackendProtocolKey = Prefix + "backend-protocol"
	ReclaimPolicyKey   = Prefix + "reclaim-policy"
	ImportKey          = Prefix + "import"
)

// ownKeys lists the annotations under Prefix.
var ownKeys = []string{
	PoolKey, PathsKey, BackendProtocolKey, ReclaimPolicyKey, ImportKey, PerPodPortsKey, ExposeKey,
	SplitKey, SourceRangesKey, BalanceKey, StickyCookieKey, TimeoutsKey, HealthPathKey, ProxyProtocolKey,
}

// The pool ports of an Ingress that states none.
const (
	DefaultHTTPPort  = 80
	DefaultHTTPSPort = 443
)

// Parse reads the annotations of an Ingress or a Service.
//
// With an error, the Config still holds every value that was valid by itself.
// The error is one line of bounded length, and is meant for the object's owner.
func Parse(obj *events.Object) (Config, error) {
	cfg := Config{HTTPPort: DefaultHTTPPort, HTTPSPort: DefaultHTTPSPort}
	if !configured(obj) {
		return cfg, nil
	}
	p := parser{obj: obj, cfg: cfg, report: new(report)}
	p.paused()
	p.document()
	p.pool()
	p.paths()
	p.backendProtocol()
	p.reclaimPolicy()
	p.imports()
	p.traffic()
	p.stateful()
	p.unknownAnnotations()
	p.cfg.Warnings = p.report.warnings
	return p.cfg, p.report.err()
}

func configured(obj *events.Object) bool {
	for key := range obj.Annotations {
		if key == ConfigKey || key == PausedKey || key == OldSourceRangesKey || IsOwn(key) {
			return true
		}
	}
	return obj.Service != nil && len(obj.Service.SourceRanges) > 0
}

// IsOwn reports whether a key is under Prefix, or is a slip for one of those
// that alone make an object ours.
func IsOwn(key string) bool {
	return hasPrefix(key) || resembles(key, PerPodPortsKey) || resembles(key, ExposeKey)
}

// hasPrefix ignores letter case, as the API server does when it validates a key.
func hasPrefix(key string) bool {
	return len(key) >= len(Prefix) && strings.EqualFold(key[:len(Prefix)], Prefix)
}

// resembles reports whether a key is the known one, or likely a slip for it.
// Outside Prefix it has to be very near, since other tools use the same words.
func resembles(key, known string) bool {
	const maxSlips = 3
	name := known[len(Prefix):]
	if hasPrefix(key) {
		_, likely := spelling.Nearest(key[len(Prefix):], []string{name})
		return likely
	}
	domain, rest, _ := strings.Cut(key, "/")
	return domain == "kubernetes.dcos.io" && rest == name ||
		domain != "kubernetes.io" && max(len(key)-len(known), len(known)-len(key)) <= maxSlips && spelling.Distance(strings.ToLower(key), known) <= maxSlips
}

// parser holds the state of one call of Parse.
type parser struct {
	obj    *events.Object
	cfg    Config
	report *report
}

func (p *parser) paused() {
	text := p.obj.Annotations[PausedKey]
	switch keyword(text) {
	case "true", "yes", "on", "1":
		p.cfg.Paused = true
		if text != "true" {
			p.report.warn(`%s: %s pauses edgesync but would not pause dklb; write "true"`, PausedKey, quote(text))
		}
	case "", "false", "no", "off", "0":
	default:
		p.report.fail(`%s: %s is neither true nor false; write "true" to pause, or remove the annotation`, PausedKey, quote(text))
	}
}

func (p *parser) backendProtocol() {
	text := p.obj.Annotations[BackendProtocolKey]
	switch word := keyword(text); {
	case word == "":
	case p.obj.Kind != events.KindIngress:
		p.report.fail("%s belongs on an Ingress, since a Service's bytes are passed on as they are; remove it", BackendProtocolKey)
	case word == "http":
		p.cfg.BackendTLS = model.TLSOff
	case word == "https":
		p.cfg.BackendTLS = model.TLSOn
	default:
		p.report.fail("%s: %s is not known; write http or https", BackendProtocolKey, quote(text))
	}
}

// unknownAnnotations refuses what a later release may give a meaning: to
// publish an object without an access rule that it asks for would expose it.
func (p *parser) unknownAnnotations() {
	var unknown []string
	for key := range p.obj.Annotations {
		if IsOwn(key) && !slices.Contains(ownKeys, key) {
			unknown = append(unknown, key)
		}
	}
	slices.Sort(unknown)
	for _, key := range unknown {
		var known string
		switch name := strings.ToLower(key[len(Prefix):]); {
		case strings.HasSuffix(name, "config"):
			known = ConfigKey
		case strings.Contains(name, "pause"):
			known = PausedKey
		case strings.Contains(name, "range"):
			known = SourceRangesKey
		default:
			known, _ = spelling.Nearest(key, ownKeys)
		}
		p.cfg.Restricted = p.cfg.Restricted || known == SourceRangesKey
		p.report.fail("unknown annotation %s (the nearest known one is %q); correct or remove it, or upgrade edgesync", quote(key), known)
	}
}

// keyword returns text in the form in which keywords are compared.
func keyword(text string) string {
	return strings.ToLower(trim(text))
}

const byteOrderMark = "\ufeff"

func trim(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
}
