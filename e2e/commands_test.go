package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestCommandsAnswerBesideTheDaemonAndAfterAKill(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "data"}
	store := site("store", "edge", web)
	e.apply(web, db, store)
	e.run()
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.waitAnswer("data", "tcp://:5432", db.label())
	e.waitIdle()
	// From here on, what is desired and what was written differ.
	e.EdgeLB.Inject(standin.Fault{Method: http.MethodPut, Times: -1})
	store.routes[0].host = "renamed.test"
	e.apply(store)
	e.waitState("edge", "failing")

	check := func(when string) {
		if diff := cmp.Diff([]poolStatus{{"data", "in-step"}, {"edge", "failing"}}, e.status().Pools); diff != "" {
			t.Errorf("%s, status (-want +got):\n%s", when, diff)
		}
		if text := e.output("status", "data"); !containsAll(text, "in-step", db.ref().String()) || strings.Contains(text, "store") {
			t.Errorf("%s, the status of one pool is:\n%s", when, text)
		}

		var types []events.Type
		for _, event := range e.log("--object", store.ref().String()) {
			if event.Object != nil {
				types = append(types, event.Type)
			}
		}
		if want := []events.Type{events.ObjectAdded, events.ObjectChanged}; !slices.Equal(types, want) {
			t.Errorf("%s, the Ingress's log has %q, want %q", when, types, want)
		}
		if text := e.output("log", "--pool", "data"); !strings.Contains(text, string(events.WriteSettled)) || strings.Contains(text, "store") {
			t.Errorf("%s, the log of one pool is:\n%s", when, text)
		}

		applied := e.output("show", "edge", "--applied", "-o", "json")
		if diff := cmp.Diff(decodeTree(t, e.pool("edge")), decodeTree(t, applied)); diff != "" {
			t.Errorf("%s, show --applied (-live +shown):\n%s", when, diff)
		}
		if desired := e.output("show", "edge", "-o", "json"); !strings.Contains(desired, "renamed") || strings.Contains(applied, "renamed") {
			t.Errorf("%s, the desired pool is:\n%s", when, desired)
		}
		if out := e.command("show", "absent"); out.Code != 1 || out.Stdout != "" || !strings.Contains(out.Stderr, `"absent"`) {
			t.Errorf("%s, show of an unknown pool gives %+v", when, out)
		}
	}
	check("beside the daemon")
	e.kill()
	check("after kill -9")

	// What show prints is a document that Edge-LB takes.
	e.putPool(e.output("show", "edge"))
	e.waitAnswer("edge", "http://renamed.test/", web.label())
}

func TestLogFollowsAcrossARestart(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.run()
	follower, err := e.StartCommand("log", "--follow", "-o", "json", "--data-dir", e.DataDir())
	if err != nil {
		t.Fatal(err)
	}
	defer follower.Kill()
	publish := func(name string) {
		db := service{name: name, port: 5432, pool: name}
		e.apply(db)
		e.eventually("the follower to print the write for "+name, func(context.Context) error {
			log, err := parseLog(follower.Stdout())
			if err == nil && !slices.ContainsFunc(log, func(event events.Event) bool { return event.Type == events.WriteSettled && event.Pool == name }) {
				return fmt.Errorf("it has printed %d other events, and %q", len(log), follower.Stderr())
			}
			return err
		})
	}
	publish("before")
	e.kill()
	e.run()
	publish("after")

	follower.Signal(syscall.SIGINT)
	e.must(func(ctx context.Context) error { _, err := follower.Wait(ctx); return err })
	if printed := follower.Stdout(); !strings.HasPrefix(e.output("log", "-o", "json"), printed) {
		t.Errorf("the follower skipped or repeated events:\n%s", printed)
	}
	if strings.Contains(follower.Stderr(), raceReport) {
		t.Errorf("the follower raced:\n%s", follower.Stderr())
	}
}

func TestCommandsOnAFolderWithoutAStore(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	for _, args := range [][]string{{"status"}, {"log"}, {"show", "edge"}} {
		if out := e.command(args...); out.Code != 1 || out.Stdout != "" || !strings.Contains(out.Stderr, e.DataDir()) {
			t.Errorf("%q gives %+v, want an error that names the folder", args, out)
		}
	}
	var version struct{ Version string }
	if out, err := e.Command(t.Context(), "version", "-o", "json"); err != nil || json.Unmarshal([]byte(out.Stdout), &version) != nil || version.Version == "" {
		t.Errorf("version gives %+v, %v", out, err)
	}
}
