package standin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"
)

// A Quirk sets one instance apart from the others. The zero value is none.
type Quirk struct {
	// Refuse has it keep the config that it runs, as if HAProxy refused any other.
	Refuse bool
	// Unreachable has its stats port drop every connection. It goes on serving.
	Unreachable bool
	// Late is how long it takes to reload. It then loads the newest config.
	Late time.Duration
}

// SetQuirk replaces the quirk of a pool's instance, counted from 0. It is in
// force after the next Settle at the latest, and goes with the pool.
func (s *Server) SetQuirk(pool string, instance int, q Quirk) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pools[pool]
	if p == nil || p.doc == nil {
		return fmt.Errorf("set a quirk: %w", noSuchPool(pool))
	}
	quirks := map[int]Quirk{}
	maps.Copy(quirks, p.quirks)
	quirks[instance], p.quirks = q, quirks
	p.changed()
	return nil
}

// A fleet is a pool's instances. Only the pool's scheduler uses it.
type fleet struct {
	model     instance
	instances []*instance
	// current is the job that was last rendered, and behindSince when a later
	// one was first put off.
	current     job
	behindSince time.Time
}

// run takes the instances as far towards a job as they can go without waiting.
func (f *fleet) run(ctx context.Context, next job, opts Options, quirks map[int]Quirk) outcome {
	o := outcome{started: true}
	next.rendered, next.renderErr = next.render(clusterSite)
	if f.current.doc == nil || next.rendered == f.current.rendered || o.waited(&f.behindSince, opts.RenderDelay) {
		f.current = next
		f.behindSince = time.Time{}
	}
	j := f.current
	o.doc, o.rendered = j.doc, j.rendered

	count := max(j.doc.Count, 0)
	if !opts.FollowCount {
		count = min(count, 1)
	}
	for len(f.instances) < count {
		f.instances = append(f.instances, new(f.model))
	}
	for _, in := range f.instances[count:] {
		in.stop()
		in.onVolume = job{}
	}

	turnTaken := false
	for i, in := range f.instances[:count] {
		in.setQuirk(ctx, quirks[i])
		outdated := in.up && in.launched != j.launch
		if outdated && turnTaken {
			// It gets the new config, but not yet the files that go with it.
			at, _ := in.load(ctx, j)
			o.placements = append(o.placements, at)
			continue
		}
		if (outdated || !in.downSince.IsZero()) && !o.waited(&in.downSince, opts.RelaunchTime) {
			in.stop()
			turnTaken = true
			continue
		}
		if err := in.launch(j); err != nil {
			o.started, o.err, turnTaken = false, cmp.Or(o.err, fmt.Errorf("start the instance: %w", err)), true
			continue
		}
		if in.ports != nil && in.loaded.rendered != j.rendered && !o.waited(&in.behindSince, in.quirk.Late) {
			o.placements = append(o.placements, in.placement(in.ports))
			continue
		}
		in.behindSince = time.Time{}
		at, err := in.load(ctx, j)
		o.placements, o.err = append(o.placements, at), cmp.Or(o.err, err)
	}
	o.err = cmp.Or(o.err, j.renderErr)
	return o
}

// waited reports whether a delay is over, which starts at the first call. If it
// is not, the scheduler comes back when it is.
func (o *outcome) waited(since *time.Time, delay time.Duration) bool {
	if since.IsZero() {
		*since = time.Now()
	}
	end := since.Add(delay)
	if !time.Now().Before(end) {
		*since = time.Time{}
		return true
	}
	if o.resume.IsZero() || end.Before(o.resume) {
		o.resume = end
	}
	return false
}

func (in *instance) setQuirk(ctx context.Context, q Quirk) {
	toggled := q.Unreachable != in.quirk.Unreachable
	in.quirk = q
	if toggled && in.ports != nil {
		// The next config may be refused, so this one carries the change.
		_ = in.reload(ctx, in.loaded, in.ports) // it has been loaded before
	}
}

func (f *fleet) close() {
	for _, in := range f.instances {
		in.close()
	}
}
