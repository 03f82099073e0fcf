package annotation

import (
	"github.com/edgesync/edgesync/internal/core/model"
)

// PoolKey names an object's pool, and leaves the meaning of its paths alone.
const PoolKey = Prefix + "pool"

// pool reads PoolKey, once dklb-config has been read.
func (p *parser) pool() {
	name := trim(p.obj.Annotations[PoolKey])
	switch fault := PoolNameFault(name); {
	case name == "":
	case fault != "":
		p.report.fail("%s: %s", PoolKey, fault)
	case p.cfg.Pool != "" && p.cfg.Pool != name:
		p.report.fail("%s names pool %q, and %s names %q; remove one of the two", PoolKey, name, ConfigKey, p.cfg.Pool)
	default:
		p.cfg.Pool = name
	}
}

// ShapesPool reports whether an Ingress states something that would change a
// pool for everyone in it. To open a port is to relaunch the pool.
func (c Config) ShapesPool() bool {
	return c.Spec != model.PoolSpec{} || c.HTTPPort != DefaultHTTPPort || c.HTTPSPort != DefaultHTTPSPort
}
