package sim

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/checker"
	"github.com/edgesync/edgesync/store"
)

// reopen shows the checker the end of a store that a process has left.
func reopen(dir string, log *checker.Store) (err error) {
	s, err := store.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	head, err := s.Head()
	if err != nil {
		return err
	}
	_, err = showRecords(s, log, max(1, min(head.Seq, events.Seq(log.Len()))), head.Seq)
	return err
}

func showRecords(s *store.Store, log *checker.Store, from, to events.Seq) (records []store.Record, err error) {
	var texts [][]byte
	for record, err := range s.Records(from, to) {
		if err != nil {
			return nil, err
		}
		records = append(records, record)
		texts = append(texts, record.JSON)
	}
	stored, err := s.Cursors()
	cursors := map[string]string{}
	for kind, cursor := range stored {
		cursors[string(kind)] = cursor
	}
	log.Holds(int(from), texts, cursors)
	return records, err
}

// audit shows the checker all of a store whose daemon has stopped, and the desired
// state that the daemon, a replay, and a replay by way of a snapshot come to.
func (w *world) audit(dir string, log *checker.Store) (err error) {
	file, err := os.ReadFile(filepath.Join(dir, storeFile))
	if err != nil {
		return err
	}
	log.Keeps("the store's file", file)
	s, err := store.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	head, errHead := s.Head()
	stored, errDesired := s.Desired()
	direct, errOrigin := journal.Origin(s.Reader)
	if err := errors.Join(errHead, errDesired, errOrigin); err != nil {
		return err
	}
	records, err := showRecords(s, log, direct.Seq()+1, head.Seq)
	if err != nil {
		return err
	}

	var restored *projector.State
	for i := range records {
		if records[i].Seq > stored.Seq {
			break
		}
		direct.Apply(&records[i].Event)
		if restored != nil {
			restored.Apply(&records[i].Event)
		} else if i >= len(records)/2 {
			snapshot, err := direct.Snapshot().Encode()
			if err != nil {
				return err
			}
			if restored, err = projector.Restore(snapshot); err != nil {
				return err
			}
		}
	}
	pools := map[string]string{}
	for name, data := range stored.Pools {
		pools[name] = string(data)
	}
	log.Folds("the daemon", int(stored.Seq), pools)
	return errors.Join(showFold(log, "a replay", direct), showFold(log, "a replay from a snapshot", restored), w.askWhy(s.Reader, log))
}

// These count the answers that the checker has found true, and not merely unsure.
const (
	peerWriteExplained = "why names the cause of another replica's write"
	handEditExplained  = "why lays a change on someone else"
	unsureWhenBehind   = "why is unsure while the log is behind"
)

// askWhy puts the checker's questions to a store, as "edgesync why" does.
func (w *world) askWhy(reader *store.Reader, log *checker.Store) error {
	for _, q := range log.Questions() {
		seq, _, err := reader.SeqAt(q.Time)
		if err != nil || seq == 0 {
			w.fail(err)
			continue // it has been compacted away
		}
		answer, err := ask(moment.Point{Replica: moment.Replica{Log: reader}, Seq: seq}, q, log)
		if errors.Is(err, moment.ErrNoPool) {
			continue
		} else if err != nil {
			return err
		}
		switch since := answer.Since; {
		case !q.Observed && answer.Unsure != nil:
			w.count(unsureWhenBehind)
		case !q.Observed || since == nil || since.AtLeast != "":
		case since.AuthorUnsure:
			w.count("why is unsure who made a change")
		case since.Observed:
			w.count(handEditExplained)
		case since.Cause != nil && len(since.Leaders) > 0 && !since.Late:
			w.count(peerWriteExplained)
		}
	}
	return nil
}

// ask shows the checker what "why" answers at a point of a log.
func ask(at moment.Point, q checker.Question, log *checker.Store) (*why.Answer, error) {
	m, errMoment := at.Moment()
	url, errURL := routing.ParseURL(q.URL())
	if err := errors.Join(errMoment, errURL); err != nil {
		return nil, err
	}
	x, err := why.Explain(context.Background(), m, why.Question{URL: url, Pool: q.Pool, Asked: q.Time})
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(x.Answers[0])
	log.Answers(q, text)
	return &x.Answers[0], err
}

func showFold(log *checker.Store, by string, state *projector.State) error {
	if state == nil {
		return nil
	}
	pools := map[string]string{}
	for _, name := range state.Pools() {
		data, err := journal.Encode(state.Desired(name))
		if err != nil {
			return err
		}
		if data != nil {
			pools[name] = string(data)
		}
	}
	log.Folds(by, int(state.Seq()), pools)
	return nil
}
