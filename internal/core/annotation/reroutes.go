package annotation

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Reroutes reports whether it asks for one of ingress-nginx's rewrites or redirects.
func (c *Config) Reroutes() bool {
	return c.Traffic.Rewrite != feature.Rewrite{} || c.Traffic.Redirects != feature.Redirects{}
}

// ParseWithoutReroutes is [Parse] for a log of the time before those were honoured.
func ParseWithoutReroutes(obj *events.Object) (Config, error) { return parse(obj, false) }

// readOptIn reads a key of an OptIn feature, where such keys count.
func (p *parser) readOptIn(alias feature.Alias, e entry) {
	switch {
	case p.rewritesNothing(e):
	case !p.reroutes, e.value == withheld:
		p.skip(e, "it was logged by an edgesync that did not honour it")
	case p.cfg.Paths == pattern.Dklb:
		p.skip(e, "dklb ignored it, so beside dklb-config it counts only with "+PathsKey)
	default:
		p.readAlias(alias, e)
	}
	if p.cfg.Traffic.Rewrite.Regexps && p.cfg.Paths == pattern.Common {
		p.cfg.Paths = pattern.Nginx
	}
}
