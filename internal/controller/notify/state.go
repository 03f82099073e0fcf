package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

const (
	stateFile = "notify.json"
	// maxPending is how many notices are kept. Any more are only counted.
	maxPending = 1000
	// settle is the age at which a record is read. Who changed a pool can depend on
	// the records just after it.
	settle = 3 * time.Second
)

// state is kept in a file beside the store. What is pending is in it, so that
// neither a compaction nor a restore takes that away.
type state struct {
	// Cursor is the last record that was read.
	Cursor store.Head `json:"cursor"`
	// Leads is this replica's role at the cursor, and Leader the last that it knew.
	Leads  bool   `json:"leads,omitempty"`
	Leader string `json:"leader,omitempty"`

	Pending []notice `json:"pending,omitempty"`
	Dropped int      `json:"dropped,omitempty"`

	// Used are the receipts that already stand for a notice of this replica.
	// Unshared are its own that the ConfigMap lacks.
	Used     []receipt `json:"used,omitempty"`
	Unshared []receipt `json:"unshared,omitempty"`
}

func statePath(log *store.Reader) string { return filepath.Join(filepath.Dir(log.Path()), stateFile) }

// Forget removes a store's cursor, so that the next Notifier does not tell of the
// time in which there was none.
func Forget(log *store.Reader) error {
	if err := os.Remove(statePath(log)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (n *Notifier) load() error {
	log := n.config.Store
	text, err := os.ReadFile(statePath(log))
	if err == nil {
		err = json.Unmarshal(text, &n.state)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		n.state = state{}
		n.config.Log.Warn().Err(err).Str("file", statePath(log)).Msg("cannot read the cursor of notifications; they start from now")
	case !errors.Is(log.Holds(n.state.Cursor), store.ErrReplaced):
		return nil
	}
	n.unsaved = true
	n.state.Cursor, err = log.Head()
	return err
}

// save writes the state if it has changed. On a full disk, messages still go.
func (n *Notifier) save() {
	var oldest *time.Time
	if len(n.state.Pending) > 0 {
		oldest = new(n.state.Pending[0].Time)
	}
	n.oldest.Store(oldest)
	if !n.unsaved {
		return
	}
	text, _ := json.Marshal(&n.state) // plain data
	err := replaceFile(statePath(n.config.Store), text)
	n.unsaved = err != nil
	n.warn("cannot save the cursor of notifications; a restart may repeat some", err)
}

func replaceFile(path string, text []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// read moves the cursor on, and adds what it passes to the pending notices.
func (n *Notifier) read(ctx context.Context, now time.Time) error {
	log, s := n.config.Store, &n.state
	head, err := log.Head()
	if err != nil || head.Seq <= s.Cursor.Seq {
		return err
	}
	first, err := log.First()
	if err != nil {
		return err
	}
	for record, err := range log.Records(max(s.Cursor.Seq+1, first.Seq), head.Seq) {
		if err != nil || age(record.Time, now) < settle {
			return err
		}
		e := &record.Event
		notices := n.noticesOf(ctx, e)
		if ctx.Err() != nil {
			return ctx.Err() // the notices may be incomplete
		}
		if skipped := e.Seq - s.Cursor.Seq - 1; skipped > 0 {
			text := fmt.Sprintf("the log was compacted up to sequence %d before it was read for notifications", e.Seq-1)
			notices = append(notices, newNotice("gap", text, e.Time))
		}
		n.followRole(e)
		for _, one := range notices {
			one.Time = e.Time
			one.AsStandby = n.isStandby()
			n.add(one)
		}
		s.Cursor = store.Head{Seq: e.Seq, Time: e.Time, Hash: record.Hash}
		n.unsaved = true
	}
	return nil
}

func (n *Notifier) add(one notice) {
	if len(n.state.Pending) >= maxPending {
		n.state.Dropped++
		return
	}
	n.state.Pending = append(n.state.Pending, one)
}

func (n *Notifier) followRole(e *events.Event) {
	switch e.Type {
	case events.DaemonStarted, events.LeadLeft, events.LeadTaken:
		n.state.Leads = e.Type == events.LeadTaken
	}
	if e.Leader != "" {
		n.state.Leader = e.Leader
	}
}
