package moment

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	must(t, err)
	return location
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 11, 3, 9, 30, 0, 0, zone(t, "Europe/Berlin")) // a Tuesday
	for text, want := range map[string]string{
		"2026-03-01T14:05:00Z":                "2026-03-01T14:05:00Z",
		"2026-03-01t14:05:00.25z":             "2026-03-01T14:05:00.25Z",
		"2026-03-01T14:05:00.000000001-05:30": "2026-03-01T19:35:00.000000001Z",
		"2026-03-01 14:05":                    "2026-03-01T13:05:00Z",
		"2026-07-01 9:05:07":                  "2026-07-01T07:05:07Z",
		"2026-03-01T14:05":                    "2026-03-01T13:05:00Z",
		"2026-03-01 14:05 UTC":                "2026-03-01T14:05:00Z",
		"2026-03-01 14:05 +0300":              "2026-03-01T11:05:00Z",
		"2026-03-01 14:05:00 -03":             "2026-03-01T17:05:00Z",
		"2026-03-01 14:05 America/New_York":   "2026-03-01T19:05:00Z",
		"2026-03-01":                          "2026-02-28T23:00:00Z",
		"2026-09-06 America/Santiago":         "2026-09-06T04:00:00Z", // that day has no midnight
		"2026-10-25 02:30":                    "2026-10-25T00:30:00Z 2026-10-25T01:30:00Z",
		"2026-10-25 02:30:00 CET":             "2026-10-25T01:30:00Z",
		"2026-10-25 02:30:00 CEST":            "2026-10-25T00:30:00Z",
		"08:15":                               "2026-11-03T07:15:00Z",
		"yesterday":                           "2026-11-01T23:00:00Z",
		"tuesday 08:00":                       "2026-11-03T07:00:00Z",
		"last Tuesday at 14:05":               "2026-10-27T13:05:00Z",
		"2h ago":                              "2026-11-03T06:30:00Z",
		"1h30m ago":                           "2026-11-03T07:00:00Z",
		"1.5 Hours ago":                       "2026-11-03T07:00:00Z",
		"3 days ago":                          "2026-10-31T08:30:00Z",
		"1 week 2 mins ago":                   "2026-10-27T08:28:00Z",

		"2026-03-29 02:30":           "skipped that time when they went forward to 2026-03-29 03:00:00 CEST",
		"2026-02-30":                 "the calendar has no",
		"2026-03-01 25:00":           "a day has no",
		"2026-03-01 14:05 PST":       "not the local zone",
		"2026-03-01 14:05 +99:00":    "no offset",
		"2026-03-01 14:05 Mars/Base": "no zone",
		"2 months ago":               "is no unit",
		"someday":                    "write a sequence number",
		"2h":                         "write a sequence number",
		"-5":                         "write a sequence number",
		"":                           "write a sequence number",
	} {
		instants, err := parseTime(text, now)
		var got []string
		for _, instant := range instants {
			got = append(got, instant.UTC().Format(time.RFC3339Nano))
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, %v; want %s", text, got, err, want)
		}
	}
}

func TestMomentsAreResolvedWithinTheLog(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	synctest.Test(t, func(t *testing.T) {
		d := diary.New(t, t.TempDir()) // 1 to 3, at 01:00 in Berlin
		for range 2 {
			time.Sleep(time.Hour)
			d.Add(events.Event{Type: events.ViewSynced})
		}
		now := time.Now().Add(time.Hour).In(berlin)
		const span = "the log runs from sequence 1 at 2000-01-01 01:00:00 CET (+01:00) to sequence 5 at 2000-01-01 03:00:00 CET"
		for _, c := range []struct {
			text       string
			seq, start events.Seq
			says       string
		}{
			{" 4 ", 4, 4, "sequence 4 is of 2000-01-01 02:00:00 CET"},
			{"2000-01-01 01:00", 3, 1, "is 2000-01-01 01:00:00 CET (+01:00)"},
			{"2000-01-01T00:59:59.9Z", 3, 4, "01:59:59.9 CET"},
			{"2h ago", 4, 4, "is 2000-01-01 02:00:00 CET"},
			{"30m ago", 5, 6, "the last of the log"},
			{"now", 5, 6, "the last of the log"},
			{"2000-01-01", 0, 1, span},
			{"99999999999 weeks ago", 0, 1, span},
			{"0", 0, 1, span},
			{"6", 0, 0, span},
			{"99999999999999999999999", 0, 0, span},
			{"2000-01-01 04:01", 0, 0, "in the future; " + span},
		} {
			p, err := Resolve(d.Reader, c.text, now)
			said := strings.Join(p.Notes, "\n")
			if err != nil {
				said = err.Error()
			}
			if p.Seq != c.seq || errors.Is(err, ErrBadMoment) != (c.seq == 0) || !strings.Contains(said, c.says) {
				t.Errorf("%q is sequence %d, saying %q; want %d and %q", c.text, p.Seq, said, c.seq, c.says)
			}
			if p, err := ResolveStart(d.Reader, c.text, now); p.Seq != c.start || (err != nil) != (c.start == 0) {
				t.Errorf("%q starts at sequence %d, %v; want %d", c.text, p.Seq, err, c.start)
			}
		}
	})
}

func TestAClockThatSteppedBackBreaksNoLookup(t *testing.T) {
	d := diary.New(t, t.TempDir())
	// Each bubble's clock starts at midnight of the year 2000.
	for range 2 {
		synctest.Test(t, func(*testing.T) {
			d.Add(events.Event{Type: events.ViewSynced})
			time.Sleep(time.Hour)
			d.Add(events.Event{Type: events.ViewSynced})
		})
	}
	p, err := Resolve(d.Reader, "2000-01-01T00:30:00Z", time.Now())
	if err != nil || p.Seq != 6 || !strings.Contains(p.Notes[len(p.Notes)-1], "after sequence 4") {
		t.Errorf("got %+v, %v; want sequence 6 and a note on 4", p, err)
	}
}

func TestWhatAnAnswerShowsCanBeTypedAsAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := diary.New(t, t.TempDir())
		time.Sleep(time.Minute + 300*time.Millisecond)
		d.Apply(scene.NodePort("a", 30001), scene.Ingress("shop", "shop.test / a"))
		written := d.Sync()
		record, err := d.Record(written)
		must(t, err)
		time.Sleep(time.Second)
		running := d.Check("web", events.InSync, "")
		d.Apply(scene.Ingress("shop", "shop.test /v2 a"))
		d.Sync()

		for text, want := range map[string]events.Seq{
			LocalClock(record.Time):                   written,
			record.Time.UTC().Format(time.RFC3339):    3,
			record.Live.Revision:                      running,
			strings.ToUpper(record.Live.Revision[:9]): running,
			"abcdefabcdef":                            0,
		} {
			if p, err := Resolve(d.Reader, text, time.Now()); p.Seq != want || errors.Is(err, ErrBadMoment) != (want == 0) {
				t.Errorf("%q is sequence %d, %v; want %d", text, p.Seq, err, want)
			}
		}
		if p, err := ResolveStart(d.Reader, LocalClock(record.Time), time.Now()); p.Seq != 4 {
			t.Errorf("a span from that second starts at %d, %v; want its first event, 4", p.Seq, err)
		}
	})
}

func TestRelativeMomentsAreToldFromFixedOnes(t *testing.T) {
	for text, want := range map[string]bool{
		"10s ago": true, "14:05": true, "last tuesday": true, "Now": true, "0a1b2c3d4e5f": true,
		"": false, "1234": false, "2026-03-01 14:05": false, "2026-03-01T14:05:00.000+01:00": false,
	} {
		if IsRelative(text) != want {
			t.Errorf("IsRelative(%q) is %t", text, !want)
		}
	}
}
