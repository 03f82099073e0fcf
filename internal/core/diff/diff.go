// Package diff says how two versions of a pool differ, as data and as text for
// people. It is pure. It shows whatever it is given, so callers redact first.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Op is what happened to something.
type Op string

// The operations. A rule that is Respelt is written in another way, and stands
// for the same route to the same backend.
const (
	Added   Op = "added"
	Removed Op = "removed"
	Changed Op = "changed"
	Moved   Op = "moved"
	Respelt Op = "respelt"
)

// Part is the kind of thing that a change is in.
type Part string

// The parts of a pool.
const (
	Pool     Part = "pool"
	Frontend Part = "frontend"
	Rule     Part = "rule"
	Backend  Part = "backend"
)

// Change is one difference.
type Change struct {
	Op   Op   `json:"op"`
	Part Part `json:"part"`
	// Name is that of the pool, frontend or backend. For a rule it is its
	// frontend's.
	Name string `json:"name"`
	// Field is a path within the part, or empty for the part as a whole.
	Field string `json:"field,omitempty"`
	// Route says which requests a rule takes.
	Route string `json:"route,omitempty"`
	// Before and After are a field's values, a rule's backends, or a summary
	// of a whole part.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// From and To are the places, counted from 1, of something that moved.
	From int `json:"from,omitempty"`
	To   int `json:"to,omitempty"`
	// Relaunch says that the change restarts the pool's instances.
	Relaunch bool `json:"relaunch,omitempty"`
}

// Pools returns the changes from before to after, either of which may be nil:
// the pool's own, each frontend's followed by its rules', then the backends'.
// Edge-LB's defaults, null, an empty list and an absent member are all alike.
func Pools(before, after *edgelbclient.Pool) []Change {
	if before == nil && after == nil {
		return nil
	}
	d := differ{both: before != nil && after != nil}
	if d.both {
		ports := func(p *edgelbclient.Pool) *edgelbclient.Pool {
			return &edgelbclient.Pool{Ports: p.Ports, HAProxy: p.HAProxy}
		}
		d.portsDiffer = ports(before).Relaunches(ports(after))
	}
	was := document(before)
	is := document(after)
	at := Change{Part: Pool, Name: cmp.Or(after, before).Name}
	switch {
	case before == nil:
		d.add(at, Added, "", "")
	case after == nil:
		d.add(at, Removed, "", "")
	}
	d.fields(at, was, is)
	for i := range d.changes {
		d.changes[i].Relaunch = d.poolFieldRelaunches(d.changes[i].Field)
	}
	d.frontends(was.Get("haproxy.frontends").Array(), is.Get("haproxy.frontends").Array())
	d.backends(was.Get("haproxy.backends").Array(), is.Get("haproxy.backends").Array())
	return d.changes
}

// Relaunches reports whether any of the changes restarts the pool's instances.
func Relaunches(changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Relaunch })
}

// document returns a pool as JSON, including the members that the Go types
// lack.
func document(pool *edgelbclient.Pool) gjson.Result {
	if pool == nil {
		return gjson.Result{}
	}
	data, _ := pool.MarshalJSON() // only a NaN fails, and JSON cannot deliver one
	return gjson.ParseBytes(data)
}

type differ struct {
	// both says that the pool is neither created nor deleted.
	both bool
	// portsDiffer says that the instances ask Mesos for other ports.
	portsDiffer bool
	changes     []Change
}

func (d *differ) add(at Change, op Op, before, after string) {
	at.Op = op
	at.Before = before
	at.After = after
	d.changes = append(d.changes, at)
}

func (d *differ) poolFieldRelaunches(field string) bool {
	if field == "ports" || field == "haproxy.stats.bindPort" {
		return d.portsDiffer
	}
	inPlace := field == "count" || strings.HasPrefix(field, "haproxy.") || strings.HasPrefix(field, "cloudProvider.")
	return d.both && !inPlace
}

func frontendName(f gjson.Result) string {
	known := edgelbclient.Frontend{Name: f.Get("name").Str, BindAddress: f.Get("bindAddress").Str, BindPort: new(int(f.Get("bindPort").Int()))}
	return known.EffectiveName()
}

func (d *differ) frontends(before, after []gjson.Result) {
	port := func(f gjson.Result) string { return cmp.Or(f.Get("bindPort").Raw, "0") }
	summary := func(f gjson.Result) string {
		if port(f) == "0" {
			return f.Get("protocol").Str + " on any free port"
		}
		return f.Get("protocol").Str + " on port " + port(f)
	}
	portOrName := func(f gjson.Result) string {
		if port(f) == "0" {
			return "name " + frontendName(f)
		}
		return port(f)
	}
	for _, p := range align(before, after, frontendName, portOrName) {
		was := item(before, p.before)
		is := item(after, p.after)
		at := Change{Part: Frontend, Name: frontendName(is), Relaunch: d.portsDiffer}
		switch {
		case p.before < 0:
			d.add(at, Added, "", summary(is))
		case p.after < 0:
			at.Name = frontendName(was)
			d.add(at, Removed, summary(was), "")
		case p.moved:
			d.add(p.placed(at), Moved, "", "")
		}
		at.Relaunch = false
		if was.Raw == is.Raw {
			continue
		}
		first := len(d.changes)
		d.fields(at, was, is)
		for i := first; i < len(d.changes); i++ {
			d.changes[i].Relaunch = d.portsDiffer && d.changes[i].Field == "bindPort"
		}
		d.rules(at.Name, was.Get("linkBackend.map").Array(), is.Get("linkBackend.map").Array())
	}
}

func (d *differ) backends(before, after []gjson.Result) {
	name := func(b gjson.Result) string { return b.Get("name").Str }
	for _, p := range align(before, after, name) {
		was := item(before, p.before)
		is := item(after, p.after)
		at := Change{Part: Backend, Name: name(is)}
		switch {
		case p.before < 0:
			d.add(at, Added, "", backendSummary(is))
		case p.after < 0:
			at.Name = name(was)
			d.add(at, Removed, backendSummary(was), "")
		case p.moved:
			d.add(p.placed(at), Moved, "", "")
		}
		if was.Raw != is.Raw {
			d.fields(at, was, is)
		}
	}
}

func backendSummary(b gjson.Result) string {
	var targets []string
	for _, s := range b.Get("services").Array() {
		first := func(paths ...string) (text string) {
			for _, path := range paths {
				text = cmp.Or(text, s.Get(path).String())
			}
			return text
		}
		target := fmt.Sprintf("port %s of %s", cmp.Or(first("endpoint.portName", "endpoint.port"), "(any)"),
			cmp.Or(first("endpoint.address", "marathon.serviceID", "marathon.serviceIDPattern", "mesos.frameworkName",
				"mesos.frameworkNamePattern", "mesos.taskName", "mesos.taskNamePattern"), "its tasks"))
		if extra := first("endpoint.miscStr"); extra != "" {
			target += " (" + extra + ")"
		}
		if check := first("endpoint.check.customStr"); check != "" {
			target += " (check " + check + ")"
		}
		targets = append(targets, target)
	}
	parts := []string{b.Get("protocol").Str + " to " + cmp.Or(strings.Join(targets, ", "), "nothing")}
	if balance := b.Get("balance").Str; balance != "" && balance != "leastconn" && balance != "roundrobin" {
		parts = append(parts, "balance "+balance)
	}
	if check := b.Get("customCheck.httpchkMiscStr").Str; check != "" {
		parts = append(parts, "health check "+check)
	}
	if cookie := b.Get("rewriteHttp.sticky.customStr").Str; cookie != "" {
		parts = append(parts, cookie)
	}
	return strings.Join(parts, "; ")
}

// item returns the zero value for the index of something that is absent.
func item[T any](items []T, i int) (v T) {
	if i >= 0 {
		v = items[i]
	}
	return v
}
