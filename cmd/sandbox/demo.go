package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const defaultPatience = time.Minute

type demoOptions struct {
	binary, examples, haproxy string
	exit                      bool
	patience                  time.Duration
}

type demo struct {
	demoOptions
	out    io.Writer
	world  *world.World
	daemon *world.Daemon
	// crashed is when the daemon was about to be killed.
	crashed time.Time
}

// runDemo leaves no process and no file behind, however it returns.
func runDemo(ctx context.Context, o demoOptions, out io.Writer) error {
	d := &demo{demoOptions: o, out: out}
	d.heading("Starting up, all on loopback")
	c, err := d.startCluster(ctx)
	if err != nil {
		return err
	}
	if c != nil {
		defer c.Stop()
	}
	d.findHAProxy()
	options := world.Options{Binary: d.binary, Cluster: c, DCOS: true, EdgeLB: standin.Options{HAProxy: d.haproxy}}
	if d.world, err = world.Start(options); err != nil {
		return err
	}
	defer d.world.Close()
	d.say("A stand-in for DC/OS, whose secret store takes the certificates")

	for _, step := range []func(context.Context) error{d.startDaemon, d.publish, d.serveChart, d.crash, d.catchUp} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if d.exit {
		d.heading("Every check passed")
		return nil
	}
	return d.stayUp(ctx)
}

func (d *demo) heading(text string) { fmt.Fprintf(d.out, "\n==> %s\n", text) }

// say prints indented lines.
func (d *demo) say(format string, args ...any) {
	for line := range strings.SplitSeq(strings.TrimRight(fmt.Sprintf(format, args...), "\n"), "\n") {
		fmt.Fprintln(d.out, strings.TrimRight("    "+line, " "))
	}
}

// startCluster returns nil if no API server is installed.
func (d *demo) startCluster(ctx context.Context) (*cluster.Cluster, error) {
	c, err := cluster.Start(ctx, cluster.Options{})
	if errors.Is(err, tools.ErrMissing) {
		d.say("There is no kube-apiserver with etcd here (scripts/tools.sh gets them),\nso edgesync follows a folder instead, with --manifests.")
		return nil, nil
	}
	if err == nil {
		d.say("etcd and kube-apiserver %s, with echo servers in place of pods", c.Version())
	}
	return c, err
}

// findHAProxy leaves d.haproxy empty if there is none.
func (d *demo) findHAProxy() {
	var err error
	if d.haproxy == "" {
		d.haproxy, err = tools.Find(tools.HAProxy)
	} else {
		d.haproxy, err = exec.LookPath(d.haproxy)
	}
	if err != nil {
		d.haproxy = ""
		d.say("A stand-in for Edge-LB. There is no HAProxy here, so pools are shown in place\nof requests; install the package haproxy to see those.")
		return
	}
	d.say("A stand-in for Edge-LB, which runs a real HAProxy for each pool")
}

func (d *demo) startDaemon(ctx context.Context) (err error) {
	if d.daemon, err = d.world.StartDaemon(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, defaultPatience)
	defer cancel()
	if err := d.daemon.WaitReady(ctx); err != nil {
		return fmt.Errorf("start edgesync: %w", err)
	}
	d.say("edgesync, as process %d", d.daemon.PID())
	return nil
}

func (d *demo) publish(ctx context.Context) error {
	d.heading("Applying examples/: two Ingresses that share a pool, and a LoadBalancer Service")
	files, err := filepath.Glob(filepath.Join(d.examples, "*.yaml"))
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err == nil {
			err = d.world.Apply(ctx, string(text))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	if err := d.check(ctx, published); err != nil {
		return err
	}
	if err := d.awaitIdle(ctx); err != nil {
		return err
	}
	return d.show(ctx, "status")
}

func (d *demo) crash(ctx context.Context) error {
	d.heading("Killing edgesync with -9, and changing things behind its back")
	d.crashed = time.Now()
	d.daemon.Kill()
	shop, err := os.ReadFile(filepath.Join(d.examples, "shop.yaml"))
	if err != nil {
		return err
	}
	blog, err := os.ReadFile(filepath.Join(d.examples, "blog.yaml"))
	if err != nil {
		return err
	}
	if err := d.world.Apply(ctx, strings.Replace(string(shop), "path: /api\n", "path: /v2\n", 1)); err != nil {
		return err
	}
	if err := d.world.Delete(ctx, string(blog)); err != nil {
		return err
	}
	d.say("The shop's /api moves to /v2, and the blog is deleted.\nEdge-LB knows nothing of it, and goes on as before:\n ")
	return d.check(ctx, whileDown)
}

func (d *demo) catchUp(ctx context.Context) error {
	d.heading("Starting edgesync again: it finds what it missed")
	if err := d.startDaemon(ctx); err != nil {
		return err
	}
	d.say("")
	if err := d.check(ctx, caughtUp); err != nil {
		return err
	}
	if err := d.awaitIdle(ctx); err != nil {
		return err
	}
	d.heading("Its log remembers every step, such as the blog's whole life")
	if err := d.show(ctx, "log", "--object", "Ingress/default/blog"); err != nil {
		return err
	}
	d.heading("It works out which requests those changes have moved")
	if err := d.show(ctx, "impact", "--from", d.crashed.Format(time.RFC3339Nano)); err != nil {
		return err
	}
	d.heading("And it explains any request, now or with --at at any moment before")
	return d.show(ctx, "why", "http://shop.example.com/v2/cart")
}

// edgesync returns the output of a command on the daemon's data.
func (d *demo) edgesync(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, d.patience)
	defer cancel()
	out, err := d.world.Command(ctx, append(args, "--data-dir", d.world.DataDir())...)
	foundDifferences := args[0] == "impact" && out.Code == 2
	if err == nil && out.Code != 0 && !foundDifferences {
		err = fmt.Errorf("edgesync %s ended with code %d: %s", args[0], out.Code, out.Stderr)
	}
	return out.Stdout, err
}

func (d *demo) show(ctx context.Context, args ...string) error {
	text, err := d.edgesync(ctx, args...)
	if err == nil {
		d.say("\n$ edgesync %s\n%s", strings.Join(args, " "), text)
	}
	return err
}
