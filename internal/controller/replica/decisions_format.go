package replica

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

const (
	// A pool or an object has one key, for its last rollback or resume. Any other
	// decision has its own. A release that pins no objects skips their keys.
	poolKey   = "pool."
	objectKey = "object."
	onceKey   = "once."
	// maxData is what an API server takes in one ConfigMap.
	maxData = 1 << 20
	// maxEntries bounds what a pin unpacks to.
	maxEntries = 32 << 20
)

var errPinTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxEntries>>20)

// entry is a value of the ConfigMap, in JSON. All of it can be read with
// kubectl but the pin's entries.
type entry struct {
	events.Decision
	// Packed stands for Pin.Entries, in gzip.
	Packed []byte `json:"packedEntries,omitempty"`
}

func expired(d *events.Decision, now time.Time) bool {
	return !d.Verb.Lasts() && now.Sub(d.Made) > projector.DecisionLife
}

func keyOf(d *events.Decision) string {
	if ref := d.Object(); ref != (events.Ref{}) {
		sum := sha256.Sum256([]byte(ref.String())) // its name may be too long for a key
		return objectKey + hex.EncodeToString(sum[:16])
	}
	if d.Verb.Lasts() {
		return poolKey + d.Pool
	}
	return onceKey + d.ID
}

// check refuses what the fold or a plan could make no sense of.
func check(d *events.Decision) error {
	forObject := d.Verb == events.RollbackObject || d.Verb == events.ResumeObject
	needsPool := d.Verb.Lasts() || len(d.Owners) == 0
	switch {
	case d.ID == "" || d.Made.IsZero():
		return errors.New("it has no ID or no time")
	case !d.Verb.Lasts() && !slices.Contains([]events.Verb{events.Retry, events.Approve, events.Prune}, d.Verb):
		return fmt.Errorf("this release does not know the verb %.40q", d.Verb)
	case needsPool && d.Pool == "", forObject && d.Object().Name == "":
		return errors.New("it does not say what it applies to")
	case d.Verb.SetsPin() != (d.Pin != nil):
		return errors.New("a rollback, and nothing else, has a pin")
	case d.Pin == nil:
		return nil
	}
	var entries edgelbclient.Pool
	if err := entries.UnmarshalJSON([]byte(d.Pin.Entries)); err != nil {
		return fmt.Errorf("its pin is no pool document: %w", err)
	}
	return nil
}

func encode(d *events.Decision) (string, error) {
	e := entry{Decision: *d}
	if d.Pin != nil {
		if len(d.Pin.Entries) > maxEntries {
			return "", fmt.Errorf("pack the pin: %w; change the objects themselves back", errPinTooLarge)
		}
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := io.WriteString(w, d.Pin.Entries)
		if err := errors.Join(err, w.Close()); err != nil {
			return "", err
		}
		e.Pin = new(*d.Pin)
		e.Packed = packed.Bytes()
		e.Pin.Entries = ""
	}
	text, err := json.Marshal(e)
	return string(text), err
}

func decode(key, value string) (*events.Decision, error) {
	var e entry
	if err := json.Unmarshal([]byte(value), &e); err != nil {
		return nil, err
	}
	if e.Pin != nil {
		var text []byte
		r, err := gzip.NewReader(bytes.NewReader(e.Packed))
		if err == nil {
			text, err = io.ReadAll(io.LimitReader(r, maxEntries+1))
		}
		if len(text) > maxEntries {
			err = errPinTooLarge
		}
		if err != nil {
			return nil, fmt.Errorf("unpack its pin: %w", err)
		}
		e.Pin.Entries = string(text)
	}
	if err := check(&e.Decision); err != nil {
		return nil, err
	}
	if want := keyOf(&e.Decision); key != want {
		return nil, fmt.Errorf("it belongs under the key %.100q", want)
	}
	return &e.Decision, nil
}

// DecodeDecisions returns the decisions in a ConfigMap's data, oldest first, and the
// fault of each entry that holds none.
func DecodeDecisions(data map[string]string) (decisions []*events.Decision, faults map[string]error) {
	faults = map[string]error{}
	for key, value := range data {
		if !strings.HasPrefix(key, poolKey) && !strings.HasPrefix(key, objectKey) && !strings.HasPrefix(key, onceKey) {
			continue
		}
		if d, err := decode(key, value); err != nil {
			faults[key] = err
		} else {
			decisions = append(decisions, d)
		}
	}
	slices.SortFunc(decisions, func(a, b *events.Decision) int { return cmp.Or(a.Made.Compare(b.Made), cmp.Compare(a.ID, b.ID)) })
	return decisions, faults
}

// put adds a decision to a ConfigMap's data, and drops those that have expired.
func put(data map[string]string, d *events.Decision, now time.Time) error {
	maps.DeleteFunc(data, func(key, value string) bool {
		if !strings.HasPrefix(key, onceKey) {
			return false
		}
		old, err := decode(key, value)
		return err == nil && expired(old, now)
	})
	value, err := encode(d)
	if err != nil {
		return err
	}
	data[keyOf(d)] = value

	size := 0
	for key, value := range data {
		size += len(key) + len(value)
	}
	if size > maxData {
		return fmt.Errorf("this decision takes %d KiB and the others %d KiB, but a ConfigMap holds %d KiB; "+
			"resume another pinned pool or object, or change the objects themselves back", len(value)>>10, (size-len(value))>>10, maxData>>10)
	}
	return nil
}
