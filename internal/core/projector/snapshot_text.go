package projector

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// write gives the snapshot as JSON, the same for the same facts. The long lists go
// item by item, since the whole text takes as much memory as the State.
func (snap *Snapshot) write(to io.Writer) error {
	slices.SortFunc(snap.Objects, func(a, b *events.Object) int { return a.Compare(b.Ref) })
	slices.SortFunc(snap.Owners, func(a, b ownerSnapshot) int { return a.Compare(b.Ref) })
	slices.SortFunc(snap.Probes, func(a, b probeSnapshot) int { return a.compare(b.probeKey) })
	slices.SortFunc(snap.Pools, func(a, b poolSnapshot) int { return cmp.Compare(a.Name, b.Name) })
	for _, p := range snap.Pools {
		slices.SortFunc(p.Holdings, func(a, b events.Holding) int { return a.Owner.Compare(b.Owner) })
		slices.SortFunc(p.Compared, func(a, b events.StoredSecret) int { return cmp.Compare(a.Path, b.Path) })
	}

	rest := *snap
	rest.Objects = nil
	rest.Owners = nil
	rest.Pools = nil
	others, errOthers := json.Marshal(&rest)
	head, errHead := json.Marshal(&Snapshot{Projector: snap.Projector, Seq: snap.Seq, Settings: snap.Settings, Daemon: snap.Daemon})
	if err := errors.Join(errOthers, errHead); err != nil {
		return err
	}
	w := bufio.NewWriter(to)
	listsAt := len(head) - len("}")
	_, _ = w.Write(others[:listsAt]) // Flush tells of any failure
	err := errors.Join(writeList(w, "Objects", snap.Objects), writeList(w, "Owners", snap.Owners), writeList(w, "Pools", snap.Pools))
	_, _ = w.Write(others[listsAt:])
	return errors.Join(err, w.Flush())
}

// writeList writes a further member of an object, unless the list is empty.
func writeList[T any](w *bufio.Writer, name string, items []T) error {
	before := `,"` + name + `":[`
	for i := range items {
		text, err := json.Marshal(&items[i])
		if err != nil {
			return err
		}
		_, _ = w.WriteString(before)
		_, _ = w.Write(text)
		before = ","
		if i == len(items)-1 {
			_ = w.WriteByte(']')
		}
	}
	return nil
}

func (snap *Snapshot) text() ([]byte, error) {
	var text bytes.Buffer
	err := snap.write(&text)
	return text.Bytes(), err
}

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

// Matches reports whether data, which Encode returned, holds the same facts.
func (snap *Snapshot) Matches(data []byte) bool {
	want, err := snap.text()
	got, failed := io.ReadAll(flate.NewReader(bytes.NewReader(data)))
	if err != nil || failed != nil || bytes.Equal(got, want) {
		return err == nil && failed == nil
	}
	// The same facts can be spelt otherwise: a daemon folds an event before
	// encoding it has replaced any bytes that are not UTF-8.
	var other Snapshot
	if json.Unmarshal(got, &other) != nil || slices.Contains(other.Objects, nil) {
		return false
	}
	got, err = other.text()
	return err == nil && bytes.Equal(got, want)
}
