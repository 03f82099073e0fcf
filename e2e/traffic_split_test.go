package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// splitScene is an Ingress and a LoadBalancer Service that split alike.
type splitScene struct {
	*env
	main, next, last service
}

func newSplitScene(t *testing.T) splitScene {
	t.Parallel()
	s := splitScene{newEnv(t, setup{nodes: 2}), service{name: "main", pool: trafficPool, port: 7000}, service{name: "next", port: 7000}, service{name: "last", port: 7000}}
	s.apply(s.next, s.last)
	s.run()
	return s
}

var splitURLs = []string{"http://shop.test/", "tcp://:7000"}

// weigh takes the percentages of main, next and perhaps last, and returns them
// by label.
func (s splitScene) weigh(percents ...int) map[string]int {
	s.t.Helper()
	var shares, notes []string
	want := map[string]int{}
	for i, to := range []service{s.main, s.next, s.last}[:len(percents)] {
		shares, want[to.label()] = append(shares, fmt.Sprintf("%s: %d", to.name, percents[i])), percents[i]
		notes = append(notes, to.name)
	}
	s.main.annotations = policy("split", "main: {"+strings.Join(shares, ", ")+"}")
	shop := site("shop", trafficPool, s.main)
	shop.annotations = maps.Clone(s.main.annotations)
	shop.annotations["edgesync.dcos.io/sticky-cookie"] = "route"
	s.apply(s.main, shop)
	s.eventually("both splits to be written", func(ctx context.Context) error {
		doc, _ := s.EdgeLB.Pool(trafficPool)
		for i, name := range notes {
			if strings.Count(string(doc), fmt.Sprintf("share=%d%% service=%s", percents[i], name)) != len(splitURLs) {
				return fmt.Errorf("the pool is %s", doc)
			}
		}
		return s.EdgeLB.Settle(ctx)
	})
	return want
}

func TestSplitsLandOnTheirSharesWithoutARelaunch(t *testing.T) {
	s := newSplitScene(t)
	relaunches := -1
	for _, percents := range [][]int{{80, 20}, {0, 100}, {100, 0}, {0, 0}, {50, 30, 20}} {
		want := s.weigh(percents...)
		if relaunches < 0 {
			relaunches = s.EdgeLB.Relaunches(trafficPool)
		}
		for i, url := range splitURLs {
			if percents[0]+percents[1] == 0 {
				want = map[string]int{[]string{"503", turnedAway}[i]: 100}
			}
			s.checkShares(fmt.Sprint(percents, " ", url), s.tally(200, url, world.Answer.String), 3, want)
		}
	}
	if text := s.explain("http://shop.test/"); !containsAll(text, "shop/main (50%) and Service/shop/last (20%) and Service/shop/next (30%)", "sticky by cookie route-main-7000") {
		t.Errorf("why says:\n%s", text)
	}

	s.remove(s.last)
	s.waitTold(s.main.ref(), "InvalidBackendService", `"last"`, "goes to the rest")
	s.waitIdle()
	s.checkShares("without the last", s.tally(200, splitURLs[1], world.Answer.String), 3, map[string]int{s.main.label(): 62, s.next.label(): 38})
	s.checkRelaunches(trafficPool, relaunches)
}

func TestSteppingWeightsUnderLoadDropsNoRequest(t *testing.T) {
	s := newSplitScene(t)
	s.weigh(100, 0)
	relaunches := s.EdgeLB.Relaunches(trafficPool)

	var clients sync.WaitGroup
	var sent, dropped atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for i := range 4 {
		clients.Go(func() {
			for ctx.Err() == nil {
				got := s.askFrom("", splitURLs[i%2])
				sent.Add(1)
				if got.ServedBy != s.main.label() && got.ServedBy != s.next.label() && dropped.Add(1) < 5 {
					t.Errorf("%s: %s (%s)", splitURLs[i%2], got, got.Body)
				}
			}
		})
	}
	for _, percent := range []int{100, 0, 5, 25, 50, 100} {
		s.weigh(100-percent, percent)
		goal := sent.Load() + 100
		s.eventually("more requests", func(context.Context) error {
			if n := sent.Load(); n < goal {
				return fmt.Errorf("%d were sent", n)
			}
			return nil
		})
	}
	stop()
	clients.Wait()
	t.Logf("%d of %d requests dropped", dropped.Load(), sent.Load())
	s.checkRelaunches(trafficPool, relaunches)
}

func TestSharesHoldUnderConcurrentRequests(t *testing.T) {
	s := newSplitScene(t)
	want := s.weigh(80, 20)
	var clients sync.WaitGroup
	var each [8]map[string]int
	for i := range each {
		clients.Go(func() { each[i] = s.tally(50, splitURLs[0], world.Answer.String) })
	}
	clients.Wait()
	counts := map[string]int{}
	for _, some := range each {
		for label, n := range some {
			counts[label] += n
		}
	}
	s.checkShares("8 clients at once", counts, 3, want)
}

func TestACookieKeepsItsVersionUntilThatGetsNoTraffic(t *testing.T) {
	s := newSplitScene(t)
	s.weigh(0, 100)
	cookie, _, _ := strings.Cut(s.askFrom("", splitURLs[0]).Header.Get("Set-Cookie"), ";")
	_, value, _ := strings.Cut(cookie, "=")
	if text, _ := base64.StdEncoding.DecodeString(value); value == "" || strings.Contains(string(text), "127.") {
		t.Errorf("the cookie %q is missing, or shows a node's address", cookie)
	}
	s.weigh(90, 10)
	s.checkShares("with "+cookie, s.tally(40, splitURLs[0], world.Answer.String, "Cookie: "+cookie), 0, map[string]int{s.next.label(): 100})
	s.weigh(100, 0)
	s.checkShares("after a rollback", s.tally(40, splitURLs[0], world.Answer.String, "Cookie: "+cookie), 0, map[string]int{s.main.label(): 100})
}

func TestAffinityKeepsEachClientAndAGrowingCanaryKeepsItsOwn(t *testing.T) {
	s := newSplitScene(t)
	s.main.edit = func(obj *corev1.Service) { obj.Spec.SessionAffinity = corev1.ServiceAffinityClientIP }
	onCanary := map[string]bool{}
	for _, percent := range []int{25, 50} {
		want, counts := s.weigh(100-percent, percent), map[string]int{}
		for i := range 200 {
			client := fmt.Sprintf("127.9.0.%d", i+1)
			first, second := s.askFrom(client, "http://main.test:7000/"), s.askFrom(client, "http://main.test:7000/")
			if first.String() != second.String() || byNode(first) != byNode(second) || onCanary[client] && first.String() != s.next.label() {
				t.Fatalf("at %d%%, %s reaches %s, then %s; it was on the canary: %t", percent, client, first, second, onCanary[client])
			}
			onCanary[client] = first.String() == s.next.label()
			counts[first.String()]++
		}
		s.checkShares("200 clients", counts, 10, want)
	}
}
