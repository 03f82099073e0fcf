package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/text/budget"
)

const (
	// askTimeout covers one request to an instance, its whole answer included.
	askTimeout = 5 * time.Second
	// readTimeout covers a round's two requests to Edge-LB.
	readTimeout = 15 * time.Second
	// maxConfig is far above what a pool that fits into ZooKeeper renders to.
	maxConfig    = 16 << 20
	maxInstances = 256

	// These bound the requests in flight, over all pools.
	concurrentAsks  = 16
	concurrentReads = 4
	// concurrentRetries configs of any size fit the budget of replies together.
	concurrentRetries = 3
)

// crowdedOut is the failure of an instance that is not at fault.
const crowdedOut = "was not read, since other replies took all the memory that edgesync gives them; " +
	"look for an instance that answers /_haproxy_getconfig with too much"

// answer is the config that an instance runs, or why that is not known.
type answer struct {
	addr   netip.AddrPort
	config config
	// failure is in words of our own that stay the same from one time to the
	// next, since each new verdict is an event.
	failure string
}

// statsAddresses returns one address for each instance, sorted. What is not a
// plain IP and a port is left out, and so are link-local addresses, where clouds
// keep their metadata services.
func statsAddresses(m *edgelbclient.Metadata) []netip.AddrPort {
	var all []netip.AddrPort
	for _, end := range m.Stats {
		ips := end.Private
		if len(ips) == 0 {
			ips = end.Public
		}
		for _, text := range ips {
			ip, err := netip.ParseAddr(text)
			if err != nil || ip.Zone() != "" || end.Port < 1 || end.Port > 65535 {
				continue
			}
			ip = ip.Unmap()
			if ip.IsGlobalUnicast() || ip.IsLoopback() {
				all = append(all, netip.AddrPortFrom(ip, uint16(end.Port)))
			}
		}
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	all = slices.Compact(all)
	return all[:min(len(all), maxInstances)]
}

// slots bounds how many do something at a time.
type slots chan struct{}

// with calls f once a slot is free, unless ctx ends first.
func (s slots) with(ctx context.Context, f func()) {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
		f()
	case <-ctx.Done():
	}
}

// asker reads configs and stats from stats ports.
type asker struct {
	// A bare transport follows no redirect, and this one uses no proxy.
	transport http.RoundTripper
	timeout   time.Duration
	slots     slots
	retries   slots
	replies   budget.Budget
}

func newAsker() *asker {
	// A connection that is kept alive stays with the HAProxy from before a reload.
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10}
	return &asker{transport: transport, timeout: askTimeout, slots: make(slots, concurrentAsks), retries: make(slots, concurrentRetries)}
}

// askAll returns nothing of use once ctx has ended.
func (k *asker) askAll(ctx context.Context, addrs []netip.AddrPort) []answer {
	answers := make([]answer, len(addrs))
	var distinct sync.Map // so that a text is in memory once, however many run it
	var asking sync.WaitGroup
	for i, addr := range addrs {
		asking.Go(func() {
			k.slots.with(ctx, func() {
				c, failure := k.ask(ctx, addr)
				if failure == crowdedOut { // it waits in its slot, which thins the crowd
					k.retries.with(ctx, func() { c, failure = k.ask(ctx, addr) })
				}
				shared, _ := distinct.LoadOrStore(c.digest, c)
				answers[i] = answer{addr, shared.(config), failure}
			})
		})
	}
	asking.Wait()
	return answers
}

func (k *asker) get(ctx context.Context, addr netip.AddrPort, path string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr.String()+path, nil)
	if err != nil {
		return nil, err
	}
	return k.transport.RoundTrip(req)
}

func (k *asker) ask(ctx context.Context, addr netip.AddrPort) (_ config, failure string) {
	const silent = "does not answer; check that it runs and that edgesync can reach its stats port"
	ctx, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	resp, err := k.get(ctx, addr, "/_haproxy_getconfig")
	if err != nil {
		return config{}, silent
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return config{}, fmt.Sprintf("answers /_haproxy_getconfig with status %d", resp.StatusCode)
	}
	body, err := k.replies.Read(resp.Body, maxConfig)
	switch {
	case errors.Is(err, budget.ErrSpent):
		return config{}, crowdedOut
	case errors.Is(err, budget.ErrTooLarge):
		return config{}, fmt.Sprintf("answers /_haproxy_getconfig with too much; the limit is %d MiB", maxConfig>>20)
	case err != nil:
		return config{}, silent
	case isConfig(body):
		return newConfig(body), ""
	}
	return config{}, "answers /_haproxy_getconfig with something other than a HAProxy config"
}
