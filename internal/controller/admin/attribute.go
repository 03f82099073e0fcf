package admin

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/auditlog"
	"github.com/edgesync/edgesync/store"
)

// attributionsAtOnce keeps each append short, since syncs wait for it.
const attributionsAtOnce = 500

// Attribute appends [events.ObjectAttributed] events to the store in dir, through
// its daemon if one is running. It returns how many were news to the log.
func Attribute(ctx context.Context, dir string, all []events.Event) (appended int, err error) {
	log, err := store.OpenReader(dir)
	if err != nil {
		return 0, err
	}
	for batch := range slices.Chunk(all, attributionsAtOnce) {
		n, err := Client{Log: log}.Attribute(ctx, batch)
		if errors.Is(err, ErrNoDaemon) {
			n, err = attributeStopped(dir, batch)
		}
		appended += n
		if err != nil {
			return appended, err
		}
	}
	return appended, nil
}

func attributeStopped(dir string, batch []events.Event) (int, error) {
	s, err := store.Open(dir)
	if err != nil {
		return 0, err
	}
	n, err := appendAttributions(s, batch)
	return n, errors.Join(err, s.Close())
}

// Attribute implements [Daemon].
func (s *Service) Attribute(_ context.Context, batch []events.Event) (int, error) {
	s.attributing.Lock()
	defer s.attributing.Unlock()
	return appendAttributions(s.config.Journal.Store, batch)
}

// appendAttributions merges each with what the log has by now, so that neither a
// repeated request nor a second command at the same time loses or doubles anything.
func appendAttributions(s *store.Store, batch []events.Event) (int, error) {
	var news []events.Event
	for _, e := range batch {
		if e.Type != events.ObjectAttributed || e.Validate() != nil {
			return 0, fmt.Errorf("an event of type %q is no whole attribution", e.Type)
		}
		seq := e.Attribution.Seq
		change, err := s.Record(seq)
		if errors.Is(err, store.ErrCompacted) {
			continue
		} else if err != nil {
			return 0, err
		}
		if change.Object == nil || change.Object.Ref != e.Object.Ref || change.Object.UID != e.Object.UID {
			return 0, fmt.Errorf("record %d is no longer a change to %s; run the command again", seq, e.Object.Ref)
		}
		logged, _, err := s.Attributions(seq, 1)
		if err != nil {
			return 0, err
		}
		merged := *e.Attribution
		if logged[seq] != nil {
			merged = auditlog.Merge(*logged[seq], merged)
		}
		if !reflect.DeepEqual(logged[seq], &merged) {
			news = append(news, events.Event{Type: e.Type, Object: e.Object, Attribution: &merged})
		}
	}
	if _, err := s.Append(nil, news...); err != nil {
		return 0, err
	}
	return len(news), nil
}
