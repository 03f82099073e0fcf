package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

const momentHelp = `A moment is a sequence number, a revision or a time: RFC 3339, "2026-03-01 14:05",
a date, "last tuesday 14:05", "2h ago" or "now". Without a zone, a time is local.
In an archive of several replicas, write a sequence as REPLICA:SEQ.`

// resolveFlag reads a flag's moment with resolve, and says what was understood.
func resolveFlag(cmd *cobra.Command, flag string, resolve func(string, time.Time) (moment.Point, error)) (moment.Point, error) {
	point, err := resolve(cmd.Flag(flag).Value.String(), time.Now())
	if err != nil {
		return point, fmt.Errorf("--%s: %w", flag, err)
	}
	for _, note := range point.Notes {
		display.Linef(cmd.ErrOrStderr(), "note: --%s: %s", flag, note)
	}
	return point, nil
}

// pointOf returns the point that a flag names, or the present if it is not given.
func pointOf(cmd *cobra.Command, logs *moment.Logs, flag string) (point moment.Point, err error) {
	if cmd.Flags().Changed(flag) {
		point, err = resolveFlag(cmd, flag, logs.Resolve)
	} else {
		point, err = logs.Now(time.Now())
	}
	if err == nil && logs.Several() {
		display.Linef(cmd.ErrOrStderr(), "note: replica %s answers, at %s", point.Replica.Name, point.Replica.Cite(point.Seq))
	}
	return point, err
}

// momentOf returns the moment at [pointOf], and the instant that was asked for.
// It warns if the log may have missed changes then.
func momentOf(cmd *cobra.Command, logs *moment.Logs, flag string) (m *moment.Moment, asked time.Time, err error) {
	point, err := pointOf(cmd, logs, flag)
	if err == nil {
		m, err = point.Moment()
	}
	if err != nil {
		return nil, point.Time, err
	}
	printNotes(cmd.ErrOrStderr(), m.Unread())
	warning, err := m.Blind(point.Time)
	if warning != "" {
		display.Linef(cmd.ErrOrStderr(), "note: %s", warning)
	}
	return m, point.Time, err
}

func printNotes(w io.Writer, notes []string) {
	for _, note := range notes {
		display.Linef(w, "note: %s", note)
	}
}

// documentAt returns a pool as it was desired or applied, or nil if there was none.
// It warns of what makes that uncertain.
func documentAt(cmd *cobra.Command, m *moment.Moment, asked time.Time, pool string, applied bool) (_ *edgelbclient.Pool, err error) {
	if applied || !m.State().Knows(pool) {
		err = noteUnsure(cmd, m, pool, asked)
	} else {
		err = noteRules(cmd, m, pool)
	}
	if err != nil {
		return nil, err
	}
	return m.Document(pool, applied)
}

// noteRules says so if today's rules would have desired something else of a pool.
func noteRules(cmd *cobra.Command, m *moment.Moment, pool string) error {
	rules, err := m.Rules(pool)
	if rules.Differ {
		display.Linef(cmd.ErrOrStderr(), "note: pool %s at sequence %d: %s", pool, m.Seq, rules.Note())
	}
	return err
}

// noteUnsure warns if Edge-LB may already have had a later version of a pool.
func noteUnsure(cmd *cobra.Command, m *moment.Moment, pool string, asked time.Time) error {
	later, err := history.Unsure(cmd.Context(), m, pool, asked)
	for _, next := range later {
		display.Linef(cmd.ErrOrStderr(), "note: pool %s: Edge-LB may already have had the version of sequence %s, which it took %s", pool, next.Cite(), next.When)
	}
	if intent := m.OpenWrite(pool); intent != 0 && len(later) == 0 {
		display.Linef(cmd.ErrOrStderr(), "note: the write of sequence %d was not settled yet, and may have been live; \"edgesync history %s\" has its outcome", intent, pool)
	}
	return err
}
