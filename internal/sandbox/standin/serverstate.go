package standin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// saveServerState leaves the state of the servers for the next HAProxy, as Edge-LB
// does before each reload. A server that was disabled or down then stays down until
// its checks pass.
func (in *instance) saveServerState(ctx context.Context) error {
	state := []byte("1\n") // the format's version, and no server
	if in.worker != nil {
		var err error
		state, err = in.worker.ask(ctx, "show servers state")
		if err != nil {
			return fmt.Errorf("save the servers' state: %w", err)
		}
	}
	return os.WriteFile(filepath.Join(in.dir, stateFile), state, 0o600)
}
