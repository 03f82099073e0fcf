package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func (e *env) checkPage(path string, parts ...string) {
	e.t.Helper()
	e.must(func(ctx context.Context) error {
		_, body, err := e.daemon.Get(ctx, path)
		if !containsAll(strings.ReplaceAll(body, "<wbr>", ""), parts...) {
			e.t.Errorf("the page %s lacks one of %q", path, parts)
		}
		return err
	})
}

func TestGuarantee13ABackendWithNoHealthyServerIsTold(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web, api := service{name: "web"}, service{name: "api", nodePort: 30700}
	// The backend for a missing Service is disabled, which is another problem.
	e.apply(web, api, site("store", "edge", web), site("typo", "edge", service{name: "missing"}))
	m := e.newTeam("leader", "standby")
	leader, standby := m.replicas[0], m.replicas[1]
	leader.start(shortGrace, "--lease-duration=1m")
	e = m.waitLeader(leader).env
	standby.start(shortGrace, "--lease-duration=1m")
	e.waitLive("store", web)
	wait := func(name, timeout string) (code int, text string) {
		out := e.command("status", "--wait", "--object", "ingress/shop/"+name, "--timeout", timeout)
		return out.Code, out.Stdout + out.Stderr
	}

	// HAProxy starts a new server as up, and the log is damped: neither may let
	// the wait succeed.
	e.Nodes[0].SetMode(api.nodePort, nodes.NoPods)
	release := site("release", "edge", api)
	release.annotations = policy("health-check-path", "/up")
	e.apply(release)
	timeout := time.Second
	e.eventually("the wait to name the cause", func(context.Context) error {
		timeout *= 2 // a busy daemon may need longer to catch up
		code, text := wait("release", timeout.String())
		if code == 0 {
			t.Fatalf("the wait succeeds with no healthy server: %s", text)
		}
		if !strings.Contains(text, "NoHealthyServer") {
			return errors.New(text)
		}
		return nil
	})
	e.waitEvent(release.ref(), "NoHealthyServer", `port 80 of Service "api" has no healthy server`)
	if code, text := wait("store", "1m"); code != 0 {
		t.Errorf("the wait for its neighbour ends with %d: %s", code, text)
	}
	e.checkAnswer("edge", "http://release.test/", "503")
	const verdict = "gets 503: Service/shop/api port 80 has no healthy server"
	if text := e.explain("http://release.test/"); !strings.HasPrefix(text, "http://release.test/ "+verdict) {
		t.Errorf("why says:\n%s", text)
	}
	if text := e.output("status"); !strings.Contains(text, "Ingress/shop/release: NoHealthyServer") {
		t.Errorf("status says:\n%s", text)
	}
	standby.waitSays("Ingress/shop/release: NoHealthyServer")
	standby.says(0, "why http://release.test/", verdict)
	e.checkPage("/why?url=http://release.test/", verdict)
	e.checkPage("/pool?pool=edge", "NoHealthyServer")

	e.Nodes[0].SetMode(api.nodePort, nodes.PlainOrTLS)
	if code, text := wait("release", "1m"); code != 0 || strings.Contains(text, "NoHealthyServer") {
		t.Errorf("the wait for the recovery ends with %d: %s", code, text)
	}
	e.checkAnswer("edge", "http://release.test/", api.label())
	e.eventually("the Event to go", func(ctx context.Context) error {
		all, err := e.kubeEvents(ctx, release.ref())
		if slices.ContainsFunc(all, func(event corev1.Event) bool { return event.Reason == "NoHealthyServer" }) {
			return fmt.Errorf("there are %v", all)
		}
		return err
	})
	var states []events.HealthState
	for _, event := range e.log() {
		for _, h := range event.Health {
			states = append(states, h.State)
		}
	}
	if !slices.Equal(states, []events.HealthState{events.Unhealthy, events.Healthy}) {
		t.Errorf("the log has %q", states)
	}
	if text := e.output("log", "--object", "ingress/shop/release"); strings.Count(text, "health.changed") != 2 {
		t.Errorf("the object's log is:\n%s", text)
	}
}
