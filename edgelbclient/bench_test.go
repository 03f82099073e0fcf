package edgelbclient_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
)

// largePool has 1,000 routes, with the defaults that Edge-LB fills in.
func largePool() []byte {
	var rules, backends []string
	for i := range 1000 {
		name := fmt.Sprintf("dev.kubernetes01:default:app-%d:app-%[1]d:80", i)
		rules = append(rules, fmt.Sprintf(`{"backend":%q,"hostReg":"^(?i)app-%d[.]example[.]com[.]?(:[0-9]+)?$","pathReg":"^.*$"}`, name, i))
		backends = append(backends, fmt.Sprintf(`{"balance":"leastconn","miscStrs":[],"name":%q,"protocol":"HTTP","rewriteHttp":{"request":`+
			`{"forwardfor":true,"rewritePath":false,"setHostHeader":false,"xForwardedPort":true,"xForwardedProtoHttpsIfTls":true},`+
			`"response":{"rewriteLocation":false}},"services":[{"endpoint":{"check":{"enabled":true},"port":%d,"type":"CONTAINER_IP"},`+
			`"marathon":{},"mesos":{"frameworkName":"dev/kubernetes01","taskNamePattern":"^kube-node-.*$"}}]}`, name, 30000+i))
	}
	return fmt.Appendf(nil, `{"haproxy":{"backends":[%s],"frontends":[{"bindPort":80,"linkBackend":{"map":[%s]},"protocol":"HTTP"}]},"name":"web"}`,
		strings.Join(backends, ","), strings.Join(rules, ","))
}

func BenchmarkPool(b *testing.B) {
	document := largePool()
	var pool, same edgelbclient.Pool
	if pool.UnmarshalJSON(document) != nil || same.UnmarshalJSON(document) != nil {
		b.Fatal("the pool does not decode")
	}
	for _, c := range []struct {
		name string
		work func() bool
	}{
		{"Unmarshal", func() bool { return new(edgelbclient.Pool).UnmarshalJSON(document) == nil }},
		{"Marshal", func() bool { text, _ := pool.MarshalJSON(); return len(text) == len(document) }},
		{"Equal", func() bool { return pool.Equal(&same) }},
		{"Digest", func() bool { return pool.Digest() != [32]byte{} }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !c.work() {
					b.Fatal("wrong result")
				}
			}
		})
	}
}
