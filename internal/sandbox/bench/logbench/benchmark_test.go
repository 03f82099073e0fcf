package logbench

import (
	"flag"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

var (
	logLength = flag.Uint64("events", 100_000, "length of the log in benchmarks")
	logSites  = flag.Int("sites", 1000, "Ingresses in the log of benchmarks")
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reportRate(b *testing.B, perLoop int) {
	b.ReportMetric(float64(perLoop)*float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

func reader(t testing.TB, dir string) *store.Reader {
	t.Helper()
	log, err := store.OpenReader(dir)
	ok(t, err)
	return log
}

func readAll(t testing.TB, dir string, to events.Seq) (records []store.Record) {
	t.Helper()
	for record, err := range reader(t, dir).Records(1, to) {
		ok(t, err)
		records = append(records, record)
	}
	return records
}

// checkWhy fails unless the answer names the request's last change.
func checkWhy(t testing.TB, dir string, seq events.Seq, r Request) {
	t.Helper()
	u, err := routing.ParseURL(r.URL)
	ok(t, err)
	m, err := moment.At(reader(t, dir), seq)
	ok(t, err)
	x, err := why.Explain(t.Context(), m, why.Question{URL: u})
	ok(t, err)
	ok(t, r.check(x))
}

// openLogs returns the log, and the point at its end.
func openLogs(t testing.TB, dir string, log *Log) (*moment.Logs, moment.Point) {
	t.Helper()
	logs, err := moment.Join(t.Context(), moment.Replica{Log: reader(t, dir)})
	ok(t, err)
	end, err := logs.Resolve(fmt.Sprint(log.Head), time.Now())
	ok(t, err)
	return logs, end
}

// checkAllowList fails unless a check of the whole log finds when the allow-list was
// off, and why.
func checkAllowList(t testing.TB, dir string, log *Log) {
	t.Helper()
	logs, end := openLogs(t, dir, log)
	span, err := logs.Since("1", end, time.Now())
	ok(t, err)
	internal := policy.Check{Name: "internal", Host: log.sites[guardedSite].host(), OnlyFrom: model.Sources{netip.MustParsePrefix(closedRanges)}}
	report, err := check.Over(t.Context(), span, []policy.Check{internal})
	ok(t, err)
	found := report.Checks[0].Findings
	if report.Verdict != check.Breached || len(found) != 1 || found[0].Until.IsZero() || found[0].Since.Cause.Seq != log.Opened {
		t.Fatalf("the verdict is %s, with %v; want the breach that %d caused", report.Verdict, found, log.Opened)
	}
}

// around returns the moments before and after the write that took the allow-list off.
func around(t testing.TB, dir string, log *Log) (before, after *moment.Moment) {
	t.Helper()
	r := reader(t, dir)
	before, err := moment.At(r, log.Opened-1)
	ok(t, err)
	after, err = moment.At(r, log.Open+1)
	ok(t, err)
	return before, after
}

// BenchmarkAppend commits events as the log does, and their bytes to bare bbolt.
func BenchmarkAppend(b *testing.B) {
	records, err := churnOf(b.Context(), *logSites, 20_000)
	ok(b, err)
	for _, batch := range []int{1, 100, 1000} {
		for _, to := range []struct {
			name string
			open appender
		}{{"store", appendToStore}, {"bbolt", appendToBolt}} {
			b.Run(fmt.Sprintf("to=%s/batch=%d", to.name, batch), func(b *testing.B) {
				add, done, err := to.open(b.TempDir())
				ok(b, err)
				some := make([]store.Record, batch)
				for n := 0; b.Loop(); {
					for i := range some {
						some[i] = records[n%len(records)]
						n++
						some[i].Seq = events.Seq(n)
					}
					ok(b, add(some))
				}
				reportRate(b, batch)
				ok(b, done())
			})
		}
	}
}

// BenchmarkLog reads a log as a command does with no daemon.
func BenchmarkLog(b *testing.B) {
	dir := b.TempDir()
	log, err := Write(b.Context(), dir, *logSites, events.Seq(*logLength))
	ok(b, err)
	atMoments := func(name string, ask func(*testing.B, Moment)) {
		b.Run(name, func(b *testing.B) {
			for n := 0; b.Loop(); n++ {
				ask(b, log.Moments[n%len(log.Moments)])
			}
		})
	}

	b.Run("decode", func(b *testing.B) {
		records := readAll(b, dir, min(log.Head, 100_000))
		for b.Loop() {
			for i := range records {
				_, err := events.Decode(records[i].JSON)
				ok(b, err)
			}
		}
		reportRate(b, len(records))
	})
	b.Run("fold", func(b *testing.B) {
		records := readAll(b, dir, min(log.Head, 100_000))
		for b.Loop() {
			state := projector.New()
			for i := range records {
				state.Apply(&records[i].Event)
			}
		}
		reportRate(b, len(records))
	})
	b.Run("replay", func(b *testing.B) {
		for b.Loop() {
			_, err := journal.Rebuild(b.Context(), reader(b, dir), 0)
			ok(b, err)
		}
		reportRate(b, int(log.Head))
	})
	b.Run("check-since", func(b *testing.B) {
		for b.Loop() {
			checkAllowList(b, dir, log)
		}
		reportRate(b, int(log.Head))
	})
	b.Run("routes", func(b *testing.B) {
		for b.Loop() {
			logs, end := openLogs(b, dir, log)
			report, err := routes.Reachable(b.Context(), logs.Instant(end), Pool, false)
			ok(b, err)
			if len(report.Routes) != *logSites {
				b.Fatalf("there are %d routes", len(report.Routes))
			}
		}
	})
	b.Run("diff", func(b *testing.B) {
		for b.Loop() {
			from, to := around(b, dir, log)
			before, err := from.Document(Pool, false)
			ok(b, err)
			after, err := to.Document(Pool, false)
			ok(b, err)
			if len(diff.Pools(before, after)) == 0 {
				b.Fatal("there is no difference")
			}
		}
	})
	b.Run("impact", func(b *testing.B) {
		for b.Loop() {
			from, to := around(b, dir, log)
			report, err := impact.Between(b.Context(), impact.End{Moment: from}, impact.End{Moment: to}, Pool)
			ok(b, err)
			if len(report.Classes) != 1 || report.Classes[0].Since.Cause.Seq != log.Opened {
				b.Fatalf("the classes are %+v", report.Classes)
			}
		}
	})
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			verdict, err := journal.Verify(b.Context(), reader(b, dir))
			ok(b, err)
			if !verdict.OK {
				b.Fatal(verdict.Faults)
			}
		}
		reportRate(b, int(log.Head))
	})
	atMoments("show", func(b *testing.B, at Moment) {
		m, err := moment.At(reader(b, dir), at.Seq)
		ok(b, err)
		_, err = m.Document(Pool, false)
		ok(b, err)
	})
	atMoments("why-changed", func(b *testing.B, at Moment) { checkWhy(b, dir, at.Seq, at.Changed) })
	atMoments("why-unchanged", func(b *testing.B, at Moment) { checkWhy(b, dir, at.Seq, at.Unchanged) })
	atMoments("history", func(b *testing.B, at Moment) {
		_, err := history.Revisions(b.Context(), reader(b, dir), history.Query{Pool: Pool, Until: at.Seq, Limit: 20})
		ok(b, err)
	})
	b.Run("restart", func(b *testing.B) {
		for b.Loop() {
			s, err := store.Open(dir)
			ok(b, err)
			_, err = journal.Open(s)
			ok(b, err)
			ok(b, s.Close())
		}
	})
}
