package annotation

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// spellings all mean the pool web, of size 2, with HTTP on port 8080.
var spellings = map[string]string{
	"plain":                "name: web\nsize: 2\nfrontends:\n  http:\n    port: 8080\n",
	"CRLF":                 "name: web\r\nsize: 2\r\nfrontends:\r\n  http:\r\n    port: 8080\r\n",
	"a byte order mark":    "\ufeffname: web\nsize: 2\nfrontends: {http: {port: 8080}}",
	"an indented block":    "\n    ---\n    name: web\n\n    size: 2\n    frontends:\n      http:\n        port: 8080\n  ",
	"a margin of tabs":     "\t\tname: web\n\t\tsize: 2\n\t\tfrontends:\n\t\t  http: {port: 8080}\n\t",
	"empty documents":      "---\n# the shop\n---\nname: web # ours\nsize: 2\nfrontends: {http: {port: 8080}}\n---\n",
	"capitals in keys":     "Name: web\nSIZE: 2\nFrontEnds: {HTTP: {Port: 8080}}",
	"compact JSON":         `{"name":"web","size":2,"frontends":{"http":{"port":8080},"https":null}}`,
	"JSON with tabs":       "\t{\n\t\"name\":\t\"web\",\n\t\"size\": \"2\",\n\t\"frontends\": {\n\t\t\"http\": {\"port\": 8080.0}\n\t}\n}\t\n",
	"a block scalar":       "name: |\n  web\nsize: 2\nfrontends: {http: {port: 8080}}",
	"absent in every form": "name: web\nsize: 2\nrole:\nnetwork: ~\ncpus: ''\nmemory: {}\nconstraints: \"\"\nstrategies: NULL\nfrontends: {http: {port: 8080}}",
	"a merge key":          "<<: {name: other, size: 2}\nname: web\nfrontends: {http: {port: 8080}}",
}

func TestSpellingsMeanTheSame(t *testing.T) {
	var cases []parseCase
	for name, text := range spellings {
		cases = append(cases, parseCase{name: name, obj: ingress(text), want: Config{Pool: "web", Spec: model.PoolSpec{Size: new(2)}, HTTPPort: 8080}})
	}
	for _, text := range []string{"", " \n", "null", "{}", `""`, "---", "# nothing"} {
		cases = append(cases, parseCase{name: fmt.Sprintf("%q is all defaults", text), obj: ingress(text)})
	}
	run(t, cases)
}

func TestMalformedDocuments(t *testing.T) {
	run(t, []parseCase{
		{name: "a slip", obj: service("name: web\nmemroy: 1"), want: Config{Pool: "web"}, err: `line 2: unknown key "memroy"; did you mean "memory"?`},
		{name: "a short form", obj: service("mem: 1"), err: `did you mean "memory"?`},
		{name: "Edge-LB's word", obj: service("count: 2"), err: `did you mean "size"?`},
		{name: "a key like no other", obj: service("ownerTeam: x"), err: "remove it, or use name, role,"},
		{name: "a key from below", obj: service("creation: Never"), err: "it belongs under strategies"},
		{name: "a key from above", obj: service("strategies:\n  size: 2"), err: `line 2: strategies: unknown key "size"; it belongs at the top level`},
		{name: "a key twice states nothing", obj: service("name: a\nsize: 2\nName: b"), want: Config{Spec: model.PoolSpec{Size: new(2)}}, err: "line 3: name: is given twice, first on line 1; keep one"},
		{name: "a line twice is still understood", obj: service("name: a\nname: a"), want: Config{Pool: "a"}, err: "given twice"},
		{name: "a JSON key twice", obj: service(`{"size": 1, "size": 2}`), err: "given twice"},
		{name: "two documents", obj: service("name: a\n---\nname: b"), err: "line 2: a second document"},
		{name: "no space after the colon", obj: service("name:web"), err: "with a space after the colon"},
		{name: "tabs for levels", obj: service("strategies:\n\tcreation: Never"), err: "line 2: not valid YAML: found character that cannot start any token; indent with spaces"},
		{name: "a pasted non-breaking space", obj: service("size: 2\nname:\u00a0web\nrole: a"), err: "not valid YAML"},
		{name: "a pasted fence", obj: service("```yaml\nname: web\n```"), err: "not valid YAML"},
		{name: "a comment in JSON", obj: service("// the shop\n{\n\"name\": \"web\"\n}"), err: "not valid YAML"},
		{name: "JSON cut short", obj: service(`{"name": "web"`), err: "not valid YAML"},
		{name: "a template", obj: service("{{ .Values.pool }}"), err: "render it first"},
		{name: "a tag", obj: service("name: !!binary d2Vi"), err: "has no meaning here"},
		{name: "many faults are counted", obj: service("{a: 1, b: 1, c: 1, d: 1, e: 1}"), err: "(and 2 more)"},
	})
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	wide := "a: &a " + strings.Repeat("x", 100<<10) + "\nb: [" + strings.Repeat("*a,", 100) + "]"
	run(t, []parseCase{
		{name: "size", obj: service("#" + strings.Repeat("x", maxBytes)), err: "more than the limit"},
		{name: "nesting", obj: service(strings.Repeat("[", 100) + strings.Repeat("]", 100)), err: "nested more than"},
		{name: "nesting past the library's own limit", obj: service(strings.Repeat("[", 100_000)), err: "not valid YAML"},
		{name: "aliases of aliases", obj: service(bomb), err: "aliases make the document too large"},
		{name: "aliases of a long value", obj: service(wide), err: "aliases make the document too large"},
		{name: "an alias of itself", obj: service("&a {<<: *a}"), err: "nested more than"},
		{name: "a long value is cut short", obj: service("name: " + strings.Repeat("é", 5000)), err: `"` + strings.Repeat("é", 32) + `"... cannot`},
	})
}

func TestServiceWithThousandsOfPorts(t *testing.T) {
	var text strings.Builder
	obj, want := service(""), Config{Ports: map[int]int{}}
	obj.Service.Ports = nil
	for port := 1; port <= 5000; port++ {
		fmt.Fprintf(&text, "- port: %d\n  servicePort: %d\n", 10000+port, port)
		obj.Service.Ports = append(obj.Service.Ports, events.ServicePort{Protocol: "TCP", Port: port})
		want.Ports[port] = 10000 + port
	}
	run(t, []parseCase{{name: "is within the limits", obj: with(obj, ConfigKey, "frontends:\n"+text.String()), want: want}})
}

// FuzzParse checks that whatever Parse returns, even with an error, is fit to
// be written to a pool or shown in a terminal.
func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add(text, true)
	}
	f.Add(defaulted+"frontends:\n- {servicePort: 80, port: 81}", false)
	f.Add("cloudProviderConfiguration: "+fullCloud, false)
	f.Add("cloudProviderConfiguration: '"+fullCloud+"'", true)
	f.Add(`{role: "*", network: &n dcos, name: *n, constraints: [[rack, LIKE, "a[1-3]"], 'b:MAX_PER:2']}`, false)
	f.Add(`contraints: '[["hostname","GROUP_BY",3]]'`, false)

	f.Fuzz(func(t *testing.T, text string, isIngress bool) {
		obj := service(text)
		if isIngress {
			obj = tlsIngress(text)
		}
		cfg, err := Parse(obj)
		again, errAgain := Parse(obj)
		if !cmp.Equal(cfg, again) || fmt.Sprint(err) != fmt.Sprint(errAgain) {
			t.Fatalf("two calls differ: %+v, %v and %+v, %v", cfg, err, again, errAgain)
		}
		for _, message := range append([]string{fmt.Sprint(err)}, cfg.Warnings...) {
			if len(message) > 2000 || !utf8.ValidString(message) || strings.ContainsFunc(message, unicode.IsControl) {
				t.Errorf("unsafe message %q", message)
			}
		}
		ports := []int{cfg.HTTPPort, cfg.HTTPSPort}
		for _, port := range cfg.Ports {
			ports = append(ports, port)
		}
		for _, port := range ports {
			if port < 1 || port > 65535 {
				t.Errorf("port %d", port)
			}
		}
		if cfg.Pool != "" && !poolName.MatchString(cfg.Pool) {
			t.Errorf("pool %q", cfg.Pool)
		}

		// What was understood reads back as itself.
		stated, err := json.Marshal(cfg.Spec)
		if err != nil {
			t.Fatalf("encode %+v: %v", cfg.Spec, err)
		}
		if cfg.Spec.Cloud != "" && !json.Valid([]byte(cfg.Spec.Cloud)) {
			t.Errorf("cloud %q", cfg.Spec.Cloud)
		}
		if strings.ContainsFunc(string(stated), func(r rune) bool { return r > '~' }) {
			return // YAML refuses some characters that JSON leaves unescaped.
		}
		back, err := Parse(service(strings.Replace(string(stated), `"cloud":`, `"cloudProviderConfiguration":`, 1)))
		if diff := cmp.Diff(cfg.Spec, back.Spec); diff != "" && (err == nil || errAgain == nil) {
			t.Errorf("%s reads back with error %v (-first +second):\n%s", stated, err, diff)
		}
	})
}
