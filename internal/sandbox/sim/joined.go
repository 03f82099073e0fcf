package sim

import (
	"context"
	"errors"
	"time"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/checker"
	"github.com/edgesync/edgesync/store"
)

const sureWhenJoined = "the joined logs are sure where one is behind"

// askJoinedLogs reads the replicas' logs as one history, as from an archive, and
// asks it about each moment at which one of them was behind Edge-LB.
func (c *cluster) askJoinedLogs() error {
	var replicas []moment.Replica
	var questions []checker.Question
	judges := map[string]*checker.Store{}
	for _, r := range c.replicas {
		if r.audited == nil || len(c.replicas) == 1 {
			continue
		}
		s, err := store.Open(r.dir)
		if err != nil {
			return err
		}
		defer s.Close()
		replicas = append(replicas, moment.Replica{Name: r.name, Log: s.Reader})
		questions = append(questions, r.audited.Questions()...)
		judges[r.name] = r.audited
	}
	if len(replicas) < 2 {
		return nil
	}
	logs, err := moment.Join(context.Background(), replicas...)
	if err != nil {
		return err
	}
	for _, q := range questions {
		if q.Observed {
			continue
		}
		at, err := logs.Resolve(q.Time.Format(time.RFC3339Nano), time.Now())
		if errors.Is(err, moment.ErrBadMoment) {
			continue // it has been compacted away
		} else if err != nil {
			return err
		}
		answer, err := ask(at, q, judges[at.Replica.Name])
		switch {
		case errors.Is(err, moment.ErrNoPool):
		case err != nil:
			return err
		case answer.Unsure == nil:
			c.count(sureWhenJoined)
		}
	}
	return nil
}
