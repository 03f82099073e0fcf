// Package doctor checks what a daemon depends on, and says how to mend it. It
// changes nothing, but for one secret that it creates in DC/OS and deletes again.
package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/rights"
)

// Config describes the daemon that is checked.
type Config struct {
	Settings events.Settings
	Features rights.Features
	// RequiresCompanions says that --companion-services was set explicitly.
	// Missing rights for companions are then a failure, not a warning.
	RequiresCompanions bool
	DataDir            string

	// Manifests, if set, is the source. Otherwise Connect leads to the cluster.
	Manifests string
	Connect   func() (*kube.Client, error)
	// ServesWebhook says that the daemon answers admission requests.
	ServesWebhook bool

	EdgeLB *edgelbclient.Client
	// EdgeLBURL and EdgeLBTransport reach the same server without credentials.
	EdgeLBURL       string
	EdgeLBTransport http.RoundTripper
	// PoolsSizeLimit is that of the ZooKeeper node which all pools share, or 0.
	PoolsSizeLimit int64
	// AsksInstances says that the daemon reads the pools' stats ports.
	AsksInstances bool
	// Secrets is nil without a DC/OS service account.
	Secrets *edgelbclient.Secrets

	// Timeout is how long each check may take.
	Timeout time.Duration
}

// Status is how a check came out.
type Status string

// A warning is about something with which the daemon still works.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Result is one finding of a check.
type Result struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is set for each warning and failure.
	Fix string `json:"fix,omitempty"`
}

// Report holds at least one result of each check, in a fixed order.
type Report struct {
	// OK says that none has failed.
	OK      bool     `json:"ok"`
	Results []Result `json:"results"`
}

type check struct {
	name string
	run  func(*checker, context.Context) []Result
}

var checks = []check{
	{"source", (*checker).source},
	{"rights", (*checker).rights},
	{"lease", (*checker).lease},
	{"dklb", (*checker).dklb},
	{"webhook", (*checker).webhook},
	{"edgelb", (*checker).edgeLB},
	{"template", (*checker).template},
	{"smuggling", (*checker).smuggling},
	{"pool-size", (*checker).poolSize},
	{"stats-ports", (*checker).statsPorts},
	{"dcos-login", (*checker).login},
	{"dcos-secrets", (*checker).secretRights},
	{"clock", (*checker).clock},
	{"disk", (*checker).disk},
	{"store", (*checker).store},
}

// checker is one run of the checks. It fetches once what several of them need.
type checker struct {
	Config
	cluster  func() (*cluster, error)
	pools    func() ([]*edgelbclient.Pool, error)
	loggedIn func() error
}

func newChecker(ctx context.Context, config Config) *checker {
	d := &checker{Config: config}
	d.cluster = sync.OnceValues(func() (*cluster, error) { return d.reachCluster(ctx) })
	d.pools = sync.OnceValues(func() ([]*edgelbclient.Pool, error) { return d.EdgeLB.Pools(ctx) })
	d.loggedIn = sync.OnceValue(func() error { return d.logIn(ctx) })
	return d
}

// grace is the time that a check gets after its timeout to clean up and report.
const grace = cleanupTime + 2*time.Second

// Run makes all checks, side by side. One that hangs in the kernel, as on a dead
// mount, fails, and its goroutine is abandoned.
func Run(ctx context.Context, config Config) Report {
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	deadline, stop := context.WithTimeout(context.WithoutCancel(ctx), config.Timeout+grace)
	defer stop()

	d := newChecker(ctx, config)
	done := make([]chan []Result, len(checks))
	for i, c := range checks {
		done[i] = make(chan []Result, 1)
		go func() { done[i] <- c.run(d, ctx) }()
	}
	var report Report
	for i, c := range checks {
		for _, r := range await(deadline, done[i]) {
			r.Check = c.name
			report.Results = append(report.Results, r)
		}
	}
	report.OK = report.count(Failed) == 0
	return report
}

func await(ctx context.Context, done chan []Result) []Result {
	select {
	case results := <-done:
		return results
	case <-ctx.Done():
		if len(done) > 0 {
			return <-done
		}
		return fail("the check hangs", "see whether the disk, or the daemon that holds the store, has stalled")
	}
}

func pass(format string, args ...any) []Result {
	return []Result{{Status: OK, Detail: fmt.Sprintf(format, args...)}}
}
func skip(reason string) []Result      { return []Result{{Status: Skipped, Detail: reason}} }
func warn(detail, fix string) []Result { return []Result{{Status: Warning, Detail: detail, Fix: fix}} }
func fail(detail, fix string) []Result { return []Result{{Status: Failed, Detail: detail, Fix: fix}} }

// firstFew lists the first few names.
func firstFew(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// forEach runs do on a few items at a time, and keeps its results in order.
func forEach[T any](items []T, do func(T) []Result) []Result {
	results := make([][]Result, len(items))
	slots := make(chan struct{}, 8)
	var running sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		running.Go(func() {
			results[i] = do(item)
			<-slots
		})
	}
	running.Wait()
	return slices.Concat(results...)
}
