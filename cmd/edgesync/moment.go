package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

const momentHelp = `A moment is a sequence number or a time: RFC 3339, "2026-03-01 14:05", a date,
"last tuesday 14:05", "2h ago" or "now". Without an offset or a zone it is local.`

// resolveFlag reads a flag's moment with resolve, and says what was understood.
func resolveFlag(cmd *cobra.Command, log *store.Reader, flag string, resolve func(*store.Reader, string, time.Time) (moment.Point, error)) (moment.Point, error) {
	point, err := resolve(log, cmd.Flag(flag).Value.String(), time.Now())
	if err != nil {
		return point, fmt.Errorf("--%s: %w", flag, err)
	}
	for _, note := range point.Notes {
		display.Linef(cmd.ErrOrStderr(), "note: --%s: %s", flag, note)
	}
	return point, nil
}

// momentOf returns the moment that a flag names, or the present if it is not
// given, and the instant that was asked for. It warns if the log may have
// missed changes then.
func momentOf(cmd *cobra.Command, log *store.Reader, flag string) (m *moment.Moment, asked time.Time, err error) {
	if cmd.Flag(flag).Changed {
		var point moment.Point
		if point, err = resolveFlag(cmd, log, flag, moment.Resolve); err == nil {
			m, err = moment.At(log, point.Seq)
		}
		asked = point.Time
	} else {
		m, err = moment.Now(log)
		asked = time.Now()
	}
	if err != nil {
		return nil, asked, err
	}
	warning, err := m.Blind(asked)
	if warning != "" {
		display.Linef(cmd.ErrOrStderr(), "note: %s", warning)
	}
	return m, asked, err
}

// noteUnsure warns if Edge-LB may already have had a later version of a pool.
func noteUnsure(cmd *cobra.Command, m *moment.Moment, pool string, asked time.Time) error {
	next, err := history.Unsure(m, pool, asked)
	if next != nil {
		display.Linef(cmd.ErrOrStderr(), "note: Edge-LB may already have had the version of sequence %d, which it took %s", next.Seq, next.When)
	} else if intent := m.OpenWrite(pool); intent != 0 {
		display.Linef(cmd.ErrOrStderr(), "note: the write of sequence %d was not settled yet, and may have been live; \"edgesync history %s\" has its outcome", intent, pool)
	}
	return err
}
