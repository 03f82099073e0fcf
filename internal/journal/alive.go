package journal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/edgesync/edgesync/store"
)

// An idle daemon appends nothing, so its last record does not tell when it was
// killed. A heartbeat beside the store does, and the next start logs it.
const (
	heartbeatFile  = "heartbeat"
	heartbeatEvery = time.Second
)

// heartbeat says that a daemon ran at a time, with the log at a head. The head
// keeps it from being taken for that of a store which has replaced this one.
type heartbeat struct {
	Head string    `json:"head"`
	Time time.Time `json:"time"`
}

func (j *Journal) heartbeatPath() string {
	return filepath.Join(filepath.Dir(j.Path()), heartbeatFile)
}

func (j *Journal) currentHead() store.Head {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head
}

// beat does nothing until this run has recorded its start.
func (j *Journal) beat() {
	head := j.currentHead()
	if head.Seq == j.opened {
		return
	}
	text, _ := json.Marshal(heartbeat{head.String(), time.Now().UTC()}) // plain data
	_ = os.WriteFile(j.heartbeatPath(), text, 0o600)                    // without it, a gap only seems longer
}

// LastAlive returns when the daemon that appended the last record was last known
// to run, or zero if only that record tells.
func (j *Journal) LastAlive() time.Time {
	var last heartbeat
	text, err := os.ReadFile(j.heartbeatPath())
	if err != nil || json.Unmarshal(text, &last) != nil || last.Head != j.currentHead().String() {
		return time.Time{}
	}
	return last.Time
}
