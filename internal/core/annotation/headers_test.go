package annotation

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/feature"
)

func TestBadHeadersCORSAndDenyListsAreRefused(t *testing.T) {
	var scattered []string
	for i := range maxRanges + 1 {
		scattered = append(scattered, fmt.Sprintf("%d.%d.1.1", i%200, i/200))
	}
	for _, c := range []struct{ key, value, want string }{
		{feature.RequestHeadersKey, "host: a.test", "routing, guards"},
		{feature.RequestHeadersKey, "-X_Forwarded_For", "routing, guards"},
		{feature.RequestHeadersKey, "X-Edgesync-Path: /", "routing, guards"},
		{feature.ResponseHeadersKey, "-Content-Length", "routing, guards"},
		{feature.RequestHeadersKey, "A: 1\n-a", "twice"},
		{feature.RequestHeadersKey, "A: \x00", "plain ASCII"},
		{feature.RequestHeadersKey, "A: " + strings.Repeat("a", 1022), "too long"},
		{feature.RequestHeadersKey, "A: 1\nAuthorization: Basic hunter2", "credential"},
		{feature.RequestHeadersKey, "A: 1\rCookie: id=hunter2", "credential"},
		{feature.HSTSKey, "max-age=1 if FALSE", "not a policy"},
		{nginx + "cors-allow-origin", "https://a.test/", "no path"},
		{nginx + "cors-allow-origin", "false", "origins"},
		{nginx + "cors-allow-headers", "%[src]", "names"},
		{nginx + "cors-allow-credentials", "no", "neither"},
		{nginx + "cors-max-age", "1h", "seconds"},
		{nginx + "limit-whitelist", "10.0.0.0/8 }", "address ranges"},
		{nginx + "denylist-source-range", "10.0.0.0/33", "not an address range"},
		{nginx + "denylist-source-range", strings.Join(scattered, ","), "the limit is 2000"},
	} {
		// The log's version is refused as the original is.
		logged, _ := Logged(c.key, c.value, AsIngress)
		for _, value := range []string{c.value, logged} {
			obj := tlsIngress("")
			obj.Annotations = map[string]string{nginx + "enable-cors": "true", c.key: value}
			cfg, err := Parse(obj)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error()+logged, "hunter2") {
				t.Errorf("%s: %.40q gives %v, want %q", c.key, value, err, c.want)
			}
			if strings.Contains(c.key, "denylist") && (!cfg.Restricted || len(cfg.Sources) > 0) {
				t.Errorf("%.40q leaves %+v", value, cfg)
			}
		}
	}
}

func TestAVariableForTheOriginsTurnsCORSOff(t *testing.T) {
	obj := tlsIngress("")
	obj.Annotations = map[string]string{nginx + "enable-cors": "true", nginx + "cors-allow-origin": "$http_origin"}
	cfg, err := Parse(obj)
	if err != nil || cfg.Traffic.CORS.Enabled || len(cfg.Skipped) == 0 {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

// FuzzDenyList checks that a client gets through if it is allowed and not denied.
func FuzzDenyList(f *testing.F) {
	f.Add("0.0.0.0/0", "192.0.2.7", "192.0.2.6")
	f.Add("0.0.0.0/0", "::/0", "192.0.2.6")
	f.Add("10.0.0.0/8, 10.1.0.0/16", "10.1.2.0/24, 11.0.0.0/8", "10.1.2.255")
	f.Add("10.0.0.0/8", "0.0.0.0/1", "192.0.2.6")
	f.Fuzz(func(t *testing.T, allow, deny, client string) {
		allowed, errAllowed := ParseRanges("allow", listItems(allow))
		denied, errDenied := ParseRanges("deny", listItems(deny))
		addr, _ := netip.ParseAddr(client)
		cfg, err := Parse(with(with(tlsIngress(""), SourceRangesKey, allow), nginx+"denylist-source-range", deny))
		if errAllowed != nil || errDenied != nil || err != nil || !addr.Is4() || addr.IsUnspecified() {
			return
		}
		if want := allowed.Admits(addr) && !denied.Admits(addr); cfg.Sources.Admits(addr) != want {
			t.Errorf("%q less %q is %v, which is wrong for %s", allow, deny, cfg.Sources, addr)
		}
	})
}
