package sim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/preview"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/checker"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// commandTime is how long an operator waits for a command.
const commandTime = 5 * time.Second

// anyProcess returns the process of one of the replicas, or nil.
func (c *cluster) anyProcess(d dice) *process {
	if !d.oneIn(4) {
		return c.leader()
	}
	r := pick(d, c.replicas)
	c.mu.Lock()
	defer c.mu.Unlock()
	return r.current
}

// decide does what a command does that takes decisions, and returns them.
func (p *process) decide(propose func(*preview.Proposal) error) (made []events.Decision, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTime)
	defer cancel()
	err = p.command(func() error {
		proposal, err := preview.Propose(p.store.Reader, "operator", "\x1b[2Jbecause")
		if err != nil {
			return err
		}
		if err := propose(proposal); err != nil {
			return err
		}
		if len(proposal.Needs.NodePorts)+len(proposal.Needs.Secrets) > 0 {
			examined, err := p.control.Examine(ctx, proposal.Needs)
			if err = errors.Join(err, proposal.Check(examined)); err != nil {
				return err
			}
		}
		for _, d := range proposal.Decisions {
			made = append(made, d)
			if _, err := p.control.Decide(ctx, d); err != nil {
				return err
			}
		}
		return nil
	})
	return made, err
}

// decides makes an action of a command. One that is refused has not occurred.
func decides(propose func(*process, *preview.Proposal, dice) error) action {
	return func(c *cluster, d dice) string {
		p := c.anyProcess(d)
		made, err := p.decide(func(proposal *preview.Proposal) error { return propose(p, proposal, d) })
		if len(made) == 0 {
			return ""
		}
		return fmt.Sprintf("%s %s %v through %s (error: %v)", made[0].Verb, made[0].Pool, made[0].Owners, p.name, err)
	}
}

func rollback(p *process, proposal *preview.Proposal, d dice) error {
	pool := d.namedPool()
	head, err := p.store.Head()
	if err != nil {
		return err
	}
	var versions []events.Seq
	for record, err := range p.store.Versions(pool, 1, head.Seq) {
		if err == nil && record.Live != nil && record.Live.Document != nil {
			versions = append(versions, record.Seq)
		}
	}
	if len(versions) == 0 {
		return errors.New("the pool has no past")
	}
	var only events.Ref
	now, err := moment.Now(p.store.Reader)
	if err != nil {
		return err
	}
	back := d.IntN(3)
	if owners := now.State().Owners(pool); len(owners) > 0 && d.oneIn(2) {
		only = pick(d, owners)
	}
	return proposal.Rollback(pool, only, fmt.Sprint("seq:", versions[max(0, len(versions)-2-back)]))
}

func resume(p *process, proposal *preview.Proposal, _ dice) error {
	now, err := moment.Now(p.store.Reader)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		for _, pin := range now.State().Pins(pool) {
			if err := proposal.Resume(pool, pin.Object()); err != nil {
				return err
			}
		}
	}
	return nil
}

func retry(_ *process, proposal *preview.Proposal, _ dice) error {
	for _, pool := range pools {
		_ = proposal.Retry(pool, events.Ref{}) // it may not exist
	}
	return nil
}

func approve(_ *process, proposal *preview.Proposal, _ dice) error {
	proposal.Approve()
	return nil
}

func prune(_ *process, proposal *preview.Proposal, _ dice) error {
	return proposal.Prune("", events.Ref{})
}

// tidy is the operator's part in settling: it lifts pins and approves removals.
// It returns an error unless there were none.
func (p *process) tidy() error {
	if p.counted(logged(events.OperatorDecided))+p.counted(logged(events.RemovalsHeld)) == 0 {
		return nil
	}
	made, err := p.decide(func(proposal *preview.Proposal) error {
		return errors.Join(resume(p, proposal, dice{}), approve(p, proposal, dice{}))
	})
	if len(made) > 0 {
		p.notef("resume and approve through %s", p.name)
		return &checker.Violation{Rule: checker.Routing, Text: "a pin or a held removal keeps coming back"}
	}
	return err
}

func compact(c *cluster, d dice) string {
	p := c.anyProcess(d)
	ctx := context.Background()
	var removed int64
	err := p.command(func() error {
		head, err := p.store.Head()
		if err != nil {
			return err
		}
		cut, err := journal.Cut(ctx, p.store.Reader, head.Seq-min(head.Seq, events.Seq(d.IntN(10))))
		if err != nil {
			return err
		}
		done, err := p.store.Compact(ctx, cut)
		removed = done.Removed
		return err
	})
	if !errors.Is(err, admin.ErrNoDaemon) {
		c.fail(err)
	}
	if removed == 0 {
		return ""
	}
	return fmt.Sprintf("compact %d records of %s", removed, p.name)
}

// release takes edgesync's finalizer off every object.
func release(c *cluster, _ dice) string {
	operator := &process{replica: &replica{cluster: c}}
	client, err := kube.NewClient(&rest.Config{Host: apiServerURL, Transport: operator.carrier(func(x exchange) (*http.Response, error) {
		return operator.deliver(x, x.serve(c.api), func() {})
	})})
	var items []kube.Item
	if err == nil {
		items, err = client.Finalized(context.Background())
	}
	for _, item := range items {
		err = errors.Join(err, client.Release(context.Background(), item))
	}
	c.fail(err)
	if len(items) == 0 {
		return ""
	}
	return fmt.Sprintf("release %d objects", len(items))
}
