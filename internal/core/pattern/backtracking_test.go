package pattern_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/pattern"
)

func TestOrdinaryExpressionsDoNotBacktrack(t *testing.T) {
	var words []string
	for i := range 300 {
		words = append(words, fmt.Sprintf("%c%d", 'a'+i%26, i))
	}
	for _, path := range append(strings.Fields(`
		/ /api/.* /(a|b)(/.*)? /v[0-9]+/.*\.js /foo(/|$)(.*) /.*/foo/.* /.*/.*  /(.*)/(.+) /.*.* /api/.*/?$
		/[^/]+/[^/]+/edit /([^/]+/)*index\.html /([^/]+(/|$))* /.+\.(js|css|png|jpe?g|svg|woff2?) /.*\.[a-z]+
		/[a-z0-9]+(-[a-z0-9]+)*/p7/details /(a+)+b /(?i)shop/.* /.*[0-9a-f]{64}\.js /.*/.{1,20} /[^/]{1,255}/[^/]{1,255}
		/.*/[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12} /.well-known/acme-challenge/.* /(ab|ac)*d /.*/v[0-9]+/.*`),
		"", "/"+strings.Repeat("ab", 1000), "/[^/]+/("+strings.Join(words, "|")+")/.*",
	) {
		if err := pattern.CheckBacktracking(regex, path); err != nil {
			t.Errorf("%.60s is refused", path)
		}
	}
}

func TestGuarantee6ExpressionsThatBacktrackAreRefusedWithTheFix(t *testing.T) {
	for kind, paths := range map[string]string{
		"exponential": `/([a-z0-9]+-?)+/p7/details /(a|aa)+b /((a)|(a))*b /(.*/)*x /(a*b*)*c /((?i:a)x|(A)x)+y /([aé]x|[aè]x)+y /(a+){2,}b`,
		"polynomial":  `/.*/.*\.js /.*.*x /a*a*b /[^/]+-[^/]+/x /\d+\d*x /.*a.*b.* /(.*a){3}b /.*/.*\b /.*x[^/]*`,
		"bounded":     `/(a?){30}a{30}b /(a|aa){40}b /.{0,200}.{0,200}.{0,200}x /.*[a-z]{900}x /a$((\b)|(\b)){30}\B /.*((a)|(a)){11}x`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if err := pattern.CheckBacktracking(regex, path); err == nil || !strings.Contains(err.Error(), `"[^/]+/" for ".*/"`) {
				t.Errorf("%s, which is %s, gives %v", path, kind, err)
			}
		}
	}
}
