package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
)

func TestNamedPortIsProbedByNumberAndKeepsTLSWhileItsPodIsDown(t *testing.T) {
	state := projector.New()
	apply := func(e events.Event) error {
		e.Seq = state.Seq() + 1
		state.Apply(&e)
		return nil
	}
	for _, e := range []events.Event{
		{Type: events.SettingsChanged, Settings: &events.Settings{Cluster: "c", ProbeBackends: true}},
		{Type: events.ObjectAdded, Object: &events.Object{
			Ref:     events.Ref{Kind: events.KindService, Namespace: "shop", Name: "app"},
			Service: &events.Service{Type: "NodePort", Ports: []events.ServicePort{{Name: "http", Protocol: "TCP", Port: 8443, NodePort: 30001}}},
		}},
		{Type: events.ObjectAdded, Object: &events.Object{
			Ref:     events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: "web"},
			Ingress: &events.Ingress{Default: &events.Backend{Service: "app", Port: events.PortRef{Name: "http"}}},
		}},
	} {
		_ = apply(e)
	}
	server := serve(t, &tls.Config{})
	for _, up := range []bool{true, false} {
		newProber(parts{Targets: state.ProbeTargets, Record: apply, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !up || address != "app.shop:8443" {
				return nil, errors.New("connection refused")
			}
			return new(net.Dialer).DialContext(ctx, network, server)
		}}).round(t.Context(), true, nil)

		backends := state.Desired(state.Pools()[0]).Owners[0].Backends
		if !slices.ContainsFunc(backends, func(b model.Backend) bool { return b.NodePort == 30001 && b.TLS == model.TLSProbed }) {
			t.Errorf("with the pod up = %v, the backends are %+v", up, backends)
		}
	}
}
