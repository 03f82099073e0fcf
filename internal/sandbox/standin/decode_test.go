package standin

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parseJSON(t *testing.T, data string) any {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(data))
	decoder.UseNumber()
	var v any
	must(t, decoder.Decode(&v))
	return v
}

// lookup returns the JSON at a dotted path, or "absent".
func lookup(t *testing.T, data, path string) string {
	t.Helper()
	v := parseJSON(t, data)
	for step := range strings.SplitSeq(path, ".") {
		var ok bool
		if i, err := strconv.Atoi(step); err == nil {
			v = v.([]any)[i]
		} else if v, ok = v.(map[string]any)[step]; !ok {
			return "absent"
		}
	}
	return string(mustMarshal(v))
}

// edited is the pool simple with one piece of text replaced.
func edited(old, replacement string) string { return strings.Replace(simple, old, replacement, 1) }

// These add fields, written with a closing comma, to parts of the pool simple.
func inPool(fields string) string     { return edited(`"haproxy"`, fields+`"haproxy"`) }
func inHAProxy(fields string) string  { return edited(`"frontends"`, fields+`"frontends"`) }
func inFrontend(fields string) string { return edited(`"linkBackend"`, fields+`"linkBackend"`) }
func inBackend(fields string) string  { return edited(`"services"`, fields+`"services"`) }
func inEndpoint(fields string) string { return edited(`"type"`, fields+`"type"`) }

const (
	atFrontend = "haproxy.frontends.0."
	atBackend  = "haproxy.backends.0."
	atEndpoint = atBackend + "services.0.endpoint."
)

func TestEveryDefaultIsFilledIn(t *testing.T) {
	s := start(t, Options{})
	sent := poolJSON("", `{"protocol":"TCP","linkBackend":{"defaultBackend":"b"}}`,
		`{"name":"b","protocol":"TCP","services":[{"marathon":{"serviceID":"/x"},"endpoint":{"portName":"p"}}]}`)
	const stored = `{"apiVersion":"V2","name":"web","namespace":"dcos-edgelb/pools","type":"static","role":"slave_public",
		"count":1,"constraints":"hostname:UNIQUE","cpus":0.9,"cpusAdminOverhead":0.1,"mem":992,"memAdminOverhead":32,"disk":256,
		"packageName":"edgelb-pool","packageVersion":"v1.5.1","ports":[],"secrets":[],"virtualNetworks":[],
		"poolHealthcheckGracePeriod":180,"poolHealthcheckInterval":12,"poolHealthcheckMaxFail":5,"poolHealthcheckTimeout":60,
		"haproxy":{"stats":{"bindAddress":"0.0.0.0","bindPort":9090},
		"frontends":[{"name":"frontend_0.0.0.0_0","bindAddress":"0.0.0.0","bindPort":0,"protocol":"TCP","certificates":[],"miscStrs":[],
			"linkBackend":{"defaultBackend":"b","map":[]}}],
		"backends":[{"name":"b","protocol":"TCP","balance":"roundrobin","miscStrs":[],
			"rewriteHttp":{"response":{"rewriteLocation":true},"request":{"forwardfor":true,"xForwardedPort":true,
				"xForwardedProtoHttpsIfTls":true,"setHostHeader":true,"rewritePath":true}},
			"services":[{"marathon":{"serviceID":"/x"},"mesos":{},
				"endpoint":{"type":"AUTO_IP","port":-1,"portName":"p","check":{"enabled":true}}}]}]}}`
	for _, step := range []struct{ request, body, want string }{
		{"POST /v2/pools", sent, sent},
		{"GET /v2/pools/web", "", stored},
		{"PUT /v2/pools/web", sent, sent},
		{"PUT /v2/pools/web", stored, stored},
		{"GET /v2/pools/web", "", stored},
	} {
		if diff := cmp.Diff(parseJSON(t, step.want), parseJSON(t, api(t, s, step.request, step.body).body)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step.request, diff)
		}
	}
}

func TestWhatIsSentAndWhatIsStored(t *testing.T) {
	s := start(t, Options{})
	for _, tc := range []struct{ name, doc, path, want string }{
		{"a null array stays", inPool(`"ports":null,`), "ports", "null"},
		{"an array keeps its order", inPool(`"ports":[9,80,1],`), "ports", "[9,80,1]"},
		{"zero cpus are defaulted", inPool(`"cpus":0,`), "cpus", "0.9"},
		{"cpus pass through a float", inPool(`"cpus":1.50,`), "cpus", "1.5"},
		{"an empty role is defaulted", inPool(`"role":"",`), "role", `"slave_public"`},
		{"a zero minimum is defaulted", inPool(`"poolHealthcheckTimeout":0,`), "poolHealthcheckTimeout", "60"},
		{"false is dropped", inPool(`"autoCertificate":false,`), "autoCertificate", "absent"},
		{"an empty map is dropped", inPool(`"environmentVariables":{},`), "environmentVariables", "absent"},
		{"an empty value in a map stays", inPool(`"environmentVariables":{"A":""},`), "environmentVariables.A", `""`},
		{"the type is read-only", inPool(`"type":"template-static",`), "type", `"static"`},
		{"an empty namespace stays", inPool(`"namespace":"",`), "namespace", `""`},
		{"empty constraints stay", inPool(`"constraints":"",`), "constraints", `""`},
		{"an empty principal stays", inPool(`"principal":"",`), "principal", `""`},
		{"an empty secretName stays", inPool(`"secretName":"",`), "secretName", `""`},
		{"a zero count stays", inPool(`"count":0,`), "count", "0"},
		{"a zero stats port stays", inHAProxy(`"stats":{"bindPort":0},`), "haproxy.stats.bindPort", "0"},
		{"a frontend is named after its port", simple, atFrontend + "name", `"frontend_0.0.0.0_80"`},
		{"an empty redirect is on", inFrontend(`"redirectToHttps":{},`), atFrontend + "redirectToHttps", `{"except":[]}`},
		{"an empty sticky is on", inBackend(`"rewriteHttp":{"sticky":{}},`), atBackend + "rewriteHttp.sticky", `{"enabled":true}`},
		{"an empty path is filled", inBackend(`"rewriteHttp":{"path":{}},`), atBackend + "rewriteHttp.path", `{"fromPath":"","toPath":""}`},
		{"a false flag stays", inBackend(`"rewriteHttp":{"request":{"forwardfor":false}},`), atBackend + "rewriteHttp.request.forwardfor", "false"},
		{"an emptied customCheck stays", inBackend(`"customCheck":{"httpchk":false},`), atBackend + "customCheck", "{}"},
		{"a disabled check stays", inEndpoint(`"check":{"enabled":false},`), atEndpoint + "check.enabled", "false"},
		{"endpoint port 0 is defaulted", edited(`"port":30001`, `"port":0,"portName":"p"`), atEndpoint + "port", "-1"},
		{"an unknown field is dropped", inPool(`"later":null,`), "later", "absent"},
		{"a deep unknown field is dropped", inEndpoint(`"later":1,`), atEndpoint + "later", "absent"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			defer s.Delete("web")
			api(t, s, "POST /v2/pools", tc.doc).expect(t, 200, "")
			if got := lookup(t, api(t, s, "GET /v2/pools/web", "").body, tc.path); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestUnknownFieldsCanBeKeptVerbatim(t *testing.T) {
	s := start(t, Options{KeepUnknownFields: true})
	const value = `{"a":[12345678901234567890123,1.50,null],"b":0,"c":{}}`
	const field = `"later":` + value + `,`
	for path, doc := range map[string]string{
		"": inPool(field), "haproxy.": inHAProxy(field), atFrontend: inFrontend(field), atBackend: inBackend(field), atEndpoint: inEndpoint(field),
	} {
		echo := api(t, s, "POST /v2/pools", doc).body
		for _, body := range []string{echo, api(t, s, "GET /v2/pools/web", "").body} {
			if got := lookup(t, body, path+"later"); got != value {
				t.Errorf("%slater: got %s", path, got)
			}
		}
		s.Delete("web")
	}
}

func TestNullCrashesTheHandler(t *testing.T) {
	s := start(t, Options{})
	for i, doc := range []string{
		inPool(`"namespace":null,`), inPool(`"role":null,`), inPool(`"environmentVariables":null,`), inPool(`"secrets":[null],`),
		`{"name":"web","haproxy":null}`, inHAProxy(`"stats":null,`), edited(`80`, `null`), inEndpoint(`"check":null,`),
		poolJSON("", `{"protocol":"TCP","linkBackend":null}`), inPool(`"count":null,`),
	} {
		api(t, s, "POST /v2/pools", doc).expect(t, 0, "")
		_, stored := s.Pool("web")
		if want := strings.Contains(doc, "count"); stored != want || len(s.Refused()) != i+1 {
			t.Errorf("%s: stored %v with %d refused, want %v with %d", doc, stored, len(s.Refused()), want, i+1)
		}
		if s.Put([]byte(doc)) == nil {
			t.Errorf("%s: taken by hand", doc)
		}
	}
}

func TestSchemaErrors(t *testing.T) {
	s := start(t, Options{})
	elb := func(fields string) string { return inPool(`"cloudProvider":{"aws":{"elbs":[{` + fields + `}]}},`) }
	const nlb = `"name":"n","type":"NLB","listeners":[{"port":80,"linkFrontend":"f"}]`
	for _, tc := range []struct {
		name, doc    string
		status, code int
	}{
		{"broken JSON", `{"name":`, 400, 400},
		{"an array for a pool", `[]`, 400, 400},
		{"a string for a number", inPool(`"mem":"1",`), 400, 400},
		{"a fraction for an integer", inPool(`"mem":1.5,`), 400, 400},
		{"more than 32 bits", inPool(`"mem":4294967296,`), 400, 400},
		{"no body", "", 422, codeRequired},
		{"an unknown protocol", edited(`"HTTP"`, `"http"`), 422, codeEnum},
		{"an unknown endpoint type", edited(`CONTAINER_IP`, `POD_IP`), 422, codeEnum},
		{"a slash in a frontend's name", inFrontend(`"name":"a/b",`), 422, codePattern},
		{"a short health check", inPool(`"poolHealthcheckTimeout":1,`), 422, codeMinimum},
		{"a load balancer without listeners", elb(`"name":"n","type":"NLB"`), 422, codeRequired},
		{"no load balancers", inPool(`"cloudProvider":{"aws":{"elbs":[]}},`), 422, codeMinItems},
		{"no tags", elb(nlb + `,"tags":[]`), 422, codeMinItems},
		{"31 tags", elb(nlb + `,"tags":[{}` + strings.Repeat(",{}", 30) + `]`), 422, codeMaxItems},
	} {
		t.Run(tc.name, func(t *testing.T) {
			api(t, s, "POST /v2/pools", tc.doc).expect(t, tc.status, fmt.Sprintf(`"code":%d`, tc.code))
		})
	}
}

// EDGESYNC_TEST_POOLS names a folder of pool documents, such as the examples
// in Edge-LB's manual.
func TestSamplePoolsAreStoredAndLoaded(t *testing.T) {
	dir := os.Getenv("EDGESYNC_TEST_POOLS")
	if dir == "" {
		dir = "../../../e2e/testdata/pools"
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no pools in %s (%v)", dir, err)
	}
	bundle := certificate(t, "sample.test")
	r := newRig(t, Options{Secrets: func(string, string) ([]byte, error) { return bundle, nil }})
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			doc, err := os.ReadFile(file)
			must(t, err)
			name := strings.Trim(lookup(t, string(doc), "name"), `"`)
			defer r.Delete(name)
			api(t, r.Server, "POST /v2/pools", string(doc)).expect(t, 200, name)
			first, _ := r.Pool(name)
			api(t, r.Server, "PUT /v2/pools/"+name, string(first)).expect(t, 200, name)
			if second, _ := r.Pool(name); string(first) != string(second) || r.Relaunches(name) != 0 {
				t.Errorf("writing back %s gave %s", first, second)
			}
			settle(t, r.Server)
			must(t, r.ConfigError(name))
		})
	}
}
