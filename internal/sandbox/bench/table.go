package bench

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Row is one measurement beside its target.
type Row struct {
	Work     string
	Measured string
	// Floor is what Measured is compared with, if anything, and Ratio is
	// Measured over Floor.
	Floor string
	Ratio float64
	// Target is empty in a row that only informs. Met is then ignored.
	Target string
	Met    bool
}

// Against returns the row of a time that may be at most limit times its floor.
func Against(work string, measured, floor time.Duration, limit float64) Row {
	ratio := float64(measured) / float64(floor)
	return Row{
		Work: work, Measured: Duration(measured), Floor: Duration(floor), Ratio: ratio,
		Target: fmt.Sprintf("%g× or less", limit), Met: ratio <= limit,
	}
}

// AtMost returns the row of a count that has a limit. The unit follows each number.
func AtMost(work string, measured, limit int, unit string) Row {
	return Row{Work: work, Measured: Count(measured) + unit, Target: Count(limit) + unit + " or less", Met: measured <= limit}
}

// Write prints the rows as a Markdown table.
func Write(w io.Writer, rows []Row) error {
	var table strings.Builder
	line := func(cells ...string) { fmt.Fprintf(&table, "| %s |\n", strings.Join(cells, " | ")) }
	line("Work", "Measured", "Floor", "Ratio", "Target", "Result")
	line("---", "---", "---", "---", "---", "---")
	for _, r := range rows {
		var ratio, result string
		if r.Ratio > 0 {
			ratio = fmt.Sprintf("%.2f×", r.Ratio)
		}
		switch {
		case r.Target == "":
		case r.Met:
			result = "met"
		default:
			result = "**missed**"
		}
		line(r.Work, r.Measured, r.Floor, ratio, r.Target, result)
	}
	_, err := io.WriteString(w, table.String())
	return err
}

// Percentile returns the smallest sample that p percent of the samples do not
// exceed. There must be at least one.
func Percentile[T cmp.Ordered](samples []T, p float64) T {
	rank := int(math.Ceil(p * float64(len(samples)) / 100))
	return slices.Sorted(slices.Values(samples))[max(rank, 1)-1]
}

// Median is the 50th Percentile.
func Median[T cmp.Ordered](samples []T) T { return Percentile(samples, 50) }

// Duration gives a time to two or three figures.
func Duration(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
}

// Count gives a number with its thousands set apart, as in 10,000.
func Count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), n%1000)
}

// MiB gives a number of bytes in mebibytes.
func MiB(bytes int64) string { return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20)) }
