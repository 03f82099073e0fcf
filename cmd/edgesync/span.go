package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// registerSpan adds the flags that spanOf reads.
func registerSpan(cmd *cobra.Command) {
	cmd.Flags().String("at", "", "the `moment` to ask about (default now)")
	cmd.Flags().String("since", "", "ask about the whole span from this `moment`")
	cmd.Flags().String("until", "", "the `moment` at which that span ends (default now)")
}

// spanOf returns the moment of --at, or the span from --since to --until.
func spanOf(cmd *cobra.Command, logs *moment.Logs) (span moment.Span, err error) {
	given := cmd.Flags().Changed
	switch {
	case given("at") && (given("since") || given("until")):
		return span, errors.New("--at names a moment, and --since and --until a span; give one or the other")
	case given("until") && !given("since"):
		return span, errors.New("--until needs --since; for one moment, give --at")
	case !given("since"):
		at, err := pointOf(cmd, logs, "at")
		return logs.Instant(at), err
	}
	until, err := pointOf(cmd, logs, "until")
	if err != nil {
		return span, err
	}
	_, err = resolveFlag(cmd, "since", func(text string, now time.Time) (_ moment.Point, err error) {
		span, err = logs.Since(text, until, now)
		return span.Start, err
	})
	if err == nil && span.Start.After(span.End) {
		err = errors.New("--since is after --until; swap them")
	}
	return span, err
}
