package logbench

import "testing"

func TestMemoryThatGrowsWithTheLogMisses(t *testing.T) {
	const short = 64 << 20
	for long, met := range map[int64]bool{2 * short: true, 10 * short: false} {
		if row := memoryRow("replay", long, short); row.Target == "" || row.Met != met {
			t.Errorf("got %+v, want a target and met %t", row, met)
		}
	}
}
