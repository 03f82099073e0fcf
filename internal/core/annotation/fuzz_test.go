package annotation

import (
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
)

// oneWord is text that haproxy.cfg takes as it is.
var oneWord = regexp.MustCompile(`^[^\x00-\x20"'#$\\{}\x7f-\x{10ffff}]*$`)

// FuzzEveryAnnotation puts one text under one key of each kind of object.
func FuzzEveryAnnotation(f *testing.F) {
	keys := append([]string{ConfigKey, PausedKey, OldSourceRangesKey}, ownKeys...)
	samples := map[string]string{
		ConfigKey: "name: web", PausedKey: "Yes", OldSourceRangesKey: "10.0.0.1/8", BackendProtocolKey: "HTTPS", ReclaimPolicyKey: "retain",
		ImportKey: "frontend/a, backend/b", ShareHostsKey: "blog, shop-*", PerPodPortsKey: "80: 15432", SplitKey: "web: {web: 80, next: 20}",
		ExposeKey:       "{pool: db, ports: {80: 81}, perPodPorts: {80: 1000}, sourceRanges: [10.0.0.0/8]}",
		SourceRangesKey: "10.0.0.0/8, ::/0", feature.BalanceKey: "source", feature.StickyCookieKey: "route", feature.TimeoutsKey: "{connect: 5s, tunnel: 1h}",
		feature.HealthPathKey: "/healthz?a=%20", feature.ProxyProtocolKey: "v2", PoolKey: "web", PathsKey: "prefix",
		feature.HSTSKey: "max-age=60; preload", feature.RequestHeadersKey: "X-A: 100% 'b'\r\n-X-C", feature.ResponseHeadersKey: "-Server",
		feature.MaintenanceKey: "true", IgnoreKey: nginx + "auth-url",
	}
	for _, key := range keys {
		if samples[key] == "" {
			f.Fatalf("%s has no sample", key)
		}
		f.Add(key, samples[key])
	}
	f.Add(Prefix+"splt", "")
	for name, text := range map[string]string{
		"whitelist-source-range": "10.0.0.0/8", "auth-url": "https://sso.test", "proxy-read-timeout": "600", "rewrite-target": "/", "ssl-redirect": "maybe",
		"denylist-source-range": "10.0.0.0/8, ::1", "limit-rps": "5", "limit-whitelist": "10.0.0.1/8", "enable-cors": "true",
	} {
		f.Add(nginx+name, text)
	}
	f.Add("haproxy.org/cookie-persistence", "route")
	f.Add("kubernetes.dcos.io/edgelb-pool-mem", "1Gi")

	f.Fuzz(func(t *testing.T, key, text string) {
		if !utf8.ValidString(key + text) {
			return // the log holds none
		}
		safe := func(err error, warnings ...string) {
			for _, message := range append(warnings, fmt.Sprint(err)) {
				if len(message) > 2000 || !utf8.ValidString(message) || strings.ContainsFunc(message, unicode.IsControl) {
					t.Errorf("unsafe message %q", message)
				}
			}
		}
		validPorts := func(mapped ...map[int]int) {
			for _, ports := range mapped {
				for from, to := range ports {
					if min(from, to) < 1 || max(from, to) > 65535 {
						t.Errorf("port %d goes to %d", from, to)
					}
				}
			}
		}
		for _, obj := range []*events.Object{with(service(""), key, text), with(tlsIngress(""), key, text)} {
			cfg, err := Parse(obj)
			if again, errAgain := Parse(obj); !reflect.DeepEqual(cfg, again) || fmt.Sprint(err) != fmt.Sprint(errAgain) {
				t.Errorf("two calls differ: %+v, %v and %+v, %v", cfg, err, again, errAgain)
			}
			safe(err, cfg.Warnings...)
			safe(nil, SkippedWarning(cfg.Skipped))
			validPorts(cfg.Ports, cfg.PodPorts)
			words := slices.Concat(cfg.Import.Frontends, cfg.Import.Backends,
				[]string{cfg.Pool, cfg.Traffic.Cookie, cfg.Traffic.HealthPath, string(cfg.Traffic.Proxy), string(cfg.Traffic.Balance)})
			for main, shares := range cfg.Splits {
				for _, share := range shares {
					words = append(words, share.Service)
					if share.Weight < 0 || shares[0].Service != main {
						t.Errorf("the split of %q is %v", main, shares)
					}
				}
			}
			if all := strings.Join(words, ""); !oneWord.MatchString(all) {
				t.Errorf("%q would reach haproxy.cfg", all)
			}
			if key == SourceRangesKey && (!cfg.Restricted || err == nil && len(cfg.Sources) == 0) {
				t.Errorf("source ranges leave the object open: %+v, %v", cfg, err)
			}
		}

		set := &events.Object{Annotations: map[string]string{key: text}, StatefulSet: &events.StatefulSet{
			Replicas: 3, Ports: []events.ServicePort{{Name: "web", Protocol: "TCP", Port: 80}},
		}}
		exposure, err := ParseExposure(set)
		safe(err)
		validPorts(exposure.Ports, exposure.PodPorts)
		if err == nil && exposure.PodPorts[80]+2 > 65535 {
			t.Errorf("the last pod has no port: %+v", exposure)
		}
	})
}

// FuzzSourceRanges holds who is admitted against package net, as Kubernetes uses it.
func FuzzSourceRanges(f *testing.F) {
	f.Add("10.0.0.1/8, 192.0.2.7", "10.9.9.9")
	f.Add("::/0", "192.0.2.7")
	f.Add("::ffff:10.0.0.0/104,2001:db8::/32", "10.0.0.1")
	f.Fuzz(func(t *testing.T, text, client string) {
		cfg, err := Parse(with(service(""), OldSourceRangesKey, text))
		addr, notAddr := netip.ParseAddr(client)
		if err != nil || notAddr != nil || addr.Is4In6() || addr.Zone() != "" {
			return
		}
		want := slices.ContainsFunc(listItems(text), func(item string) bool {
			_, network, err := net.ParseCIDR(item)
			return err == nil && network.Contains(addr.AsSlice()) || net.ParseIP(item).Equal(addr.AsSlice())
		})
		// HAProxy also tries an IPv4 client in its mapped form.
		got := slices.ContainsFunc(cfg.Sources, func(p netip.Prefix) bool { return p.Contains(addr) || p.Contains(netip.AddrFrom16(addr.As16())) })
		if got != want {
			t.Errorf("%q is read as %v, which admits %s: %t", text, cfg.Sources, addr, got)
		}
	})
}
