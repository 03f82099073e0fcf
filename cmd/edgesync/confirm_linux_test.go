package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

// terminalWith returns a terminal on which that has been typed.
func terminalWith(t *testing.T, typed string) *os.File {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { keyboard.Close() })
	must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { terminal.Close() })
	_, err = keyboard.WriteString(typed)
	must(err)
	return terminal
}

func TestOnlyAYesOnATerminalIsConsent(t *testing.T) {
	agrees := func(in io.Reader) bool {
		var cmd cobra.Command
		cmd.SetContext(t.Context())
		cmd.SetIn(in)
		cmd.SetErr(io.Discard)
		return new(confirmFlags).confirm(&cmd) == nil
	}
	for typed, want := range map[string]bool{"y\n": true, " YES \n": true, "\n": false, "yes, but\n": false, "\x04": false} {
		if got := agrees(terminalWith(t, typed)); got != want {
			t.Errorf("typing %q gives consent: %v", typed, got)
		}
	}
	if agrees(strings.NewReader("y\n")) {
		t.Error("a pipe gives consent")
	}
}
