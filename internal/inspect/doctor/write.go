package doctor

import (
	"fmt"
	"io"

	"github.com/edgesync/edgesync/internal/text/display"
)

// Write prints a table, with each fix below its finding, and then a count.
func (r Report) Write(w io.Writer) error {
	rows := [][]string{{"CHECK", "STATUS", "DETAIL"}}
	for i, result := range r.Results {
		rows = append(rows, []string{result.Check, string(result.Status), result.Detail})
		nextHasSameFix := i+1 < len(r.Results) && r.Results[i+1].Fix == result.Fix
		if result.Fix != "" && !nextHasSameFix {
			rows = append(rows, []string{"", "", "fix: " + result.Fix})
		}
	}
	if err := display.Table(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "%s, %s\n", display.Count(r.count(Failed), "failure"), display.Count(r.count(Warning), "warning"))
	return err
}

func (r Report) count(status Status) (n int) {
	for _, result := range r.Results {
		if result.Status == status {
			n++
		}
	}
	return n
}
