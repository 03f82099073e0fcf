package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"text/template"
	"time"
)

// retryInterval is how often an instance that is down is tried again.
const retryInterval = time.Second

// A job is everything that decides what a pool's instances should run.
type job struct {
	doc      *document
	template *template.Template
	tasks    []Task
	launch   int
	// rendered is what /lbconfig shows, unless rendering gave renderErr.
	rendered  string
	renderErr error
}

// An outcome is what became of a job. Once made it does not change.
type outcome struct {
	doc        *document
	rendered   string      // what /lbconfig shows
	placements []placement // one for each instance that is up
	started    bool        // false if an instance could not be launched
	resume     time.Time   // when to go on, if something was put off
	err        error
}

// changed has the pool's scheduler run again. The caller holds Server.mu.
func (p *pool) changed() {
	p.wanted++
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// startScheduler is called with s.mu held.
func (s *Server) startScheduler(p *pool) {
	if s.ctx.Err() != nil {
		return
	}
	s.schedulers[p] = struct{}{}
	f := &fleet{model: instance{binary: s.opts.HAProxy, parent: s.dir, hosts: s.opts.Hosts, secrets: s.opts.Secrets, agents: s.opts.Agents}}
	s.wg.Go(func() {
		s.schedule(p, f)
		f.close()
		s.publish(func() { delete(s.schedulers, p) })
	})
}

// schedule brings a pool's instances up to date until the pool is deleted. A
// burst of changes is folded into its last.
func (s *Server) schedule(p *pool, f *fleet) {
	retry := time.NewTicker(retryInterval)
	defer retry.Stop()
	var last outcome
	for {
		var resume <-chan time.Time
		if !last.resume.IsZero() {
			resume = time.After(time.Until(last.resume))
		}
		select {
		case <-s.ctx.Done():
			return
		case <-p.unlisted:
			return
		case <-retry.C:
			if last.doc == nil || last.started && !slices.ContainsFunc(f.instances, (*instance).crashed) {
				continue
			}
		case <-resume:
		case <-p.wake:
		}
		s.mu.Lock()
		if s.pools[p.name] != p {
			s.mu.Unlock()
			return
		}
		wanted := p.wanted
		opts := s.opts
		quirks := p.quirks
		j := job{doc: p.doc, template: parsedDefault, tasks: s.opts.Tasks, launch: p.launch}
		if p.custom != nil {
			j.template = p.custom.parsed
		}
		s.mu.Unlock()

		if s.paper != nil {
			last = s.paper.run(p, j, opts)
		} else {
			last = f.run(s.ctx, j, opts, quirks)
		}
		s.publish(func() {
			repeated := p.outcome.err != nil && p.outcome.doc == last.doc
			if last.err != nil && !repeated && s.ctx.Err() == nil {
				s.configErrors = append(s.configErrors, fmt.Errorf("pool %q: %w", p.name, last.err))
			}
			p.reached, p.outcome = wanted, last
		})
	}
}

func (s *Server) publish(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.progress)
	s.progress = make(chan struct{})
}

// await waits until done, which is called with s.mu held, reports true.
func (s *Server) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		finished := done()
		progress := s.progress
		s.mu.Unlock()
		if s.ctx.Err() != nil {
			return errors.New("the stand-in is closed")
		}
		if finished {
			return nil
		}
		select {
		case <-progress:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Settle waits until every change made before the call has been loaded or
// refused, and deleted pools have stopped. ConfigError tells which. An instance
// that could not start is tried again first, and a server that was marked down
// before its port opened is given time to come up.
//
// From then on, new connections reach only the new config. One that was kept
// alive across a reload gets a last answer from the old config, as with the
// HAProxy that Edge-LB ships.
func (s *Server) Settle(ctx context.Context) error {
	goals := map[*pool]int{}
	s.locked(func() {
		for p := range s.schedulers {
			if !p.outcome.started {
				p.changed()
			}
			goals[p] = p.wanted
		}
	})
	var running []placement
	err := s.await(ctx, func() bool {
		running = nil
		for p, goal := range goals {
			if _, ok := s.schedulers[p]; ok {
				if p.reached < goal || !p.outcome.resume.IsZero() {
					return false
				}
				running = append(running, p.outcome.placements...)
			}
		}
		return true
	})
	for _, at := range running {
		if err == nil && at.worker != nil {
			err = at.worker.awaitChecks(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("settle pools: %w", err)
	}
	return nil
}

// ConfigError says why a pool is not running its document as of the last Settle
// or later: the config was refused, or the instance could not start. Edge-LB's
// API tells of neither. After a refused reload the old config is still served;
// after a relaunch, only if it loads with the new secret files.
func (s *Server) ConfigError(pool string) error {
	p, _ := s.snapshot(pool)
	if p.outcome.err != nil {
		return fmt.Errorf("pool %q: %w", pool, p.outcome.err)
	}
	return nil
}

// ConfigErrors returns every ConfigError so far, in order, also those of
// documents that have since been replaced or deleted.
func (s *Server) ConfigErrors() (all []error) {
	s.locked(func() { all = slices.Clone(s.configErrors) })
	return all
}
