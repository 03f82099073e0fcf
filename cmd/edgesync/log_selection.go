package main

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// logFlags select events.
type logFlags struct {
	pool, object string
}

func (f *logFlags) register(cmd *cobra.Command) {
	cmd.Flags().String("since", "", "start at this `moment`")
	cmd.Flags().String("until", "", "end at this `moment`")
	cmd.Flags().StringVar(&f.pool, "pool", "", "only the events of this `pool`, and of the objects behind its writes")
	cmd.Flags().StringVar(&f.object, "object", "", "only the events of this `KIND/NAMESPACE/NAME`, and the writes that it caused with their outcomes")
}

func (f *logFlags) filter() (filter history.Filter, err error) {
	filter.Pool = f.pool
	if f.object != "" {
		filter.Object, err = history.ParseRef(f.object)
	}
	return filter, err
}

// span returns the first and the last sequence. The last may be far ahead.
func (f *logFlags) span(cmd *cobra.Command, log *store.Reader) (from, to events.Seq, err error) {
	first, err := log.First()
	since := moment.Point{Seq: max(1, first.Seq)}
	until := moment.Point{Seq: math.MaxUint64}
	if err == nil && cmd.Flag("since").Changed {
		since, err = resolveFlag(cmd, log, "since", moment.ResolveStart)
	}
	if err == nil && cmd.Flag("until").Changed {
		until, err = resolveFlag(cmd, log, "until", moment.Resolve)
	}
	// Times are compared as times: if no event lies between them, their
	// sequences are in reverse order.
	backwards := since.Seq > until.Seq
	if !since.Time.IsZero() && !until.Time.IsZero() {
		backwards = since.Time.After(until.Time)
	}
	if err == nil && backwards {
		err = errors.New("--since is after --until; swap them")
	}
	return since.Seq, until.Seq, err
}

// selectedEvents reads the events that logFlags select.
type selectedEvents struct {
	cmd      *cobra.Command
	log      *store.Reader
	filter   history.Filter
	follower *history.Follower
	// from is the next sequence to look at, and to the last.
	from, to events.Seq
	// answered is set once an event, or the note that none matches, is printed.
	answered bool
}

func (f *logFlags) open(cmd *cobra.Command, source *readFlags) (s *selectedEvents, err error) {
	s = &selectedEvents{cmd: cmd}
	if s.filter, err = f.filter(); err != nil {
		return nil, err
	}
	if s.log, err = source.open(); err != nil {
		return nil, err
	}
	s.follower = s.filter.Follow(s.log)
	s.from, s.to, err = f.span(cmd, s.log)
	return s, err
}

// upTo yields the events from where the last call ended. If the first call's
// filter matches none, a note says so.
func (s *selectedEvents) upTo(head events.Seq) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		for record, err := range s.follower.Records(s.cmd.Context(), s.from, min(s.to, head)) {
			s.answered = true
			if !yield(record, err) {
				return
			}
		}
		if !s.answered {
			s.noteNoMatch()
		}
		s.from = max(s.from, head+1)
		s.answered = true
	}
}

func (s *selectedEvents) noteNoMatch() {
	var subjects []string
	if s.filter.Object != (events.Ref{}) {
		subjects = append(subjects, s.filter.Object.String())
	}
	if s.filter.Pool != "" {
		subjects = append(subjects, fmt.Sprintf("pool %q", s.filter.Pool))
	}
	if len(subjects) > 0 {
		display.Linef(s.cmd.ErrOrStderr(), `note: in that part of the log, no event is of %s; check the name with "edgesync status"`, strings.Join(subjects, " and "))
	}
}
