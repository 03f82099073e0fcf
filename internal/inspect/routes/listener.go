package routes

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// Listener is where clients reach a frontend.
type Listener struct {
	// Addresses is empty if Edge-LB has reported none.
	Addresses []string
	// Ports has its own, any that Mesos gave it, and those of cloud load balancers.
	Ports []int
	// IsPublic says that it has a public address, is on public agents, or is behind a
	// cloud load balancer that is not internal, as IsBehindCloud says.
	IsPublic, IsBehindCloud bool
}

// ListenerOf returns the Listener of a pool's frontend.
func ListenerOf(state *projector.State, pool *edgelbclient.Pool, f *edgelbclient.Frontend) (l Listener) {
	if f.Port() != 0 {
		l.Ports = []int{f.Port()}
	}
	l.IsPublic = pool.Role == "" || pool.Role == model.PublicRole
	for _, a := range state.Addresses(pool.Name) {
		if a.Name != f.EffectiveName() {
			continue
		}
		l.Addresses = slices.Concat(a.Hostnames, a.Public, a.Private)
		l.IsPublic = l.IsPublic || len(a.Public) > 0
		if f.Port() == 0 {
			l.Ports = slices.Clone(a.Ports)
		}
	}
	if bound, err := netip.ParseAddr(f.BindAddress); err == nil && !bound.IsUnspecified() {
		l.Addresses = []string{f.BindAddress}
		l.IsPublic = l.IsPublic && !bound.IsLoopback()
	}
	for _, elb := range pool.CloudProvider.AWS.ELBs {
		for _, listener := range elb.Listeners {
			if listener.LinkFrontend != f.EffectiveName() {
				continue
			}
			if !slices.Contains(l.Ports, listener.Port) {
				l.Ports = append(l.Ports, listener.Port)
			}
			if elb.Internal != nil && !*elb.Internal {
				l.IsPublic = true
				l.IsBehindCloud = true
			}
		}
	}
	return l
}

// certificate is one that a frontend has.
type certificate struct {
	// label names its Secret or, failing that, its place in DC/OS.
	label string
	// names is nil if the log does not have it.
	names []string
}

func (l *Legend) certificatesOf(state *projector.State, pool *edgelbclient.Pool, f *edgelbclient.Frontend) (all []certificate) {
	for _, entry := range f.Certificates {
		file := strings.TrimPrefix(entry, "$SECRETS/")
		c := certificate{label: entry}
		if at := slices.IndexFunc(pool.Secrets, func(s edgelbclient.PoolSecret) bool { return s.File == file }); at >= 0 {
			c.label = "DC/OS secret " + pool.Secrets[at].Secret
		}
		if ref, found := l.secretOf(state, file); found {
			c.label = ref.String()
			if o := state.Object(ref); o != nil && o.Secret != nil {
				c.names = slices.Concat(o.Secret.DNSNames, o.Secret.CommonNames)
			}
		}
		all = append(all, c)
	}
	return all
}

func (l *Legend) secretOf(state *projector.State, file string) (secret events.Ref, found bool) {
	uid, _, isDklbs := model.SplitDklbFile(file)
	for i := range l.desired.Owners {
		o := &l.desired.Owners[i]
		// dklb's name for a file does not tell the namespace.
		if isDklbs && !slices.Contains(state.UIDs(o.Ref), uid) {
			continue
		}
		for _, c := range o.Certificates {
			if l.names.IsVersionOf(file, c.Secret) {
				return c.Secret, true
			}
		}
	}
	return secret, false
}

// presented returns the certificates that HAProxy may present for a host or a
// wildcard: the first that has the name, or else the first of all.
func presented(all []certificate, host string) (labels []string) {
	var unknown []string
	for _, c := range all {
		if c.names == nil || pattern.CheckHost(host) != nil {
			unknown = append(unknown, c.label)
		}
	}
	for _, name := range []string{host, pattern.WildcardOver(host)} {
		if at := slices.IndexFunc(all, func(c certificate) bool { return slices.Contains(c.names, name) }); at >= 0 {
			return append([]string{all[at].label}, unknown...)
		}
	}
	if len(all) > 0 && !slices.Contains(unknown, all[0].label) {
		labels = []string{all[0].label}
	}
	return append(labels, unknown...)
}
