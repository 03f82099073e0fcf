package status

import (
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// OtherPool is a pool that is someone else's, and that edgesync only records.
type OtherPool struct {
	Name       string `json:"name"`
	APIVersion string `json:"apiVersion"`
	Revision   string `json:"revision"`
	// Seq and Recorded are those of the event that has the revision.
	Seq      events.Seq `json:"seq"`
	Recorded time.Time  `json:"recorded"`
}

func otherPool(m *moment.Moment, name string) (OtherPool, error) {
	version, err := m.Log().Live(name, m.Seq)
	e := &version.Event
	if err != nil || e.Live == nil {
		return OtherPool{Name: name}, err
	}
	return OtherPool{name, m.State().OtherAPIVersion(name), e.Live.Revision, e.Seq, e.Time}, nil
}
