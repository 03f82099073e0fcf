package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

const defaultDataDir = "/var/lib/edgesync"

// readFlags are those of every command that reads the store.
type readFlags struct {
	dataDir string
	output  outputFormat
	// archive is the one that openLogs has opened, if any.
	archive *archive.Archive
}

func (f *readFlags) register(cmd *cobra.Command) {
	f.registerDataDir(cmd)
	f.output.register(cmd)
}

func (f *readFlags) registerDataDir(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "", "the daemon's data `folder`, a backup file or an archive (default $EDGESYNC_DATA_DIR, else "+defaultDataDir+")")
}

func (f *readFlags) path() string {
	return cmp.Or(f.dataDir, os.Getenv(variableFor("data-dir")), defaultDataDir)
}

// open is for the commands that need a store.
func (f *readFlags) open() (*store.Reader, error) {
	if archive.Is(f.path()) {
		return nil, fmt.Errorf(`--data-dir %s is an archive, and this command needs a store; "edgesync restore" makes one of it`, f.path())
	}
	return store.OpenReader(f.path())
}

// openLogs opens a store, or every series of an archive. Call close afterwards.
func (f *readFlags) openLogs(ctx context.Context) (_ *moment.Logs, err error) {
	if !archive.Is(f.path()) {
		log, err := store.OpenReader(f.path())
		if err != nil {
			return nil, err
		}
		return moment.Join(ctx, moment.Replica{Log: log})
	}

	// A closed pipe must not end the process before it has called close.
	signal.Ignore(syscall.SIGPIPE)
	if f.archive, err = archive.Open(ctx, f.path()); err != nil {
		return nil, err
	}
	logs, err := moment.Join(ctx, replicasOf(f.archive.Series)...)
	if err != nil {
		f.close()
	}
	return logs, err
}

// isCopy reports whether openLogs has opened a backup or an archive, and not a
// daemon's own store.
func (f *readFlags) isCopy(logs *moment.Logs) bool {
	info, err := os.Stat(f.path())
	isFile := err == nil && !info.IsDir()
	return f.archive != nil || isFile && !logs.Latest().Log.InUse()
}

// replicasOf names each series after its replica or, where a replica has begun
// several, after its folder.
func replicasOf(all []archive.Series) (replicas []moment.Replica) {
	uses := map[string]int{}
	for _, series := range all {
		uses[series.Replica]++
	}
	for _, series := range all {
		name := series.Replica
		if uses[name] > 1 || !plainName.MatchString(name) {
			name = series.Name
		}
		replicas = append(replicas, moment.Replica{Name: name, Log: series.Log})
	}
	return replicas
}

var plainName = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// close removes what openLogs has unpacked.
func (f *readFlags) close() {
	if f.archive != nil {
		_ = f.archive.Close() // the answer has been given
	}
}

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
