package annotation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

const (
	fullCloud = `{"aws":{"elbs":[{"accessLogS3Location":"logs/a&b","arn":"arn:lb","deletionProtection":true,` +
		`"elasticIPs":["192.0.2.1"],"internal":false,"listeners":[{"linkFrontend":"k8s:shop:web:80","port":443,` +
		`"protocol":"TLS","tls":{"certificates":["arn:cert"],"policy":"strict"}}],"name":"web",` +
		`"subnets":["subnet-1"],"tags":[{"key":"cost","value":"007"}],"type":"NLB"}]}}`
	leastCloud = `{"aws":{"elbs":[{"listeners":[{"linkFrontend":"web","port":80}],"name":"web","type":"NLB"}]}}`
)

func clouded(text string) *events.Object {
	return service(fmt.Sprintf("cloudProviderConfiguration: %q", text))
}

func TestCloud(t *testing.T) {
	want := func(role, cloud string) Config {
		return Config{Spec: model.PoolSpec{Role: role, Network: new(""), Cloud: cloud}}
	}
	run(t, []parseCase{
		{name: "every field is kept", obj: clouded(fullCloud), want: want("", fullCloud)},
		{name: "an Ingress can have one", obj: ingress("cloudProviderConfiguration: " + leastCloud), want: want("", leastCloud)},
		{
			name: "nulls, empty lists and what the server drops are left out",
			obj: clouded("{\n\t\"aws\": {\"elbs\": [{\"type\": \"NLB\", \"name\": \"web\", \"tags\": [], \"subnets\": null, \"arn\": \"\",\n" +
				"\t\"internal\": null, \"deletionProtection\": false, \"listeners\": [{\"port\": 80, \"linkFrontend\": \"web\", \"tls\": {}}]}]}\n}\n"),
			want: want("", leastCloud),
		},
		{
			name: "YAML structure in any letter case",
			obj:  service("cloudProviderConfiguration:\n  AWS:\n    elbs:\n    - name: web\n      type: nlb\n      listeners:\n      - {port: '80', linkfrontend: web}"),
			want: want("", leastCloud),
		},
		{name: "a private role gets the host's network", obj: service("role: '*'\nnetwork: ''\ncloudProviderConfiguration: " + leastCloud), want: want("*", leastCloud)},
		{name: "a stated network gives way", obj: service("network: dcos\ncloudProviderConfiguration: " + leastCloud), want: want("", leastCloud), warning: `"dcos" is ignored`},
		{name: "an empty object is absent", obj: clouded("{}")},
		{name: "no load balancer is still a cloud pool", obj: clouded(`{"aws": {"elbs": []}}`), want: want("", `{"aws":{}}`), warning: "lists no load balancer"},
		{
			name: "a fault in a string has both lines",
			obj:  service("name: cloud-a\ncloudProviderConfiguration: |\n  {\n    \"aws\": {\n      \"elb\": []}}"),
			want: Config{Pool: "cloud-a"},
			err:  `line 2: cloudProviderConfiguration: line 3: aws: unknown key "elb"; Edge-LB would ignore it and make no load balancer; write "elbs"`,
		},
	})
}

func TestCloudFaults(t *testing.T) {
	var cases []parseCase
	for _, c := range []struct{ old, new, err string }{
		{`"aws"`, `"gcp"`, `unknown key "gcp"`},
		{`{"aws"`, `{"cloudProvider":{},"aws"`, "give only what is inside it"},
		{`]}}`, `]}`, "not valid YAML"},
		{`"name":"web",`, ``, "aws.elbs[0].name: is required"},
		{`,"type":"NLB"`, ``, "aws.elbs[0].type: is required"},
		{`"NLB"`, `"ALB"`, "write NLB"},
		{`"subnets"`, `"subnet"`, `did you mean "subnets"?`},
		{`"subnet-1"`, `null`, "subnets[0]: is empty"},
		{`["subnet-1"]`, `"subnet-1"`, "write a list"},
		{`"internal":false`, `"internal":"maybe"`, "write true or false"},
		{`"internal":false`, `"port":80`, "it belongs in an entry of listeners"},
		{`"port":443`, `"port":0`, "is not from 1 to 65535"},
		{`"port":443,`, ``, "listeners[0].port: is required"},
		{`"linkFrontend":"k8s:shop:web:80",`, ``, "linkFrontend: is required"},
		{`k8s:shop`, `dev/k8s:shop`, "a dot for each /"},
		{`"TLS"`, `"UDP"`, "write TCP or TLS"},
		{`{"certificates":["arn:cert"],"policy":"strict"}`, `null`, "tls: is required"},
		{`,"policy":"strict"`, ``, "tls.policy: is required"},
		{`["arn:cert"]`, `[]`, "tls.certificates: is required"},
		{`"arn:cert"`, strings.Repeat(`"a",`, 25) + `"a"`, "keep at most 25"},
		{`"listeners":[`, `"listeners":[{"port":443,"linkFrontend":"b"},`, "another listener has port 443"},
		{`"elbs":[`, `"elbs":[{"name":"web","type":"NLB","listeners":[{"port":1,"linkFrontend":"b"}]},`, `named "web" too`},
		{`"elbs":[`, `"elbs":[{"name":"b","type":"NLB","listeners":[]},`, "listeners: is required"},
		{`"elbs":[`, `"elbs":[null,`, "elbs[0].name: is required"},
		{`"key":"cost",`, ``, "tags[0].key: is required"},
		{`"cost"`, `"` + strings.Repeat("k", 128) + `"`, "is too long"},
		{`"tags":[`, `"tags":[{"key":"cost"},`, `another tag has the key "cost"`},
		{`"tags":[`, `"tags":[` + strings.Repeat(`{"key":"a"},`, 30), "keep at most 30"},
	} {
		if !strings.Contains(fullCloud, c.old) {
			t.Fatalf("the sample lacks %s", c.old)
		}
		text := strings.Replace(fullCloud, c.old, c.new, 1)
		pc := parseCase{name: c.err, obj: clouded(text), err: c.err}
		if c.new == `"UDP"` {
			pc.warning = "has no effect on a TCP listener"
		}
		cases = append(cases, pc)
	}
	run(t, cases)
}
