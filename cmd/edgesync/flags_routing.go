package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

// routingFlags say how objects are served that state nothing themselves.
type routingFlags struct {
	defaultPool        string
	defaultCertificate string
	statusAddresses    string
	trustedProxies     []string
}

// maxTrustedProxies keeps a line of HAProxy's config within its 64 words.
const maxTrustedProxies = 40

func (f *routingFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.defaultPool, "default-pool", "",
		"`pool` of the Ingresses that name none (default: one that is generated for the cluster and the class)")
	flags.StringVar(&f.defaultCertificate, "default-certificate", "",
		"TLS Secret, as `namespace/name`, for clients whose name no certificate has (default: a port's oldest certificate)")
	flags.StringVar(&f.statusAddresses, "status-addresses", string(events.AutoAddresses),
		"`kind` of addresses in an object's status: auto, public, private or all")
	flags.StringSliceVar(&f.trustedProxies, "trusted-proxies", []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"},
		"address `ranges`, with commas, of the proxies whose X-Forwarded-Proto is kept; empty for none")
}

// apply completes s, whose cluster, pool group and scope must be set.
func (f *routingFlags) apply(s *events.Settings) (err error) {
	if s.DefaultPool, err = f.pool(*s); err != nil {
		return err
	}
	if s.Forwarding, err = f.forwarding(); err != nil {
		return err
	}
	if s.DefaultCertificate, err = f.certificate(); err != nil {
		return err
	}
	s.Rules = events.CurrentRules
	s.StatusAddresses = events.AddressChoice(strings.ToLower(strings.TrimSpace(f.statusAddresses)))
	switch s.StatusAddresses {
	case events.AutoAddresses, events.PublicAddresses, events.PrivateAddresses, events.AllAddresses:
		return nil
	}
	return fmt.Errorf("--status-addresses is %q; write auto, public, private or all", f.statusAddresses)
}

func (f *routingFlags) pool(s events.Settings) (string, error) {
	name := strings.TrimSpace(f.defaultPool)
	if name == "" {
		return model.DefaultPoolName(s), nil
	}
	if fault := annotation.PoolNameFault(name); fault != "" {
		return "", fmt.Errorf("--default-pool: %s", fault)
	}
	return name, nil
}

var secretName = regexp.MustCompile(`^([a-z0-9-]{1,63})/([a-z0-9.-]{1,253})$`)

func (f *routingFlags) certificate() (events.Ref, error) {
	if f.defaultCertificate == "" {
		return events.Ref{}, nil
	}
	parts := secretName.FindStringSubmatch(f.defaultCertificate)
	if parts == nil {
		return events.Ref{}, fmt.Errorf("--default-certificate %q must be NAMESPACE/NAME, such as kube-system/default-tls", f.defaultCertificate)
	}
	return events.Ref{Kind: events.KindSecret, Namespace: parts[1], Name: parts[2]}, nil
}

func (f *routingFlags) forwarding() (*events.Forwarding, error) {
	forwarding := new(events.Forwarding)
	if len(f.trustedProxies) == 0 {
		return forwarding, nil
	}
	ranges, err := annotation.ParseRanges("--trusted-proxies", f.trustedProxies)
	if err != nil {
		return nil, err
	}
	if len(ranges) > maxTrustedProxies {
		return nil, fmt.Errorf("--trusted-proxies comes to %d ranges, and the limit is %d; merge some", len(ranges), maxTrustedProxies)
	}
	for _, prefix := range ranges {
		forwarding.TrustedProxies = append(forwarding.TrustedProxies, prefix.String())
	}
	return forwarding, nil
}
