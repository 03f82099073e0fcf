package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestWatchdogIsFedOnlyByADaemonThatWorks(t *testing.T) {
	dir, err := os.MkdirTemp("", "notify") // a socket's path has to be short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "s"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "4000")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	broken := errors.New("broken")
	answers, status := []error{nil, broken, broken, nil}, "starting"
	_ = systemdService{
		Status: func() string { return status },
		Alive: func() (err error) {
			if len(answers) == 0 {
				cancel()
				return broken
			}
			err, answers, status = answers[0], answers[1:], "a server says\nMAINPID=1"
			return err
		},
	}.Run(ctx)

	want := []string{"READY=1\nSTATUS=starting", "WATCHDOG=1", "STATUS=a server says MAINPID=1", "WATCHDOG=1", "STOPPING=1\nSTATUS=stopping"}
	var got []string
	_ = socket.SetDeadline(time.Now().Add(time.Minute))
	for message := make([]byte, 4096); !strings.HasPrefix(string(message), "STOPPING"); {
		n, _, err := socket.ReadFrom(message)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(message[:n]))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
