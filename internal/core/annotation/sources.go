package annotation

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/core/model"
)

const (
	// SourceRangesKey restricts an Ingress.
	SourceRangesKey = Prefix + "allow-source-ranges"
	// OldSourceRangesKey is Kubernetes' forerunner of sourceRangesField.
	OldSourceRangesKey = "service.beta.kubernetes.io/load-balancer-source-ranges"

	sourceRangesField = "spec.loadBalancerSourceRanges"
	maxRanges         = 2000
)

func (p *parser) sources() {
	own, hasOwn := p.obj.Annotations[SourceRangesKey]
	old, hasOld := p.obj.Annotations[OldSourceRangesKey]
	if p.obj.Service == nil {
		if hasOwn {
			p.ranges(SourceRangesKey, listItems(own))
		}
		if trim(old) != "" {
			p.allowList(entry{key: OldSourceRangesKey, value: old})
		}
		return
	}

	switch field := p.obj.Service.SourceRanges; {
	case hasOwn && HasPodPorts(p.obj) && p.obj.Service.Type != "LoadBalancer":
		p.ranges(SourceRangesKey, listItems(own)) // Kubernetes keeps the field from other types
	case hasOwn:
		p.cfg.Restricted = true
		p.report.fail("%s belongs on an Ingress; give a Service's ranges in %s", SourceRangesKey, sourceRangesField)
	case len(field) > 0:
		p.ranges(sourceRangesField, field)
		if hasOld {
			p.report.warn("%s is ignored, since %s is set; remove the annotation", OldSourceRangesKey, sourceRangesField)
		}
	case hasOld:
		p.ranges(OldSourceRangesKey, listItems(old))
	}
}

// denyList notes a list of ranges to turn away.
func (p *parser) denyList(e entry) { p.denyLists = append(p.denyLists, e) }

// applyDenyLists takes the denied ranges out of the allowed ones.
func (p *parser) applyDenyLists() {
	for _, e := range p.denyLists {
		list := parser{obj: p.obj, report: p.report}
		list.ranges(e.key, words(strings.ReplaceAll(e.value, ",", " ")))
		invalidAllowList := p.cfg.Restricted && len(p.cfg.Sources) == 0
		left := p.cfg.Sources.Without(list.cfg.Sources)
		listed, _ := left.Listed()
		switch {
		case invalidAllowList, len(list.cfg.Sources) == 0:
			p.cfg.Restricted, p.cfg.Sources = true, nil
		case len(listed) > maxRanges:
			p.cfg.Restricted, p.cfg.Sources = true, nil
			p.report.fail("%s and the allowed ranges make %d ranges, and the limit is %d; merge some", e.key, len(listed), maxRanges)
		case !left.Open():
			p.cfg.Restricted, p.cfg.Sources = true, left
			p.cfg.SourcesKey = cmp.Or(p.cfg.SourcesKey, e.key)
		}
	}
}

// ownRangesKey names where sources found the object's ranges.
func (p *parser) ownRangesKey() string {
	_, hasOwn := p.obj.Annotations[SourceRangesKey]
	switch {
	case hasOwn:
		return SourceRangesKey
	case p.obj.Service != nil && len(p.obj.Service.SourceRanges) > 0:
		return sourceRangesField
	}
	return OldSourceRangesKey
}

// ParseRanges reads a flag's address ranges, as strictly as SourceRangesKey's.
func ParseRanges(flag string, items []string) (model.Sources, error) {
	p := parser{report: new(report)}
	p.ranges(flag, items)
	return p.cfg.Sources, p.report.err()
}

// ranges takes all of a list or none of it.
func (p *parser) ranges(where string, items []string) {
	p.cfg.Restricted = true
	switch {
	case len(items) == 0:
		p.report.fail("%s is empty; list ranges such as 10.0.0.0/8, or remove it to admit everyone", where)
		return
	case len(items) > maxRanges:
		p.report.fail("%s has %d ranges, and the limit is %d; merge some", where, len(items), maxRanges)
		return
	}
	before := p.report.failures
	var sources model.Sources
	for _, item := range items {
		prefix, ok := parseRange(strings.TrimSpace(item))
		switch masked := prefix.Masked(); {
		case !ok:
			p.report.fail("%s: %s is not an address range; write each like 10.0.0.0/8, 192.0.2.7 or 2001:db8::/32", where, quote(item))
		case masked == prefix:
		case where == SourceRangesKey, p.obj == nil:
			// 192.0.2.7/3 is more likely a typo for /32 than a request to admit
			// an eighth of the Internet.
			p.report.fail("%s: %s could mean one address or a network; write %s or %s", where, quote(item), prefix.Addr(), masked)
		default:
			p.report.warn("%s: %s means all of %s, as Kubernetes reads it; write that, or %s/%d for one address",
				where, quote(item), masked, prefix.Addr(), prefix.Addr().BitLen())
		}
		sources = append(sources, prefix.Masked())
	}
	if p.report.failures == before {
		p.cfg.Sources = canonical(sources)
	}
}

// mappedIPv4 is where IPv6 keeps the IPv4 addresses.
var mappedIPv4 = netip.MustParsePrefix("::ffff:0:0/96")

func parseRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	if addr, notBare := netip.ParseAddr(text); notBare == nil && addr.Zone() == "" {
		prefix = netip.PrefixFrom(addr, addr.BitLen())
		err = nil
	}
	if prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedIPv4.Bits())
	}
	return prefix, err == nil && prefix.IsValid()
}

// canonical sorts ranges, so that their order is no reason to write. It also
// cuts the IPv4 addresses out of a range such as ::/0: HAProxy compares an IPv4
// client with an IPv6 range in its mapped form, and would admit them all.
func canonical(sources model.Sources) model.Sources {
	var out model.Sources
	allIPv4 := slices.Contains(sources, model.AllIPv4)
	for _, prefix := range sources {
		if allIPv4 || !prefix.Overlaps(mappedIPv4) {
			out = append(out, prefix)
			continue
		}
		for bit := prefix.Bits(); bit < mappedIPv4.Bits(); bit++ {
			other := mappedIPv4.Addr().As16()
			other[bit/8] ^= 0x80 >> (bit % 8)
			out = append(out, netip.PrefixFrom(netip.AddrFrom16(other), bit+1).Masked())
		}
	}
	slices.SortFunc(out, netip.Prefix.Compare)
	return slices.Compact(out)
}
