package annotation

import (
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// readOptIn reads a key of an OptIn feature, where such keys count.
func (p *parser) readOptIn(alias feature.Alias, e entry) {
	switch {
	case p.rewritesNothing(e):
	case p.cfg.Paths == pattern.Dklb:
		p.skip(e, "dklb ignored it, so beside dklb-config it counts only with "+PathsKey)
	default:
		p.readAlias(alias, e)
	}
	if p.cfg.Traffic.Rewrite.Regexps && p.cfg.Paths == pattern.Common {
		p.cfg.Paths = pattern.Nginx
	}
}
