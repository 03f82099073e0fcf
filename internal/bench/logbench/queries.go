package logbench

import (
	"fmt"

	"github.com/edgesync/edgesync/internal/audit"
	"github.com/edgesync/edgesync/internal/routing"
)

// check returns an error unless an explanation names the request's last change.
func (r Request) check(x *audit.Explanation) error {
	if len(x.Answers) != 1 || x.Answers[0].Outcome != routing.Forwarded {
		return fmt.Errorf("why %s: the request is not forwarded: %+v", r.URL, x.Answers)
	}
	if since := x.Answers[0].Since; since == nil || since.Seq != r.Since || since.Cause == nil {
		return fmt.Errorf("why %s: the last change is given as %+v, but is that of sequence %d", r.URL, since, r.Since)
	}
	return nil
}
