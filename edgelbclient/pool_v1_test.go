package edgelbclient

import (
	"encoding/json"
	"strings"
	"testing"
)

const bothVersions = `{"pools":[{"apiVersion":"V2","name":"new","v2":{"name":"new"}},
	{"name":"old","v1":{"haproxy":{"backends":[{"name":"b","servers":[{"task":{"value":"wiki"}}]}]}}}]}`

func TestV1PoolsAreNamedAndKeepTheirServers(t *testing.T) {
	pools, err := parseV1Pools(bothVersions)
	if err != nil || len(pools) != 1 {
		t.Fatalf("got %d pools, %v", len(pools), err)
	}
	text, _ := pools[0].MarshalJSON()
	again, err := ParsePool(string(text))
	if err != nil || again.Name != "old" || !again.IsV1() || !strings.Contains(string(text), `"wiki"`) {
		t.Errorf("the pool is %s, %v", text, err)
	}
	for _, reply := range []string{`[]`, `{"message":"hello"}`, `{"pools":[{"name":"old"}]}`, `{"pools":[{"v1":{}}]}`} {
		if _, err := parseV1Pools(reply); err == nil {
			t.Errorf("%s is taken for a list of pools", reply)
		}
	}
}

func FuzzV1Pools(f *testing.F) {
	f.Add(bothVersions)
	f.Fuzz(func(t *testing.T, reply string) {
		pools, _ := parseV1Pools(reply)
		for _, pool := range pools {
			text, err := pool.MarshalJSON()
			if err != nil || !json.Valid(text) || pool.Name == "" || !pool.IsV1() {
				t.Errorf("%s gives %s, %v", reply, text, err)
			}
		}
	})
}
