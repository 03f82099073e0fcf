package history

import (
	"context"
	"slices"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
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
	logOf := map[string]*store.Reader{}
	for _, s := range stretches {
		revisions, read := byReplica[s.Name]
		if !read {
			revisions, err = readRevisions(ctx, s.Log, Query{Pool: q.Pool})
			if err != nil {
				return nil, err
			}
			byReplica[s.Name], logOf[s.Name] = revisions, s.Log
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
	for rest := joined; len(rest) > 0; {
		replica := rest[0].Replica
		count := slices.IndexFunc(rest, func(r Revision) bool { return r.Replica != replica })
		if count < 0 {
			count = len(rest)
		}
		if err := explain(ctx, logOf[replica], q, rest[:count]); err != nil {
			return nil, err
		}
		rest = rest[count:]
	}
	return joined, nil
}
