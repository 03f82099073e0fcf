package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

const cartURL = "http://shop.example/cart"

// whyAnswer is the part of "why -o json" that the tests rely on.
type whyAnswer struct {
	Outcome, Pool  string
	Owner, Service events.Ref
	Pending        *struct{ Service events.Ref }
	Since          struct {
		Seq   events.Seq
		Live  struct{ Earliest, Latest time.Time }
		Cause struct {
			Seq     events.Seq
			Manager string
			When    struct {
				Earliest, Latest time.Time
				Blind            string
			}
		}
	}
}

// ask runs a command on a data folder or a backup, and decodes what it prints.
func (e *env) ask(data string, into any, args ...string) {
	e.t.Helper()
	e.must(func(ctx context.Context) error {
		out, err := e.Command(ctx, append(args, "--data-dir", data, "-o", "json")...)
		if err == nil && out.Code != 0 {
			err = fmt.Errorf("edgesync %q ended with code %d: %s", args, out.Code, out.Stderr)
		}
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(out.Stdout), into)
	})
}

func (e *env) why(data string, args ...string) whyAnswer {
	e.t.Helper()
	var explanation struct{ Answers []whyAnswer }
	e.ask(data, &explanation, append([]string{"why", cartURL}, args...)...)
	if len(explanation.Answers) != 1 {
		e.t.Fatalf("why %q gives %+v", args, explanation)
	}
	return explanation.Answers[0]
}

func cartTo(to service) ingress {
	return ingress{name: "storefront", pool: "web", routes: []route{{host: "shop.example", path: "/cart", to: to.name}}}
}

// routeChange is what the test saw of one change, without asking about the past.
type routeChange struct {
	to             service
	cause, outcome events.Event
	// stored is Edge-LB's document, and served a time at which HAProxy ran it.
	stored *edgelbclient.Pool
	served time.Time
}

func TestEveryMomentOfARouteCanBeAskedFor(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	services := []service{{name: "red"}, {name: "green"}, {name: "blue"}}
	e.apply(services[0], services[1], services[2])
	e.run()

	var changes []routeChange
	var seen events.Seq
	for i, pick := range []int{0, 1, 0, 2, 1, 2, 0, 1, 0} {
		c := routeChange{to: services[pick], stored: new(edgelbclient.Pool)}
		e.apply(cartTo(c.to))
		e.waitAnswer("web", cartURL, c.to.label())
		c.cause = e.waitLogged(seen, map[bool]events.Type{true: events.ObjectAdded, false: events.ObjectChanged}[i == 0], cartTo(c.to).ref())
		c.outcome = e.waitLogged(c.cause.Seq, events.WriteSettled, events.Ref{})
		if err := c.stored.UnmarshalJSON([]byte(e.pool("web"))); err != nil {
			t.Fatal(err)
		}
		c.served, seen = time.Now(), c.outcome.Seq
		changes = append(changes, c)
	}
	// A last write that leaves the route alone.
	e.apply(site("blog", "web", services[2]))
	e.waitLogged(seen, events.WriteSettled, events.Ref{})
	e.waitVerdicts()

	check := func(where, data string) {
		t.Helper()
		for i, c := range changes {
			at := c.served.In(time.FixedZone("", 5*3600+1800)).Format(time.RFC3339Nano)
			var desired, applied edgelbclient.Pool
			e.ask(data, &applied, "show", "web", "--applied", "--at", at)
			e.ask(data, &desired, "show", "web", "--at", fmt.Sprint(c.cause.Seq))
			if !applied.Equal(c.stored) || !desired.Equal(c.stored) {
				t.Errorf("%s, change %d: applied is right: %t, desired is right: %t", where, i, applied.Equal(c.stored), desired.Equal(c.stored))
			}
			a := e.why(data, "--at", at)
			if a.Service != c.to.ref() || a.Owner != cartTo(c.to).ref() || a.Pool != "web" || a.Pending != nil ||
				a.Since.Cause.Seq != c.cause.Seq || a.Since.Seq != c.outcome.Seq || !a.Since.Live.Latest.Equal(c.outcome.Outcome.Acknowledged) {
				t.Errorf("%s, change %d: why says %+v; want %s by events %d and %d", where, i, a, c.to.name, c.cause.Seq, c.outcome.Seq)
			}
		}
		// Between a cause and its write, desired and applied differ.
		before, last := changes[len(changes)-2], changes[len(changes)-1]
		var applied edgelbclient.Pool
		e.ask(data, &applied, "show", "web", "--applied", "--at", fmt.Sprint(last.cause.Seq))
		a := e.why(data, "--at", fmt.Sprint(last.cause.Seq))
		if !applied.Equal(before.stored) || a.Service != before.to.ref() || a.Pending == nil || a.Pending.Service != last.to.ref() {
			t.Errorf("%s, before the last write: why says %+v, and applied is right: %t", where, a, applied.Equal(before.stored))
		}
		if a := e.why(data); a.Since.Seq != last.outcome.Seq {
			t.Errorf("%s, the route dates from %d, want %d", where, a.Since.Seq, last.outcome.Seq)
		}
	}
	check("beside the daemon", e.DataDir())
	backup, restored := e.Path("backup.db"), e.Path("restored")
	e.output("backup", backup)
	e.kill()
	check("after kill -9", e.DataDir())
	e.ask(restored, new(any), "restore", backup)
	check("from a restored backup", restored)
}

func TestAnIncidentWhileTheDaemonWasDown(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	red, green := service{name: "red"}, service{name: "green"}
	e.apply(red, green, cartTo(red))
	e.run()
	e.waitAnswer("web", cartURL, red.label())
	e.waitIdle()
	e.kill()
	lastSeen, changedAfter := e.head(), time.Now()
	e.apply(cartTo(green))
	changedBefore := time.Now()
	e.run("--page-hosts", "edge.example")
	e.waitAnswer("web", cartURL, green.label())
	e.waitIdle()
	e.waitVerdicts()

	cause := e.why(e.DataDir()).Since.Cause
	if w := cause.When; cause.Manager == "" || w.Blind == "" || w.Earliest.IsZero() || w.Earliest.After(changedAfter) || w.Latest.Before(changedBefore) {
		t.Errorf("the cause is %+v; want a manager, and two times around %s", cause, changedAfter)
	}

	from, during := fmt.Sprint(lastSeen), changedBefore.Format(time.RFC3339Nano)
	for _, c := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{[]string{"why", "shop.example/cart", "--at", during}, 0, "goes to Service/shop/red", "the cluster was not watched from"},
		{[]string{"history", "web"}, 0, "(the daemon was not running)", ""},
		{[]string{"diff", "web", "--from", from}, 2, "shop.example /cart", "note: --from: sequence " + from},
		{[]string{"diff", "web", "--applied", "--from", from, "--to", during, "-o", "json"}, 0, `"changes": []`, "note: --to"},
		{[]string{"log", "--pool", "web", "--since", during}, 0, "Ingress/shop/storefront", "note: --since"},
		{[]string{"log", "--since", "3 days ago", "--until", "1", "--follow"}, 0, "daemon.started", "before the first kept record"},
		{[]string{"log", "--since", "3", "--until", "2"}, 1, "", "swap them"},
		{[]string{"show", "web", "--at", "2999-01-01"}, 1, "", "in the future; the log runs from"},
		{[]string{"show", "web", "--at", "1"}, 1, "", "edgesync history web"},
		{[]string{"diff", "web"}, 1, "", "--from is missing"},
		{[]string{"diff", "wbe", "--from", "1"}, 1, "", "only web"},
		{[]string{"history", "wbe"}, 1, "", "only web"},
		{[]string{"why", cartURL, "--pool", "wbe"}, 1, "", "only web"},
	} {
		out := e.command(c.args...)
		if out.Code != c.code || !strings.Contains(out.Stdout, c.stdout) || !strings.Contains(out.Stderr, c.stderr) || strings.Contains(out.Stdout, "note:") {
			t.Errorf("edgesync %q gives %+v; want code %d, %q and %q", c.args, out, c.code, c.stdout, c.stderr)
		}
	}

	base, err := e.daemon.URL()
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]int{"edge.example": http.StatusOK, "other.example": http.StatusForbidden} {
		e.must(func(ctx context.Context) error {
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/why?url="+cartURL, nil)
			if err != nil {
				return err
			}
			req.Host = host
			resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
			if err != nil {
				return err
			}
			if resp.StatusCode != want {
				t.Errorf("the page answers to %s with %d, want %d", host, resp.StatusCode, want)
			}
			return resp.Body.Close()
		})
	}
}
