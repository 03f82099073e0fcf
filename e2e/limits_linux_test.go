package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"debug/buildinfo"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/migrations"
)

// capped has a command run with 512 MiB of memory and 10 seconds of CPU time. The
// race detector needs ten times the time, and memory that cannot be capped.
func capped(t *testing.T) func(*exec.Cmd) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	caps := "ulimit -t 10 && ulimit -d 524288"
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		caps = "ulimit -t 100"
	}
	return func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", caps + ` && exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	}
}

// aliasBomb is YAML for a list of 9^12 values.
func aliasBomb() string {
	text := "[&a0 [x, x, x, x, x, x, x, x, x]"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf(", &a%d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text + "]"
}

func TestInputPastALimitIsRefusedWithinCaps(t *testing.T) {
	t.Parallel()
	limit, dir, empty := capped(t), t.TempDir(), t.TempDir()
	nobody := httptest.NewServer(http.NotFoundHandler())
	defer nobody.Close()
	file := func(text string) string {
		f, err := os.CreateTemp(dir, "*.yaml")
		if err == nil {
			defer f.Close()
			_, err = f.WriteString(text)
		}
		if err != nil {
			t.Fatal(err)
		}
		return f.Name()
	}
	huge := file("") // a hole, which takes no room
	if err := os.Truncate(huge, 1<<30); err != nil {
		t.Fatal(err)
	}
	offline := func(text string) []string { return []string{"--offline", "-f", file(text)} }
	ingress := func(key, value string, paths ...string) []string {
		text := fmt.Sprintf("apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata:\n  name: a\n  annotations: {kubernetes.io/ingress.class: edgelb, %q: %q}\n"+
			"spec:\n  rules:\n  - http:\n      paths:\n      - backend: &b {serviceName: a, servicePort: 80}\n", key, value)
		for _, path := range paths {
			text += fmt.Sprintf("      - {path: %q, backend: *b}\n", path)
		}
		return offline(text)
	}
	paths := func(paths ...string) []string { return ingress(configAnnotation, "", paths...) }
	live := func(flags ...string) []string { return append(flags, "--manifests", empty) }
	// replying returns the flags for a server whose every reply is a list.
	replying := func(item string, times int) []string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, err := io.WriteString(w, "[")
			for i, some := 0, strings.Repeat(item+",", 1000); i < times && err == nil; i += 1000 {
				_, err = io.WriteString(w, some)
			}
			_, _ = io.WriteString(w, item+"]") // the client may have left
		}))
		t.Cleanup(server.Close)
		return live("--edgelb-host", server.Listener.Addr().String())
	}
	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\n"
	wideRanges := "/(?i)" + strings.Repeat(`[B-\x{1e942}]`, 150)

	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"annotation size":    {ingress(configAnnotation, "#"+strings.Repeat("x", 256<<10)), "more than 262144 bytes"},
		"annotation nesting": {ingress(configAnnotation, strings.Repeat("[", 5000)+strings.Repeat("]", 5000)), "nested more than 20 deep"},
		"annotation aliases": {ingress(configAnnotation, aliasBomb()), "aliases make the document too large"},
		"source ranges":      {ingress("edgesync.dcos.io/allow-source-ranges", strings.Repeat("::/0,", 2001)), "the limit is 2000"},
		"paths":              {paths(slices.Repeat([]string{"/a"}, 5000)...), "the limit is 5000"},
		"path length":        {paths("/" + strings.Repeat("a", 2048)), "the limit is 2048"},
		"pattern repeats":    {paths("/(a|bc){1000}"), "too complex"},
		"pattern classes":    {paths(slices.Repeat([]string{wideRanges}, 100)...), "beyond ASCII"},
		"manifest size":      {[]string{"--offline", "-f", huge}, "limit of 16384 KiB"},
		"manifest entries":   {offline(service + "spec: {" + strings.Repeat("a,", 2<<20) + "}"), "limit of 1500000 keys and list items"},
		"manifest nesting":   {offline(service + "spec: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000)), "nested more than 200 deep"},
		"manifest aliases":   {offline(service + "spec: " + aliasBomb()), "aliases expand"},
		"object size":        {offline(service + "spec: [&a " + strings.Repeat("x", 1<<20) + ", *a, *a]"), "limit of 3 MiB"},
		"config size":        {live("--config", huge), "limit of 1024 KiB"},
		"policy size":        {live("--policy", huge), "limit of 1024 KiB"},
		"policy aliases": {live("--policy", file("rules: [&r {pools: a, namespaces: ["+strings.Repeat("a,", 10_000)+"]}"+strings.Repeat(", *r", 10_000)+"]")),
			"more than 100000 values"},
		"policy values": {live("--policy", file("rules: [{create: {roles: [&a "+strings.Repeat("a", 500_000)+strings.Repeat(", *a", 90_000)+"]}}]")),
			"limit of 255 bytes"},
		"service account": {live("--service-account-file", huge), "limit of 256 KiB"},
		"token":           {live("--edgelb-bearer-token-file", huge), "limit of 64 KiB"},
		"PEM":             {live("--dcos-ca-file", huge), "limit of 4096 KiB"},
		"kubeconfig":      {[]string{"--kubeconfig", huge}, "limit of 16384 KiB"},
		"reply size":      {replying(strings.Repeat(" ", 100)+"{}", 1<<30), "too large"},
		"reply items":     {replying("{}", 2<<20), "limit of 500000 items"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(binary, append([]string{"plan", "--kubernetes-cluster-framework-name", "dev",
				"--edgelb-host", nobody.Listener.Addr().String(), "--dcos-url", nobody.URL}, c.args...)...)
			limit(cmd)
			p, err := world.Spawn(cmd)
			if err != nil {
				t.Fatal(err)
			}
			defer p.Kill()
			ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
			defer cancel()
			if code, err := p.Wait(ctx); code != 1 || !strings.Contains(p.Stdout()+p.Stderr(), c.want) {
				t.Errorf("want code 1 and %q; got %d, %v:\n%.400s\n%.400s", c.want, code, err, p.Stdout(), p.Stderr())
			}
		})
	}
}

func TestRequestPastALimitIsRefusedWithinCaps(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	flags, _ := e.webhookFlags()
	daemon, err := e.StartDaemonAs(capped(t), flags...)
	e.daemon = daemon
	if err != nil {
		t.Fatal(err)
	}
	e.must(daemon.WaitReady)

	page := func() (net.Conn, error) { return net.Dial("tcp", e.listenerAddress("status")) }
	webhook := func() (net.Conn, error) {
		return tls.Dial("tcp", e.listenerAddress("admission"), &tls.Config{InsecureSkipVerify: true})
	}
	socket := func() (conn net.Conn, err error) {
		// The folder's own path may be too long for a socket's address.
		dir, err := os.Open(e.DataDir())
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		return net.Dial("unix", filepath.Join(fmt.Sprint("/proc/self/fd/", dir.Fd()), "edgesync.sock"))
	}
	post := func(path string, length int, body string) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", path, length, body)
	}
	dense := `{"apiVersion":"admission.k8s.io/v1","request":{"operation":"CREATE","object":{"apiVersion":"apps/v1","kind":"StatefulSet",` +
		`"spec":{"template":{"spec":{"containers":[` + strings.Repeat("{},", 2<<20) + `{}]}}}}}}`
	for name, c := range map[string]struct {
		dial    func() (net.Conn, error)
		request string
		want    int
	}{
		"query":         {page, "GET /why?url=" + strings.Repeat("a", 8<<10) + " HTTP/1.1\r\nHost: localhost\r\n\r\n", http.StatusRequestURITooLong},
		"headers":       {page, "GET / HTTP/1.1\r\nHost: localhost\r\nX: " + strings.Repeat("a", 70<<10), http.StatusRequestHeaderFieldsTooLarge},
		"review size":   {webhook, post("/admissionrequests", 1<<30, strings.Repeat(" ", 8<<20+1)), http.StatusRequestEntityTooLarge},
		"review values": {webhook, post("/admissionrequests", len(dense), dense), http.StatusRequestEntityTooLarge},
		"socket":        {socket, post(fmt.Sprintf("/format/%d/query", migrations.Current()), 1<<30, ""), http.StatusRequestEntityTooLarge},
	} {
		e.must(func(ctx context.Context) error {
			conn, err := c.dial()
			if err != nil {
				return err
			}
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			_, _ = io.WriteString(conn, c.request) // the refusal may come before the end
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			defer resp.Body.Close()
			if resp.StatusCode != c.want {
				t.Errorf("%s: got %s, want %d", name, resp.Status, c.want)
			}
			return nil
		})
	}
	e.must(daemon.WaitReady)
}
