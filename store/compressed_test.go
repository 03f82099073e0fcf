package store

import (
	"bytes"
	"fmt"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

func TestALargeObjectIsStoredSmallAndReadWhole(t *testing.T) {
	var rule events.Rule
	for n := range 1000 {
		rule.Paths = append(rule.Paths, events.Path{Path: fmt.Sprint("/shop/", n), Type: events.Prefix, Backend: events.Backend{Service: "shop"}})
	}
	object := &events.Object{Ref: events.Ref{Kind: events.KindIngress, Name: "shop"}, Ingress: &events.Ingress{Rules: []events.Rule{rule}}}
	s := openIn(t, t.TempDir())
	var appended []Record
	ok(t, s.Follow(0, func(records []Record) { appended = records }))
	seq := must(s.Append(nil, events.Event{Type: events.ObjectChanged, Object: object}, note("after")))(t) - 1

	value := bytes.Clone(must(s.get(logBucket, seqKey(seq)))(t))
	if len(value) > len(appended[0].JSON)/10 {
		t.Errorf("%d bytes of JSON are stored in %d", len(appended[0].JSON), len(value))
	}
	if read := collect(t, s.Records(seq, seq)); !bytes.Equal(read[0].JSON, appended[0].JSON) {
		t.Errorf("the record reads as %.200s", read[0].JSON)
	}
	must(verify(s.Reader))(t)

	dir := folderWith(t, fileOf(t, s))
	value[len(value)/2] ^= 0x10
	edit(t, dir, func(tx *bolt.Tx) error { return tx.Bucket([]byte(logBucket)).Put(seqKey(seq), value) })
	_, err := verify(must(OpenReader(dir))(t))
	wantError(t, err, ErrDamaged)
}
