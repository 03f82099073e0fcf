package store

import (
	"bytes"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

func TestSingleRecordIsCheckedAgainstItsHash(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, notes(9, 5)...))(t)
	cut := cutBefore(t, s.Reader, 5)
	cut.Records = []events.Seq{2}
	must(s.Compact(t.Context(), cut))(t)
	file := fileOf(t, s)

	for seq, name := range map[events.Seq]string{2: carriedBucket, 5: logBucket, 7: logBucket} {
		must(s.Record(seq))(t)
		dir := folderWith(t, file)
		edit(t, dir, func(tx *bolt.Tx) error {
			bucket := tx.Bucket([]byte(name))
			return bucket.Put(seqKey(seq), bytes.Replace(bucket.Get(seqKey(seq)), []byte("xxxxx"), []byte("xxyxx"), 1))
		})
		_, err := must(OpenReader(dir))(t).Record(seq)
		wantError(t, err, ErrDamaged, "does not match its hash")
	}
}
