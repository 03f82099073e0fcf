package replay_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/replay"
	"github.com/edgesync/edgesync/store"
)

var logLength = flag.Int("events", 100_000, "length of the log in benchmarks")

// BenchmarkLog reads the log of 1,000 Ingresses as a command does with no daemon.
func BenchmarkLog(b *testing.B) {
	dir := b.TempDir()
	ok(b, churned(b, dir, 1000, *logLength/3).Close())
	log, err := store.OpenReader(dir)
	ok(b, err)
	head, err := log.Head()
	ok(b, err)
	rate := func(b *testing.B) { b.ReportMetric(float64(head.Seq)*float64(b.N)/b.Elapsed().Seconds(), "events/s") }

	b.Run("replay", func(b *testing.B) {
		for b.Loop() {
			_, err := replay.Rebuild(b.Context(), log, 0)
			ok(b, err)
		}
		rate(b)
	})
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			verdict, err := replay.Verify(b.Context(), log)
			if ok(b, err); !verdict.OK {
				b.Fatal(verdict.Faults)
			}
		}
		rate(b)
		info, err := os.Stat(filepath.Join(dir, "edgesync.db"))
		ok(b, err)
		b.ReportMetric(float64(info.Size())/float64(head.Seq), "disk-B/event")
	})
	b.Run("moment", func(b *testing.B) {
		for n := events.Seq(0); b.Loop(); n++ {
			log, err := store.OpenReader(dir)
			ok(b, err)
			_, _, err = replay.State(log, head.Seq-n*997%(head.Seq/2))
			ok(b, err)
		}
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
