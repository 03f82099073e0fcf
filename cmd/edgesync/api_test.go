package main

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/serve/api"
	"github.com/edgesync/edgesync/internal/serve/web"
)

// servedStore returns the folder of a store in which a route has changed, and the
// routes of --listen for it.
func servedStore(t *testing.T) (dir string, routes http.Handler) {
	dir = t.TempDir()
	d := diary.New(t, dir)
	d.Apply(scene.NodePort("a", 30001), scene.NodePort("b", 30002), scene.Ingress("front", "shop.example / a"))
	d.Sync()
	d.Apply(scene.Ingress("front", "shop.example / b"), scene.Ingress("next", "typo.example / a").Canary())
	d.Sync()
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	return dir, web.Handler(web.Config{Metrics: http.NotFoundHandler(), API: api.Handler(apiCommands(dir), "test")})
}

func resultOf(t *testing.T, args ...string) api.Result {
	var stdout, stderr strings.Builder
	code := execute(t.Context(), args, &stdout, &stderr)
	return api.Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: code}
}

func TestCommandsAnswerThroughAProxyAsOnTheMaster(t *testing.T) {
	dir, routes := servedStore(t)
	proxy := httptest.NewTLSServer(http.StripPrefix("/edgesync", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer open-sesame" {
			http.Redirect(w, r, "/login", http.StatusFound)
			return
		}
		routes.ServeHTTP(w, r)
	})))
	defer proxy.Close()
	file := func(name string, content []byte) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	server := "--server=" + proxy.URL + "/edgesync/"
	token := "--server-token-file=" + file("token", []byte("open-sesame\r\n"))
	ca := "--server-ca-file=" + file("ca", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}))

	asked := map[string]bool{}
	for line, code := range map[string]int{
		"status web":                  0,
		"why shop.example/x?q --at 9": 0,
		"history -o json":             0,
		"show web --applied":          0,
		"show nosuch":                 1,
		"diff web --from 9":           2,
		"routes --at 9 -o csv":        0,
		"check --at 9 " + file("checks", []byte("checks: [{name: a, requests: shop.example, httpsOnly: true}]")): 2,
		"impact --from 9":          2,
		"log --pool web --since 5": 0,
		"export -o csv":            0,
	} {
		args := strings.Fields(line)
		asked[args[0]] = true
		local := resultOf(t, append(args, "--data-dir", dir)...)
		if local.ExitCode != code {
			t.Errorf("%s gives %+v, want exit code %d", line, local, code)
		}
		if diff := cmp.Diff(local, resultOf(t, append(args, server, token, ca)...)); diff != "" {
			t.Errorf("%s (-local +remote):\n%s", line, diff)
		}
	}
	for _, c := range apiCommands(dir) {
		if !asked[c.Name] {
			t.Errorf("%s is served, but not tried here", c.Name)
		}
	}

	for want, args := range map[string][]string{
		"check --server-token-file":           {"status", server, ca},
		"certificate":                         {"status", server, token},
		"--follow does not go with a server":  {"log", "--follow", server},
		"--data-dir does not go with":         {"status", "--data-dir", dir, server},
		"would go to proxy.invalid in the cl": {"status", "--server=http://proxy.invalid", token},
		"must be a URL with no password":      {"status", "--server=https://me:open-sesame@127.0.0.1"},
	} {
		got := resultOf(t, args...)
		if got.ExitCode != 1 || !strings.Contains(got.Stderr, want) || strings.Contains(got.Stderr, "open-sesame") {
			t.Errorf("%q gives %+v, want %q", args, got, want)
		}
	}
}

func TestAPIGivesJSONAndTakesOnlyItsOwnParameters(t *testing.T) {
	_, routes := servedStore(t)
	for _, c := range []struct {
		request    string
		status     int
		exit, want string
	}{
		{"GET localhost/api/v1/impact?from=9", 200, "2", `"rerouted"`},
		{"GET localhost/api/v1/show?pool=web&applied", 200, "0", `"haproxy"`},
		{"GET localhost/api/v1/why?url=--data-dir=/etc", 422, "1", "cannot read the URL"},
		{"GET localhost/api/v1/status?data-dir=/etc", 422, "1", "takes no parameter"},
		{"GET localhost/api/v1/status?server=http://127.0.0.1:1", 422, "1", "takes no parameter"},
		{"GET localhost/api/v1/log?follow", 422, "1", "takes no parameter"},
		{"GET localhost/api/v1/openapi.json", 200, "", `"/impact"`},
		{"GET localhost/api/v1/rollback?pool=web", 404, "", ""},
		{"POST localhost/api/v1/status", 405, "", ""},
		{"GET foreign.invalid/api/v1/status", 403, "", ""},
	} {
		method, url, _ := strings.Cut(c.request, " ")
		w := httptest.NewRecorder()
		routes.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), method, "http://"+url, nil))
		body, _ := io.ReadAll(w.Body)
		isRight := w.Code == c.status && w.Header().Get("Edgesync-Exit-Code") == c.exit && strings.Contains(string(body), c.want)
		if !isRight || c.want != "" && !json.Valid(body) {
			t.Errorf("%s gives %d, %v, %s", c.request, w.Code, w.Header(), body)
		}
	}
}

// A flag that is added to a served command is either served, or listed here.
func TestEachFlagIsServedOrKeptBackOnPurpose(t *testing.T) {
	for _, newCommand := range servedCommands() {
		cmd := newCommand()
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !slices.Contains(servedFlags, f.Name) && f.Name != "data-dir" && f.Name != "follow" {
				t.Errorf("%s --%s is not served", cmd.Name(), f.Name)
			}
		})
	}
}

func TestStatusTellsOfACanaryThatIsInNoPool(t *testing.T) {
	dir, _ := servedStore(t)
	for line, want := range map[string]bool{"status": true, "status -o json": true, "status web": false} {
		got := resultOf(t, append(strings.Fields(line), "--data-dir", dir)...)
		if strings.Contains(got.Stdout, "no main Ingress") != want {
			t.Errorf("%s gives %+v", line, got)
		}
	}
}

func TestAServerIsSentTheInstantThatALocalTimeMeans(t *testing.T) {
	var sent string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent = r.URL.Query().Get("at") }))
	defer server.Close()
	for typed, want := range map[string]string{
		"2026-03-01 14:05":     time.Date(2026, 3, 1, 14, 5, 0, 0, time.Local).Format(time.RFC3339),
		"2026-03-01 14:05 +03": "2026-03-01 14:05 +03",
		"2h ago":               "2h ago",
		"12":                   "12",
	} {
		resultOf(t, "status", "--at", typed, "--server", server.URL)
		if sent != want {
			t.Errorf("%q is sent as %q, want %q", typed, sent, want)
		}
	}
}
