package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// To undo what an owner has set in a pool, a plan must tell that from what an
// operator has. So each such setting has a note, which is a comment in a backend.
// Every replica sees it, even with an empty store, and writing it only reloads.

const settingPrefix = "# sets "

// countKey is the key of the setting for the number of instances.
const countKey = "size"

// setting is a note: "# sets memory 512 over 128", or "# sets balancer NAME".
type setting struct {
	owner      *owner
	key, value string
	// before is the value to go back to, or "".
	before string
}

func (s setting) text() string {
	text := settingPrefix + s.key + " " + s.value
	if s.before != "" {
		text += " over " + s.before
	}
	return text
}

func (s setting) relaunches() bool { return s.key == "cpus" || s.key == "memory" }

// parseSetting reads a backend's line. The setting's owner is left to the caller.
func parseSetting(names model.Names, line string) (_ events.Ref, s setting, isNote bool) {
	if !strings.HasPrefix(line, "#") {
		return events.Ref{}, s, false
	}
	ref, text, ours := names.LineOwner(line)
	words := strings.Fields(strings.TrimPrefix(text, "#"))
	if !ours || len(words) < 3 || words[0] != "sets" {
		return events.Ref{}, s, false
	}
	s = setting{key: words[1], value: words[2]}
	if len(words) == 5 {
		s.before = words[4]
	}
	return ref, s, true
}

// settingsIn returns the notes in a pool.
func (p *planner) settingsIn(pool *edgelbclient.Pool) (settings []setting) {
	for i := range pool.HAProxy.Backends {
		for _, line := range pool.HAProxy.Backends[i].MiscStrs {
			if ref, s, isNote := parseSetting(p.names, line); isNote {
				s.owner = p.owner(ref)
				settings = append(settings, s)
			}
		}
	}
	return settings
}

// isSetByAnotherDaemon reports whether the live pool has a size because an object
// of another cluster, or outside our filter, states it.
func (p *planner) isSetByAnotherDaemon(key, value string) bool {
	note := setting{key: key, value: value}.text() + " over "
	return slices.ContainsFunc(p.live.HAProxy.Backends, func(b edgelbclient.Backend) bool {
		return slices.ContainsFunc(b.MiscStrs, func(line string) bool {
			if !strings.HasPrefix(model.Respace(line), note) {
				return false
			}
			_, _, ours := p.names.LineOwner(line)
			return !ours
		})
	})
}

func findSetting(settings []setting, matches func(setting) bool) (_ setting, found bool) {
	if at := slices.IndexFunc(settings, matches); at >= 0 {
		return settings[at], true
	}
	return setting{}, false
}

// keepsSettings reports whether what an owner has set stays, whatever its spec says.
func (o *owner) keepsSettings() bool {
	return o.treatment.stays() || o.enforces() && o.Leaving
}

// stater returns an owner whose spec states a setting, or nil. The holder of its
// note, which may be nil, comes first, so that the note stays where it is.
func (p *planner) stater(holder *owner, states func(*model.PoolSpec) bool) *owner {
	counts := func(o *owner) bool { return o.treatment != gone && o.recording == nil && states(&o.Spec) }
	if holder != nil && counts(holder) {
		return holder
	}
	for i := range p.desired.Owners {
		if o := p.owners[p.desired.Owners[i].Ref]; counts(o) {
			return o
		}
	}
	return nil
}

// note makes sure that next has a setting's note: in its owner's first backend or,
// if that has lost all its routes, in another of ours. It reports whether there is one.
func (p *planner) note(next *edgelbclient.Pool, s setting) bool {
	if slices.Contains(p.settingsIn(next), s) {
		return true
	}
	backends := next.HAProxy.Backends
	at := slices.IndexFunc(backends, func(b edgelbclient.Backend) bool {
		ref, _, _ := p.names.BackendOwner(b.Name)
		return ref == s.owner.Ref
	})
	if at < 0 {
		at = p.firstOfOurs(next)
	}
	if at >= 0 {
		backends[at].MiscStrs = append(slices.Clip(backends[at].MiscStrs), p.names.Line(s.owner.Ref, s.text()))
	}
	return at >= 0
}

// firstOfOurs returns the index of the first backend that is an owner's, or -1.
func (p *planner) firstOfOurs(pool *edgelbclient.Pool) int {
	return slices.IndexFunc(pool.HAProxy.Backends, func(b edgelbclient.Backend) bool {
		_, _, ours := p.names.BackendOwner(b.Name)
		return ours
	})
}
