package world

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// start returns a World whose edgesync is a shell script.
func start(t *testing.T, script string) (*World, context.Context) {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "edgesync")
	if err := os.WriteFile(binary, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	w, err := Start(Options{Binary: binary})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return w, ctx
}

func TestDaemonGetsLoopbackAddressesAndNoConfiguration(t *testing.T) {
	t.Setenv("SERVICE_ACCOUNT_SECRET", "inherited")
	t.Setenv("EDGESYNC_LOG_LEVEL", "inherited")
	t.Setenv("KUBECONFIG", "inherited")
	w, ctx := start(t, `echo "$@"; env`)
	d, err := w.StartDaemon()
	if err != nil {
		t.Fatal(err)
	}
	if err := d.WaitReady(ctx); err == nil || !strings.Contains(err.Error(), "edgesync ended") {
		t.Errorf("WaitReady() = %v, want to be told that the daemon ended", err)
	}
	logs := d.Logs()
	for _, want := range []string{"--edgelb-host 127.0.0.1:", "--dcos-url http://127.0.0.1:", "--manifests " + w.Manifests(), "HOME="} {
		if !strings.Contains(logs, want) {
			t.Errorf("the daemon did not get %q:\n%s", want, logs)
		}
	}
	if strings.Contains(logs, "inherited") {
		t.Errorf("the daemon inherited configuration:\n%s", logs)
	}
}

func TestFlagsThatLeaveLoopbackAreRefused(t *testing.T) {
	w, _ := start(t, "exit 0")
	for flags, allowed := range map[string]bool{
		"--edgelb-host 127.0.0.1:9":       true,
		"--dcos-url=https://127.0.0.1:9":  true,
		"--edgelb-host edgelb.invalid:80": false,
		"--edgelb-host=":                  false,
		"--dcos-url=https://192.0.2.1:9":  false,
		"--listen :0":                     false,
	} {
		if _, err := w.StartDaemon(strings.Fields(flags)...); (err == nil) != allowed {
			t.Errorf("StartDaemon(%s) = %v, want it allowed: %t", flags, err, allowed)
		}
	}
	if _, err := w.StartCommand("run"); err == nil {
		t.Error("StartCommand started a daemon with the default hosts")
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	w, _ := start(t, "exec sleep 600")
	d, err := w.StartDaemon()
	if err != nil {
		t.Fatal(err)
	}
	w.Close()
	select {
	case <-d.Exited():
	default:
		t.Error("the daemon still runs")
	}
	if _, err := os.Stat(w.Path("")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
}

func TestNodePortsFollowTheFolder(t *testing.T) {
	w, ctx := start(t, "exit 0")
	service := func(name string, nodePort int) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"Service","metadata":{"name":%q},`+
			`"spec":{"type":"NodePort","ports":[{"port":80,"nodePort":%d}]}}`, name, nodePort)
	}
	expect := func(port int, want string) {
		t.Helper()
		err := Await(ctx, func() error {
			var got string
			if conn, err := net.Dial("tcp", w.Node.Addr(port)); err == nil {
				defer conn.Close()
				fmt.Fprintln(conn, "hi")
				got, _ = bufio.NewReader(conn).ReadString(' ')
			}
			got = strings.TrimSpace(got)
			if got != want {
				return fmt.Errorf("port %d is %q, want %q", port, got, want)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	must(w.Apply(ctx, service("a", 0)))
	must(w.Apply(ctx, service("a", 0)))
	expect(firstNodePort, "default/a:80")

	byHand := filepath.Join(w.Manifests(), "mine.json")
	must(os.WriteFile(byHand, []byte(service("mine", firstNodePort+1)), 0o600))
	expect(firstNodePort+1, "default/mine:80")
	must(os.WriteFile(byHand, []byte("{"), 0o600))
	must(w.Apply(ctx, service("b", 0)))
	expect(firstNodePort+2, "default/b:80")
	expect(firstNodePort+1, "default/mine:80")

	must(w.Delete(ctx, service("a", 0)))
	expect(firstNodePort, "")
}
