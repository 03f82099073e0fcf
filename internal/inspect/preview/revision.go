package preview

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/store"
)

const (
	// minPrefix keeps a small sequence from being read as the start of a revision.
	minPrefix = 4
	// seqMark is the prefix that marks digits as a sequence.
	seqMark = "seq:"
)

// revisionIndex is what a log has of one pool's revisions, up to head.
type revisionIndex struct {
	log  *store.Reader
	pool string
	head events.Seq
	// live holds the first event that recorded each revision as live, or 0 for
	// one that was only sent.
	live map[string]events.Seq
}

func tookEffect(e *events.Event) bool {
	return e.Type == events.PoolObserved || (e.Outcome != nil && e.Outcome.Result == events.Applied)
}

func indexRevisions(log *store.Reader, pool string, head events.Seq) (*revisionIndex, error) {
	p := &revisionIndex{log: log, pool: pool, head: head, live: map[string]events.Seq{}}
	for record, err := range log.Versions(pool, 1, head) {
		switch {
		case err != nil:
			return nil, err
		case record.Intent != nil && p.live[record.Intent.Revision] == 0:
			p.live[record.Intent.Revision] = 0
		case tookEffect(&record.Event) && p.live[record.Live.Revision] == 0:
			p.live[record.Live.Revision] = record.Seq
		}
	}
	delete(p.live, "") // a deletion
	return p, nil
}

func (p *revisionIndex) refuse(format string, args ...any) error {
	return fmt.Errorf("pool %q: %s; choose a revision from \"edgesync history %s\"", p.pool, fmt.Sprintf(format, args...), p.pool)
}

// find returns the live version that a revision's prefix, or a sequence, names.
func (p *revisionIndex) find(text string) (store.PoolVersion, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	matches := slices.DeleteFunc(slices.Sorted(maps.Keys(p.live)), func(revision string) bool {
		return len(text) < minPrefix || !strings.HasPrefix(revision, text)
	})
	number, err := strconv.ParseUint(strings.TrimPrefix(text, seqMark), 10, 64)
	isSeq := err == nil && number >= 1 && events.Seq(number) <= p.head
	switch {
	case isSeq && len(matches) > 0:
		return store.PoolVersion{}, p.refuse("%s is a sequence and also starts revision %s, so write %s%s or more of the revision", text, matches[0], seqMark, text)
	case isSeq:
		return p.at(events.Seq(number))
	case len(matches) == 0:
		return store.PoolVersion{}, p.refuse("%q is neither a sequence up to %d nor the first %d or more characters of one of its revisions",
			model.Clip(text), p.head, minPrefix)
	case len(matches) > 1:
		return store.PoolVersion{}, p.refuse("%s starts both %s and %s", text, matches[0], matches[1])
	case p.live[matches[0]] == 0:
		return store.PoolVersion{}, p.refuse("revision %s never was live, since Edge-LB did not take it", matches[0])
	}
	return p.log.Live(p.pool, p.live[matches[0]])
}

// at takes the sequence of a write for what that write sent, and any other for
// what was live then.
func (p *revisionIndex) at(seq events.Seq) (store.PoolVersion, error) {
	record, err := p.log.Record(seq)
	if err == nil && record.Pool == p.pool && record.Outcome != nil && !tookEffect(&record.Event) {
		record, err = p.log.Record(record.Outcome.Intent)
	}
	if err != nil {
		return store.PoolVersion{}, err
	}
	if record.Pool == p.pool && record.Intent != nil {
		seq = p.live[record.Intent.Revision]
		if seq == 0 {
			return store.PoolVersion{}, p.refuse("what the write at sequence %d sent never was live", record.Seq)
		}
	}
	version, err := p.log.Live(p.pool, seq)
	if err == nil && version.Text == "" {
		err = p.refuse("it did not exist at sequence %d", seq)
	}
	return version, err
}

// checkUntainted refuses a revision whose last verdict is that the instances do
// not run it.
func (p *revisionIndex) checkUntainted(revision string) error {
	from := p.live[revision]
	if from == 0 { // it is the version that compaction has carried over
		first, err := p.log.First()
		if err != nil {
			return err
		}
		from = first.Seq
	}
	var verdict error
	tainted := func(reason string) { verdict = p.refuse("revision %s was tainted (%s)", revision, reason) }
	for record, err := range p.log.Records(from, p.head) {
		switch {
		case err != nil:
			return err
		case record.Pool != p.pool:
		case record.Taint != nil && record.Taint.Revision == revision:
			tainted(record.Taint.Reason)
		case record.Rollout == nil || record.Rollout.Revision != revision:
		case record.Rollout.State == events.Tainted:
			tainted(record.Rollout.Reason)
		case record.Rollout.State == events.InSync:
			verdict = nil
		}
	}
	return verdict
}
