package poolbench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/store"
)

// serving starts a daemon on a new cluster with one pool of apps, once prepare
// has run, and calls f when they are all live.
func serving(ctx context.Context, o bench.Options, apps []app, prepare func(*api) error, f func(*api, *site, timed) error) error {
	k, err := startAPI(ctx)
	if err != nil {
		return err
	}
	defer k.Stop()
	if err := errors.Join(k.create(ctx, apps), prepare(k)); err != nil {
		return err
	}
	s, err := newSite(o, k, true, true)
	if err != nil {
		return err
	}
	defer s.Close()
	// Backends without servers spare the machine HAProxy's health checks.
	if err := s.EdgeLB.SetTasks(nil); err != nil {
		return err
	}
	start, err := s.clock(ctx, apps, anyPath, s.start)
	if err != nil {
		return err
	}
	return f(k, s, start)
}

// counts is what has been done so far.
type counts struct {
	usage
	events, kubeWrites int
}

var kubeWrite = regexp.MustCompile(`(?m)^apiserver_request_total\{.*\bresource="(\w*)".*\bverb="(?:POST|PUT|PATCH|DELETE|CREATE|UPDATE)".*\} (\S+)$`)

func (s *site) counts(ctx context.Context, k *api) (t counts, err error) {
	records, err := s.records()
	if err != nil {
		return t, err
	}
	metrics, err := k.Client().CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return t, err
	}
	for _, match := range kubeWrite.FindAllStringSubmatch(string(metrics), -1) {
		// A review of rights is posted, but stores nothing.
		isWrite := match[1] != "leases" && match[1] != "selfsubjectaccessreviews"
		if n, err := strconv.ParseFloat(match[2], 64); err == nil && isWrite {
			t.kubeWrites += int(n)
		}
	}
	if t.kubeWrites == 0 {
		return t, errors.New("the API server's metrics show none of the writes that made the objects")
	}
	t.events = len(records)
	t.usage, err = s.usage()
	return t, err
}

// idle watches a daemon for one resync period, once it has told of its backends,
// which have no servers.
func idle(ctx context.Context, o bench.Options) (rows []bench.Row, err error) {
	const n = 1000
	err = serving(ctx, o, appsOn(1, 0, n), func(*api) error { return nil }, func(k *api, s *site, _ timed) error {
		if err := s.awaitEvents(ctx, events.HealthChanged, 1); err != nil {
			return err
		}
		if _, err := s.awaitIdle(ctx); err != nil {
			return err
		}
		began := time.Now()
		before, errBefore := s.counts(ctx, k)
		errSleep := sleep(ctx, resyncPeriod)
		after, errAfter := s.counts(ctx, k)
		if err := errors.Join(errBefore, errSleep, errAfter); err != nil {
			return err
		}
		share := 100 * float64(after.cpu-before.cpu) / float64(time.Since(began))
		writes, _ := s.writesSince(began)
		events := after.events - before.events
		kubeWrites := after.kubeWrites - before.kubeWrites
		work := fmt.Sprintf("Idle with %s, for one resync: ", bench.Count(n))
		rows = []bench.Row{
			{
				Work: work + "writes to Edge-LB, the log and Kubernetes", Measured: fmt.Sprintf("%d, %d and %d", writes, events, kubeWrites),
				Target: "none", Met: writes+events+kubeWrites == 0,
			},
			{Work: work + "share of a core", Measured: fmt.Sprintf("%.2f%%", share), Target: "under 0.5%", Met: share < 0.5},
		}
		return nil
	})
	return rows, err
}

const handMadePool = `{"apiVersion":"V2","name":"hand-made-%d","haproxy":{` +
	`"frontends":[{"bindPort":80,"protocol":"HTTP","linkBackend":{"defaultBackend":"app"}}],` +
	`"backends":[{"name":"app","protocol":"HTTP","services":[{"marathon":{"serviceID":"/app-%[1]d"},"endpoint":{"portName":"web"}}]}]}}`

// record watches a daemon for a few resyncs, once it has recorded others' pools.
func record(ctx context.Context, o bench.Options) ([]bench.Row, error) {
	const pools, resyncs, period = 200, 4, 5 * time.Second
	o.Flags = slices.Concat([]string{"--resync-period", period.String()}, o.Flags)
	s, err := newSite(o, nil, false, false)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	for n := range pools {
		if err := s.EdgeLB.Put(fmt.Appendf(nil, handMadePool, n)); err != nil {
			return nil, err
		}
	}
	if err := s.start(); err != nil {
		return nil, err
	}
	if err := s.awaitEvents(ctx, events.PoolRecorded, pools); err != nil {
		return nil, err
	}
	// The watch begins and ends between two resyncs.
	errSettle := sleep(ctx, period/2)
	began := time.Now()
	requests := len(s.EdgeLB.Requests())
	before, errBefore := s.records()
	errWatch := sleep(ctx, resyncs*period)
	after, errAfter := s.records()
	if err := errors.Join(errSettle, errBefore, errWatch, errAfter); err != nil {
		return nil, err
	}
	single := slices.DeleteFunc(s.EdgeLB.Requests()[requests:], func(r standin.Request) bool { return r.Pool == "" })
	listings := s.listingsSince(began)
	events := len(after) - len(before)
	return []bench.Row{{
		Work:     fmt.Sprintf("%d hand-made pools, idle for %d resyncs: listings, reads of one pool and events", pools, resyncs),
		Measured: fmt.Sprintf("%d, %d and %d", listings, len(single), events),
		Target:   fmt.Sprintf("%d, 0 and 0", resyncs), Met: listings <= resyncs && len(single)+events == 0,
	}}, nil
}

// awaitEvents returns once the log has n events of a type.
func (s *site) awaitEvents(ctx context.Context, typ events.Type, n int) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	return world.Await(ctx, func() error {
		records, err := s.records()
		records = slices.DeleteFunc(records, func(r store.Record) bool { return r.Type != typ })
		if err == nil && len(records) < n {
			return fmt.Errorf("the log has only %d events of type %s", len(records), typ)
		}
		return err
	})
}

const (
	foreignNamespace = metav1.NamespacePublic
	secretSize       = 16 << 10
)

// foreign runs a daemon among many Secrets and Services that no Ingress names, and
// changes a fifth of them.
func foreign(ctx context.Context, o bench.Options) (rows []bench.Row, err error) {
	const n = 10_000
	ours := appsOn(1, 0, 10)
	others := appsOn(1, 10, n)
	prepare := func(k *api) error {
		o.Say("creating %s Secrets and as many Services", bench.Count(n))
		return inParallel(ctx, clients, others, func(ctx context.Context, a app) error { return k.createForeign(ctx, a) })
	}
	err = serving(ctx, o, ours, prepare, func(k *api, s *site, start timed) error {
		churned := others[:n/5]
		if err := inParallel(ctx, clients, churned, k.churnForeign); err != nil {
			return err
		}
		u, err := s.awaitIdle(ctx)
		if err != nil {
			return err
		}
		records, err := s.records()
		if err != nil {
			return err
		}
		logged := map[string]int{}
		for _, record := range records {
			if record.Object != nil {
				logged[record.Object.Namespace]++
			}
		}
		if logged[namespace] == 0 {
			return errors.New("the log has none of our own objects")
		}
		work := fmt.Sprintf("%s Secrets and %[1]s Services of others: ", bench.Count(n))
		bodies := int64(n) * secretSize
		rows = []bench.Row{
			{Work: work + fmt.Sprintf("cold start of %d Ingresses", len(ours)), Measured: bench.Duration(start.took)},
			{
				Work: work + fmt.Sprintf("peak resident memory, with %s in the Secrets", bench.MiB(bodies)), Measured: bench.MiB(u.peak),
				Target: "no bodies kept", Met: u.peak < bodies,
			},
			{
				Work: work + fmt.Sprintf("events after %s changes", bench.Count(2*len(churned))), Measured: bench.Count(logged[foreignNamespace]),
				Target: "none", Met: logged[foreignNamespace] == 0,
			},
		}
		return nil
	})
	return rows, err
}

// createForeign gives every tenth Service a node port. The others are headless,
// which is quicker to create.
func (k *api) createForeign(ctx context.Context, a app) error {
	service := a.service()
	service.Namespace = foreignNamespace
	if a.number%10 != 0 {
		service.Spec.Type = corev1.ServiceTypeClusterIP
		service.Spec.ClusterIP = corev1.ClusterIPNone
		service.Spec.Ports[0].NodePort = 0
	}
	body := make([]byte, secretSize)
	rand.Read(body)
	secret := &corev1.Secret{ObjectMeta: service.ObjectMeta, Data: map[string][]byte{"body": body}}
	_, errService := k.client.CoreV1().Services(foreignNamespace).Create(ctx, service, metav1.CreateOptions{})
	_, errSecret := k.client.CoreV1().Secrets(foreignNamespace).Create(ctx, secret, metav1.CreateOptions{})
	return errors.Join(errService, errSecret)
}

func (k *api) churnForeign(ctx context.Context, a app) error {
	_, errService := k.client.CoreV1().Services(foreignNamespace).Patch(ctx, a.name(), types.JSONPatchType,
		[]byte(`[{"op":"replace","path":"/spec/ports/0/port","value":81}]`), metav1.PatchOptions{})
	_, errSecret := k.client.CoreV1().Secrets(foreignNamespace).Patch(ctx, a.name(), types.MergePatchType,
		[]byte(`{"stringData":{"more":"text"}}`), metav1.PatchOptions{})
	return errors.Join(errService, errSecret)
}
