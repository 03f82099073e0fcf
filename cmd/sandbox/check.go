package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// The pools that the examples name, and the Services behind them.
const (
	webPool, internalPool = "web", "internal"

	storefront = "default/storefront:80"
	api        = "default/api:8080"
	blog       = "default/blog:80"
	cache      = "default/cache:6379"
)

// A scene is what should hold at one point of the tour.
type scene struct {
	requests []request
	// Without HAProxy, the pools' rules must have each text of has and none of
	// lacks.
	has, lacks []string
}

type request struct{ pool, url, want string }

var (
	published = scene{
		requests: []request{
			{webPool, "http://shop.example.com/", storefront},
			{webPool, "http://shop.example.com/api/cart", api},
			{webPool, "http://eu.shop.example.com/", storefront},
			{webPool, "http://blog.example.com/", blog},
			{internalPool, "tcp://:16379", cache},
		},
		has: []string{":storefront:", "^/api", ":blog:", ":cache:"},
	}
	whileDown = scene{
		requests: []request{
			{webPool, "http://shop.example.com/api/cart", api},
			{webPool, "http://shop.example.com/v2/cart", storefront},
		},
		has: []string{"^/api"}, lacks: []string{"^/v2"},
	}
	caughtUp = scene{
		requests: []request{
			{webPool, "http://shop.example.com/v2/cart", api},
			{webPool, "http://shop.example.com/api/cart", storefront},
			{webPool, "http://blog.example.com/", "503"},
			{internalPool, "tcp://:16379", cache},
		},
		has: []string{"^/v2", ":cache:"}, lacks: []string{"^/api", ":blog:"},
	}
)

func (d *demo) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, d.patience, fmt.Errorf("still wrong after %s", d.patience))
	defer cancel()
	return world.Await(ctx, func() error { return check(ctx) })
}

// check waits until a scene holds, and prints what it saw.
func (d *demo) check(ctx context.Context, s scene) error {
	if d.haproxy == "" {
		return d.checkRules(ctx, s)
	}
	for _, r := range s.requests {
		var got world.Answer
		err := d.await(ctx, func(ctx context.Context) (err error) {
			if got, err = d.world.Request(ctx, r.pool, r.url); err == nil && got.String() != r.want {
				err = fmt.Errorf("%s answers, not %s", got, r.want)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("request %s: %w", r.url, err)
		}
		asked := strings.NewReplacer("http://", "GET http://", "https://", "GET https://", "tcp://:", "TCP port ").Replace(r.url)
		d.say("%-40s -> %s", asked, cmp.Or(got.ServedBy, fmt.Sprintf("%d from HAProxy", got.Status)))
		if got.Certificate != nil {
			d.say("%-40s    with the certificate for %s", "", strings.Join(got.Certificate.DNSNames, ", "))
		}
	}
	return nil
}

func (d *demo) checkRules(ctx context.Context, s scene) error {
	var table string
	err := d.await(ctx, func(context.Context) (err error) {
		if table, err = d.rules(); err != nil {
			return err
		}
		for _, text := range slices.Concat(s.has, s.lacks) {
			if want := slices.Contains(s.has, text); strings.Contains(table, text) != want {
				return fmt.Errorf("the pools are wrong about %q:\n%s", text, table)
			}
		}
		return nil
	})
	if err == nil {
		d.say("%s", table)
	}
	return err
}

// rules returns a table of how Edge-LB's pools route.
func (d *demo) rules() (string, error) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POOL\tPORT\tHOST\tPATH\tBACKEND")
	for _, name := range d.world.EdgeLB.PoolNames() {
		var pool struct {
			HAProxy struct {
				Frontends []struct {
					BindPort    int
					LinkBackend struct {
						DefaultBackend string
						Map            []struct{ HostEq, HostReg, PathReg, Backend string }
					}
				}
			}
		}
		doc, _ := d.world.EdgeLB.Pool(name)
		if err := json.Unmarshal(doc, &pool); err != nil {
			return "", fmt.Errorf("read pool %q: %w", name, err)
		}
		for _, f := range pool.HAProxy.Frontends {
			for _, r := range f.LinkBackend.Map {
				fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", name, f.BindPort, cmp.Or(r.HostEq, r.HostReg), r.PathReg, r.Backend)
			}
			fmt.Fprintf(table, "%s\t%d\t*\t*\t%s\n", name, f.BindPort, cmp.Or(f.LinkBackend.DefaultBackend, "none: 503"))
		}
	}
	err := table.Flush()
	return text.String(), err
}

// awaitIdle waits until edgesync itself has both pools down as in step.
func (d *demo) awaitIdle(ctx context.Context) error {
	return d.await(ctx, func(ctx context.Context) error {
		text, err := d.edgesync(ctx, "status", "-o", "json")
		if err != nil {
			return err
		}
		var status struct {
			Pools []struct{ Name, State string }
		}
		if err := json.Unmarshal([]byte(text), &status); err != nil {
			return fmt.Errorf("read edgesync's status: %w", err)
		}
		states := map[string]string{}
		for _, p := range status.Pools {
			states[p.Name] = p.State
		}
		if states[webPool] != "in-step" || states[internalPool] != "in-step" {
			return fmt.Errorf("the pools are not in step: %v", states)
		}
		return nil
	})
}
