package annotation

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// PathsKey says what an Ingress means by paths that have no type of their own.
const PathsKey = Prefix + "paths"

func (p *parser) paths() {
	if p.obj.Kind == events.KindIngress && p.hasConfig() {
		p.cfg.Paths = pattern.Dklb
	}
	text := p.obj.Annotations[PathsKey]
	switch word := keyword(text); {
	case word == "":
	case p.obj.Kind != events.KindIngress:
		p.report.fail("%s belongs on an Ingress, since a Service has no paths; remove it", PathsKey)
	case word == "prefix":
		p.cfg.Paths = pattern.AllPrefixes
	case word == "regex":
		p.cfg.Paths = pattern.AllRegexps
	default:
		p.report.fail("%s: %s is not known; write prefix or regex", PathsKey, quote(text))
	}
}
