// Package metrics exposes the daemon's work to Prometheus, dklb's three series
// included. A series goes when its object or its pool does.
//
// What is known of each object is kept up to date from the fold's changes, so a
// scrape asks the fold only about the objects that have changed since the last.
package metrics

import (
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/journal"
)

// Config is what the metrics report on. Its functions are called at each scrape.
type Config struct {
	Journal *journal.Journal
	Version string
	Gate    *gate.Gate
	// DryRun says that this replica never writes, and so is no leader.
	DryRun bool
	// PoolsSize returns the bytes that all of Edge-LB's pools take, or nil if they
	// have not been listed. PoolsLimit is how many they may take, or 0.
	PoolsSize  func() *pools.Size
	PoolsLimit int64
	// ArchiveLag is nil without an archive.
	ArchiveLag func() time.Duration
	// NotifyLag is nil if nobody is notified.
	NotifyLag func() time.Duration
	// Verdicts returns that on each check. It is nil without checks.
	Verdicts func() map[string]check.Verdict
}

// Metrics is safe for concurrent use.
type Metrics struct {
	config   Config
	registry *prometheus.Registry
	// duration is dklb's, and latency is that from an event to its effect.
	duration, latency *prometheus.HistogramVec

	// mu is taken inside the journal's lock, never around it.
	mu     sync.Mutex
	owners map[events.Ref]*owner
	pools  map[string]*pool
}

// New returns the metrics of a daemon, which follow its journal.
func New(config Config) *Metrics {
	m := &Metrics{
		config: config, registry: prometheus.NewRegistry(),
		owners: map[events.Ref]*owner{}, pools: map[string]*pool{},
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dklb_sync_duration_seconds", Help: "How long the work on a pool with such objects took.",
		}, []string{"controller_name"}),
		latency: newLatency(),
	}
	m.read(func(s *projector.State) {
		for _, ref := range s.AllOwners() {
			target, _ := s.Placement(ref)
			m.place(ref, target)
		}
	})
	config.Journal.Subscribe(m.recorded)
	m.registry.MustRegister(collector{m}, m.duration, m.latency,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// read calls f with the fold's lock and ours. Appends wait for it.
func (m *Metrics) read(f func(*projector.State)) {
	m.config.Journal.Read(func(s *projector.State) {
		m.mu.Lock()
		defer m.mu.Unlock()
		f(s)
	})
}

// recorded takes in a batch that has just been folded, before the next is.
func (m *Metrics) recorded(batch []events.Event, changes projector.Changes) {
	if len(batch) == 0 {
		return
	}
	m.read(func(s *projector.State) {
		at := monotonic(batch[0].Time)
		for _, ref := range changes.Owners {
			target, others := s.Placement(ref)
			m.place(ref, target)
			if cause := s.Cause(ref); cause >= batch[0].Seq {
				for _, name := range append(others, target) {
					if name != "" {
						m.pool(name).backlog.add(ref, cause, at)
					}
				}
			}
		}
		for i := range batch {
			if e := &batch[i]; e.Pool != "" {
				m.pool(e.Pool).record(e, m.latency)
				m.forgetIfGone(s, e.Pool)
			}
		}
		for _, name := range changes.Pools {
			m.forgetIfGone(s, name)
		}
	})
}

type collector struct{ *Metrics }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range families {
		out <- f.desc
	}
}

func (c collector) Collect(channel chan<- prometheus.Metric) {
	out := sink(channel)
	c.collectDaemon(out)
	c.refreshOwners()
	tainted := c.collectOwners(out)
	c.collectPools(out, tainted)
}

func (c collector) collectDaemon(out sink) {
	out.put(buildInfo, 1, c.config.Version, runtime.Version())
	state := c.config.Gate.State()
	out.put(leader, number(state.Leads && !c.config.DryRun))
	out.put(viewFresh, number(state.Fresh))
	for hold, reason := range state.Holds {
		out.put(writesHeld, number(reason != ""), gate.Hold(hold).String())
	}
	if size := c.config.PoolsSize(); size != nil {
		out.put(poolsSize, float64(size.Bytes))
	}
	if limit := c.config.PoolsLimit; limit > 0 {
		out.put(poolsLimit, float64(limit))
	}

	if lag := c.config.NotifyLag; lag != nil {
		out.put(notifyLag, lag().Seconds())
	}
	if lag := c.config.ArchiveLag; lag != nil {
		out.put(archiveLag, lag().Seconds())
	}
	if verdicts := c.config.Verdicts; verdicts != nil {
		for name, last := range verdicts() {
			for _, verdict := range check.Verdicts {
				out.put(checkVerdict, number(verdict == last), name, string(verdict))
			}
		}
	}

	j := c.config.Journal
	out.put(logSeq, float64(journal.Ask(j, (*projector.State).Seq)))
	out.put(storeFailing, number(j.Fault() != nil))
	out.put(storeFailures, float64(j.FailedAppends()))
	if size, free, err := j.DiskUsage(); err == nil { // a broken disk must not fail the scrape
		out.put(storeSize, float64(size))
		out.put(storeFree, float64(free))
	}
}
