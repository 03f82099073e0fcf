package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// restorePoint is the record of a series at which a restored store would end.
type restorePoint struct {
	series archive.Series
	seq    events.Seq
	logged time.Time
	notes  []string
}

// backupFromArchive returns a store file that was rebuilt from an archive, and
// the name of its series.
func backupFromArchive(cmd *cobra.Command, location string, keys publicKeys) (*os.File, string, error) {
	a, err := archive.Read(cmd.Context(), location, keys...)
	if err != nil {
		return nil, "", err
	}
	defer a.Close() // the file stays readable while it is open
	point, err := chooseRestorePoint(cmd, a.Series)
	if err != nil {
		return nil, "", fmt.Errorf("restore %s: %w", location, err)
	}
	printNotes(cmd.ErrOrStderr(), append(keys.noteIfNone(), point.notes...))
	path, err := a.Backup(cmd.Context(), point.series, point.seq)
	if err != nil {
		return nil, "", err
	}
	file, err := os.Open(path)
	return file, point.series.Name, err
}

// chooseRestorePoint takes the series with the latest record up to --to.
func chooseRestorePoint(cmd *cobra.Command, all []archive.Series) (best restorePoint, err error) {
	if err := requireOneCluster(all); err != nil {
		return best, err
	}
	var unreached error
	for _, series := range all {
		point, err := restorePointIn(cmd, series, len(all) == 1)
		switch {
		case errors.Is(err, moment.ErrBadMoment):
			unreached = err
		case err != nil:
			return best, err
		case best.seq == 0 || point.logged.After(best.logged):
			best = point
		}
	}
	if best.seq == 0 {
		return best, fmt.Errorf("--to: %w", unreached)
	}
	if len(all) > 1 {
		best.notes = append(best.notes, fmt.Sprintf(`of %d series, %s has the latest record; for another, name its folder, which "edgesync verify" shows`, len(all), best.series.Name))
	}
	return best, nil
}

func requireOneCluster(all []archive.Series) error {
	var known archive.Series
	for _, series := range all {
		if series.Cluster.Name == "" {
			continue
		}
		if known.Cluster.Name != "" && known.Cluster != series.Cluster {
			return fmt.Errorf("series %s is of cluster %s, and %s of %s; name the folder of one", known.Name, known.Cluster, series.Name, series.Cluster)
		}
		known = series
	}
	return nil
}

// restorePointIn accepts a series with a fault only up to a sequence that was
// asked for, so that nothing is left out unnoticed.
func restorePointIn(cmd *cobra.Command, series archive.Series, alone bool) (restorePoint, error) {
	point := moment.Point{Seq: series.Head.Seq}
	bySequence := false
	if to := cmd.Flag("to"); to.Changed && series.Log != nil {
		var err error
		point, err = moment.Resolve(series.Log, to.Value.String(), time.Now())
		if err != nil && series.Fault == "" {
			return restorePoint{}, err
		}
		bySequence = err == nil && point.Time.IsZero()
	}
	switch {
	case series.Fault != "" && series.Log == nil:
		return restorePoint{}, fmt.Errorf("series %s: %s\nhint: give --key once for each replica's key, or name the folder of a sound series", series.Name, series.Fault)
	case series.Fault != "" && !bySequence:
		return restorePoint{}, fmt.Errorf("series %s: %s\nhint: name the folder of a sound series, or of this one with --to %d", series.Name, series.Fault, series.Head.Seq)
	case bySequence && !alone:
		return restorePoint{}, errors.New("--to: each series has its own sequences; give a time, or name the folder of one series")
	}
	record, err := series.Log.Record(point.Seq)
	return restorePoint{series, point.Seq, record.Time, point.Notes}, err
}
