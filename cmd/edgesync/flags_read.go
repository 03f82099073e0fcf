package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

const defaultDataDir = "/var/lib/edgesync"

// outputFormat is the value of -o.
type outputFormat string

const (
	textOutput outputFormat = "text"
	jsonOutput outputFormat = "json"
)

func (o *outputFormat) register(cmd *cobra.Command) {
	*o = textOutput
	cmd.Flags().VarP(o, "output", "o", "text or json")
}

func (o *outputFormat) String() string { return string(*o) }
func (o *outputFormat) Type() string   { return "format" }

func (o *outputFormat) Set(value string) error {
	format := outputFormat(strings.ToLower(value))
	if format != textOutput && format != jsonOutput {
		return errors.New("write text or json")
	}
	*o = format
	return nil
}

// readFlags are those of every command that reads the store.
type readFlags struct {
	dataDir string
	output  outputFormat
}

func (f *readFlags) register(cmd *cobra.Command) {
	f.registerDataDir(cmd)
	f.output.register(cmd)
}

func (f *readFlags) registerDataDir(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "", "the daemon's data `folder`, or a backup file (default $EDGESYNC_DATA_DIR, else "+defaultDataDir+")")
}

func (f *readFlags) path() string {
	return cmp.Or(f.dataDir, os.Getenv(variableFor("data-dir")), defaultDataDir)
}

func (f *readFlags) open() (*store.Reader, error) { return store.OpenReader(f.path()) }

// openLogs opens a store, or every series of an archive. Call close afterwards.
func (f *readFlags) openLogs(ctx context.Context) (*moment.Logs, error) {
	log, err := f.open()
	if err != nil {
		return nil, err
	}
	return moment.Join(ctx, moment.Replica{Log: log})
}

// close removes what openLogs has unpacked.
func (f *readFlags) close() {}

const dataFolderUsage = "the daemon's data `folder` (default $EDGESYNC_DATA_DIR, else " + defaultDataDir + ")"

// folder returns --data-dir for a command that changes the store. It refuses a
// backup file.
func (f *readFlags) folder() (string, error) {
	path := f.path()
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return "", fmt.Errorf("--data-dir %s is a file, and a backup is never changed; name the daemon's folder", path)
	}
	return path, nil
}
