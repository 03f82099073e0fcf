package metrics

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const (
	lagOfWeb       = `edgesync_pool_lag_seconds{pool="web"}`
	publishedCount = `edgesync_change_latency_seconds_count{stage="published"}`
	publishedSum   = `edgesync_change_latency_seconds_sum{stage="published"}`
	inSyncCount    = `edgesync_change_latency_seconds_count{stage="in-sync"}`
	inSyncSum      = `edgesync_change_latency_seconds_sum{stage="in-sync"}`
)

var applied = events.Outcome{Result: events.Applied}

// inBubble runs a test in which time.Sleep only moves the clock.
func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t)) })
}

func TestChangeIsTimedFromItsFirstEventThroughFailedWrites(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.follow(r.Apply(scene.Balancer("db", 5432, 30001)))
		time.Sleep(2 * time.Second)
		r.follow(r.Intend("web")(events.Outcome{Result: events.NotApplied}))
		r.follow(r.Apply(scene.Balancer("db", 5433, 30001)))
		time.Sleep(3 * time.Second)
		r.want(map[string]float64{lagOfWeb: 5, publishedCount: 0, `edgesync_pool_writes_total{pool="web",result="not-applied"}`: 1})

		r.follow(r.Sync())
		time.Sleep(4 * time.Second)
		r.follow(r.Check("web", events.Partial, "one is behind"))
		r.want(map[string]float64{lagOfWeb: 0, publishedCount: 1, publishedSum: 5, inSyncCount: 0})
		r.follow(r.Check("web", events.InSync, ""))
		r.follow(r.Check("web", events.InSync, ""))
		r.want(map[string]float64{inSyncCount: 1, inSyncSum: 9})
	})
}

func TestChangeDuringAWriteWaitsForTheNext(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.follow(r.Apply(scene.Balancer("db", 5432, 30001)))
		settle := r.Intend("web")
		r.follow(0)
		time.Sleep(time.Second)
		r.follow(r.Apply(scene.Balancer("db", 5433, 30001)))
		time.Sleep(2 * time.Second)
		r.follow(settle(applied))
		r.want(map[string]float64{lagOfWeb: 2, publishedCount: 1, publishedSum: 3})
		r.follow(r.Sync())
		r.want(map[string]float64{lagOfWeb: 0, publishedCount: 2, publishedSum: 5})
	})
}

func TestChangeThatNeedsNoWriteIsNotTimed(t *testing.T) {
	inBubble(t, func(r *rig) {
		db := scene.Balancer("db", 5432, 30001)
		r.follow(r.Apply(db))
		r.follow(r.Sync())
		r.follow(r.Apply(db))
		r.InStep("web", r.seen)
		r.InStep("web", r.seen+1) // this plan overtakes the news of the next event
		r.follow(r.Apply(db))
		time.Sleep(time.Hour)
		r.want(map[string]float64{lagOfWeb: 0})

		r.follow(r.Apply(scene.Balancer("db", 5433, 30001)))
		time.Sleep(time.Second)
		r.follow(r.Sync())
		r.want(map[string]float64{publishedCount: 2, publishedSum: 1})
	})
}

func TestOnlyAWriteThatUndoesAnEditIsDrift(t *testing.T) {
	const repairs, observed = `edgesync_pool_drift_repairs_total{pool="web"}`, `edgesync_pool_observed_versions_total{pool="web"}`
	r := newRig(t)
	r.follow(r.Apply(scene.Balancer("db", 5432, 30001)))
	r.follow(r.Sync())
	r.follow(r.Edit("web", func(p *edgelbclient.Pool) { p.Role = "other" }))
	r.follow(r.Apply(scene.Balancer("cache", 6379, 30002)))
	r.follow(r.Sync())
	r.want(map[string]float64{observed: 1, repairs: 0, publishedCount: 2})

	r.follow(r.Edit("web", func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].Services = nil }))
	r.follow(r.Sync())
	r.want(map[string]float64{observed: 2, repairs: 1, publishedCount: 2})
}

func TestSeriesFollowTheirObjectAndGoWithItAndItsPool(t *testing.T) {
	const (
		syncs    = `dklb_total_syncs{controller_name="service-controller",resource_key="ns/db"}`
		conflict = `edgesync_object_problems{kind="Service",name="rival",namespace="ns",reason="PortConflict"}`
	)
	r := newRig(t)
	db, rival := scene.Balancer("db", 5432, 30001), scene.Balancer("rival", 5432, 30002)
	r.follow(r.Apply(db, rival))
	r.want(map[string]float64{`edgesync_objects{kind="Service"}`: 2})
	r.follow(r.Sync())
	r.Attempted("web", time.Second, nil)
	r.Attempted("web", time.Second, errors.New("no"))
	r.BackedOff("web", 4*time.Second)
	r.want(map[string]float64{
		syncs: 2, conflict: 1, `edgesync_objects_with_problems{reason="PortConflict"}`: 1,
		`edgesync_pool_syncs_total{pool="web",result="error"}`: 1, `edgesync_pool_backoff_seconds{pool="web"}`: 4,
	})

	r.follow(r.Delete(rival))
	if n := count(r.scrape(), "rival") + count(r.scrape(), "PortConflict"); n > 0 {
		t.Errorf("%d series outlive their object", n)
	}
	db = db.Config("name: data")
	r.follow(r.Apply(db))
	r.Attempted("data", time.Second, nil)
	r.want(map[string]float64{syncs: 3})

	r.follow(r.Delete(db))
	r.follow(r.Sync())
	r.Attempted("web", time.Second, nil)
	r.BackedOff("web", 0)
	if len(r.owners)+len(r.pools) > 0 {
		t.Errorf("without a scrape, %d objects and %d pools are remembered", len(r.owners), len(r.pools))
	}
	if n := count(r.scrape(), "pool=") + count(r.scrape(), "ns/db"); n > 0 {
		t.Errorf("%d series outlive their pool or object", n)
	}
}

// secured returns an Ingress with TLS, its Secret, and the settings that it needs.
func secured(r *rig, notAfter time.Time) []scene.Object {
	settings := scene.Settings
	settings.SecretStore = true
	r.Add(events.Event{Type: events.SettingsChanged, Settings: &settings})
	shop := scene.Ingress("shop", "shop.test / app")
	shop.Ingress.TLS = []events.TLS{{Secret: "cert"}}
	return []scene.Object{shop, scene.NodePort("app", 30080), {Object: events.Object{
		Ref:    events.Ref{Kind: events.KindSecret, Namespace: "ns", Name: "cert"},
		Secret: &events.Secret{Digest: fmt.Sprintf("%064d", 1), NotAfter: notAfter},
	}}}
}

func TestCertificateBecomesAProblemWithoutAnEvent(t *testing.T) {
	inBubble(t, func(r *rig) {
		end := time.Now().Add(15 * 24 * time.Hour)
		objects := secured(r, end)
		r.follow(r.Apply(objects...))
		r.want(map[string]float64{`edgesync_certificate_expiry_timestamp_seconds{namespace="ns",secret="cert"}`: float64(end.Unix())})
		if count(r.scrape(), "CertificateExpiring") > 0 {
			r.t.Error("a certificate with 15 days left is a problem")
		}
		time.Sleep(48 * time.Hour)
		r.want(map[string]float64{`edgesync_objects_with_problems{reason="CertificateExpiring"}`: 1})
		r.follow(r.Delete(objects[0]))
		if count(r.scrape(), "secret=") > 0 {
			r.t.Error("a certificate that nothing names keeps its series")
		}
	})
}

// crowd returns Ingresses that lack their Service, spread over some pools.
func crowd(n, pools int) (objects []scene.Object) {
	for i := range n {
		name := fmt.Sprintf("site-%05d", i)
		objects = append(objects, scene.Ingress(name, name+".test / missing").Config(fmt.Sprintf("name: pool-%05d", i%pools)))
	}
	return objects
}

func TestSeriesAreBoundedAndTotalsStayExact(t *testing.T) {
	const n = maxSeries + 5
	r := newRig(t)
	last := fmt.Sprintf("pool-%05d", n-1)
	r.Apply(crowd(n, n)...)
	r.follow(r.Add(events.Event{Type: events.PoolFailing, Pool: last, Reason: "it is down"}))
	for i := range n {
		r.Attempted(fmt.Sprintf("pool-%05d", i), time.Second, nil)
	}
	series := r.scrape()
	for _, name := range []string{"edgesync_pool_failing{", "dklb_total_syncs{", "edgesync_object_problems{"} {
		if got := count(series, name); got != maxSeries {
			t.Errorf("there are %d series of %s, want %d", got, name, maxSeries)
		}
	}
	for name, want := range map[string]float64{
		`edgesync_pool_failing{pool="` + last + `"}`:                     1,
		`edgesync_objects_with_problems{reason="InvalidBackendService"}`: n,
		`edgesync_metrics_omitted{what="pools"}`:                         5,
		`edgesync_metrics_omitted{what="objects-with-problems"}`:         5,
		`edgesync_metrics_omitted{what="dklb-objects"}`:                  5,
	} {
		if series[name] != want {
			t.Errorf("%s is %v, want %v", name, series[name], want)
		}
	}
}

func BenchmarkScrapeOf10000Objects(b *testing.B) {
	r := newRig(b)
	r.follow(r.Apply(append(crowd(10000, 20), scene.NodePort("missing", 30080))...))
	r.follow(r.Sync())
	for i := range 20 {
		r.Attempted(fmt.Sprintf("pool-%05d", i), time.Second, nil)
	}
	r.scrape()
	for b.Loop() {
		r.scrape()
	}
}

func TestDryRunIsNeverTheLeader(t *testing.T) {
	r := newRig(t)
	r.want(map[string]float64{"edgesync_leader": 1})
	r.config.DryRun = true
	r.want(map[string]float64{"edgesync_leader": 0})
}
