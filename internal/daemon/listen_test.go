package daemon

import (
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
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
	address := taken.Addr().String()
	client, _ := edgelbclient.New(edgelbclient.Config{BaseURL: "http://" + address})
	for _, isDefault := range []bool{true, false} {
		for flag, options := range map[string]Options{
			"--listen":           {Listen: address, ListenIsDefault: isDefault},
			"--admission-listen": {Admission: Admission{Listen: address, ListenIsDefault: isDefault}},
		} {
			// The daemon is stopped as soon as it has started.
			ctx, stop := context.WithCancel(t.Context())
			var warned atomic.Bool
			log := zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
				if strings.Contains(message, "off; give "+flag) {
					warned.Store(true)
				}
				if message == "started" {
					stop()
				}
			}))
			options.DataDir = t.TempDir()
			options.Manifests = t.TempDir()
			options.EdgeLB = client
			err := Run(ctx, options, log)
			stop()
			if (err == nil) != isDefault || warned.Load() != isDefault || (err != nil && !strings.Contains(err.Error(), flag)) {
				t.Errorf("%s, default %t: the daemon ends with %v, and has warned: %t", flag, isDefault, err, warned.Load())
			}
		}
	}
}
