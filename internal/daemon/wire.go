package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/controller/certs"
	"github.com/edgesync/edgesync/internal/controller/companions"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/ingest"
	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/controller/probe"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/controller/rollout"
	"github.com/edgesync/edgesync/internal/controller/status"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/serve/metrics"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// daemon holds the parts that the start and the listeners need.
type daemon struct {
	options Options
	harness Harness
	log     zerolog.Logger

	journal *journal.Journal
	gate    *gate.Gate
	source  *ingest.Ingester
	pools   *pools.Controller
	replica *replica.Replica
	metrics *metrics.Metrics
	admin   *admin.Service
	// verdicts is nil without checks.
	verdicts func() map[string]check.Verdict
	// shipper is nil without an archive.
	shipper *archive.Shipper
	// These are nil for a folder of manifests.
	cluster *kube.Client
	status  *status.Controller

	// loops are started once the log has the start.
	loops []part
}

// wire makes the parts, each of which subscribes to the journal and the gate. It
// sends no request and appends nothing.
func (d *daemon) wire(ctx context.Context, fail func(error)) (err error) {
	o, j := &d.options, d.journal
	checksRollouts := o.ReloadGrace > 0
	o.Settings.Unchecked = !checksRollouts
	if d.harness.Appended != nil {
		j.Subscribe(func(batch []events.Event, _ projector.Changes) { d.harness.Appended(batch) })
	}
	d.gate = gate.New(j, d.log)
	d.add(d.gate.WatchStore, d.gate.WatchDisk)
	if o.Manifests == "" && !o.RecordOnly {
		if d.cluster, err = d.connect(); err != nil {
			return err
		}
	}

	d.source, err = ingest.New(ctx, ingest.Config{
		Journal: j, Gate: d.gate, Cluster: d.cluster, Manifests: o.Manifests, RecordOnly: o.RecordOnly,
		Settings: o.Settings, RemovalLimit: o.RemovalLimit, Resync: o.Resync, DryRun: o.DryRun,
		Version: o.Version, Fail: fail, Log: d.log,
	})
	if err != nil {
		return err
	}
	d.add(d.source.Run)

	if err := d.wireArchive(); err != nil {
		return err
	}
	var archiveLag func() time.Duration
	if d.shipper != nil {
		archiveLag = d.shipper.Lag
	}
	notifyLag, err := d.wireNotifier()
	if err != nil {
		return err
	}
	if len(o.Checks) > 0 {
		monitor := check.NewMonitor(j, o.Checks, d.log)
		d.verdicts = monitor.Verdicts
		d.add(monitor.Run)
	}
	d.metrics = metrics.New(metrics.Config{
		Journal: j, Gate: d.gate, Version: o.Version, DryRun: o.DryRun, ArchiveLag: archiveLag, NotifyLag: notifyLag, Verdicts: d.verdicts,
		PoolsSize: func() *pools.Size { return d.pools.Size() }, PoolsLimit: o.PoolsSizeLimit,
	})
	planning := pools.Config{
		Journal: j, Gate: d.gate, EdgeLB: o.EdgeLB, Flush: d.source.Flush, Observer: d.metrics,
		Resync: o.Resync, MinWriteInterval: o.MinWriteInterval, MinRelaunchInterval: o.MinRelaunchInterval, MoveDrain: o.Settings.MoveDrain,
		RelaunchTime: rollout.RelaunchTime(o.ReloadGrace), SizeLimit: o.PoolsSizeLimit,
		Log: d.log,
	}
	if o.Settings.CompanionServices {
		if d.cluster == nil {
			return errors.New("--companion-services makes Services in a cluster, and --manifests has none; remove one of the two")
		}
		planning.Companions = companions.New(companions.Config{
			Journal: j, Gate: d.gate, Cluster: d.cluster, Watch: d.source.Watch,
			ChecksRollouts: checksRollouts, Resync: o.Resync, Log: d.log,
		})
		d.add(planning.Companions.Run)
	}
	if d.cluster != nil {
		d.gate.ExpectDklb()
		d.add(func(ctx context.Context) error { return d.gate.WatchDklb(ctx, d.cluster) })
		d.status = status.New(status.Config{
			Journal: j, Gate: d.gate, Cluster: d.cluster, Watch: d.source.Watch, Companions: planning.Companions,
			Scope: o.Settings.Scope, Finalizers: o.Finalizers, Identity: o.Identity, Resync: o.Resync, Log: d.log,
		})
		planning.Announced = d.status.Announced
	}
	if o.Secrets != nil {
		planning.Certs = certs.New(certs.Config{
			Journal: j, Gate: d.gate, Secrets: o.Secrets, EdgeLB: o.EdgeLB, KeyPair: d.source.KeyPair,
			Grace: o.SecretGrace, Checked: checksRollouts, Log: d.log,
		})
		d.add(planning.Certs.Run, planning.Certs.Follow)
	}
	var checker *rollout.Checker
	if checksRollouts {
		checker = rollout.New(rollout.Config{
			Journal: j, Gate: d.gate, EdgeLB: o.EdgeLB, Instances: d.harness.Instances,
			Grace: o.ReloadGrace, Resync: o.Resync, Log: d.log,
		})
		planning.OnLive = checker.Offer
		d.add(checker.Run)
	}
	d.pools = pools.New(planning)
	d.add(d.pools.Run)
	d.add(func(ctx context.Context) error { return d.gate.WatchEdgeLB(ctx, d.pools.Ping) })

	d.replica = replica.New(replica.Config{
		Journal: j, Gate: d.gate, Source: d.source, Cluster: d.cluster, ResetPools: d.pools.Reset,
		ConfigMap: replica.Name{Namespace: o.DecisionsNamespace, Name: o.DecisionsName},
		Lease:     replica.Name{Namespace: o.Lease.Namespace, Name: o.Lease.Name}, LeaseDuration: o.Lease.Duration,
		Fence: o.Fence, Identity: o.Identity, Settings: o.Settings, DryRun: o.DryRun, Log: d.log,
	})
	d.add(d.replica.Run)

	d.admin = admin.NewService(admin.Config{
		Journal: j, Gate: d.gate, Source: d.source, Replica: d.replica, Pools: d.pools, Secrets: o.Secrets,
		SecretGrace: o.SecretGrace, Resync: o.Resync, Checker: checker, DryRun: o.DryRun,
	})
	if o.Settings.ProbeBackends {
		d.add(probe.New(j, o.Resync, d.log).Run)
	}
	d.add(func(ctx context.Context) error { return j.Run(ctx, d.log) })
	if o.Retention > 0 {
		d.add(func(ctx context.Context) error { return j.Retain(ctx, o.Retention, d.log) })
	}
	return nil
}

func (d *daemon) add(loops ...part) { d.loops = append(d.loops, loops...) }
