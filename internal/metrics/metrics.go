// Package metrics exposes the daemon's work to Prometheus, dklb's three series
// included. A series goes when its object or its pool does.
package metrics

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/projector"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	dklbSyncs    = describe("dklb_total_syncs", "Times that the object's pool was worked on.", "controller_name", "resource_key")
	dklbLastSync = describe("dklb_last_sync_timestamp", "When the object's pool was last worked on, in Unix nanoseconds.", "controller_name", "resource_key")

	viewFresh  = describe("edgesync_view_fresh", "1 while the log is known to mirror the cluster.")
	logSeq     = describe("edgesync_log_sequence", "The sequence of the last event.")
	poolSyncs  = describe("edgesync_pool_syncs_total", "Attempts to bring a pool in step.", "pool", "result")
	poolWrites = describe("edgesync_pool_writes_total", "Writes to a pool, by how they ended.", "pool", "result")
	poolFails  = describe("edgesync_pool_failing", "1 while a pool cannot be brought in step.", "pool")
	problems   = describe("edgesync_object_problems", "Problems of an object, by the reason of their Events.", "kind", "namespace", "name", "reason")
	expiry     = describe("edgesync_certificate_expiry_timestamp_seconds", "When a certificate that an Ingress names expires.", "namespace", "secret")
)

// Metrics is safe for concurrent use.
type Metrics struct {
	journal  *journal.Journal
	fresh    func() bool
	registry *prometheus.Registry
	duration *prometheus.HistogramVec

	// mu is taken inside the journal's lock, never around it.
	mu     sync.Mutex
	owners map[events.Ref]ownerCounts
	pools  map[string]*poolCounts
}

type ownerCounts struct {
	syncs float64
	last  time.Time
}

type poolCounts struct {
	succeeded, failed float64
	writes            map[events.Result]float64
}

// New returns the metrics of a daemon.
func New(j *journal.Journal, fresh func() bool) *Metrics {
	m := &Metrics{
		journal: j, fresh: fresh, registry: prometheus.NewRegistry(),
		owners: map[events.Ref]ownerCounts{}, pools: map[string]*poolCounts{},
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dklb_sync_duration_seconds", Help: "How long the work on a pool with such objects took.",
		}, []string{"controller_name"}),
	}
	m.registry.MustRegister(collector{m}, m.duration,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func controller(kind events.Kind) string { return strings.ToLower(string(kind)) + "-controller" }

func (m *Metrics) pool(name string) *poolCounts {
	if m.pools[name] == nil {
		m.pools[name] = &poolCounts{writes: map[events.Result]float64{}}
	}
	return m.pools[name]
}

// Attempted counts an attempt on a pool as a sync of each of its owners.
func (m *Metrics) Attempted(pool string, took time.Duration, err error) {
	now, kinds := time.Now(), map[events.Kind]bool{}
	m.journal.Read(func(s *projector.State) {
		m.mu.Lock()
		defer m.mu.Unlock()
		switch {
		case !s.Knows(pool):
			delete(m.pools, pool)
		case err != nil:
			m.pool(pool).failed++
		default:
			m.pool(pool).succeeded++
		}
		for _, ref := range s.Owners(pool) {
			if s.Owns(ref) {
				m.owners[ref], kinds[ref.Kind] = ownerCounts{m.owners[ref].syncs + 1, now}, true
			}
		}
	})
	for kind := range kinds {
		m.duration.WithLabelValues(controller(kind)).Observe(took.Seconds())
	}
}

// Recorded counts an event that has just been appended.
func (m *Metrics) Recorded(e *events.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e.Type {
	case events.WriteSettled:
		m.pool(e.Pool).writes[e.Outcome.Result]++
	case events.ObjectDeleted, events.ObjectReleased:
		delete(m.owners, e.Object.Ref)
	}
}

// collector reads the fold at each scrape.
type collector struct{ *Metrics }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{dklbSyncs, dklbLastSync, viewFresh, logSeq, poolSyncs, poolWrites, poolFails, problems, expiry} {
		out <- d
	}
	describeSafety(out)
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	var all samples
	all.gauge(viewFresh, number(c.fresh()))
	c.journal.Read(func(s *projector.State) {
		c.mu.Lock()
		defer c.mu.Unlock()
		all.gauge(logSeq, float64(s.Seq()))
		c.collectPools(s, &all)
		c.collectOwners(s, &all)
	})
	for _, s := range all {
		out <- prometheus.MustNewConstMetric(s.desc, s.kind, s.value, s.labels...)
	}
}

func (c collector) collectPools(s *projector.State, all *samples) {
	for _, name := range s.Pools() {
		collectSafety(s, name, all)
		counts := c.pool(name)
		all.gauge(poolFails, number(s.Sync(name).Failing != ""), name)
		all.counter(poolSyncs, counts.succeeded, name, "success")
		all.counter(poolSyncs, counts.failed, name, "error")
		for _, result := range []events.Result{events.Applied, events.Refused, events.NotApplied} {
			all.counter(poolWrites, counts.writes[result], name, string(result))
		}
	}
	for name := range c.pools {
		if !s.Knows(name) {
			delete(c.pools, name)
		}
	}
}

func (c collector) collectOwners(s *projector.State, all *samples) {
	expiries := map[events.Ref]time.Time{}
	for _, ref := range s.AllOwners() {
		if !s.Owns(ref) {
			delete(c.owners, ref)
			continue
		}
		if counts, synced := c.owners[ref]; synced {
			key := ref.Namespace + "/" + ref.Name
			all.counter(dklbSyncs, counts.syncs, controller(ref.Kind), key)
			all.gauge(dklbLastSync, float64(counts.last.UnixNano()), controller(ref.Kind), key)
		}
		status, _ := s.StatusAt(ref, time.Now())
		reasons := map[string]float64{}
		for _, p := range status.Problems {
			if !model.IsNotice(p) {
				reasons[p.Reason]++
			}
		}
		for reason, n := range reasons {
			all.gauge(problems, n, string(ref.Kind), ref.Namespace, ref.Name, reason)
		}
		for _, cert := range s.CertificatesOf(ref) {
			expiries[cert.Secret] = cert.NotAfter
		}
	}
	for secret, at := range expiries {
		all.gauge(expiry, float64(at.Unix()), secret.Namespace, secret.Name)
	}
}

// samples are gathered under the fold's lock, and turned into metrics after it.
type samples []sample

type sample struct {
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	value  float64
	labels []string
}

func (s *samples) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	*s = append(*s, sample{desc, prometheus.GaugeValue, value, labels})
}

func (s *samples) counter(desc *prometheus.Desc, value float64, labels ...string) {
	*s = append(*s, sample{desc, prometheus.CounterValue, value, labels})
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
