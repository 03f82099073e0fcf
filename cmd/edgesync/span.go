package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/moment"
)

var (
	errNoFrom       = errors.New(`--from is missing; give the moment to compare with, such as --from "2h ago"`)
	errSpanReversed = errors.New("--since is after --until; swap them")
)

// registerFromTo adds the flags of a command that compares two moments.
func registerFromTo(cmd *cobra.Command) {
	cmd.Flags().String("from", "", "the earlier `moment`")
	cmd.Flags().String("to", "", "the later `moment` (default now)")
}

// registerSpan adds the flags that spanOf reads.
func registerSpan(cmd *cobra.Command) {
	cmd.Flags().String("at", "", "the `moment` to ask about (default now)")
	cmd.Flags().String("since", "", "ask about the whole span from this `moment`")
	cmd.Flags().String("until", "", "the `moment` at which that span ends (default now)")
}

// spanOf returns the moment of --at, or the span from --since to --until.
func spanOf(cmd *cobra.Command, logs *moment.Logs) (span moment.Span, err error) {
	given := cmd.Flags().Changed
	isSpan := given("since") || given("until")
	switch {
	case given("at") && isSpan:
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
		err = errSpanReversed
	}
	return span, err
}

// stretchesOf returns the part of the history from --since to --until.
func stretchesOf(cmd *cobra.Command, logs *moment.Logs) ([]moment.Stretch, error) {
	var since, until *moment.Point
	if cmd.Flags().Changed("since") {
		point, err := resolveFlag(cmd, "since", logs.ResolveStart)
		if err != nil {
			return nil, err
		}
		since = &point
	}
	if cmd.Flags().Changed("until") {
		point, err := resolveFlag(cmd, "until", logs.Resolve)
		if err != nil {
			return nil, err
		}
		until = &point
	}
	if since != nil && until != nil && since.After(*until) {
		return nil, errSpanReversed
	}
	return logs.Between(since, until)
}
