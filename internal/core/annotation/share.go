package annotation

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// ShareHostsKey names the other namespaces that may use an Ingress's hosts.
const ShareHostsKey = Prefix + "share-hosts"

const maxSharers = 100

func (p *parser) shareHosts() {
	namespaces := listItems(p.obj.Annotations[ShareHostsKey])
	switch {
	case len(namespaces) == 0:
	case p.obj.Kind != events.KindIngress:
		p.report.fail("%s belongs on an Ingress, since a Service has no hosts; remove it", ShareHostsKey)
	case len(namespaces) > maxSharers:
		p.report.fail("%s has %d entries, and the limit is %d; use * to cover several", ShareHostsKey, len(namespaces), maxSharers)
	default:
		for _, namespace := range namespaces {
			if !model.IsGlob(namespace) {
				p.report.fail("%s: %s cannot be a namespace; write names, which may contain *, with commas between several", ShareHostsKey, quote(namespace))
				continue
			}
			p.cfg.ShareHosts = append(p.cfg.ShareHosts, namespace)
		}
	}
}
