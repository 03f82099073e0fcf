package why

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
)

func TestWhyAgreesWithHAProxy(t *testing.T) {
	t.Parallel()
	const seeds, requests = 12, 50
	proxy := traffic.Start(t)
	seen := map[string]int{}
	for seed := range uint64(seeds) {
		d, s := traffic.NewDice(seed), newShop(t)
		s.Apply(d.Ingress("i"), d.Ingress("j"), d.Ingress("k"))
		s.Sync()
		s.Edit("web", d.Meddle)
		doc := proxy.Load(s.Pool("web"))

		now := s.now()
		for range requests {
			url := d.URL()
			x := s.ask(now, url, Question{Pool: "web"})
			a := x.Answers[0]
			if len(a.Doubts) > 0 {
				seen["doubted"]++
				continue
			}
			said := map[routing.Outcome]string{routing.Redirected: "307", routing.Unavailable: "503", routing.Forwarded: strconv.Itoa(a.NodePort)}[a.Outcome]
			if a.Outcome == routing.Forwarded && a.Service == (events.Ref{}) {
				said = a.Servers[0][strings.LastIndex(a.Servers[0], " ")+1:]
			}
			if got, err := proxy.Send(traffic.Clients[0], url); got != said {
				t.Fatalf("seed %d: HAProxy answers %s with %s (%v), but:\n%s\n%s", seed, url, got, err, spelt(x), doc)
			}
			seen[fmt.Sprint(a.Outcome, " ", a.Step)]++
			seen[fmt.Sprint(a.Frontend.Protocol, " ", a.Managed)]++
		}
	}
	t.Log(seen)
	for _, kind := range []string{
		"forwarded rule", "forwarded default", "unavailable rule", "unavailable ", "redirected rule", "redirected frontend-line",
		"redirected frontend-redirect", "HTTP true", "HTTP false", "HTTPS false", "TCP false", "doubted",
	} {
		if seen[kind] == 0 {
			t.Errorf("no request was of the kind %q", kind)
		}
	}
	if seen["doubted"] > seeds*requests/3 {
		t.Errorf("%d of %d answers are in doubt", seen["doubted"], seeds*requests)
	}
}
