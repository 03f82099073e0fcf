package moment

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
)

// OnlyRecords reports whether a pool exists and edgesync has nothing to do with
// it but to record it.
func (m *Moment) OnlyRecords(name string) bool {
	return m.state.OtherAPIVersion(name) != "" && !m.state.Knows(name)
}

// servedByOther is [Moment.Served] for another's pool, whose instances are not asked.
func (m *Moment) servedByOther(name string, stored Version) Served {
	s := Served{Version: stored, Certainty: Unsure, Newest: stored.Seq}
	apiVersion := m.state.OtherAPIVersion(name)
	switch unread := m.state.Unread(apiVersion); {
	case unread != "":
		s.Reason = "the pool may have changed since it could last be read: " + unread
	case apiVersion == edgelbclient.V1:
		s.Reason = "it is a V1 pool, whose servers edgesync cannot evaluate"
	default:
		return Served{Version: stored, Certainty: Assumed}
	}
	return s
}

// Unread returns a sentence for each kind of others' pools that could not be read
// at this moment. Any answer may lack such a pool.
func (m *Moment) Unread() (notes []string) {
	for _, apiVersion := range []string{edgelbclient.V2, edgelbclient.V1} {
		if reason := m.state.Unread(apiVersion); reason != "" {
			notes = append(notes, "others' "+apiVersion+" pools are not recorded: "+reason)
		}
	}
	return notes
}

// PoolNames returns the name of every pool of which some log keeps a version, in order.
func (l *Logs) PoolNames() ([]string, error) {
	stretches, err := l.Between(nil, nil)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, s := range stretches {
		own, err := s.Log.PoolNames()
		if err != nil {
			return nil, err
		}
		names = append(names, own...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
