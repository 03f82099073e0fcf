package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestPlanAndRollbackTellWhatTheyOpenToAll(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	open, closed := site("admin", "edge", web), site("admin", "edge", web)
	closed.annotations = policy("allow-source-ranges", "127.8.0.0/16")
	e.apply(web, open)
	e.run()
	e.says(0, "status --wait")
	before := e.revision("edge").Version
	e.apply(closed)
	e.says(0, "status --wait")

	const warning = "/ in pool edge: opened to more clients"
	if plan := e.previewed(2, "-f", e.proposal(open)).Stdout; !strings.HasPrefix(plan, "~ http://") || !strings.Contains(plan, warning) {
		t.Errorf("plan says:\n%s", plan)
	}
	e.says(0, fmt.Sprint("rollback edge --dry-run --to ", before), warning)
}
