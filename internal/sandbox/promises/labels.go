package promises

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/serve/metrics"
)

var (
	series = regexp.MustCompile(`(?m)^((?:edgesync|dklb)_\w+)\{(.*)\} `)
	label  = regexp.MustCompile(`(\w+)="([^"]*)"`)
	// openLabels take values that users or the build choose, or a bucket's bound.
	openLabels = []string{"pool", "namespace", "name", "secret", "resource_key", "version", "goversion", "le"}
)

func labelValue(metric, label, value string) string {
	return fmt.Sprintf("%s %s = %q", metric, label, value)
}

// LabelValues lists the values of labels in a scrape of a pool that has a problem,
// and owners of each kind that have one too.
func LabelValues(t testing.TB) (lines []string) {
	t.Helper()
	log := diary.New(t, t.TempDir())
	log.Apply(scene.Balancer("db", 5432, 30001), scene.Balancer("rival", 5432, 30002), scene.Ingress("shop", "shop.test / missing"))
	log.Sync()
	log.Add(events.Event{Type: events.PoolChecked, Pool: "web", Findings: &events.Findings{
		Raised: []events.Problem{model.Contended.Problem(events.Ref{}, "someone else writes it")},
	}})
	j, err := journal.Open(log.Store)
	if err != nil {
		t.Fatal(err)
	}
	yes := func() bool { return true }
	m := metrics.New(metrics.Config{
		Journal: j, Fresh: yes, Leader: yes,
		Holds:     func() map[string]bool { return nil }, // they are the daemon's
		PoolsSize: func() (int64, bool) { return 0, false },
	})
	m.Attempted("web", time.Second, nil)

	reply := httptest.NewRecorder()
	m.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, found := range series.FindAllStringSubmatch(reply.Body.String(), -1) {
		for _, pair := range label.FindAllStringSubmatch(found[2], -1) {
			if !slices.Contains(openLabels, pair[1]) {
				lines = append(lines, labelValue(found[1], pair[1], pair[2]))
			}
		}
	}
	return lines
}
