package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func marathonPool(app string) string {
	return fmt.Sprintf(`{"name":"apps","count":0,"environmentVariables":{"KEY":"s3cr3t"},"haproxy":{
		"frontends":[{"bindPort":80,"protocol":"HTTP","linkBackend":{"map":[{"hostEq":"blog.test","backend":%[1]q}]}}],
		"backends":[{"name":%[1]q,"protocol":"HTTP","services":[{"marathon":{"serviceID":"/%[1]s"},"endpoint":{"portName":"web"}}]}]}}`, app)
}

const v1Pool = `{"apiVersion":"V1","name":"legacy","environmentVariables":{"KEY":"s3cr3t"},"haproxy":{
	"frontends":[{"bindPort":81,"protocol":"HTTP","linkBackend":{"defaultBackend":"wiki"}}],
	"backends":[{"name":"wiki","protocol":"HTTP","servers":[{"task":{"value":"wiki"},"port":{"name":"web"}}]}]}}`

func (e *env) waitPrinted(text string, args ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%q from %s", text, args), func(context.Context) error {
		if out := e.command(args...); !strings.Contains(out.Stdout, text) {
			return fmt.Errorf("it prints %s%s", out.Stdout, out.Stderr)
		}
		return nil
	})
}

func TestRecordOnlyAnswersForEveryPoolAndWritesNone(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.putPool(marathonPool("blue"))
	e.EdgeLB.PutV1("legacy", []byte(v1Pool))
	checkNoWrites := e.noWrites()
	recordOnly := []string{"--record-only", "--manifests=", "--kubernetes-cluster-framework-name=", quickResync}
	e.run(recordOnly...)
	e.waitPrinted("legacy", "status")
	first := fmt.Sprint(e.head())

	// The listing that finds the change is held until it has been made.
	held, release := make(chan time.Time, 1), make(chan struct{})
	e.EdgeLB.OnRequest(func(r standin.Request) {
		if r.Path == "/v2/pools" {
			e.EdgeLB.OnRequest(nil)
			held <- time.Now()
			<-release
		}
	})
	between := (<-held).Format(time.RFC3339Nano)
	e.putPool(marathonPool("green"))
	close(release)
	e.waitPrinted("updated by someone else", "history", "apps")

	e.says(0, "why http://blog.test/", "green", "blue", "someone else")
	e.says(0, "why http://blog.test/ --at "+between, "blue", "unsure", "green")
	e.says(0, "why http://blog.test/ --at 1", "unsure")
	e.says(0, "why http://wiki.test:81/", "cannot be told for sure", "V1", "wiki")
	e.says(0, "show legacy --applied", `"servers"`, "(redacted-")
	e.says(0, "history", "Pool apps:", "Pool legacy:")
	e.says(2, "diff --from "+first, "Pool apps:", "green")
	e.says(2, "impact --from "+first, "blog.test", "blue", "green", "someone else")
	e.says(0, "status --at "+first, "OTHERS' POOL", "apps", "V1")
	e.says(0, "status --wait")
	e.says(0, "status apps --wait", "only recorded")
	e.says(1, "rollback apps --to seq:"+first+" --yes", "only records it")
	if log := e.output("export"); strings.Contains(log, "s3cr3t") {
		t.Errorf("the log has a credential:\n%s", log)
	}
	e.stop()
	checkNoWrites("while it only recorded")

	// A cluster's daemon takes the store over, and an Ingress joins the pool.
	web := service{name: "web"}
	e.apply(web, site("store", "apps", web))
	e.run(quickResync)
	e.waitPrinted("applied", "history", "apps")
	e.says(0, "history apps", "first read it", "updated by someone else", "from here on edgesync manages")
	e.stop()
	e.output("compact", "--before", fmt.Sprint(e.head()))
	e.says(0, "status", "legacy")
	e.says(0, "show legacy", `"servers"`)
	e.output("verify")
	if out := e.runRefused(recordOnly...); !strings.Contains(out, "a --data-dir of its own") {
		t.Errorf("on a cluster's store it says %s", out)
	}
}
