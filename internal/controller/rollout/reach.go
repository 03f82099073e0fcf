package rollout

import (
	"context"
	"fmt"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Reach asks each instance of a pool for its config, as a [Checker] does. It
// returns how many there are, and a sentence for each that gave none.
func Reach(ctx context.Context, m *edgelbclient.Metadata) (instances int, failures []string, err error) {
	answers := newAsker().askAll(ctx, statsAddresses(m))
	for _, a := range answers {
		switch {
		case !a.addr.IsValid():
			return 0, nil, ctx.Err() // its turn never came
		case a.failure != "":
			failures = append(failures, fmt.Sprintf("instance %s %s", a.addr, a.failure))
		}
	}
	return len(answers), failures, nil
}
