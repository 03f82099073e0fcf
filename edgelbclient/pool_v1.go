package edgelbclient

import (
	"cmp"
	"errors"

	"github.com/tidwall/gjson"
)

// The versions of Edge-LB's API.
const (
	V1 = "V1"
	V2 = "V2"
)

// IsV1 reports whether the pool, which may be nil, is one of [Client.V1Pools].
func (p *Pool) IsV1() bool { return p != nil && p.APIVersion == V1 }

// parseV1Pools decodes the V1 pools of the reply that has both versions.
func parseV1Pools(data string) ([]*Pool, error) {
	text, err := compactJSON(data)
	if err != nil {
		return nil, err
	}
	list := gjson.Get(text, "pools")
	isList := list.IsArray() || list.Raw == "null" || text == "{}"
	if !isList {
		return nil, errors.New("the reply has no list of pools")
	}
	var pools []*Pool
	list.ForEach(func(_, container gjson.Result) bool {
		// The API's default is V1.
		if !list.IsArray() || cmp.Or(container.Get("apiVersion").Str, V1) != V1 {
			return true
		}
		var pool *Pool
		if pool, err = ParsePool(container.Get("v1").Raw); err != nil {
			return false
		}
		pool.APIVersion = V1
		pool.Name = cmp.Or(pool.Name, container.Get("name").Str)
		if pool.Name == "" {
			err = errors.New("the reply lists a pool without a name")
			return false
		}
		pools = append(pools, pool)
		return true
	})
	if err != nil {
		return nil, err
	}
	return pools, nil
}
