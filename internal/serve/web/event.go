package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
)

const (
	// maxEventText bounds what is shown of one event, which may hold a whole pool.
	maxEventText = 64 << 10
	// maxDiffs bounds the revisions whose diff an event's view shows.
	maxDiffs = 3
)

var eventTemplate = parse("event")

type eventView struct {
	logRow
	Pool, Hash, JSON string
	Cut              bool
	Older, Newer     events.Seq
	Effects          []effect
	// PoolAt is the moment at which its pool shows it.
	PoolAt events.Seq
	// IsChange says that it is a change to an object.
	IsChange bool
}

// effect is a revision that an event is part of or has led to, with the start of
// its diff. Step is nil if that is left to the revision's own view.
type effect struct {
	history.Effect
	Step *preview
}

func (vw *viewer) event(r *request) (*view, error) {
	n, errSeq := r.number("seq")
	first, errFirst := vw.log.First()
	head, errHead := vw.log.Head()
	if err := cmp.Or(errSeq, errFirst, errHead); err != nil {
		return nil, err
	}
	seq := events.Seq(n)
	if seq < max(first.Seq, 1) || seq > head.Seq {
		return nil, httpError{http.StatusNotFound, fmt.Sprintf("there is no event %d; the log runs from %d to %d", seq, first.Seq, head.Seq)}
	}
	record, err := vw.log.Record(seq)
	if err != nil {
		return nil, err
	}
	actor, err := history.NewActors(vw.log).Of(&record.Event)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, record.JSON, "", "  "); err != nil {
		return nil, err
	}
	body := eventView{logRow: rowOf(&record.Event, actor), Pool: record.Pool, Hash: record.Hash.String(), IsChange: history.IsChange(&record.Event)}
	body.Cut = indented.Len() > maxEventText
	body.JSON = strings.ToValidUTF8(string(indented.Next(maxEventText)), "")
	if seq > first.Seq {
		body.Older = seq - 1
	}
	if seq < head.Seq {
		body.Newer = seq + 1
	}
	body.Effects, err = vw.effects(r, &record.Event, first.Seq)
	body.PoolAt = seq
	if record.Intent != nil && len(body.Effects) > 0 {
		body.PoolAt = body.Effects[0].Seq
	}
	return &view{template: eventTemplate, Title: fmt.Sprintf("Event %d", seq), Section: "log", Body: body}, err
}

func (vw *viewer) effects(r *request, e *events.Event, firstKept events.Seq) (shown []effect, _ error) {
	found, err := history.Effects(r.ctx, vw.log, e)
	if err != nil {
		return nil, err
	}
	for _, f := range found {
		if f.Seq < firstKept {
			continue
		}
		if len(shown) >= maxDiffs {
			shown = append(shown, effect{Effect: f})
			continue
		}
		revision, err := vw.revisionAt(r, f.Pool, f.Seq, shownCauses)
		if err != nil {
			return nil, err
		}
		if revision == nil {
			continue
		}
		step, err := vw.previewOf(revision)
		if err != nil {
			return nil, err
		}
		shown = append(shown, effect{f, step})
	}
	return shown, nil
}
