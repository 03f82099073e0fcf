package annotation

import (
	"strings"
	"testing"
)

func TestANearMissOfOurKeysIsRefusedWithTheRightOne(t *testing.T) {
	for slip, right := range map[string]string{
		"kubernetes.dcos.io/dklb-conifg":         ConfigKey,
		"kubernetes.dcos.io/dklb_config":         ConfigKey,
		"kubernetes.dcos.io/config":              ConfigKey,
		"kubernetes.io/dklb-config":              ConfigKey,
		"dklb-config":                            ConfigKey,
		"kubernetes.dcos.io/dklb-pause":          PausedKey,
		"kubernetes.dcos.io/pool":                PoolKey,
		"kubernetes.dcos.io/allow-source-ranges": SourceRangesKey,
		"edgesync.io/allow-source-ranges":        SourceRangesKey,
		"edgesnyc.dcos.io/split":                 SplitKey,
		"edgesync/paths":                         PathsKey,
		Prefix + "ignore-annotation":             IgnoreKey,
	} {
		cfg := wantError(t, plainSite(slip+"=x"), slip, `the nearest known one is "`+right+`"`)
		if cfg.Restricted != (right == SourceRangesKey) {
			t.Errorf("with %s, restricted is %t", slip, cfg.Restricted)
		}
	}
}

func TestKeysFromBeforeDklb1AreRefusedWithWhatToWrite(t *testing.T) {
	const old = "kubernetes.dcos.io/edgelb-pool-"
	for _, tt := range []struct {
		ingress     bool
		pairs, want string
	}{
		{false, "name=caches portmap.80=7001", "{name: caches, frontends: [{servicePort: 80, port: 7001}]}"},
		{true, "port=8080 creation-strategy=Never", "{strategies: {creation: Never}, frontends: {http: {port: 8080}}}"},
		{true, "role=* network=dcos cpus=500m mem=1Gi size=2", `{role: "*", network: dcos, cpus: 0.5, memory: 1024, size: 2}`},
	} {
		kind := service
		if tt.ingress {
			kind = ingress
		}
		obj := kind("")
		for pair := range strings.FieldsSeq(tt.pairs) {
			annotated(obj, old+pair)
		}
		wantError(t, obj, "before dklb 1.0", ConfigKey+": '"+tt.want+"'")
		if _, err := Parse(kind(tt.want)); err != nil {
			t.Errorf("the fix %s is refused: %v", tt.want, err)
		}
	}
	wantError(t, balancer(old+"translation-paused=true"), PausedKey+`: "true"`)
	wantError(t, balancer("kubernetes.dcos.io/cloud-loadbalancer-configmap=nlb"), "cloudProviderConfiguration")
}

// dklb serves such an object by its dklb-config, so a takeover must not freeze it.
func TestBesideDklbConfigOldKeysAndItsSlipsOnlyWarn(t *testing.T) {
	beside := func(key string) parseCase {
		return parseCase{name: key, obj: with(service("name: web"), key, "other"), want: Config{Pool: "web"}, warning: key}
	}
	run(t, []parseCase{beside("kubernetes.dcos.io/edgelb-pool-name"), beside("kubernetes.dcos.io/dklb-conifg")})
}
