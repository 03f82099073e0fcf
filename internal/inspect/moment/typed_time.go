package moment

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files
)

var errNoTime = errors.New(`write a sequence number, a revision, "2026-03-01 14:05", a date, RFC 3339, "2h ago", "last tuesday 14:05" or "now"`)

var (
	agoForm  = regexp.MustCompile(`(?i)^((?:\d+(?:\.\d+)? ?[a-z]+ ?)+) ago$`)
	agoPart  = regexp.MustCompile(`([\d.]+) ?([a-z]+)`)
	wallForm = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d|today|yesterday|(?:last )?[a-z]+day)?` +
		`(?:(?:^|t| | at )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?))?` +
		`(?: ?(z|[+-]\d\d(?::?\d\d)?)| ([a-z][\w/+-]*))?$`)
)

var units = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour,
	"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	"ms": time.Millisecond,
}

// IsRelative reports whether the moment that text names depends on when it is asked for.
func IsRelative(text string) bool {
	text = strings.Join(strings.Fields(text), " ")
	if m := wallForm.FindStringSubmatch(text); m != nil && m[1]+m[2] != "" {
		return !strings.Contains(m[1], "-") // it has no date
	}
	return strings.EqualFold(text, "now") || agoForm.MatchString(text) || isRevision(text)
}

// namesWholeSecond reports whether text is a time that ends with its seconds, and is
// not RFC 3339.
func namesWholeSecond(text string) bool {
	text = strings.Join(strings.Fields(text), " ")
	m := wallForm.FindStringSubmatch(text)
	if m == nil {
		return false
	}
	_, notRFC3339 := time.Parse(time.RFC3339, strings.ToUpper(text))
	return notRFC3339 != nil && strings.Count(m[2], ":") == 2 && !strings.ContainsAny(m[2], ".,")
}

// parseTime returns the instants that text can mean, earliest first. There are
// two where the clocks went back. Text that names no zone is in that of now.
func parseTime(text string, now time.Time) ([]time.Time, error) {
	if m := agoForm.FindStringSubmatch(text); m != nil {
		span, err := parseSpan(strings.ToLower(m[1]))
		return []time.Time{now.Add(-span)}, err
	}
	m := wallForm.FindStringSubmatch(text)
	if m == nil || m[1]+m[2] == "" {
		return nil, errNoTime
	}
	zone, abbreviation, err := parseZone(m[3], m[4], now.Location())
	if err != nil {
		return nil, err
	}
	wall, err := parseWall(strings.ToLower(m[1]), m[2], now.In(zone))
	if err != nil {
		return nil, err
	}

	instants := instantsOf(wall, zone)
	if len(instants) == 0 {
		// The clocks jumped over it, when the previous day's offset ended.
		_, jump := wall.Add(-24 * time.Hour).In(zone).ZoneBounds()
		if m[2] != "" {
			return nil, fmt.Errorf("the clocks skipped that time when they went forward to %s; give a time that existed, or an offset", Clock(jump))
		}
		instants = []time.Time{jump} // a day that began at 01:00
	}
	if abbreviation != "" {
		instants = slices.DeleteFunc(instants, func(t time.Time) bool { return !strings.EqualFold(t.Format("MST"), abbreviation) })
	}
	if len(instants) == 0 {
		return nil, fmt.Errorf("%q is not the local zone at that time; write an offset such as +01:00, or a name such as Europe/Berlin", abbreviation)
	}
	return instants, nil
}

// WithOffset returns a moment as it can be read in any zone: a time that depends on
// the zone of now becomes RFC 3339, and any other text stays as it is.
func WithOffset(text string, now time.Time) (string, error) {
	typed := strings.Join(strings.Fields(text), " ")
	m := wallForm.FindStringSubmatch(typed)
	if m == nil || m[1]+m[2] == "" || m[3] != "" {
		return text, nil
	}
	instants, err := parseTime(typed, now)
	switch {
	case err != nil:
		return "", fmt.Errorf("%w %q: %w", ErrBadMoment, text, err)
	case len(instants) > 1:
		return "", fmt.Errorf("%w %q: the clocks went back and showed that time twice; write %s or %s",
			ErrBadMoment, text, instants[0].Format(time.RFC3339Nano), instants[1].Format(time.RFC3339Nano))
	}
	return instants[0].Format(time.RFC3339Nano), nil
}

func parseSpan(text string) (time.Duration, error) {
	var span float64
	for _, part := range agoPart.FindAllStringSubmatch(text, -1) {
		unit, known := units[part[2]]
		if !known && len(part[2]) > 2 {
			unit, known = units[strings.TrimSuffix(part[2], "s")]
		}
		if !known {
			return 0, fmt.Errorf("%q is no unit; use seconds, minutes, hours, days or weeks", part[2])
		}
		n, _ := strconv.ParseFloat(part[1], 64) // agoForm has checked it
		span += n * float64(unit)
	}
	return time.Duration(min(span, math.MaxInt64/2)), nil
}

// parseZone reads an offset or a name. An abbreviation means different things
// around the world, so it only ever picks among the local zone's.
func parseZone(offset, name string, local *time.Location) (_ *time.Location, abbreviation string, _ error) {
	switch {
	case strings.EqualFold(offset, "z"), strings.EqualFold(name, "UTC"), strings.EqualFold(name, "GMT"):
		return time.UTC, "", nil
	case offset != "":
		digits := (strings.ReplaceAll(offset, ":", "") + "00")[:5]
		t, err := time.Parse("-0700", digits)
		if err != nil {
			return nil, "", fmt.Errorf("there is no offset %s", offset)
		}
		_, seconds := t.Zone()
		return time.FixedZone(t.Format("-07:00"), seconds), "", nil
	case strings.Contains(name, "/"):
		zone, err := time.LoadLocation(name)
		if err != nil {
			return nil, "", fmt.Errorf("there is no zone %q; write one such as Europe/Berlin, or an offset", name)
		}
		return zone, "", nil
	}
	return local, name, nil
}

// parseWall returns what a clock on the wall showed, as if it were in UTC.
func parseWall(day, clock string, now time.Time) (time.Time, error) {
	date := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	switch {
	case day == "" || day == "today":
	case day == "yesterday":
		date = date.AddDate(0, 0, -1)
	case strings.HasSuffix(day, "day"):
		name, last := strings.CutPrefix(day, "last ")
		if last {
			date = date.AddDate(0, 0, -1)
		}
		for back := 0; !strings.EqualFold(date.Weekday().String(), name); back++ {
			date = date.AddDate(0, 0, -1)
			if back == 7 {
				return date, errNoTime
			}
		}
	default:
		var err error
		if date, err = time.Parse(time.DateOnly, day); err != nil {
			return date, fmt.Errorf("the calendar has no %s; write YEAR-MONTH-DAY", day)
		}
	}
	if clock == "" {
		return date, nil
	}
	layout := time.TimeOnly
	if strings.Count(clock, ":") == 1 {
		layout = "15:04"
	}
	wall, err := time.Parse(time.DateOnly+" "+layout, date.Format(time.DateOnly)+" "+clock)
	if err != nil {
		return wall, fmt.Errorf("a day has no %s; write 00:00 to 23:59", clock)
	}
	return wall, nil
}

// instantsOf returns each time at which the zone's clocks showed wall. time.Date
// would pick one, or make one up, without saying so.
func instantsOf(wall time.Time, zone *time.Location) []time.Time {
	var instants []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 0, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && !slices.ContainsFunc(instants, t.Equal) {
			instants = append(instants, t)
		}
	}
	slices.SortFunc(instants, time.Time.Compare)
	return instants
}

// Clock writes a time for people, in the time's own zone.
func Clock(t time.Time) string { return t.Format("2006-01-02 15:04:05 MST") }
