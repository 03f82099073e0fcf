package logbench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/sandbox/bench"
)

const (
	// maxSlowdown is how many times as long a query may take with the long log, or
	// as the simpler command that it builds on.
	maxSlowdown = 2
	// linear is how many times as long ten times the work may take.
	linear = 11
)

// compare times a job on each log in turn, so that both meet the same noise.
func (c comparison) compare(work string, samples int, job func(s *subject, n int) (time.Duration, error)) (bench.Row, error) {
	c.Say("%s", work)
	times := map[*subject][]time.Duration{}
	for n := range samples {
		for _, s := range []*subject{c.short, c.long} {
			took, err := job(s, n)
			if err != nil {
				return bench.Row{}, fmt.Errorf("%s: %w", work, err)
			}
			times[s] = append(times[s], took)
		}
	}
	work = fmt.Sprintf("%s, at %s events against %s", work, c.longName, c.shortName)
	return bench.Against(work, bench.Median(times[c.long]), bench.Median(times[c.short]), maxSlowdown), nil
}

func (c comparison) queries(ctx context.Context) (rows []bench.Row, err error) {
	for _, q := range []struct {
		work string
		ask  func(*subject, Moment) (time.Duration, error)
	}{
		{"`show --at`", func(s *subject, m Moment) (time.Duration, error) { return s.show(ctx, m) }},
		{"`why --at`, a route that changes", func(s *subject, m Moment) (time.Duration, error) { return s.why(ctx, m, m.Changed) }},
		{"`why --at`, a route that never has", func(s *subject, m Moment) (time.Duration, error) { return s.why(ctx, m, m.Unchanged) }},
	} {
		row, err := c.compare(q.work, moments, func(s *subject, n int) (time.Duration, error) { return q.ask(s, s.Moments[n%len(s.Moments)]) })
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (s *subject) show(ctx context.Context, m Moment) (time.Duration, error) {
	r, err := s.run(ctx, exitOK, "show", Pool, "--at", fmt.Sprint(m.Seq))
	if err != nil {
		return 0, err
	}
	pool, err := redact.Parse(r.output)
	if err == nil && (pool == nil || len(pool.HAProxy.Backends) < len(s.sites)) {
		err = fmt.Errorf("the pool at %d lacks some of its %d backends", m.Seq, len(s.sites))
	}
	return r.took, err
}

func (s *subject) why(ctx context.Context, m Moment, request Request) (time.Duration, error) {
	r, err := s.run(ctx, exitOK, "why", request.URL, "--at", fmt.Sprint(m.Seq), "-o", "json")
	if err != nil {
		return 0, err
	}
	var x why.Explanation
	if err := json.Unmarshal([]byte(r.output), &x); err != nil {
		return 0, err
	}
	return r.took, request.check(&x)
}

// check returns an error unless an explanation names the request's last change.
func (r Request) check(x *why.Explanation) error {
	if len(x.Answers) != 1 || x.Answers[0].Outcome != routing.Forwarded {
		return fmt.Errorf("why %s: the request is not forwarded: %+v", r.URL, x.Answers)
	}
	if since := x.Answers[0].Since; since == nil || since.Seq != r.Since || since.Cause == nil {
		return fmt.Errorf("why %s: the last change is given as %+v, but is that of sequence %d", r.URL, since, r.Since)
	}
	return nil
}

// exitFound is the exit code for a breach or a difference.
const exitOK, exitFound = 0, 2

// median runs a command a few times, and returns the run of the median time.
func (c comparison) median(ctx context.Context, s *subject, code int, args ...string) (result, error) {
	runs := make([]result, min(c.Runs, 3))
	for i := range runs {
		var err error
		if runs[i], err = s.run(ctx, code, args...); err != nil {
			return result{}, err
		}
	}
	slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.took, b.took) })
	return runs[len(runs)/2], nil
}

// passes measures the commands that read the whole log.
func (c comparison) passes(ctx context.Context) (rows []bench.Row, err error) {
	took := map[string]time.Duration{}
	for _, command := range []string{"replay", "verify"} {
		c.Say("`%s`", command)
		long, errLong := c.median(ctx, c.long, exitOK, command)
		short, errShort := c.median(ctx, c.short, exitOK, command)
		if err := errors.Join(errLong, errShort); err != nil {
			return rows, err
		}
		if !strings.Contains(long.output, fmt.Sprint(c.long.Head)) {
			return rows, fmt.Errorf("%s did not get to sequence %d:\n%s", command, c.long.Head, long.output)
		}
		took[command] = long.took
		rows = append(rows, bench.Against(fmt.Sprintf("`%s`, at %s events against %s", command, c.longName, c.shortName), long.took, short.took, linear))
		if short.peak > 0 { // only Linux tells
			rows = append(rows, memoryRow(command, long.peak, short.peak))
		}
	}

	c.Say("`check --since`")
	file := c.long.Path("checks.yaml")
	checks := fmt.Appendf(nil, "checks: [{name: internal, requests: %s, onlyFrom: [%s]}]\n", c.long.sites[guardedSite].host(), closedRanges)
	if err := os.WriteFile(file, checks, 0o600); err != nil {
		return rows, err
	}
	check, err := c.median(ctx, c.long, exitFound, "check", file, "--since", "1", "--until", fmt.Sprint(c.long.Head))
	if err != nil {
		return rows, err
	}
	return append(rows, bench.Against(fmt.Sprintf("`check --since` over %s events, against `replay`", c.longName), check.took, took["replay"], maxSlowdown)), nil
}

// impact asks about the write that took an allow-list off.
func (c comparison) impact(ctx context.Context) ([]bench.Row, error) {
	from := fmt.Sprint("--from=", c.long.Opened-1)
	to := fmt.Sprint("--to=", c.long.Open+1)
	impact, errImpact := c.median(ctx, c.long, exitFound, "impact", Pool, from, to)
	diff, errDiff := c.median(ctx, c.long, exitFound, "diff", Pool, from, to)
	if err := errors.Join(errImpact, errDiff); err != nil {
		return nil, err
	}
	return []bench.Row{bench.Against("`impact` of one write, against `diff`", impact.took, diff.took, maxSlowdown)}, nil
}

// memoryRow says whether a pass keeps its memory bounded. A pass over the short log
// ends before its heap has settled, so the limit is above maxSlowdown.
func memoryRow(command string, long, short int64) bench.Row {
	const bounded = 3
	ratio := float64(long) / float64(short)
	return bench.Row{
		Work: fmt.Sprintf("`%s`, its peak memory in those two", command), Measured: bench.MiB(long), Floor: bench.MiB(short), Ratio: ratio,
		Target: fmt.Sprintf("%d× or less", bounded), Met: ratio <= bounded,
	}
}

// restarts times the daemon from its start until it is ready. It runs dry, and
// finds the objects in a folder.
func (c comparison) restarts(ctx context.Context) ([]bench.Row, error) {
	for _, s := range []*subject{c.short, c.long} {
		// In its own folder, the sandbox would open a port for each Service.
		if err := os.Mkdir(s.Path("sites"), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(s.Path("sites"), "sites.yaml"), []byte(s.manifests()), 0o600); err != nil {
			return nil, err
		}
		// The first start logs that the objects now come from there.
		if _, err := s.restart(ctx); err != nil {
			return nil, err
		}
	}
	row, err := c.compare("Restart, until ready", max(c.Runs, 3), func(s *subject, _ int) (time.Duration, error) { return s.restart(ctx) })
	if err != nil {
		return nil, err
	}
	return []bench.Row{row}, nil
}

func (s *subject) restart(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	d, err := s.StartDaemon("--manifests", s.Path("sites"), "--dry-run")
	if err != nil {
		return 0, err
	}
	defer d.Kill()
	// WaitReady polls too seldom for a timing.
	for poll := time.Tick(2 * time.Millisecond); ; {
		if status, _, _ := d.Get(ctx, "/readyz"); status == http.StatusOK {
			took := time.Since(start)
			return took, d.Stop(ctx)
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-d.Exited():
			return 0, fmt.Errorf("edgesync ended before it was ready:\n%s", d.Logs())
		case <-poll:
		}
	}
}

// result is what a command printed and cost.
type result struct {
	output string
	took   time.Duration
	// peak is its resident memory at the most, or 0 if the system does not tell.
	peak int64
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// run fails unless the command exits with the code that is wanted.
func (s *subject) run(ctx context.Context, want int, args ...string) (r result, err error) {
	start := time.Now()
	p, err := s.StartCommand(append(args, "--data-dir", s.DataDir())...)
	if err != nil {
		return r, err
	}
	defer p.Kill()
	// What wait(2) tells of a child's memory starts from its parent's.
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for r.took == 0 {
		select {
		case <-ctx.Done():
			return r, ctx.Err()
		case <-p.Exited():
			r.took = time.Since(start)
		case <-poll.C:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())) // it may just have ended
			if found := peakLine.FindSubmatch(status); found != nil {
				kB, _ := strconv.ParseInt(string(found[1]), 10, 64)
				r.peak = kB << 10
			}
		}
	}
	code, err := p.Wait(ctx)
	r.output = p.Stdout()
	if err == nil && code != want {
		err = fmt.Errorf("edgesync %s exits with %d: %s%s", args[0], code, r.output, p.Stderr())
	}
	return r, err
}
