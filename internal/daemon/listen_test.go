package daemon

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
)

func TestTakenPortStopsTheDaemonOnlyIfItWasAskedFor(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, isDefault := range []bool{true, false} {
		// The daemon is stopped as soon as it has started.
		ctx, stop := context.WithCancel(t.Context())
		log := zerolog.New(new(strings.Builder)).Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, message string) {
			e.Discard()
			if message == "started" {
				stop()
			}
		}))
		client, _ := edgelbclient.New(edgelbclient.Config{BaseURL: "http://" + taken.Addr().String()})
		err := Run(ctx, Options{
			DataDir: t.TempDir(), Manifests: t.TempDir(), EdgeLB: client, Listen: taken.Addr().String(), ListenIsDefault: isDefault,
		}, log)
		stop()
		if (err == nil) != isDefault || err != nil && !strings.Contains(err.Error(), "--listen") {
			t.Errorf("with the default %t, the daemon ends with %v", isDefault, err)
		}
	}
}
