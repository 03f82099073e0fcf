package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

const (
	entriesPerPage = 50
	// shownLines bounds what an entry shows of a change to the object.
	shownLines = 8
)

// objectHistory is a page of an object's events, newest first.
type objectHistory struct {
	Entries []historyEntry
	Pager   pager
	// LastChange is empty if the log keeps no change to the object.
	LastChange events.Type
	// Unattributed says that the user behind some change on the page is not known.
	Unattributed bool
	// KeptFrom is set if older events have been compacted away.
	KeptFrom time.Time
}

type historyEntry struct {
	Seq          events.Seq
	Time         time.Time
	What, Detail string
	// Removed and Added are the first few lines that differ from the version before.
	// MoreLines counts the rest.
	Removed, Added []string
	MoreLines      int
}

// objectIndex returns the index, which has read the whole log.
func (vw *viewer) objectIndex(r *request) (*history.Index, error) {
	if vw.index == nil {
		vw.index = history.NewIndex(vw.log)
	}
	return vw.index, vw.index.Update(r.ctx)
}

func (vw *viewer) historyOf(r *request, ref events.Ref, until events.Seq) (h objectHistory, err error) {
	first, errFirst := vw.log.First()
	index, errIndex := vw.objectIndex(r)
	if err := cmp.Or(errFirst, errIndex); err != nil {
		return h, err
	}
	if first.Seq > 1 {
		h.KeptFrom = first.Time
	}
	seqs := slices.Clone(index.Events(ref, until))
	slices.Reverse(seqs)
	page, pager, errPage := pageIn(r, "page", "history", seqs, entriesPerPage)
	last, errLast := vw.firstChange(ref, seqs)
	if err := cmp.Or(errPage, errLast); err != nil {
		return h, err
	}
	if last != nil {
		h.LastChange = last.Type
	}

	h.Pager = pager
	dater := moment.NewDater(vw.log)
	for i, seq := range page {
		record, err := vw.log.Record(seq)
		if err != nil {
			return h, err
		}
		e := &record.Event
		if !history.IsChange(e) {
			h.Entries = append(h.Entries, entryOf(e, ref))
			continue
		}
		actor, errActor := history.NewActors(vw.log).Of(e)
		when, errWhen := dater.When(e)
		before, errBefore := vw.firstChange(ref, seqs[pager.First+i:])
		if err := cmp.Or(errActor, errWhen, errBefore); err != nil {
			return h, err
		}
		h.Unattributed = h.Unattributed || (actor.Attribution == nil && e.Object.File == "")
		h.Entries = append(h.Entries, changeEntry(before, e, actor, when))
	}

	// The page stretches to just before the next newer one.
	var from events.Seq
	if pager.Last < pager.Total {
		from = seqs[pager.Last-1]
	}
	if pager.First > 1 {
		until = seqs[pager.First-2] - 1
	}
	writes, err := index.ObservedWrites(r.ctx, ref, from, until)
	if err != nil {
		return h, err
	}
	return h, vw.addObserved(&h, writes)
}

// addObserved adds the writes that this replica only saw, as a standby does its leader's.
func (vw *viewer) addObserved(h *objectHistory, writes []history.ObservedWrite) error {
	for _, write := range writes {
		record, err := vw.log.Record(write.Seq)
		if err != nil {
			return err
		}
		detail := display.Join(display.Labelled("as revision", record.Live.Revision), "by "+write.Author.String())
		h.Entries = append(h.Entries, historyEntry{Seq: write.Seq, Time: record.Time, What: "applied in pool " + record.Pool, Detail: detail})
	}
	slices.SortFunc(h.Entries, func(a, b historyEntry) int { return cmp.Compare(b.Seq, a.Seq) })
	return nil
}

// firstChange returns the first of some events that is a change to an object, or nil.
func (vw *viewer) firstChange(ref events.Ref, seqs []events.Seq) (*events.Event, error) {
	for _, seq := range seqs {
		record, err := vw.log.Record(seq)
		if err != nil {
			return nil, err
		}
		if history.IsChange(&record.Event) && record.Object.Ref == ref {
			return &record.Event, nil
		}
	}
	return nil, nil
}

// changeEntry describes a change. before is nil if the log keeps no earlier one.
func changeEntry(before, e *events.Event, actor history.Actor, when moment.When) historyEntry {
	entry := historyEntry{Seq: e.Seq, Time: e.Time, What: strings.TrimPrefix(string(e.Type), "object."), Detail: history.Describe(e, actor)}
	if when.Blind != "" {
		entry.Detail = display.Join(entry.Detail, "made "+when.String())
	}
	if before == nil && e.Type != events.ObjectAdded {
		return entry
	}
	var old []string
	if before != nil {
		old = history.Spec(before.Object)
	}
	removed := without(old, history.Spec(e.Object))
	added := without(history.Spec(e.Object), old)
	entry.Removed = pageOf(removed, 0, shownLines)
	entry.Added = pageOf(added, 0, shownLines)
	entry.MoreLines = len(removed) + len(added) - len(entry.Removed) - len(entry.Added)
	return entry
}

// without returns the lines that are not among the others.
func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}

// entryOf describes any other event, as far as it concerns one object.
func entryOf(e *events.Event, ref events.Ref) historyEntry {
	entry := historyEntry{Seq: e.Seq, Time: e.Time, What: strings.ReplaceAll(string(e.Type), ".", " "), Detail: history.Describe(e, history.Actor{})}
	switch {
	case e.Outcome != nil:
		entry.What = string(e.Outcome.Result) + " in pool " + e.Pool
		entry.Detail = e.Outcome.Error
		if e.Outcome.Result == events.Applied {
			entry.Detail = display.Labelled("as revision", e.Live.Revision)
		}
	case e.Findings != nil:
		var parts []string
		for _, p := range e.Findings.Raised {
			if p.Owner == ref {
				parts = append(parts, p.Reason+": "+p.Message)
			}
		}
		for _, p := range e.Findings.Cleared {
			if p.Owner == ref {
				parts = append(parts, p.Reason+" is over")
			}
		}
		entry.What = "checked in pool " + e.Pool
		entry.Detail = strings.Join(parts, ". ")
	}
	return entry
}
