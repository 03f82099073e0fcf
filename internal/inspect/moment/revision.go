package moment

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

const (
	revisionLength = 12
	// revisionReach is how many of the log's last events are searched for a revision.
	revisionReach = 100_000
)

var revisionForm = regexp.MustCompile(`(?i)^[0-9a-f]{4,12}$`)

// isRevision reports whether text is a revision or the start of one. Digits alone
// are a sequence, unless they have a revision's full length.
func isRevision(text string) bool {
	return revisionForm.MatchString(text) && (!isDigits(text) || len(text) == revisionLength)
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// revision returns the point at which a revision last went live.
func (r resolver) revision() (Point, error) {
	pools, err := r.log.PoolNames()
	if err != nil {
		return Point{}, err
	}
	prefix := strings.ToLower(r.text)
	floor := max(r.first.Seq, r.head.Seq-min(r.head.Seq, revisionReach)+1)
	var found []events.Event
	for _, pool := range pools {
		for record, err := range r.log.VersionsBackward(pool, floor, r.head.Seq) {
			if err != nil {
				return Point{}, err
			}
			failedWrite := record.Outcome != nil && record.Outcome.Result != events.Applied
			if record.Live == nil || failedWrite || !strings.HasPrefix(record.Live.Revision, prefix) {
				continue
			}
			if !slices.ContainsFunc(found, func(e events.Event) bool { return e.Live.Revision == record.Live.Revision }) {
				found = append(found, record.Event)
			}
			if len(prefix) == revisionLength {
				break
			}
		}
	}
	switch {
	case len(found) == 0:
		return Point{}, r.outside(ErrBadMoment, fmt.Sprintf("no such revision went live from sequence %d on; give a sequence from \"edgesync history\"", floor))
	case len(found) > 1:
		return Point{}, fmt.Errorf("%w %q: it starts both %s and %s; give more of it", ErrBadMoment, r.text, found[0].Live.Revision, found[1].Live.Revision)
	}
	seq, err := RunningAt(r.log, found[0].Pool, found[0].Seq)
	if err != nil {
		return Point{}, err
	}
	p, err := r.point(seq, time.Time{})
	note := fmt.Sprintf("revision %s of pool %s last went live with sequence %d", found[0].Live.Revision, found[0].Pool, seq)
	p.Notes = append([]string{note}, p.Notes...)
	return p, err
}

// RunningAt returns the event by which every instance was seen to run the version of
// a pool at a sequence, and before the pool's next write. Failing that, it returns
// the version's own.
func RunningAt(log *store.Reader, pool string, version events.Seq) (events.Seq, error) {
	head, err := log.Head()
	if err != nil {
		return 0, err
	}
	left := verdictSearch
	for record, err := range log.Timeline(pool, version+1, head.Seq) {
		left--
		if err != nil || left == 0 || record.Live != nil || record.Intent != nil {
			return version, err
		}
		if r := record.Rollout; r != nil && r.Version == version && r.State == events.InSync {
			return record.Seq, nil
		}
	}
	return version, nil
}
