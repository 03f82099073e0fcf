package projector

import (
	"bytes"
	"cmp"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	json "github.com/go-json-experiment/json/v1"

	"github.com/edgesync/edgesync/events"
)

// Encode returns the snapshot as JSON, compressed by DEFLATE.
func (snap *Snapshot) Encode() ([]byte, error) {
	var packed bytes.Buffer
	w, err := flate.NewWriter(&packed, flate.BestSpeed)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(snap.write(w), w.Close()); err != nil {
		return nil, fmt.Errorf("encode the fold at %d: %w", snap.Seq, err)
	}
	return packed.Bytes(), nil
}

// write writes the snapshot as JSON, the same for the same facts. It streams,
// which encoding/json cannot: the whole text is as large as the State.
func (snap *Snapshot) write(w io.Writer) error {
	slices.SortFunc(snap.Objects, func(a, b *events.Object) int { return a.Compare(b.Ref) })
	slices.SortFunc(snap.Owners, func(a, b ownerSnapshot) int { return a.Compare(b.Ref) })
	slices.SortFunc(snap.Probes, func(a, b probeSnapshot) int { return a.compare(b.probeKey) })
	slices.SortFunc(snap.Pools, func(a, b poolSnapshot) int { return cmp.Compare(a.Name, b.Name) })
	for _, p := range snap.Pools {
		slices.SortFunc(p.Holdings, func(a, b events.Holding) int { return a.Owner.Compare(b.Owner) })
		slices.SortFunc(p.Compared, func(a, b events.StoredSecret) int { return cmp.Compare(a.Path, b.Path) })
	}
	return jsonv2.MarshalWrite(w, snap, json.DefaultOptionsV1())
}

func (snap *Snapshot) text() ([]byte, error) {
	var text bytes.Buffer
	err := snap.write(&text)
	return text.Bytes(), err
}

func inflate(data []byte) ([]byte, error) {
	return io.ReadAll(flate.NewReader(bytes.NewReader(data)))
}

// decodeSnapshot reads what [Snapshot.Encode] returned.
func decodeSnapshot(data []byte) (*Snapshot, error) {
	text, err := inflate(data)
	if err != nil {
		return nil, err
	}
	snap := new(Snapshot)
	return snap, json.Unmarshal(text, snap)
}

// Matches reports whether data, which Encode returned, holds the same facts.
func (snap *Snapshot) Matches(data []byte) bool {
	want, err := snap.text()
	if err != nil {
		return false
	}
	got, err := inflate(data)
	if err != nil {
		return false
	}
	if bytes.Equal(got, want) {
		return true
	}
	// The same facts can have another text. A daemon folds an event as it is in
	// memory, while the log has U+FFFD for any bytes that are not UTF-8.
	var other Snapshot
	if json.Unmarshal(got, &other) != nil || slices.Contains(other.Objects, nil) {
		return false
	}
	got, err = other.text()
	return err == nil && bytes.Equal(got, want)
}
