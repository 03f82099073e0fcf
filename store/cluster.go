package store

import "encoding/json"

// Cluster returns what [Store.Bind] has tied the store to, or the zero value if
// it has not been called yet.
func (r *Reader) Cluster() (bound Cluster, err error) {
	entries, err := r.query(query{Bucket: metaBucket, Keys: [][]byte{[]byte(clusterKey)}})
	if err != nil || len(entries) == 0 {
		return Cluster{}, r.wrap(err)
	}
	if err := json.Unmarshal(entries[0].Value, &bound); err != nil {
		return Cluster{}, r.wrap(damaged("its cluster is unreadable: %v", err))
	}
	return bound, nil
}
