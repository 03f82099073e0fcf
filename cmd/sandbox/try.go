package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// stayUp prints lines to try and waits for Ctrl-C.
func (d *demo) stayUp(ctx context.Context) error {
	lines, err := d.linesToTry()
	if err != nil {
		return err
	}
	d.heading("Your turn. Paste these into another terminal")
	d.say("%s", strings.Join(lines, "\n"))
	d.say("\nEvery Service with a node port gets an echo server, yours too.\nedgesync's own output is in %s.", d.daemon.LogPath)
	if err := d.pointAtPage(); err != nil {
		return err
	}
	d.heading("Ctrl-C stops everything and removes its files")
	select {
	case <-ctx.Done():
		return nil
	case <-d.daemon.Exited():
		return fmt.Errorf("edgesync has ended; its output was:\n%s", d.daemon.Logs())
	}
}

func (d *demo) pointAtPage() error {
	base, err := d.daemon.URL()
	if err != nil {
		return err
	}
	d.heading("The page has all of it: the routes, a timeline with each diff, and why")
	d.say("%s/pool?pool=%s\n%[1]s/why?url=shop.example.com/v2/cart", base, webPool)
	return nil
}

func (d *demo) linesToTry() ([]string, error) {
	lines, restoreBlog, err := d.objectLines()
	if err != nil {
		return nil, err
	}
	lines = append(lines, d.curl("shop.example.com", "/v2/cart")...)
	if restoreBlog != "" {
		// The retries cover the moment that the route takes to arrive.
		lines = append(append(lines, restoreBlog), d.curl("blog.example.com", "/", "-fs", "--retry", "8")...)
	}
	for _, command := range []string{"status", "log", "show " + webPool} {
		lines = append(lines, fmt.Sprintf("%s %s --data-dir %s", quote(d.binary), command, quote(d.world.DataDir())))
	}
	return lines, nil
}

// objectLines returns the lines that list the objects, and one that brings the
// blog back. Either is empty where it would not work.
func (d *demo) objectLines() (look []string, restoreBlog string, err error) {
	example := quote(filepath.Join(d.examples, "blog.yaml"))
	c := d.world.Cluster
	if c == nil {
		folder := quote(d.world.Manifests())
		return []string{"ls " + folder}, fmt.Sprintf("cp %s %s", example, folder), nil
	}
	kubectl, missing := tools.Find(tools.Kubectl)
	if missing != nil {
		d.say("\nThere is no kubectl here (scripts/tools.sh gets it). The kubeconfig is %s.", c.Kubeconfig())
		return nil, "", nil
	}
	// With a script of its own, no pasted line can reach the user's real
	// cluster, and nothing is cached in their home.
	wrapper := d.world.Path("kubectl")
	script := fmt.Sprintf("#!/bin/sh\nKUBECONFIG=%s HOME=%s exec %s \"$@\"\n", quote(c.Kubeconfig()), quote(d.world.Path("")), quote(kubectl))
	if err := os.WriteFile(wrapper, []byte(script), 0o700); err != nil {
		return nil, "", err
	}
	if _, err := c.Client().Discovery().ServerResourcesForGroupVersion("networking.k8s.io/v1beta1"); err != nil {
		// The server is past that version, so it takes the example as written.
		restoreBlog = fmt.Sprintf("%s apply -f %s", quote(wrapper), example)
	}
	return []string{quote(wrapper) + " get ingress,service"}, restoreBlog, nil
}

// curl returns the line for a request to the web pool, or none without HAProxy.
func (d *demo) curl(host, path string, flags ...string) []string {
	addr, open := d.world.EdgeLB.Addr(webPool, 80)
	if d.haproxy == "" || !open {
		return nil
	}
	if os.Getenv("http_proxy")+os.Getenv("all_proxy")+os.Getenv("ALL_PROXY") != "" {
		flags = append(flags, "--noproxy", "'*'")
	}
	return []string{fmt.Sprintf("%s -H 'Host: %s' http://%s%s", strings.Join(append([]string{"curl"}, flags...), " "), host, addr, path)}
}

var plainWord = regexp.MustCompile(`^[\w./+-]+$`)

// quote makes text one word for a POSIX shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
