package moment

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzTypedTime(f *testing.F) {
	for _, text := range []string{"2026-03-01T14:05:00.5+05:30", "1h30m ago", "last tuesday 14:05", "2026-10-25 02:30 CEST", "2018-11-04 America/Sao_Paulo"} {
		f.Add(text)
	}
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	now := time.Date(2026, 11, 1, 12, 0, 0, 0, berlin)
	f.Fuzz(func(t *testing.T, text string) {
		instants, err := parseTime(text, now)
		if want, notRFC := time.Parse(time.RFC3339Nano, text); notRFC == nil && (err != nil || len(instants) != 1 || !instants[0].Equal(want)) {
			t.Fatalf("%q is read as %v, %v; want %v", text, instants, err, want)
		}
		if err != nil {
			return
		}
		if len(instants) == 0 || len(instants) > 2 || !slices.IsSortedFunc(instants, time.Time.Compare) {
			t.Fatalf("%q is read as %v", text, instants)
		}
		span, ago := strings.CutSuffix(text, " ago")
		if want, err := time.ParseDuration(span); ago && err == nil && want < 100*365*24*time.Hour && (now.Sub(instants[0])-want).Abs() > time.Millisecond {
			t.Errorf("%q is read as %v", text, instants)
		}
		// What edgesync prints can be typed again.
		if at := instants[0].Truncate(time.Second).In(berlin); at.Year() > 1900 && at.Year() < 9999 {
			if back, err := parseTime(Clock(at), now); err != nil || !slices.ContainsFunc(back, at.Equal) {
				t.Errorf("%q is read as %v, %v", Clock(at), back, err)
			}
		}
	})
}
