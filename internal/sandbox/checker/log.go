package checker

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"
)

// record is an event of a log.
type record struct {
	text string
	// pool is the document that it carries.
	pool     *pool
	poolText string

	Seq             int
	Time            time.Time
	Type, Pool, Via string
	Object          *Object
	Owners          []Ref
	Intent          *intent
	Outcome         *struct {
		Intent int
		Result string
	}
	Live *struct {
		Document *document
		Revision string
		Holdings struct {
			Set []struct {
				Owner  Ref
				Retain bool
			}
			Dropped []Ref
		}
	}
	Taint    struct{ Revision string }
	Stored   *struct{ Path string }
	Rollout  *struct{ State string }
	Findings *struct{ Raised, Cleared []finding }
	Decision *struct {
		Verb, Pool string
		Owners     []Ref
		Pin        struct {
			Revision string
			Objects  []pinnedObject
		}
	}
}

type intent struct {
	Action   string
	Basis    int
	Probe    bool
	Causes   []cause
	Document *document
}

type cause struct {
	Owner     Ref
	BackedOut bool
}

// document is a text, made of stretches of an earlier record's and of its own.
type document struct {
	Base   int
	Pieces []struct {
		At, Len int
		Text    string
	}
}

type finding struct {
	Owner           Ref
	Reason, Message string
}

// Store is one data folder's log.
type Store struct {
	*Cluster
	records []*record
	// daemon is the last to have run on it.
	daemon *Daemon
	// open has each pool's intent that is not settled, and live its last version.
	open map[string]*record
	live map[string]*pool
	// sent has the writes by their intents, and doubted the pools whose last write
	// got no acknowledgement.
	sent    map[int]*Write
	doubted map[string]bool
	folds   map[int]folded
}

// folded is the desired state that some way of folding has come to.
type folded struct {
	by    string
	pools map[string]string
}

// Store adds an empty store.
func (c *Cluster) Store() *Store {
	return &Store{
		Cluster: c, open: map[string]*record{}, live: map[string]*pool{},
		sent: map[int]*Write{}, doubted: map[string]bool{}, folds: map[int]folded{},
	}
}

// Len returns how many records the checker has been told of.
func (s *Store) Len() int {
	defer s.lock()()
	return len(s.records)
}

// append reads the log's next record.
func (s *Store) append(text string) (*record, *Violation) {
	r := &record{text: text}
	if err := json.Unmarshal([]byte(text), r); err != nil || r.Seq != len(s.records)+1 {
		return nil, broken(PastUnchanged, "after record %d comes %.200s", len(s.records), text)
	}
	s.records = append(s.records, r)
	if v := s.checkShown("record "+strconv.Itoa(r.Seq), text); v != nil {
		return nil, v
	}
	if v := s.expand(r); v != nil {
		return nil, v
	}
	return r, s.checkPast(r)
}

func (s *Store) expand(r *record) *Violation {
	var doc *document
	if r.Intent != nil {
		doc = r.Intent.Document
	} else if r.Live != nil {
		doc = r.Live.Document
	}
	if doc == nil {
		return nil
	}
	var base string
	if doc.Base > 0 && doc.Base < r.Seq {
		base = s.records[doc.Base-1].poolText
	}
	var text []byte
	for _, piece := range doc.Pieces {
		if piece.At+piece.Len > len(base) {
			return broken(PastUnchanged, "record %d copies from beyond the document of record %d", r.Seq, doc.Base)
		}
		text = append(append(text, base[piece.At:piece.At+piece.Len]...), piece.Text...)
	}
	r.poolText = string(text)
	r.pool = s.parse(r.poolText)
	if r.Live != nil {
		s.revisions[r.Live.Revision] = r.pool
	}
	return nil
}

// checkPast holds a record about a pool against what really happened.
func (s *Store) checkPast(r *record) *Violation {
	open := s.open[r.Pool]
	switch r.Type {
	case "write.intended":
		s.open[r.Pool] = r
		if open != nil {
			return broken(PastUnchanged, "intent %d for pool %q comes while intent %d is not settled", r.Seq, r.Pool, open.Seq)
		}
	case "write.settled":
		delete(s.open, r.Pool)
		s.live[r.Pool] = r.pool
		if open == nil || open.Seq != r.Outcome.Intent {
			return broken(PastUnchanged, "record %d settles intent %d, which is not open", r.Seq, r.Outcome.Intent)
		}
		w := s.sent[open.Seq]
		applied := r.Outcome.Result == "applied"
		// An answer that a crash has kept out of the log is as good as none.
		acknowledged := w != nil && w.acknowledged && w.Daemon == s.daemon
		switch {
		case acknowledged && !applied:
			return broken(PastUnchanged, "record %d says %q of a write that Edge-LB acknowledged", r.Seq, r.Outcome.Result)
		case applied && (w == nil || !w.applied) && r.pool != nil && !s.hasBeen(r.Pool, r.pool):
			return broken(PastUnchanged, "record %d calls a write applied that never took effect", r.Seq)
		case applied && !acknowledged, !applied && open.pool == nil:
			s.doubted[r.Pool] = true
		case applied:
			delete(s.doubted, r.Pool)
		}
	case "pool.observed", "pool.recorded":
		s.live[r.Pool] = r.pool
		if r.pool != nil && !s.hasBeen(r.Pool, r.pool) {
			return broken(PastUnchanged, "record %d shows pool %q as it never was", r.Seq, r.Pool)
		}
	}
	return nil
}

func (c *Checker) hasBeen(name string, p *pool) bool {
	for _, version := range slices.Backward(c.versions[name]) {
		if same(version.pool, p) {
			return true
		}
	}
	return false
}

// Holds says what the store's file has: the records from a sequence on, and the
// cursors by kind. Records that the checker has not been told of may follow.
func (s *Store) Holds(first int, records [][]byte, cursors map[string]string) {
	defer s.lock()()
	if last := first + len(records) - 1; last < len(s.records) {
		s.note(broken(LogFirst, "the file ends at record %d, but record %d was acted on", last, len(s.records)))
	}
	for i, text := range records {
		if seq := first + i; seq > len(s.records) {
			_, v := s.append(string(text))
			s.note(v)
		} else if was := s.records[seq-1].text; was != string(text) {
			s.note(broken(PastUnchanged, "record %d was %.300s and is now %.300s", seq, was, text))
		}
	}
	s.note(s.checkCursors(cursors))
}

// checkCursors finds a change that is behind a cursor, and yet not in the log.
func (s *Store) checkCursors(cursors map[string]string) *Violation {
	if !s.restored.IsZero() {
		return nil // resource versions no longer tell the order
	}
	state := s.fold(len(s.records))
	for _, ref := range slices.SortedFunc(maps.Keys(s.history), Ref.Compare) {
		cursor, _ := strconv.Atoi(cursors[ref.Kind])
		if !s.isOrWas(state.objects[ref], ref, func(v version) bool { return v.resource <= cursor }) {
			return broken(LogFirst, "the cursor is at %d, but the log lacks a change to %s from before that", cursor, ref)
		}
	}
	return nil
}

// isOrWas reports whether a logged owner is the last version that is old enough,
// or a later one.
func (c *Cluster) isOrWas(logged *Object, ref Ref, oldEnough func(version) bool) bool {
	wishes := logged.wishes()
	for _, v := range slices.Backward(c.history[ref]) {
		if v.wishes() == wishes {
			return true
		} else if oldEnough(v) {
			return false
		}
	}
	return wishes == ""
}

// Folds says what desired state, by pool, one way of folding the log up to a
// sequence gives.
func (s *Store) Folds(by string, seq int, pools map[string]string) {
	defer s.lock()()
	earlier, known := s.folds[seq]
	s.folds[seq] = (folded{by, pools})
	if known && !maps.Equal(earlier.pools, pools) {
		s.note(broken(PureFold, "at sequence %d, %s gives %v, but %s gives %v", seq, earlier.by, earlier.pools, by, pools))
	}
}
