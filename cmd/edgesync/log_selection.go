package main

import (
	"bytes"
	"encoding/json"
	"fmt"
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

// selectedEvents reads the events that logFlags select.
type selectedEvents struct {
	cmd    *cobra.Command
	filter history.Filter
	// stretches are what is left to read.
	stretches []moment.Stretch
	followers map[*store.Reader]*history.Follower
	// seen is the head of each log when it was last read.
	seen map[*store.Reader]store.Head
	// answered is set once an event, or the note that none matches, is printed.
	answered bool
}

// selectedRecord is a record, and whose it is.
type selectedRecord struct {
	store.Record
	replica moment.Replica
	actor   history.Actor
}

// withReplica adds to the record's JSON a field that names its replica, if that
// is one of several.
func (r *selectedRecord) withReplica(text []byte) []byte {
	if r.replica.Name == "" {
		return text
	}
	return withField(text, "replica", r.replica.Name)
}

// withField adds a field to the end of a JSON object, and leaves the rest as it is.
func withField(object []byte, name string, value any) []byte {
	text, _ := json.Marshal(value) // it is plain data
	return fmt.Appendf(nil, "%s,%q:%s}", bytes.TrimSuffix(object, []byte("}")), name, text)
}

func (f *logFlags) open(cmd *cobra.Command, source *readFlags) (s *selectedEvents, err error) {
	s = &selectedEvents{cmd: cmd, followers: map[*store.Reader]*history.Follower{}, seen: map[*store.Reader]store.Head{}}
	if s.filter, err = f.filter(); err != nil {
		return nil, err
	}
	logs, err := source.openLogs(cmd.Context())
	if err != nil {
		return nil, err
	}
	s.stretches, err = stretchesOf(cmd, logs)
	for _, stretch := range s.stretches {
		s.followers[stretch.Log] = s.filter.Follow(stretch.Log)
	}
	return s, err
}

// done reports whether the end of the range has been read.
func (s *selectedEvents) done() bool { return len(s.stretches) == 0 }

// read visits the events that have been logged since the last call. If the first
// call's filter matches none, a note says so.
func (s *selectedEvents) read(visit func(*selectedRecord) error) error {
	for !s.done() {
		complete, err := s.readStretch(&s.stretches[0], visit)
		if err != nil {
			return err
		}
		if !complete {
			break
		}
		s.stretches = s.stretches[1:]
	}
	if !s.answered {
		s.noteNoMatch()
	}
	s.answered = true
	return nil
}

func (s *selectedEvents) readStretch(stretch *moment.Stretch, visit func(*selectedRecord) error) (complete bool, err error) {
	log := stretch.Log
	head, err := log.Head()
	if err == nil {
		err = log.Holds(s.seen[log])
	}
	if err != nil {
		return false, err
	}
	s.seen[log] = head
	actors := history.NewActors(log)
	for record, err := range s.followers[log].Records(s.cmd.Context(), stretch.From, min(stretch.To, head.Seq)) {
		if err != nil {
			return false, err
		}
		if !stretch.Tells(record.Seq) {
			continue
		}
		s.answered = true
		actor, err := actors.Of(&record.Event)
		if err == nil {
			err = visit(&selectedRecord{record, stretch.Replica, actor})
		}
		if err != nil {
			return false, err
		}
	}
	stretch.From = max(stretch.From, head.Seq+1)
	return head.Seq >= stretch.To, nil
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
