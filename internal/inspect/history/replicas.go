package history

import (
	"context"

	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// JoinedRevisions is [Revisions] for the one history that some logs tell. Among
// several logs, Query.Until is not used.
func JoinedRevisions(ctx context.Context, logs *moment.Logs, q Query) ([]Revision, error) {
	if !logs.Several() {
		return Revisions(ctx, logs.Latest().Log, q)
	}
	stretches, err := logs.Between(nil, nil)
	if err != nil {
		return nil, err
	}
	var joined []Revision
	byReplica := map[string][]Revision{}
	for _, s := range stretches {
		revisions, read := byReplica[s.Name]
		if !read {
			revisions, err = Revisions(ctx, s.Log, Query{Pool: q.Pool, Causes: q.Causes, Reach: q.Reach})
			if err != nil {
				return nil, err
			}
			byReplica[s.Name] = revisions
		}
		for _, r := range revisions {
			if s.Tells(r.Seq) {
				r.Replica = s.Name
				joined = append(joined, r)
			}
		}
	}
	if q.Limit > 0 {
		joined = joined[max(0, len(joined)-q.Limit):]
	}
	return joined, nil
}
