package annotation

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// service returns a Service with TCP ports 80 and 443, and UDP port 53.
func service(config string) *events.Object {
	return &events.Object{
		Ref:         events.Ref{Kind: events.KindService, Namespace: "shop", Name: "web"},
		Annotations: map[string]string{ConfigKey: config},
		Service: &events.Service{Type: "LoadBalancer", Ports: []events.ServicePort{
			{Protocol: "TCP", Port: 80}, {Protocol: "TCP", Port: 443}, {Protocol: "UDP", Port: 53},
		}},
	}
}

func ingress(config string) *events.Object {
	return &events.Object{
		Ref:         events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: "web"},
		Annotations: map[string]string{ConfigKey: config},
		Ingress:     &events.Ingress{},
	}
}

func tlsIngress(config string) *events.Object {
	obj := ingress(config)
	obj.Ingress.TLS = []events.TLS{{Secret: "web-tls"}}
	return obj
}

func with(obj *events.Object, key, text string) *events.Object {
	obj.Annotations[key] = text
	return obj
}

// parseCase gives the whole Config, less its default ports, the paths that
// dklb-config implies and its warnings, and a part of the error and of the only
// warning, if there is to be one.
type parseCase struct {
	name    string
	obj     *events.Object
	want    Config
	err     string
	warning string
}

func run(t *testing.T, cases []parseCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, err := Parse(c.obj)
			switch {
			case c.err == "" && err != nil:
				t.Errorf("unexpected error: %v", err)
			case c.err != "" && (err == nil || !strings.Contains(err.Error(), c.err)):
				t.Errorf("error is %v, want one with %q", err, c.err)
			}
			switch {
			case c.warning == "" && len(got.Warnings) > 0:
				t.Errorf("unexpected warnings: %q", got.Warnings)
			case c.warning != "" && (len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], c.warning)):
				t.Errorf("warnings are %q, want one with %q", got.Warnings, c.warning)
			}
			got.Warnings = nil
			hasDklbsPaths := c.obj.Ingress != nil && trim(c.obj.Annotations[ConfigKey]) != ""
			if hasDklbsPaths && c.want.Paths == pattern.Common {
				c.want.Paths = pattern.Dklb
			}
			if c.want.HTTPPort == 0 {
				c.want.HTTPPort = 80
			}
			if c.want.HTTPSPort == 0 {
				c.want.HTTPSPort = 443
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("config (-want +got):\n%s", diff)
			}
		})
	}
}

func TestObjectWithoutOurAnnotationsCostsNoAllocation(t *testing.T) {
	obj := ingress("")
	obj.Annotations = map[string]string{"kubernetes.io/ingress.class": "edgelb"}
	run(t, []parseCase{{name: "gets the default ports", obj: obj}})
	if n := testing.AllocsPerRun(100, func() { _, _ = Parse(obj) }); n != 0 {
		t.Errorf("Parse allocates %v times", n)
	}
}

func TestPause(t *testing.T) {
	paused := func(text string) *events.Object { return with(service(""), PausedKey, text) }
	cases := []parseCase{
		{name: "true pauses", obj: paused("true"), want: Config{Paused: true}},
		{name: "another word is refused", obj: paused("until monday"), err: `"until monday" is neither true nor false`},
		{name: "a broken document stays paused", obj: with(service("{"), PausedKey, "true"), want: Config{Paused: true}, err: "not valid YAML"},
	}
	for _, text := range []string{"True", "TRUE", "yes", "On", "1", "true\n"} {
		cases = append(cases, parseCase{name: text + " pauses with a warning", obj: paused(text), want: Config{Paused: true}, warning: "would not pause dklb"})
	}
	for _, text := range []string{"", "false", "False", "NO", "off", "0"} {
		cases = append(cases, parseCase{name: text + " does not pause", obj: paused(text)})
	}
	run(t, cases)
}

func TestOwnAnnotations(t *testing.T) {
	run(t, []parseCase{
		{name: "https turns TLS on", obj: with(ingress(""), BackendProtocolKey, " HTTPS"), want: Config{BackendTLS: model.TLSOn}},
		{name: "http turns TLS off", obj: with(ingress(""), BackendProtocolKey, "http"), want: Config{BackendTLS: model.TLSOff}},
		{name: "empty leaves TLS as it is", obj: with(ingress(""), BackendProtocolKey, "")},
		{name: "another protocol is refused", obj: with(ingress(""), BackendProtocolKey, "grpc"), err: "write http or https"},
		{name: "a Service has no backend protocol", obj: with(service(""), BackendProtocolKey, "https"), err: "belongs on an Ingress"},
		{
			name: "an unknown one names the nearest and keeps the rest",
			obj:  with(ingress("name: web"), Prefix+"backend-proto", "10.0.0.0/8"),
			want: Config{Pool: "web"},
			err:  `unknown annotation "edgesync.dcos.io/backend-proto" (the nearest known one is "edgesync.dcos.io/backend-protocol")`,
		},
		{name: "capitals in the prefix do not hide one", obj: with(ingress(""), "EdgeSync.dcos.io/backend-protocol", "https"), err: "unknown annotation"},
		{name: "a pause under our prefix names dklb's", obj: with(ingress(""), Prefix+"paused", "true"), err: PausedKey},
		{name: "other people's are ignored", obj: with(ingress(""), "example.com/edgesync.dcos.io", "x")},
	})
}

func TestPoolKey(t *testing.T) {
	run(t, []parseCase{
		{name: "names an Ingress's pool, and leaves its paths alone", obj: with(ingress(""), PoolKey, " shop\n"), want: Config{Pool: "shop"}},
		{name: "names a Service's", obj: with(service(""), PoolKey, "shop"), want: Config{Pool: "shop"}},
		{name: "may repeat dklb-config", obj: with(ingress("name: shop"), PoolKey, "shop"), want: Config{Pool: "shop"}},
		{name: "may not contradict it", obj: with(ingress("name: web"), PoolKey, "shop"), want: Config{Pool: "web"}, err: "remove one of the two"},
		{name: "takes only a pool's name", obj: with(ingress(""), PoolKey, "Shop!"), err: PoolKey},
	})
}

func TestPathsKey(t *testing.T) {
	run(t, []parseCase{
		{name: "prefix wins over dklb-config", obj: with(ingress("name: web"), PathsKey, "Prefix"), want: Config{Pool: "web", Paths: pattern.AllPrefixes}},
		{name: "regex", obj: with(ingress(""), PathsKey, "regex"), want: Config{Paths: pattern.AllRegexps}},
		{name: "another word is refused", obj: with(ingress(""), PathsKey, "glob"), err: "write prefix or regex"},
		{name: "a Service has no paths", obj: with(service(""), PathsKey, "prefix"), err: "belongs on an Ingress"},
	})
}
