package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// oddPath is a path that some API server accepts, and what it has to do.
type oddPath struct {
	path string
	// literal says that as Exact or Prefix it matches itself. Otherwise it has
	// to be refused.
	literal bool
	// hit is a request that it matches as a regular expression, and miss one
	// that it does not. With no hit, it has to be refused.
	hit, miss string
}

var oddPaths = []oddPath{
	{path: "/a b"},
	{path: "/a\tb"},
	{path: "/a } b"},
	{path: "/a#b"},
	{path: "/a\n  http-request deny"},
	{path: "/a\rb"},
	{path: "/a\x00b"},
	{path: "/é"},
	{path: "/" + strings.Repeat("a", 20_000)},
	{path: "no-slash"},
	{path: `/a"b`, literal: true, hit: `/a"b`, miss: "/ab"},
	{path: "/a'b", literal: true, hit: "/a'b", miss: "/ab"},
	{path: "/a{b", literal: true, hit: "/a{b", miss: "/a"},
	{path: "/a}b", literal: true, hit: "/a}b", miss: "/a"},
	{path: "/a;b", literal: true, hit: "/a;b", miss: "/a"},
	{path: "/a$", literal: true, hit: "/a", miss: "/a$"},
	{path: "/a$b", literal: true},
	{path: "/${HOME}", literal: true},
	{path: "/a?b", hit: "/b", miss: "/a"},
	{path: "/%[src]", literal: true, hit: "/%r", miss: "/%[src]"},
	{path: "/a%zz", literal: true, hit: "/a%zz", miss: "/a"},
	{path: "/*", literal: true, hit: "/", miss: "/*"},
	{path: "/a/.*", literal: true, hit: "/a/b/c", miss: "/a"},
	{path: `/a\.b`, literal: true, hit: "/a.b", miss: "/axb"},
	{path: "/c++", literal: true, hit: "/ccc", miss: "/c++"},
	{path: "/a|/b", literal: true, hit: "/b", miss: "/ax"},
	{path: "/a(", literal: true},
	{path: "/a[", literal: true},
	{path: "/a{2,1}", literal: true},
	{path: `/a\`, literal: true},
	{path: "/(?i)a", hit: "/A", miss: "/b"},
	{path: `/a\d`, literal: true, hit: "/a7", miss: "/ad"},
	{path: "/a//b", literal: true, hit: "/a//b", miss: "/a/b"},
	{path: "/a/./b", literal: true, hit: "/a/./b", miss: "/a/b"},
	{path: "/a/../b", literal: true, hit: "/a/../b", miss: "/b"},
	{path: "/a/..", literal: true, hit: "/a/..", miss: "/"},
	{path: "/a%2Fb", literal: true, hit: "/a%2Fb", miss: "/a/b"},
	{path: "", hit: "/any/thing"},
}

// tryApply reports whether the API server took the object.
func (e *env) tryApply(o object) (accepted bool) {
	e.t.Helper()
	e.must(func(ctx context.Context) error {
		err := e.Apply(ctx, o.manifest())
		accepted = err == nil
		if apierrors.IsInvalid(err) {
			return nil
		}
		return err
	})
	return accepted
}

func TestGuarantee7OddPathsRouteAsWrittenOrAreRefused(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		// The counts keep a mistake in the manifests from emptying the test.
		types, wantAccepted := []networkingv1.PathType{networkingv1.PathTypeImplementationSpecific}, 31
		if e.Cluster.Version() == tools.NewKubernetes {
			types, wantAccepted = append(types, networkingv1.PathTypeExact, networkingv1.PathTypePrefix), 99
		}
		web := service{name: "web"}
		e.apply(web, site("plain", "edge", web))

		type trial struct {
			oddPath
			ingress ingress
		}
		var trials []trial
		for n, odd := range oddPaths {
			for _, typ := range types {
				i := site(fmt.Sprintf("%s-%d", strings.ToLower(string(typ)), n), "edge", web)
				i.routes[0].path, i.routes[0].pathType = odd.path, typ
				if e.tryApply(i) {
					trials = append(trials, trial{odd, i})
				}
			}
		}
		if len(trials) != wantAccepted {
			t.Errorf("the API server accepted %d Ingresses, want %d", len(trials), wantAccepted)
		}

		e.run()
		e.waitAnswer("edge", "http://plain.test/", web.label())
		e.waitIdle()
		for _, c := range trials {
			r := c.ingress.routes[0]
			hit, miss := c.hit, c.miss
			if r.pathType != networkingv1.PathTypeImplementationSpecific {
				hit, miss = "", c.path+"x"
				if c.literal {
					hit = c.path
				}
			}
			if inPool := strings.Contains(e.pool("edge"), ":"+c.ingress.name+":"); inPool != (hit != "") {
				t.Errorf("%s path %.40q is in the pool: %t, want %t", r.pathType, r.path, inPool, !inPool)
				continue
			}
			if hit == "" {
				e.waitEvent(c.ingress.ref(), "TranslationError", "path", "is refused")
				continue
			}
			e.checkAnswer("edge", "http://"+r.host+hit, web.label())
			if miss != "" {
				e.checkAnswer("edge", "http://"+r.host+miss, "503")
			}
			if below := "http://" + r.host + hit + "/more"; r.pathType == networkingv1.PathTypePrefix {
				e.checkAnswer("edge", below, web.label())
			} else if r.pathType == networkingv1.PathTypeExact {
				e.checkAnswer("edge", below, "503")
			}
		}
	})
}

func TestGuarantee7UsersTextCannotDriveATerminal(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	const escape = "\x1b[2J\x1b]0;title\a\r"
	web := service{name: "web"}
	byPath, byConfig := site("by-path", "edge", web), site("by-config", "edge", web)
	byPath.routes[0].path = "/shown" + escape
	byConfig.config = fmt.Sprintf("%q: 1", "shown"+escape)
	e.apply(web, site("plain", "edge", web), byPath, byConfig)
	e.run("--log-level", "debug")
	e.waitAnswer("edge", "http://plain.test/", web.label())

	texts := map[string]string{
		"the path's Event":       e.waitEvent(byPath.ref(), "TranslationError", "shown").Message,
		"the annotation's Event": e.waitEvent(byConfig.ref(), "TranslationError", "shown").Message,
		"status":                 e.output("status", "edge"),
		"log":                    e.output("log"),
		"show":                   e.output("show", "edge"),
		"the daemon's output":    e.daemon.Logs(),
	}
	if !strings.Contains(texts["status"], "shown") {
		t.Errorf("the status does not quote the refused text:\n%s", texts["status"])
	}
	for where, text := range texts {
		if strings.ContainsAny(text, "\x1b\a\r") {
			t.Errorf("%s has a control character: %q", where, text)
		}
	}
}
