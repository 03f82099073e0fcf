package preview

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestPlanNamesGuardsThatStartToAct(t *testing.T) {
	dropLines := func(p *edgelbclient.Pool) {
		for i := range p.HAProxy.Frontends {
			p.HAProxy.Frontends[i].MiscStrs = slices.DeleteFunc(p.HAProxy.Frontends[i].MiscStrs, model.HasOwner)
		}
		for i := range p.HAProxy.Backends {
			p.HAProxy.Backends[i].MiscStrs = nil
		}
	}
	ingress := func(name string, tls []events.TLS) scene.Object {
		o := scene.Ingress(name, name+".test / a").Annotate("kubernetes.io/ingress.class", "edgelb")
		o.Ingress.TLS = tls
		return o
	}
	overHTTPS := []events.TLS{{}}
	for _, tt := range []struct {
		name string
		tls  []events.TLS
		edit func(*edgelbclient.Pool)
		want []Guard
	}{
		{"HTTP without guards", nil, dropLines, []Guard{ForwardedProtoGuard}},
		{"HTTPS without guards", overHTTPS, dropLines, []Guard{SNIGuard, ForwardedProtoGuard}},
		{"HTTPS with guards", overHTTPS, func(*edgelbclient.Pool) {}, nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := scene.New(t)
			s.Put(`{"name":"web","secrets":[{"secret":"site","file":"site"}],"haproxy":{
				"frontends":[{"name":"own","bindPort":443,"protocol":"HTTPS","certificates":["$SECRETS/site"]}]}}`)
			service := scene.NodePort("a", 30001)
			shop := ingress("shop", tt.tls)
			blog := ingress("blog", tt.tls)
			s.Apply(service, shop)
			s.Sync()
			s.Edit(tt.edit)

			result := planOf(t, s, Input{Objects: []events.Object{service.Object, shop.Object, blog.Object}})
			if got := result.Pools[0].Guards; !slices.Equal(got, tt.want) {
				t.Errorf("the new guards are %q, want %q", got, tt.want)
			}
			var text strings.Builder
			if err := result.Write(&text); err != nil {
				t.Fatal(err)
			}
			for guard, effect := range guardEffects {
				if strings.Contains(text.String(), "~ In pool web, "+effect) != slices.Contains(tt.want, guard) {
					t.Errorf("the plan is wrong about %s:\n%s", guard, &text)
				}
			}
		})
	}
}
