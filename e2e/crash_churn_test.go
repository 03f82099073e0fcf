package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
)

// churnSlots is how many objects come, change and go. Even ones are Ingresses.
const churnSlots = 10

// churn makes the same random changes in a world whose daemon gets killed and
// in a calm one.
type churn struct {
	t          *testing.T
	rand       *rand.Rand
	rough      *env
	calm       *env
	web        service
	slots      [churnSlots]*edition
	editions   []*edition
	nodePorts  map[string]int
	nextNumber int
}

// edition is one version of an object. Its marker is in no other.
type edition struct {
	object            object
	pool, url, answer string
	marker            []byte
	// retiredAt is how many writes there had been when it was replaced or
	// deleted, or -1.
	retiredAt int
}

func newChurn(t *testing.T, e *env) *churn {
	seed := rand.Uint64()
	if given := os.Getenv("EDGESYNC_TEST_SEED"); given != "" {
		var err error
		if seed, err = strconv.ParseUint(given, 10, 64); err != nil {
			t.Fatalf("EDGESYNC_TEST_SEED: %v", err)
		}
	}
	t.Logf("EDGESYNC_TEST_SEED=%d", seed)
	c := &churn{t: t, rand: rand.New(rand.NewPCG(seed, 0)), rough: e, calm: newEnv(t, setup{}), nodePorts: map[string]int{}}
	c.web = service{name: "web", nodePort: 30500}
	c.apply(c.web)
	// These are never touched. Being the oldest and first by name, they also
	// give the shared frontends the same names in both worlds.
	for _, pool := range []string{"left", "right"} {
		c.add(c.ingress("anchor-"+pool, pool))
		c.add(c.service("anchor-"+pool, pool))
	}
	return c
}

func (c *churn) apply(o object) {
	c.rough.apply(o)
	c.calm.apply(o)
}

func (c *churn) add(ed *edition) *edition {
	ed.retiredAt = -1
	c.editions = append(c.editions, ed)
	c.apply(ed.object)
	return ed
}

func (c *churn) ingress(name, pool string) *edition {
	c.nextNumber++
	// Only this type of path means the same on every API server.
	r := route{host: name + ".test", path: fmt.Sprintf("/v%d", c.nextNumber), pathType: networkingv1.PathTypeImplementationSpecific, to: c.web.name}
	return &edition{
		object: ingress{name: name, pool: pool, routes: []route{r}},
		pool:   pool, url: "http://" + r.host + r.path, answer: c.web.label(), marker: []byte(`"^` + r.path + `$"`),
	}
}

func (c *churn) service(name, pool string) *edition {
	c.nextNumber++
	// A Service keeps its node port. An API server now and then refuses an update
	// to an unused one as "already allocated".
	c.nodePorts[name] = cmp.Or(c.nodePorts[name], 31000+c.nextNumber)
	s := service{name: name, pool: pool, port: 10000 + c.nextNumber, nodePort: c.nodePorts[name]}
	return &edition{
		object: s,
		pool:   pool, url: fmt.Sprintf("tcp://:%d", s.port), answer: s.label(), marker: fmt.Appendf(nil, `"bindPort":%d`, s.port),
	}
}

func (c *churn) steps(n int) {
	for range n {
		if slot := c.rand.IntN(churnSlots); c.slots[slot] != nil && c.rand.IntN(5) < 2 {
			gone := c.retire(slot)
			c.rough.remove(gone.object)
			c.calm.remove(gone.object)
		} else {
			c.rewrite(slot)
		}
	}
}

func (c *churn) retire(slot int) *edition {
	old := c.slots[slot]
	c.slots[slot] = nil
	if old != nil {
		old.retiredAt = len(c.rough.EdgeLB.Writes())
	}
	return old
}

// rewrite creates or edits an object, and now and then moves it. The pool
// "spare" holds only Services, and comes and goes with them.
func (c *churn) rewrite(slot int) {
	build, pools := c.ingress, []string{"left", "right"}
	if slot%2 == 1 {
		build, pools = c.service, append(pools, "spare")
	}
	pool := pools[c.rand.IntN(len(pools))]
	if old := c.retire(slot); old != nil && c.rand.IntN(3) > 0 {
		pool = old.pool
	}
	c.slots[slot] = c.add(build(fmt.Sprintf("slot-%d", slot), pool))
}

// waitSettled waits until the current editions answer and the others are gone.
func (c *churn) waitSettled(e *env) {
	c.t.Helper()
	for _, ed := range c.editions {
		if ed.retiredAt < 0 {
			e.waitAnswer(ed.pool, ed.url, ed.answer)
			continue
		}
		e.eventually(fmt.Sprintf("%s to leave pool %q", ed.url, ed.pool), func(context.Context) error {
			if doc, _ := e.EdgeLB.Pool(ed.pool); bytes.Contains(doc, ed.marker) {
				return fmt.Errorf("it still has %s", ed.marker)
			}
			return nil
		})
	}
	e.waitIdle()
}

// checkNothingWentMissing requires each edition in every write to its pool,
// from the first that had it until the edition was retired.
func (c *churn) checkNothingWentMissing() {
	c.t.Helper()
	writes := c.rough.EdgeLB.Writes()
	for _, ed := range c.editions {
		span, arrived := writes, false
		if ed.retiredAt >= 0 {
			span = writes[:ed.retiredAt]
		}
		for i, w := range span {
			if w.Pool != ed.pool || !w.Applied {
				continue
			}
			has := bytes.Contains(w.Stored, ed.marker)
			if arrived && !has {
				c.t.Errorf("write %d, %s of pool %q, lacks the untouched route %s", i, w.Method, w.Pool, ed.url)
			}
			arrived = arrived || has
		}
		if ed.retiredAt < 0 && !arrived {
			c.t.Errorf("no write has %s", ed.marker)
		}
	}
}
