package store

import (
	"encoding/json"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// Cluster identifies the source of a store's objects.
type Cluster struct {
	// Name is the Mesos framework name.
	Name string `json:"name"`
	// UID is that of the namespace kube-system, or empty for a folder of
	// manifests.
	UID string `json:"uid,omitempty"`
}

// String describes the cluster for an error message.
func (c Cluster) String() string {
	if c.UID == "" {
		return fmt.Sprintf("%q (a folder of manifests)", c.Name)
	}
	return fmt.Sprintf("%q (kube-system has UID %s)", c.Name, c.UID)
}

// Bind ties a new store to a cluster, and checks that an old one is tied to
// the same. Against another cluster, every logged object would look deleted.
func (s *Store) Bind(c Cluster) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	bound, found, err := s.readCluster()
	if err != nil {
		return s.wrap(err)
	}
	if !found {
		return s.update(func(tx *bolt.Tx) error {
			text, err := json.Marshal(c)
			if err != nil {
				return err
			}
			return tx.Bucket([]byte(metaBucket)).Put([]byte(clusterKey), text)
		})
	}
	if bound != c {
		return s.wrap(fmt.Errorf("%w: it records %s, but this is %s", ErrOtherCluster, bound, c))
	}
	return nil
}

// Cluster returns what [Store.Bind] has tied the store to, or the zero value if
// it has not been called yet.
func (r *Reader) Cluster() (Cluster, error) {
	bound, _, err := r.readCluster()
	return bound, r.wrap(err)
}

func (r *Reader) readCluster() (bound Cluster, found bool, err error) {
	entries, err := r.query(query{Bucket: metaBucket, Keys: [][]byte{[]byte(clusterKey)}})
	if err != nil || len(entries) == 0 {
		return Cluster{}, false, err
	}
	if err := json.Unmarshal(entries[0].Value, &bound); err != nil {
		return Cluster{}, false, damaged("its cluster is unreadable: %v", err)
	}
	return bound, true, nil
}
