package annotation

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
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
var ownKeys = slices.Concat([]string{
	PoolKey, PathsKey, BackendProtocolKey, ReclaimPolicyKey, ImportKey, PerPodPortsKey, ExposeKey,
	SplitKey, SourceRangesKey, ShareHostsKey,
}, featureKeys(), []string{IgnoreKey})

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
	p.readIgnored(obj)
	p.paused()
	p.document()
	p.pool()
	p.paths()
	p.shareHosts()
	p.backendProtocol()
	p.reclaimPolicy()
	p.imports()
	p.sources()
	p.splits()
	p.features()
	p.stateful()
	p.unknownAnnotations()
	p.otherControllers()
	p.cfg.Warnings = p.report.warnings
	return p.cfg, p.report.err()
}

// configured reports whether an object has anything to parse. Most have not.
func configured(obj *events.Object) bool {
	for key := range obj.Annotations {
		if key != ClassKey {
			return true
		}
	}
	if obj.Service == nil {
		return false
	}
	return len(obj.Service.SourceRanges) > 0 || hasSkippedFields(obj.Service)
}

// otherControllers reads other controllers' keys, once our own are read.
func (p *parser) otherControllers() {
	p.reviewIgnored()
	p.oldKeys()
	if p.obj.Service == nil {
		p.foreign(onIngress)
	} else {
		p.foreign(onBalancer)
		p.balancerFields()
	}
}

// parser holds the state of one call of Parse.
type parser struct {
	obj    *events.Object
	cfg    Config
	report *report

	// ingress is set if obj is read as a Service that it sends to.
	ingress *events.Object
	ignored []string
	// denyLists count once the allowed ranges are known.
	denyLists []entry
	// ownTraffic is cfg.Traffic before other controllers' keys are read.
	ownTraffic feature.Settings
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

// keyword returns text in the form in which keywords are compared.
func keyword(text string) string {
	return strings.ToLower(trim(text))
}

const byteOrderMark = "\ufeff"

func trim(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
}
