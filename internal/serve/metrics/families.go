package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// family is a Prometheus metric family whose series are made at each scrape.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// families is complete once the package is initialised.
var families []family

func declare(kind prometheus.ValueType, name, help string, labels []string) family {
	f := family{prometheus.NewDesc(name, help, labels, nil), kind}
	families = append(families, f)
	return f
}

func gauge(name, help string, labels ...string) family {
	return declare(prometheus.GaugeValue, name, help, labels)
}

func counter(name, help string, labels ...string) family {
	return declare(prometheus.CounterValue, name, help, labels)
}

// Of the daemon.
var (
	buildInfo  = gauge("edgesync_build_info", "Always 1; the labels name the build.", "version", "goversion")
	leader     = gauge("edgesync_leader", "1 on the replica that writes, 0 on a standby.")
	viewFresh  = gauge("edgesync_view_fresh", "1 while the log is known to mirror the cluster.")
	writesHeld = gauge("edgesync_writes_held", "1 while nothing is written for this reason.", "reason")
	omitted    = gauge("edgesync_metrics_omitted", "How many were left out of this scrape, to bound its size.", "what")

	logSeq        = gauge("edgesync_log_sequence", "The sequence of the last event.")
	storeFailing  = gauge("edgesync_store_failing", "1 while the store cannot be written.")
	storeFailures = counter("edgesync_store_append_failures_total", "Appends to the log that the disk did not take.")
	storeSize     = gauge("edgesync_store_size_bytes", "The size of the store's file.")
	storeFree     = gauge("edgesync_store_disk_free_bytes", "The room that is left on the store's disk.")
	archiveLag    = gauge("edgesync_archive_lag_seconds", "How long the oldest record or signed head that is not in the archive has waited.")
	notifyLag     = gauge("edgesync_notify_lag_seconds", "How long the oldest notification that is not delivered has waited.")

	checkVerdict = gauge("edgesync_check_verdict", "1 for the verdict on a check of --check, 0 for the others.", "check", "verdict")

	poolsSize  = gauge("edgesync_edgelb_pools_size_bytes", "The size of all pools in Edge-LB, ours or not, when they were last listed.")
	poolsLimit = gauge("edgesync_edgelb_pools_size_limit_bytes", "The size that ZooKeeper is taken to allow all pools together.")
)

// Of a pool.
var (
	poolSyncs    = counter("edgesync_pool_syncs_total", "Attempts to bring a pool in step.", "pool", "result")
	poolWrites   = counter("edgesync_pool_writes_total", "Writes to a pool, by how they ended.", "pool", "result")
	poolFailing  = gauge("edgesync_pool_failing", "1 while a pool cannot be brought in step.", "pool")
	poolLag      = gauge("edgesync_pool_lag_seconds", "How long the oldest change that is not yet written to a pool has waited.", "pool")
	poolBackOff  = gauge("edgesync_pool_backoff_seconds", "The pause after a pool's last attempt, or 0 if that is not retried.", "pool")
	poolObserved = counter("edgesync_pool_observed_versions_total", "Versions of a pool that this replica found and had not written.", "pool")
	poolRepairs  = counter("edgesync_pool_drift_repairs_total", "Writes that undid someone else's change to a pool.", "pool")
	poolProblems = gauge("edgesync_pool_problems", "Problems of a pool that are no object's, by reason.", "pool", "reason")

	revisionState = gauge("edgesync_pool_revision_state", "1 for the state that a pool's live revision is in, 0 for the others.", "pool", "state")
	publishedAt   = gauge("edgesync_pool_revision_published_timestamp_seconds", "When a pool's live revision was written or first seen.", "pool")

	poolPinned   = gauge("edgesync_pool_pinned", "1 while a pool, or an object in it, is rolled back.", "pool")
	poolTainted  = gauge("edgesync_pool_tainted_objects", "Objects whose current version a pool does not take.", "pool")
	poolHeld     = gauge("edgesync_pool_held_removals", "Vanished objects whose removal waits for \"edgesync approve\".", "pool")
	poolOrphans  = gauge("edgesync_pool_orphans", "Objects that have entries in a pool, and that the log never knew.", "pool")
	poolRetained = gauge("edgesync_pool_retained_objects", "Deleted objects whose entries stay at their own request.", "pool")
)

// Of objects.
var (
	objects             = gauge("edgesync_objects", "Objects that are edgesync's to serve.", "kind")
	objectsWithProblems = gauge("edgesync_objects_with_problems", "Objects that have a problem, by the reason of its Events.", "reason")
	objectProblems      = gauge("edgesync_object_problems", "Problems of an object, by the reason of their Events.", "kind", "namespace", "name", "reason")
	expiry              = gauge("edgesync_certificate_expiry_timestamp_seconds", "When a certificate that an Ingress names expires.", "namespace", "secret")

	dklbSyncs    = counter("dklb_total_syncs", "Times that the object's pool was worked on.", "controller_name", "resource_key")
	dklbLastSync = gauge("dklb_last_sync_timestamp", "When the object's pool was last worked on, in Unix nanoseconds.", "controller_name", "resource_key")
)

// sink takes the series of a scrape. It may block, so no lock is held around it.
type sink chan<- prometheus.Metric

func (s sink) put(f family, value float64, labels ...string) {
	for i := range labels {
		labels[i] = strings.ToValidUTF8(labels[i], "\uFFFD") // anything else would panic
	}
	s <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

// maxSeries bounds each kind of thing that has series of its own, since tenants
// decide how many there are.
const maxSeries = 1000

// first returns the start of a list that is ordered by importance, and reports
// how much of it is left out.
func first[T any](out sink, what string, list []T) []T {
	out.put(omitted, float64(max(0, len(list)-maxSeries)), what)
	return list[:min(len(list), maxSeries)]
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
