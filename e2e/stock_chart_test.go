package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/helm"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// chartNamespace keeps what a shared cluster is not emptied of, such as
// Deployments, apart from other tests' objects.
const chartNamespace = "charts"

func (e *env) createChart() (chart *helm.Chart) {
	e.t.Helper()
	program := tools.Helm
	if e.Cluster.Version() == tools.OldKubernetes {
		// Its chart renders a v1beta1 Ingress there, with the class as an
		// annotation and a path of no type.
		program = tools.OldHelm
	}
	path := toolstest.Require(e.t, program)
	e.must(func(ctx context.Context) (err error) {
		chart, err = helm.Create(ctx, path, e.Path("helm"), e.Cluster.Kubeconfig())
		return err
	})
	return chart
}

// installChart switches the chart's Ingress on and sets its class.
func (e *env) installChart(chart *helm.Chart, release string, settings ...string) {
	e.t.Helper()
	settings = append([]string{"ingress.enabled=true", "ingress.className=edgelb"}, settings...)
	e.must(func(ctx context.Context) error { return chart.Install(ctx, chartNamespace, release, settings...) })
}

// waitDeepLink waits until a release gets a request far below "/", unchanged.
func (e *env) waitDeepLink(pool, release, host string) {
	e.t.Helper()
	const link = "/orders/42/invoice.pdf?page=2"
	label := twinLabel(chartNamespace, helm.ObjectName(release))
	got := e.waitAnswer(pool, "http://"+host+link, label)
	if want := fmt.Sprintf("%s %s %s\n", label, host, link); got.Body != want {
		e.t.Errorf("the Service echoes %q, want %q", got.Body, want)
	}
}

func TestStockChartServesDeepLinksAndTenReleasesShareAPool(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		chart := e.createChart()
		e.runWithDefaults()
		e.installChart(chart, "first")
		pool := e.waitUnnamedPool()
		e.waitDeepLink(pool, "first", helm.StockHost)
		e.checkAnswer(pool, "http://"+helm.StockHost+"/", twinLabel(chartNamespace, helm.ObjectName("first")))
		e.checkAnswer(pool, "http://other.test/", "503")

		// Only one release can have the stock host, so the others set theirs.
		hosts := map[string]string{"first": helm.StockHost}
		for i := 2; i <= 10; i++ {
			release := fmt.Sprintf("site%d", i)
			hosts[release] = release + ".test"
			e.installChart(chart, release, "ingress.hosts[0].host="+hosts[release])
		}
		for release, host := range hosts {
			e.waitDeepLink(pool, release, host)
		}
		e.output("status", "--wait")
		for release := range hosts {
			e.waitNoWarnings(events.Ref{Kind: events.KindIngress, Namespace: chartNamespace, Name: helm.ObjectName(release)})
		}
		e.waitPools(pool)
		e.checkRelaunches(pool, 0)
	})
}
