package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestEachFaultOfDklbNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	checkNamedTests(t, "## dklb's faults", 48)
}

// checkNamedTests reads the numbered table under a heading of test-index.md.
// Its rows must run from 1 to last, leaving out the unused numbers.
func checkNamedTests(t *testing.T, heading string, last int, unused ...int) {
	t.Helper()
	_, page, _ := strings.Cut(string(orFatal(os.ReadFile("test-index.md"))(t)), heading+"\n")
	page, _, _ = strings.Cut(page, "\n#")
	rows := regexp.MustCompile(`(?m)^\| (\d+) \|.*\| (.*) \|$`).FindAllStringSubmatch(page, -1)
	var numbers []int
	for n := 1; n <= last; n++ {
		if !slices.Contains(unused, n) {
			numbers = append(numbers, n)
		}
	}
	if len(rows) != len(numbers) {
		t.Fatalf("the table has %d rows, want %d", len(rows), len(numbers))
	}
	testName := regexp.MustCompile("^`([a-z0-9/]+)\\.(Test\\w+)`$")
	for i, row := range rows {
		if row[1] != strconv.Itoa(numbers[i]) {
			t.Errorf("row %d has the number %s", i+1, row[1])
		}
		for cell := range strings.SplitSeq(row[2], ", ") {
			name := testName.FindStringSubmatch(cell)
			if name == nil {
				t.Errorf("fault %s: %q is not of the form `package.TestName`", row[1], cell)
				continue
			}
			var files []string
			for _, parent := range []string{"..", "../internal", "../internal/*", "../internal/*/*"} {
				files = append(files, orFatal(filepath.Glob(parent+"/"+name[1]+"/*_test.go"))(t)...)
			}
			if !slices.ContainsFunc(files, func(file string) bool {
				return strings.Contains(string(orFatal(os.ReadFile(file))(t)), "\nfunc "+name[2]+"(")
			}) {
				t.Errorf("fault %s: there is no %s", row[1], cell)
			}
		}
	}
}

func TestFrameworkNameMayHaveADot(t *testing.T) {
	t.Parallel()
	const framework = "prod/k8s.v2"
	e := newEnv(t, setup{})
	node := e.NodeTask()
	node.Framework = framework
	if err := e.EdgeLB.SetTasks([]standin.Task{node}); err != nil {
		t.Fatal(err)
	}
	web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "edge"}
	store := site("store", "edge", web)
	e.apply(web, db, store)
	e.run(quickResync, "--kubernetes-cluster-framework-name", framework)
	e.waitAnswer("edge", "tcp://:5432", db.label())
	e.waitAnswer("edge", "http://store.test/", web.label())
	check := e.noWrites()
	e.waitResyncs()
	check("at a resync")
	e.remove(db, store)
	e.waitPools()
}

func TestIngressesAndServicesThatChangeTogetherAllArrive(t *testing.T) {
	t.Parallel()
	const each = 15
	e := newEnv(t, setup{edgeLB: standin.Options{WriteLatency: 50 * time.Millisecond}})
	web := service{name: "web"}
	var all []object
	for n := range each {
		all = append(all, site(fmt.Sprint("site-", n), "edge", web), service{name: fmt.Sprint("db-", n), port: 7000 + n, pool: "edge"})
	}
	e.apply(web)
	e.run("--resync-period=1h")
	e.apply(all...)
	for n := range each {
		e.waitAnswer("edge", fmt.Sprintf("http://site-%d.test/", n), web.label())
		e.waitAnswer("edge", fmt.Sprint("tcp://:", 7000+n), all[2*n+1].(service).label())
	}
	e.remove(all...)
	e.waitPools()
}

func TestPoolIsNamedWithoutAskingEdgeLB(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	db := service{name: "db", port: 5432, loadBalancer: true}
	e.EdgeLB.SetOutage(true)
	e.apply(db)
	e.run()
	e.waitRequests(3, http.MethodGet, "/v2/pools")
	pools := e.status().Pools
	if len(pools) != 1 {
		t.Fatalf("while Edge-LB is down, the pools are %v, want one", pools)
	}
	// One request may be under way, and one may answer a change of the view.
	// Pings keep their own pace.
	sent := len(slices.DeleteFunc(e.EdgeLB.Requests(), func(r standin.Request) bool { return r.Path == "/ping" }))
	if pauses := strings.Count(e.daemon.Logs(), `"retry"`); sent > pauses+2 {
		t.Errorf("%d requests were sent with %d pauses", sent, pauses)
	}
	e.EdgeLB.SetOutage(false)
	e.waitAnswer(pools[0].Name, "tcp://:5432", db.label())
}

func TestDeletionThatNoWatchSawIsFoundByTheNextList(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, ownCluster: true})
	web := service{name: "web"}
	leaves := site("leaves", "edge", web)
	e.apply(web, leaves, site("stays", "edge", web))
	e.run("--resync-period=1h")
	e.waitAnswer("edge", "http://leaves.test/", web.label())

	// Only a restart on either side of the deletion keeps it from the watch:
	// the first ends the connection, and the second the server's history.
	signal := func(s syscall.Signal) {
		e.must(func(context.Context) error { return syscall.Kill(e.daemon.PID(), s) })
	}
	signal(syscall.SIGSTOP)
	e.must(e.Cluster.RestartAPIServer)
	e.remove(leaves)
	e.must(e.Cluster.RestartAPIServer)
	signal(syscall.SIGCONT)
	if deleted := e.waitLogged(0, events.ObjectDeleted, leaves.ref()); deleted.Via != events.ViaList {
		t.Errorf("the deletion came by %s, so the watch was not broken", deleted.Via)
	}
	e.waitAnswer("edge", "http://leaves.test/", "503")
	e.checkAnswer("edge", "http://stays.test/", web.label())
}

func TestSuccessorWritesAtOnceAndRemovesWhatWentMeanwhile(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	leaves := site("leaves", "edge", web)
	e.apply(web, leaves, site("stays", "edge", web))
	e.run()
	e.waitAnswer("edge", "http://leaves.test/", web.label())
	e.stop()
	head := e.head()

	e.remove(leaves)
	e.run("--resync-period=1h")
	e.waitAnswer("edge", "http://leaves.test/", "503")
	for _, event := range e.log() {
		if event.Seq > head && event.Type == events.WritesHeld {
			t.Errorf("the successor had to wait: %s", event.Reason)
		}
	}
}
