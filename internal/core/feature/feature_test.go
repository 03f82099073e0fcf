package feature

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
)

func TestEveryFeatureIsComplete(t *testing.T) {
	seen := map[string]bool{"": true}
	for i, f := range All {
		if f.Write == nil || f.Describe == nil {
			t.Errorf("feature %d lacks Write or Describe", i)
		}
		if f.Key == "" {
			continue
		}
		if seen[f.Key] || !strings.HasPrefix(f.Key, "edgesync.dcos.io/") {
			t.Errorf("the key %q is taken, or not ours", f.Key)
		}
		seen[f.Key] = true
		if (f.Parse == nil) == (f.Fields == nil) {
			t.Errorf("%s needs either Parse or Fields", f.Key)
		}
	}
}

// written returns a backend with one server and these settings.
func written(s Settings) Backend {
	b := Backend{Doc: new(edgelbclient.Backend), Service: "web", Port: "80", Servers: make([]Server, 1)}
	Write(s, &b)
	b.Doc.MiscStrs = b.Lines
	b.Doc.Services = make([]edgelbclient.Service, 1)
	b.Doc.Services[0].Endpoint.MiscStr = strings.Join(b.Servers[0].Options, " ")
	b.Doc.Services[0].Endpoint.Check.CustomStr = b.Servers[0].Check
	return b
}

func TestWhatIsWrittenIsDescribed(t *testing.T) {
	for _, c := range []struct {
		settings Settings
		want     []string
	}{
		{Settings{}, nil},
		{
			Settings{Balance: BySource, Cookie: "v", HealthPath: "/up", Proxy: ProxyV2, Timeouts: Timeouts{Tunnel: MaxTimeout}},
			[]string{
				"each client address stays with one server", "sticky by cookie v-web-80", "health check GET /up",
				"PROXY protocol v2", "timeout tunnel 2073600000ms",
			},
		},
	} {
		b := written(c.settings)
		if got := Describe(b.Doc, b.Lines); !slices.Equal(got, c.want) {
			t.Errorf("%+v is described as %q, want %q", c.settings, got, c.want)
		}
	}
}

// Whatever a parser or an alias accepts, it must not start a line or a comment
// in haproxy.cfg.
func TestNoValueAddsADirective(t *testing.T) {
	var parsers []Parser
	for _, f := range All {
		if f.Parse != nil {
			parsers = append(parsers, f.Parse)
		}
		for _, field := range f.Fields {
			parsers = append(parsers, field.Parse)
		}
		for _, alias := range slices.Concat(f.Aliases, f.Qualifiers) {
			parsers = append(parsers, func(text string, s *Settings) error {
				other := func(key string) string {
					if key == enableCORSKey {
						s.CORS.Enabled = true
						return "true"
					}
					return text
				}
				return alias.Read(Foreign{Value: text, Word: text, On: true, OnIngress: true, Other: other}, s)
			})
		}
	}
	escaped := regexp.MustCompile(`(\\[nr]| #) *evil`) // as JSON has it
	for _, start := range []string{"", "/a", "a", "1", "1s", "v1", "source"} {
		for _, tail := range []string{"\n  evil", "\r  evil", " # evil"} {
			for _, parse := range parsers {
				var s Settings
				_ = parse(start+tail, &s) // a refused value must not be stored either
				pool := edgelbclient.Pool{HAProxy: edgelbclient.HAProxy{Backends: []edgelbclient.Backend{*written(s).Doc}}}
				text, err := pool.MarshalJSON()
				if err != nil || escaped.Match(text) {
					t.Errorf("%q gives %s, %v", start+tail, text, err)
				}
			}
		}
	}
}
