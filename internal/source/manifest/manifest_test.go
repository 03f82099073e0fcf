package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/keypair"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
	"github.com/edgesync/edgesync/internal/source/kube"
)

var shopObjects = []events.Object{{
	Ref: events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: "web"},
	Annotations: map[string]string{
		"kubernetes.io/ingress.class":    "edgelb",
		"kubernetes.dcos.io/dklb-paused": "false",
		"kubernetes.dcos.io/dklb-config": "name: public\nsize: 2\n",
	},
	Ingress: &events.Ingress{Rules: []events.Rule{{Host: "shop.example", Paths: []events.Path{
		{Path: "/cart", Type: events.Prefix, Backend: events.Backend{Service: "cart", Port: events.PortRef{Number: 80}}},
	}}}},
}, {
	Ref:     events.Ref{Kind: events.KindService, Namespace: "shop", Name: "cart"},
	Service: &events.Service{Type: "NodePort", Ports: []events.ServicePort{{Protocol: "TCP", Port: 80, NodePort: 30080}}},
}}

func shop(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func edit(t *testing.T, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("the manifest has no %q", old)
	}
	return strings.Replace(text, old, with, 1)
}

func asJSON(t *testing.T, document string) string {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEveryWayOfWritingGivesTheSameObjects(t *testing.T) {
	text := shop(t)
	ingressYAML, serviceYAML, _ := strings.Cut(text, "---\n")
	ingress, service := asJSON(t, ingressYAML), asJSON(t, serviceYAML)
	utf16 := "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(text, "\n", "\r\n"), ""), "\x00") + "\x00"
	beta := edit(t, text, "service:\n                name: cart\n                port:\n                  number: 80", "{serviceName: cart, servicePort: 80}")
	for name, variant := range map[string]string{
		"plain":               text,
		"UTF-16 with CRLF":    utf16,
		"byte-order mark":     "\uFEFF" + text,
		"empty documents":     "---\n# nothing\n---\n" + text + "---\n...\n---\nnull\n",
		"networking v1beta1":  edit(t, beta, "networking.k8s.io/v1", "networking.k8s.io/v1beta1"),
		"extensions v1beta1":  edit(t, beta, "networking.k8s.io/v1", "extensions/v1beta1"),
		"stream.json":         ingress + "\n" + service,
		"JSON array":          "[" + ingress + ",\t" + service + "]",
		"escapes.json":        strings.ReplaceAll(ingress, "/", `\/`) + service,
		"JSON documents":      ingress + "\n---\n" + service,
		"List":                `{"apiVersion": "v1", "kind": "List", "items": [` + ingress + "," + service + "]}",
		"empty List":          text + "---\n{apiVersion: v1, kind: List, items: []}",
		"typed list.json":     ingress + `{"apiVersion": "v1", "kind": "ServiceList", "items": [` + edit(t, service, `"apiVersion":"v1","kind":"Service",`, "") + "]}",
		"anchors and merges":  edit(t, edit(t, text, "  name: web\n", "  <<: {name: web, namespace: overridden}\n  labels: {a: &class edgelb}\n"), "class: edgelb", "class: *class"),
		"another release's":   edit(t, text, "  type: NodePort", "  type: NodePort\n  ipFamily: IPv4") + "status: {future: true}\n",
		"kubectl's null time": edit(t, text, "  name: cart\n  namespace", "  creationTimestamp: null\n  name: cart\n  namespace"),
		"other kinds": text + "---\n{apiVersion: apps/v1, kind: Deployment, spec: {any: thing}}\n---\n{apiVersion: v1, kind: ConfigMap}\n" +
			"---\n{apiVersion: serving.knative.dev/v1, kind: Service}\n---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}\n" +
			"---\n{apiVersion: example.com/v1, kind: AllowList}\n---\n{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway}\n",
	} {
		file := "-"
		if strings.HasSuffix(name, ".json") {
			file = name
		}
		got, err := ReadFrom(file, strings.NewReader(variant))
		if diff := cmp.Diff(shopObjects, got, cmpopts.IgnoreFields(events.Object{}, "File")); err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestDefaultsAreTheAPIServers(t *testing.T) {
	got, err := ReadFrom("a.yaml", strings.NewReader(`
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge, namespace: ignored, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
spec: {controller: edgesync.dcos.io/controller}`))
	want := []events.Object{{
		Ref: events.Ref{Kind: events.KindService, Namespace: "default", Name: "a"}, File: "a.yaml",
		Service: &events.Service{Type: "ClusterIP", Ports: []events.ServicePort{{Protocol: "TCP", Port: 80}}},
	}, {
		Ref: events.Ref{Kind: events.KindIngressClass, Name: "edge"}, File: "a.yaml",
		Class: &events.IngressClass{Controller: events.Controller, Default: true},
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v (-want +got):\n%s", err, diff)
	}
}

func TestMistakesAreRefusedByLine(t *testing.T) {
	const another = "nodePort: 30080\n---\n{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: shop}, spec: {type: NodePort, ports: [{port: 1, nodePort: %d}]}}"
	for _, c := range []struct {
		old, with string
		line      int
		want      string
	}{
		{"kind: Ingress", "kind: ingress", 1, `no kind "ingress"`},
		{"kind: Ingress", "kind: Ingres", 1, `no kind "Ingres"`},
		{"kind: Ingress", "Kind: Ingress", 1, "has no kind"},
		{"networking.k8s.io/v1", "networking.k8.io/v1", 1, "check the spelling"},
		{"networking.k8s.io/v1", "v1", 1, "check the spelling"},
		{"apiVersion: v1\n", "", 25, "has no apiVersion"},
		{"networking.k8s.io/v1", "extensions/v1beta1", 20, `no field "spec.rules[0].http.paths[0].backend.service"`},
		{"  annotations:", "  anotations:", 6, `no field "metadata.anotations"`},
		{"- host:", "- hots:", 14, `no field "spec.rules[0].hots"`},
		{"nodePort:", "nodeport:", 34, `no field "spec.ports[0].nodeport"`},
		{"---\n", "", 24, `"apiVersion" is already set on line 1`},
		{"  namespace: shop", "\tnamespace: shop", 4, "indent with spaces"},
		{"apiVersion", "```yaml\napiVersion", 0, "not valid YAML"},
		{"apiVersion: ", "apiVersion:\u00a0", 2, "not valid YAML"},
		{"name: web", "name: \x1b[32mweb", 0, "control character"},
		{"shop.example", "*shop", 0, "quote a value that starts with *"},
		{"name: web", "name: {{ .Name }}", 4, "render it first"},
		{`"false"`, "false", 8, "must be text"},
		{`"false"`, "no", 8, "must be text"},
		{"number: 80", `number: "80"`, 23, "must be a whole number"},
		{"port: 80\n", "port: 80.5\n", 33, "must be a whole number"},
		{"port: 80\n", "port: 80\n      targetPort: true\n", 34, `targetPort" must be`},
		{"    - port: 80\n      nodePort", "      port: 80\n      nodePort", 32, "must be a list"},
		{"name: web", "name: Web", 4, `metadata.name cannot be "Web"`},
		{"  name: web\n", "", 3, "metadata.name is missing"},
		{"namespace: shop", "namespace: a.b", 5, "metadata.namespace cannot be"},
		{"kubernetes.io/ingress.class:", "kubernetes.io/ingress class:", 6, "cannot have the key"},
		{"shop.example", "shop.example:80", 14, "host cannot be"},
		{"shop.example", "a.*.example", 14, "host cannot be"},
		{"shop.example", "10.0.0.1", 14, "is an IP address"},
		{"path: /cart", "path: cart", 17, "must start with /"},
		{"path: /cart", "path: /a//b", 17, `cannot hold "//"`},
		{"pathType: Prefix", "pathType: prefix", 18, `cannot be "prefix"`},
		{"            pathType: Prefix\n", "", 17, "pathType is missing"},
		{"number: 80", "number: 0", 23, "from 1 to 65535"},
		{"number: 80", `name: "80"`, 23, "a number without quotes"},
		{"number: 80", "{number: 80, name: http}", 23, "beside a name"},
		{"  rules:", "  tls: [{secretName: other/tls}]\n  rules:", 13, "secretName cannot be"},
		{"type: NodePort", "type: Loadbalancer", 31, `cannot be "Loadbalancer"`},
		{"  type: NodePort\n", "", 33, "needs the type NodePort"},
		{"nodePort: 30080", "protocol: tcp", 34, `cannot be "tcp"`},
		{"nodePort: 30080", "name: a\n    - port: 81", 35, "name is missing"},
		{"nodePort: 30080", "name: a\n    - {name: b, port: 80}", 35, "same as in an earlier port"},
		{"nodePort: 30080", fmt.Sprintf(another, "cart", 30081), 36, "already defined in a.yaml:25"},
		{"nodePort: 30080", fmt.Sprintf(another, "other", 30080), 36, "node port 30080 belongs to Service/shop/cart"},
	} {
		_, err := ReadFrom("a.yaml", strings.NewReader(edit(t, shop(t), c.old, c.with)))
		if err == nil || !strings.HasPrefix(err.Error(), (&Error{File: "a.yaml", Line: c.line}).Error()) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v; want line %d and %q", c.with, err, c.line, c.want)
		}
	}
}

func TestJSONFaultsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"// generated\n{}": "a.json:1: not valid JSON",
		"{\n\"kind\": \"Service\",\n\"apiVersion\": \"v1\",\n\"sepc\": {}}": `a.json:4: Service in v1 has no field "sepc"`,
		"{\n\"kind\": \"Service\",\n\"apiVersion\": v1}":                    "a.json:3: not valid JSON",
		"{\n\"kind\": \"Service\",\n\"apiVer":                               "a.json:3: not valid JSON: it ends too soon",
	} {
		if _, err := ReadFrom("a.json", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	const head = "apiVersion: v1\nkind: Service\n"
	doubling := func(first, next string) string {
		text := "a0: &a0 " + first + "\n"
		for i := range 60 {
			text += fmt.Sprintf("a%d: &a%[1]d "+next+"\n", i+1, i)
		}
		return text
	}
	for name, c := range map[string]struct{ text, want string }{
		"aliases":            {head + doubling("[x]", "[*a%[2]d, *a%[2]d]"), "aliases expand"},
		"merges":             {doubling("{x: y}", "{<<: [*a%[2]d, *a%[2]d]}") + "<<: *a60\n", "aliases expand"},
		"items":              {doubling("[]", "[*a%[2]d, *a%[2]d]") + "apiVersion: v1\nkind: List\nitems: *a60\n", "aliases expand"},
		"an alias in itself": {head + "spec: &a [*a]\n", "nested more than"},
		"nesting":            {strings.Repeat("[", 5000), "nested too deeply"},
		"size":               {strings.Repeat("#", MaxSize+1), "larger than the limit"},
	} {
		file := "a.yaml"
		if name == "nesting" {
			file = "a.json"
		}
		if _, err := ReadFrom(file, strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestKeyPairComesFromDataOrStringData(t *testing.T) {
	crt, key := keypairtest.New(t, "shop.example")
	data, err := yaml.Marshal(map[string][]byte{"tls.crt": []byte(crt), "tls.key": []byte("overridden")})
	if err != nil {
		t.Fatal(err)
	}
	file := File{Name: "tls.yaml", Path: filepath.Join(t.TempDir(), "tls.yaml")}
	write(t, file.Path, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: %s, stringData: {tls.key: %q}}", asJSON(t, string(data)), key))
	got, err := Read(file.Path)
	if err != nil {
		t.Fatal(err)
	}
	ref, digest := got[0].Ref, keypair.Digest([]byte(crt+key))
	if got[0].Secret.Digest != digest {
		t.Errorf("got %+v, want digest %s", got[0].Secret, digest)
	}
	if bundle, err := file.KeyPair(ref, digest); err != nil || string(bundle) != crt+key {
		t.Errorf("got %d bytes, %v", len(bundle), err)
	}
	write(t, file.Path, "# gone")
	if _, err := file.KeyPair(ref, digest); !errors.Is(err, kube.ErrPairChanged) {
		t.Errorf("after its removal: got %v", err)
	}
}

func TestErrorsNeverQuoteASecret(t *testing.T) {
	for body, want := range map[string]string{
		"data:\n  a: YQ==\n  b: hunter2!":                             `a.yaml:6: Secret: "data.b" is not base64`,
		"data: hunter2":                                               "must be a mapping",
		"stringData: {a: 7777777}":                                    "must be text",
		"stringData: {a: *hunter2}":                                   "an alias has no anchor",
		"stringData: {a: \"hunter2}":                                  "not valid YAML",
		"type: kubernetes.io/tls\nstringData: {tls.key: \"hunter2\"}": "has no tls.crt",
	} {
		_, err := ReadFrom("a.yaml", strings.NewReader("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"+body))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "7777777") {
			t.Errorf("%q: got %v, want %q and no content", body, err, want)
		}
	}
}

func FuzzReadFrom(f *testing.F) {
	f.Add(shop(f))
	f.Add(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"a": "YQ=="}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := ReadFrom("a.yaml", strings.NewReader(text))
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Fatalf("the error names no file: %v", err)
		}
		for _, object := range objects {
			if err := (&events.Event{Type: events.ObjectAdded, Object: &object}).Validate(); err != nil || object.Name == "" {
				t.Fatalf("accepted %+v: %v", object, err)
			}
		}
	})
}
