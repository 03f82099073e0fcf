package check

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/traffic"
)

// A breach's example must break the check in HAProxy, and where a check holds no
// request may.
func TestVerdictsAgreeWithHAProxy(t *testing.T) {
	t.Parallel()
	const seeds, requests = 8, 40
	isForwarded := func(answer string) bool { return strings.HasPrefix(answer, "300") && len(answer) == 5 }
	conditions := map[string]func(client netip.Addr, url, answer string) bool{
		"unreachable: true":    func(_ netip.Addr, _, answer string) bool { return isForwarded(answer) },
		"goesTo: Service/ns/a": func(_ netip.Addr, _, answer string) bool { return isForwarded(answer) && answer != "30001" },
		"onlyFrom: 127.0.0.8": func(client netip.Addr, _, answer string) bool {
			return isForwarded(answer) && client != traffic.Clients[1]
		},
		"httpsOnly: true": func(_ netip.Addr, url, answer string) bool {
			return isForwarded(answer) && strings.HasPrefix(url, "http:")
		},
	}
	type exchange struct {
		client      netip.Addr
		url, answer string
	}
	proxy := traffic.Start(t)
	seen := map[Verdict]int{}
	for seed := range uint64(seeds) {
		d, s := traffic.NewDice(seed), newShop(t)
		s.Apply(d.Restricted("i"), d.Restricted("j"), d.Restricted("k"))
		s.Sync()
		isMeddled := seed%4 == 0
		if isMeddled {
			s.Edit("web", d.Meddle)
		}
		doc := proxy.Load(s.Pool("web"))
		known := map[string][]exchange{}
		send := func(url string) []exchange {
			for _, client := range traffic.Clients[len(known[url]):] {
				answer, _ := proxy.Send(client, url) // a closed connection is no answer
				known[url] = append(known[url], exchange{client, url, answer})
			}
			return known[url]
		}
		var sent []exchange
		for range requests {
			url := d.URL()
			// Only a hand edit adds other ports.
			if isMeddled || strings.HasPrefix(url, "http:") && !strings.Contains(url, ":7000") {
				sent = append(sent, send(url)...)
			}
		}

		for _, scope := range []string{"a.test", "b.test/x", "a.test/x/y"} {
			isInScope := func(e exchange) bool {
				_, rest, _ := strings.Cut(e.url, "://")
				rest, _, _ = strings.Cut(rest, "?")
				return strings.HasPrefix(rest+"/", scope+"/")
			}
			for condition, breaks := range conditions {
				isBreach := func(e exchange) bool { return breaks(e.client, e.url, e.answer) }
				r := s.check("pools: web, requests: "+scope+", "+condition, "")
				seen[r.Verdict]++
				findings := r.Checks[0].Findings
				for _, f := range findings {
					if f.Verdict == Breached && !strings.HasPrefix(f.Example, "tcp:") && !slices.ContainsFunc(send(f.Example), isBreach) {
						t.Fatalf("seed %d, %s: HAProxy does not agree that %s\n%s", seed, condition, f, doc)
					}
				}
				for _, e := range sent {
					if len(findings) == 0 && isInScope(e) && isBreach(e) {
						t.Fatalf("seed %d: %s has %s, but HAProxy gives %v\n%s", seed, scope, condition, e, doc)
					}
				}
			}
		}
	}
	if seen[Holds] < 5 || seen[Breached] < 5 {
		t.Errorf("the verdicts are too alike: %v", seen)
	}
}
