package poolbench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

const (
	zooKeeperLimit = 1<<20 - 1
	connections    = 16
	loadTime       = time.Second
)

// downstream measures what a large pool costs Edge-LB and HAProxy.
func downstream(ctx context.Context, o bench.Options) ([]bench.Row, error) {
	const n, leastFit, leastRate = 1000, 1500, 0.35
	s, err := newSite(o, nil, true, false)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	apps := appsOn(1, 0, n)
	// Rules are in the order of their hosts.
	first := apps[0]
	last := apps[n-1]
	if err := s.writeManifests(apps); err != nil {
		return nil, err
	}
	if _, err := s.clock(ctx, apps, anyPath, s.start); err != nil {
		return nil, err
	}
	if err := errors.Join(s.daemon.Stop(ctx), s.EdgeLB.Settle(ctx), s.EdgeLB.ConfigError(first.pool)); err != nil {
		return nil, err
	}

	var loads []time.Duration
	var firsts, lasts []float64
	for range o.Runs {
		load, errLoad := s.loadConfig(ctx, first.pool)
		toFirst, errFirst := s.requestRate(ctx, first)
		toLast, errLast := s.requestRate(ctx, last)
		if err := errors.Join(errLoad, errFirst, errLast); err != nil {
			return nil, err
		}
		loads = append(loads, load)
		firsts = append(firsts, toFirst)
		lasts = append(lasts, toLast)
	}
	document, _ := s.EdgeLB.Pool(first.pool)
	work := fmt.Sprintf("A pool of %s rules: ", bench.Count(n))
	rate := func(samples []float64) string { return bench.Count(int(bench.Median(samples))) + " a second" }
	fit := zooKeeperLimit * n / len(document)
	ratio := bench.Median(lasts) / bench.Median(firsts)
	return []bench.Row{
		{Work: "Ingresses that fit ZooKeeper's 1 MiB", Measured: bench.Count(fit), Target: bench.Count(leastFit) + " or more", Met: fit >= leastFit},
		{Work: work + "HAProxy loads the config", Measured: bench.Duration(bench.Median(loads))},
		{
			Work: work + "requests for the last rule, against the first", Measured: rate(lasts), Floor: rate(firsts), Ratio: ratio,
			Target: fmt.Sprintf("%g× or more", leastRate), Met: ratio >= leastRate,
		},
	}, nil
}

// writeManifests puts the apps into the folder of manifests, in one file.
func (s *site) writeManifests(apps []app) error {
	var text strings.Builder
	for _, a := range apps {
		service := a.service()
		ingress := a.ingress()
		service.APIVersion, service.Kind = "v1", "Service"
		ingress.APIVersion, ingress.Kind = "networking.k8s.io/v1beta1", "Ingress"
		first, errService := yaml.Marshal(service)
		second, errIngress := yaml.Marshal(ingress)
		if err := errors.Join(errService, errIngress); err != nil {
			return err
		}
		fmt.Fprintf(&text, "---\n%s---\n%s", first, second)
	}
	if err := os.WriteFile(s.Path("apps.yaml"), []byte(text.String()), 0o600); err != nil {
		return err
	}
	return os.Rename(s.Path("apps.yaml"), filepath.Join(s.Manifests(), "apps.yaml"))
}

// loadConfig times "haproxy -c", which is all of a reload but opening the ports.
func (s *site) loadConfig(ctx context.Context, pool string) (time.Duration, error) {
	_, config, errConfig := call(ctx, http.MethodGet, s.EdgeLB.URL()+"/v2/pools/"+pool+"/lbconfig", nil)
	// The stats port is one that Mesos picks.
	config = bytes.Replace(config, []byte("0.0.0.0:0\n"), []byte("0.0.0.0:9090\n"), 1)
	haproxy, errTool := tools.Find(tools.HAProxy)
	if err := errors.Join(errConfig, errTool, os.WriteFile(s.Path("haproxy.cfg"), config, 0o600)); err != nil {
		return 0, err
	}
	began := time.Now()
	if out, err := exec.CommandContext(ctx, haproxy, "-c", "-f", s.Path("haproxy.cfg")).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("haproxy -c: %w: %s", err, out)
	}
	return time.Since(began), nil
}

// requestRate returns how many requests a second reach an app through its pool.
func (s *site) requestRate(ctx context.Context, a app) (float64, error) {
	addr, _ := s.EdgeLB.Addr(a.pool, 80)
	transport := &http.Transport{MaxIdleConnsPerHost: connections}
	defer transport.CloseIdleConnections()
	var served atomic.Int64
	began := time.Now()
	err := inParallel(ctx, connections, make([]struct{}, connections), func(ctx context.Context, _ struct{}) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/", nil)
		if err != nil {
			return err
		}
		for req.Host = a.host(); time.Since(began) < loadTime; served.Add(1) {
			resp, err := transport.RoundTrip(req)
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
			if err != nil || !strings.Contains(resp.Header.Get("X-Served-By"), a.name()) {
				return errors.Join(err, fmt.Errorf("%s is not served by its Service: %s", a.host(), resp.Status))
			}
		}
		return nil
	})
	return float64(served.Load()) / time.Since(began).Seconds(), err
}
