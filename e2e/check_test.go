package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgesync/edgesync/events"
)

func TestABreachFailsAPlanIsRaisedLiveAndIsFoundAfterwards(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	checks := e.Path("checks.yaml")
	if err := os.WriteFile(checks, []byte("checks: [{name: internal, requests: admin.test, onlyFrom: 127.8.0.0/16}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	web := service{name: "web"}
	open, closed := site("admin", "edge", web), site("admin", "edge", web)
	closed.annotations = policy("allow-source-ranges", "127.8.0.0/16")
	e.apply(web, closed)
	var told atomic.Value
	told.Store("")
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		told.Store(fmt.Sprint(told.Load(), string(body)))
	}))
	t.Cleanup(receiver.Close)
	if err := os.WriteFile(e.Path("url"), []byte(receiver.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	e.run("--check", checks, "--notify-url-file", e.Path("url"))
	e.says(0, "status --wait")
	since := e.head()
	e.says(0, "check "+checks, "internal: holds")
	e.says(0, "routes", "admin.test", "127.8.0.0/16", "Service/shop/web")

	e.previewed(0, "--check", checks)
	if plan := e.previewed(1, "--check", checks, "-f", e.proposal(open)).Stdout; !strings.Contains(plan, "internal: BREACHED") {
		t.Errorf("plan says:\n%s", plan)
	}

	const series = `edgesync_check_verdict{check="internal",verdict="breached"}`
	e.apply(open)
	e.waitLogged(since, events.CheckBreached, events.Ref{})
	e.waitSeries(series, isPositive)
	e.checkPage("/", "is breached")
	e.says(0, "status --wait")
	e.apply(closed)
	e.waitLogged(since, events.CheckRestored, events.Ref{})
	e.waitSeries(series, isZero)

	e.says(0, "check "+checks, "internal: holds")
	e.says(2, fmt.Sprint("check ", checks, " --since ", since), "from anywhere", "Ingress/shop/admin changed")
	breachAndEnd := regexp.MustCompile(`breach: pool edge: .*admin.test.*from anywhere.*breach over: pool edge`)
	e.eventually("a message of the breach and its end", func(context.Context) error {
		if text := fmt.Sprint(told.Load()); !breachAndEnd.MatchString(text) {
			return fmt.Errorf("the messages are %q", text)
		}
		return nil
	})
}
