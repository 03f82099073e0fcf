package store

import (
	"syscall"
	"testing"
)

func TestReserveIsLeftToOthersAndToCompaction(t *testing.T) {
	for name, c := range map[string]struct{ total, reserve int64 }{
		"a master's disk": {100 << 30, 256 << 20},
		"a pod's volume":  {1 << 30, 1 << 30 / 10},
		"a tiny one":      {16 << 20, 16 << 20 / 10},
	} {
		t.Run(name, func(t *testing.T) {
			s := openIn(t, t.TempDir())
			free := c.total / 2
			s.measureDisk = func(string) (disk, error) { return disk{free: free, total: c.total}, nil }
			must(s.Append(nil, notes(3, 100)...))(t)
			if warning := s.DiskWarning(); warning != "" {
				t.Errorf("a half-empty disk gets the warning %q", warning)
			}

			free = 2 * c.reserve
			must(s.Append(nil, note("still fits")))(t)
			if s.DiskWarning() == "" {
				t.Error("there is no warning")
			}

			free = c.reserve + 1000
			_, err := s.Append(nil, notes(1, 2000)...)
			wantError(t, err, syscall.ENOSPC, "reserve")
			wantError(t, s.TryWrite(), syscall.ENOSPC, "reserve")
			must(s.Compact(t.Context(), cutBefore(t, s.Reader, 3)))(t)

			free = 2 * c.reserve
			ok(t, s.TryWrite())
		})
	}
}
