package notify

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// Every replica keeps its own notices, and leaves a receipt in the ConfigMap for
// each that it tells. The leader tells at once, and a standby whatever still has
// no receipt after a while. Without the ConfigMap, things are told twice rather
// than never.

const (
	receiptsKey = "notify.receipts"
	// maxReceipts keeps them from taking the room that pins need.
	maxReceipts = 1000
	// configMapTimeout is how long an API server that hangs may delay a message.
	configMapTimeout = 5 * time.Second
	shareRetry       = 10 * time.Second
)

// ConfigMap is where replicas share what they have told.
type ConfigMap interface {
	Read(ctx context.Context) (map[string]string, error)
	Edit(ctx context.Context, change func(data map[string]string) error) error
}

// receipt says that a notice has been told.
type receipt struct {
	Key string `json:"k"`
	// Told is in Unix microseconds. It also tells a notice from its recurrence.
	Told int64 `json:"t"`
}

// covers reports whether a receipt can be for a notice. What a leader logs is new,
// so no earlier receipt is.
func (r receipt) covers(one notice) bool {
	return r.Key == one.Key && (one.AsStandby || r.Told >= one.Time.UnixMicro())
}

func receiptsIn(data map[string]string) (receipts []receipt) {
	if json.Unmarshal([]byte(data[receiptsKey]), &receipts) != nil {
		return nil
	}
	return receipts
}

func newest(receipts []receipt) []receipt { return receipts[max(0, len(receipts)-maxReceipts):] }

// dropTold drops the pending notices that another replica has told.
func (n *Notifier) dropTold(ctx context.Context) error {
	if n.config.ConfigMap == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, configMapTimeout)
	defer cancel()
	data, err := n.config.ConfigMap.Read(ctx)
	if err != nil {
		return err
	}
	s := &n.state
	unused := slices.DeleteFunc(receiptsIn(data), func(r receipt) bool { return slices.Contains(s.Used, r) })
	var untold []notice
	for _, one := range s.Pending {
		i := slices.IndexFunc(unused, func(r receipt) bool { return r.covers(one) })
		if i < 0 {
			untold = append(untold, one)
			continue
		}
		s.Used = newest(append(s.Used, unused[i]))
		unused = slices.Delete(unused, i, i+1)
		n.unsaved = true
	}
	s.Pending = untold
	if len(untold) == 0 {
		s.Dropped = 0 // the replica that told the rest has counted these too
	}
	return nil
}

// noteTold makes the receipts of the pending notices.
func (n *Notifier) noteTold(now time.Time) {
	if n.config.ConfigMap == nil {
		return
	}
	s := &n.state
	for i, one := range s.Pending {
		r := receipt{Key: one.Key, Told: now.UnixMicro() + int64(i)}
		s.Used = newest(append(s.Used, r))
		s.Unshared = newest(append(s.Unshared, r))
	}
}

// share puts this replica's receipts into the ConfigMap.
func (n *Notifier) share(ctx context.Context, now time.Time) {
	s := &n.state
	if n.config.ConfigMap == nil || len(s.Unshared) == 0 || now.Before(n.shareAt) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, configMapTimeout)
	defer cancel()
	err := n.config.ConfigMap.Edit(ctx, func(data map[string]string) error {
		// An edit that seemed to fail may have stored them.
		others := slices.DeleteFunc(receiptsIn(data), func(r receipt) bool { return slices.Contains(s.Unshared, r) })
		text, err := json.Marshal(newest(append(others, s.Unshared...)))
		data[receiptsKey] = string(text)
		return err
	})
	n.warn("cannot share what has been told; another replica may repeat it", err)
	if err != nil {
		n.shareAt = now.Add(shareRetry)
		return
	}
	s.Unshared = nil
	n.unsaved = true
}
