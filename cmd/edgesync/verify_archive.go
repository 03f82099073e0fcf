package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// archiveVerdict is the output of verify for an archive.
type archiveVerdict struct {
	OK     bool             `json:"ok"`
	Series []archive.Series `json:"series"`
	Faults []journal.Fault  `json:"faults"`
	Notes  []string         `json:"notes"`
}

func verifyArchive(ctx context.Context, location string, keys publicKeys, expected []store.Head) (verification, error) {
	a, err := archive.Read(ctx, location, keys...)
	if err != nil {
		return verification{}, err
	}
	defer a.Close()
	v := &archiveVerdict{Series: a.Series, Faults: []journal.Fault{}, Notes: keys.noteIfNone()}
	for _, series := range a.Series {
		if series.Fault != "" {
			v.Faults = append(v.Faults, journal.Fault{Part: journal.InLog, Reason: fmt.Sprintf("series %s: %s", series.Name, series.Fault)})
		}
	}
	for _, head := range expected {
		switch err := anyHolds(a.Series, head); {
		case err == nil:
		case errors.Is(err, store.ErrReplaced) || len(v.Faults) > 0:
			v.Faults = append(v.Faults, journal.Fault{Part: journal.InExpected, Seq: head.Seq, Reason: "no series has the head " + head.String()})
		default:
			return verification{}, fmt.Errorf("check the head at %d: %w", head.Seq, err)
		}
	}
	v.OK = len(v.Faults) == 0
	return verification{
		report: v, faults: v.Faults, notes: v.Notes, print: func(w io.Writer) { v.print(w, expected) },
		logHint: "give --key once for each replica's key; compare a damaged segment with another copy of the archive, or with its earlier versions",
	}, nil
}

// anyHolds is [store.Reader.Holds] for all series together.
func anyHolds(all []archive.Series, head store.Head) error {
	var unsure error
	for _, series := range all {
		if series.Log == nil {
			continue
		}
		err := series.Log.Holds(head)
		if err == nil {
			return nil
		}
		if !errors.Is(err, store.ErrReplaced) {
			unsure = err
		}
	}
	return cmp.Or(unsure, store.ErrReplaced)
}

func (v *archiveVerdict) print(w io.Writer, expected []store.Head) {
	for _, s := range v.Series {
		if s.Segments == 0 {
			continue
		}
		display.Linef(w, "series %s, of replica %s", s.Name, s.Replica)
		display.Linef(w, "  records %d to %d in %s, the last signed at %s", s.First, s.Head.Seq, display.Count(int(s.Segments), "segment"), s.Sealed.Format(time.RFC3339))
		for _, key := range s.Keys {
			display.Linef(w, "  key %s", key)
		}
		display.Linef(w, "  head %s", s.Head)
	}
	printFaults(w, v.Faults)
	if v.OK {
		display.Linef(w, "ok: %d series", len(v.Series))
		printHeld(w, expected)
	}
}
