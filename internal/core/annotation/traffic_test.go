package annotation

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
)

func TestSplits(t *testing.T) {
	split := func(text string) *events.Object { return with(ingress(""), SplitKey, text) }
	run(t, []parseCase{
		{name: "the main Service is first", obj: split("m: {z: 1, m: 80, a: 0}"), want: Config{Splits: Splits{"m": {{"m", 80}, {"a", 0}, {"z", 1}}}}},
		{name: "a main Service left out gets nothing", obj: split(`{"m": {"a": "5"}}`), want: Config{Splits: Splits{"m": {{"m", 0}, {"a", 5}}}}},
		{name: "empty is none", obj: split("")},
		{name: "no main Service", obj: split("shop: 80"), err: "map the main Service"},
		{name: "no targets", obj: split("shop: {}"), err: "has no Services"},
		{name: "a Service twice", obj: split("m: {a: 1, a: 2}"), err: `"a" is given twice`},
		{name: "no weight", obj: split("m: {a: }"), err: "is required"},
		{name: "a percent sign", obj: split("m: {a: 20%}"), err: "write a whole number"},
		{name: "a fraction", obj: split("m: {a: 0.2}"), err: "not a whole number"},
		{name: "a negative weight", obj: split("m: {a: -1}"), err: "not from 0"},
		{name: "another namespace", obj: split("m: {other/a: 1}"), err: "cannot be the name of a Service"},
		{name: "a Service splits itself", obj: with(service(""), SplitKey, "web: {web: 1}"), want: Config{Splits: Splits{"web": {{"web", 1}}}}},
		{name: "and no other", obj: with(service(""), SplitKey, "db: {db: 1}"), err: `write "web" there`},
	})
}

func TestTrafficAnnotations(t *testing.T) {
	on := func(key, text string) *events.Object { return with(ingress(""), key, text) }
	run(t, []parseCase{
		{name: "balance", obj: on(feature.BalanceKey, "RoundRobin"), want: Config{Traffic: feature.Settings{Balance: feature.RoundRobin}}},
		{name: "raw balance", obj: on(feature.BalanceKey, "hdr(host)"), err: "leastconn, roundrobin or source"},
		{name: "cookie", obj: on(feature.StickyCookieKey, "route"), want: Config{Traffic: feature.Settings{Cookie: "route"}}},
		{name: "a cookie called false", obj: on(feature.StickyCookieKey, "false"), err: "not a switch"},
		{name: "a cookie with options", obj: on(feature.StickyCookieKey, "a domain b"), err: "cannot name a cookie"},
		{name: "a cookie over TCP", obj: with(service(""), feature.StickyCookieKey, "a"), err: "sessionAffinity"},
		{
			name: "time-outs", obj: on(feature.TimeoutsKey, "{connect: 1.5s, tunnel: 2h}"),
			want: Config{Traffic: feature.Settings{Timeouts: feature.Timeouts{Connect: 1500 * time.Millisecond, Tunnel: 2 * time.Hour}}},
		},
		{name: "no unit", obj: on(feature.TimeoutsKey, "server: 30"), err: "not a duration"},
		{name: "no time", obj: on(feature.TimeoutsKey, "server: 0s"), err: "out of range"},
		{name: "past 32 bits", obj: on(feature.TimeoutsKey, "server: 600h"), err: "out of range"},
		{name: "a frontend's time-out", obj: on(feature.TimeoutsKey, "client: 1s"), err: "belongs to the frontend"},
		{name: "path", obj: on(feature.HealthPathKey, "/a%20b?c=d"), want: Config{Traffic: feature.Settings{HealthPath: "/a%20b?c=d"}}},
		{name: "proxy", obj: on(feature.ProxyProtocolKey, "V2"), want: Config{Traffic: feature.Settings{Proxy: feature.ProxyV2}}},
		{name: "proxy without a version", obj: on(feature.ProxyProtocolKey, "true"), err: "v1 or v2"},
	})
	for _, path := range []string{"healthz", "/a b", "/a\n  retries 9", "/a#b", `/a\x20`, `/"a"`, "/'", "/$HOME", "/%[src]", "/é"} {
		if cfg, err := Parse(on(feature.HealthPathKey, path)); err == nil || cfg.Traffic.HealthPath != "" {
			t.Errorf("the path %q is accepted", path)
		}
	}
}

func TestSourceRanges(t *testing.T) {
	own := func(text string) *events.Object { return with(ingress(""), SourceRangesKey, text) }
	field := func(ranges ...string) *events.Object {
		obj := service("")
		obj.Annotations, obj.Service.SourceRanges = map[string]string{}, ranges
		return obj
	}
	for _, c := range []struct {
		name               string
		obj                *events.Object
		want, err, warning string
	}{
		{name: "commas and lines", obj: own("2001:DB8::/32, 192.0.2.7\n10.0.0.0/8,\n10.0.0.0/8"), want: "10.0.0.0/8, 192.0.2.7/32, 2001:db8::/32"},
		{name: "mapped", obj: own("::ffff:10.0.0.0/104, ::ffff:192.0.2.7"), want: "10.0.0.0/8, 192.0.2.7/32"},
		{name: "everyone", obj: own("::/0, 0.0.0.0/0"), want: "0.0.0.0/0, ::/0"},
		{name: "mapped with IPv4's length", obj: own("::ffff:10.0.0.0/8"), err: "not an address range"},
		{name: "empty", obj: own(" , "), err: "is empty"},
		{name: "one slip spoils all", obj: own("10.0.0.0/8, 10.1.0/16"), err: `"10.1.0/16"`},
		{name: "blanks between", obj: own("10.0.0.0/8 10.1.0.0/16"), err: "not an address range"},
		{name: "octal", obj: own("010.0.0.0/8"), err: "not an address range"},
		{name: "zone", obj: own("fe80::1%eth0"), err: "not an address range"},
		{name: "host bits", obj: own("192.0.2.7/3"), err: "write 192.0.2.7 or 192.0.0.0/3"},
		{name: "too many", obj: own(strings.Repeat("10.0.0.1,", maxRanges+1)), err: "the limit is"},
		{name: "a mistyped key", obj: with(ingress(""), Prefix+"source-ranges", "10.0.0.0/8"), err: SourceRangesKey},
		{name: "ours on a Service", obj: with(field(), SourceRangesKey, "10.0.0.0/8"), err: sourceRangesField},
		{name: "the field, padded", obj: field(" 10.0.0.0/8 "), want: "10.0.0.0/8"},
		{name: "host bits as in Kubernetes", obj: field("10.1.2.3/8"), want: "10.0.0.0/8", warning: "means all of"},
		{name: "an empty entry", obj: field(""), err: "not an address range"},
		{name: "the older annotation", obj: with(field(), OldSourceRangesKey, "10.0.0.0/8,::1"), want: "10.0.0.0/8, ::1/128"},
		{name: "it, empty", obj: with(field(), OldSourceRangesKey, ""), err: "is empty"},
		{name: "the field wins", obj: with(field("10.0.0.0/8"), OldSourceRangesKey, "nonsense"), want: "10.0.0.0/8", warning: "is ignored"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cfg, err := Parse(c.obj)
			if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Errorf("error is %v, want %q", err, c.err)
			}
			if warnings := strings.Join(cfg.Warnings, "\n"); (warnings == "") != (c.warning == "") || !strings.Contains(warnings, c.warning) {
				t.Errorf("warnings are %q, want %q", warnings, c.warning)
			}
			if !cfg.Restricted || cfg.Sources.String() != c.want {
				t.Errorf("restricted is %t and the ranges are %q, want %q", cfg.Restricted, cfg.Sources, c.want)
			}
		})
	}
}

func TestAllOfIPv6AdmitsNoIPv4Client(t *testing.T) {
	cfg, err := Parse(with(ingress(""), SourceRangesKey, "::/0"))
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{"::ffff:192.0.2.7": false, "::1": true, "::fffe:0:1": true, "64:ff9b::1": true, "2001:db8::1": true, "ffff::": true} {
		if got := slices.ContainsFunc(cfg.Sources, func(p netip.Prefix) bool { return p.Contains(netip.MustParseAddr(address)) }); got != want {
			t.Errorf("%s is admitted: %t, want %t", address, got, want)
		}
	}
}
