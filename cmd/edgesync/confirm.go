package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// confirmFlags are those of a command that shows what it would do first.
type confirmFlags struct{ yes, dryRun bool }

func (f *confirmFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "go ahead without asking")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only show what would happen")
}

// previewWriter returns where the text preview goes. With -o json it goes to
// stderr, and only if a prompt follows.
func (f *confirmFlags) previewWriter(cmd *cobra.Command, output outputFormat) io.Writer {
	switch {
	case output == textOutput:
		return cmd.OutOrStdout()
	case f.yes || f.dryRun:
		return io.Discard
	}
	return cmd.ErrOrStderr()
}

// confirm returns nil if the command may go ahead.
func (f *confirmFlags) confirm(cmd *cobra.Command) error {
	if f.yes {
		return nil
	}
	if file, isFile := cmd.InOrStdin().(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) {
		return errors.New("nothing was done, since there is no terminal to ask on; add --yes to go ahead, or --dry-run to only look")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Go ahead? [y/N] ")
	// A read of the terminal cannot be interrupted, and ends with the process.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was done")
}
