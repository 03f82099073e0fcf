package plan

import (
	"errors"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Holdback is what a plan leaves for a later write.
type Holdback struct {
	// Owners keep their live entries.
	Owners map[events.Ref]bool
	// Guards are owners whose backends gain no lines for restricted siblings, but
	// for those that a change which goes through calls for.
	Guards map[events.Ref]bool
	// Ports are the owners that are followed only on the ports that they have.
	Ports map[events.Ref]bool
	// Launch says that the pool keeps its secrets, CPUs and memory, and the ports
	// that nobody needs any more. A certificate that is being served then stands in
	// for its next version.
	Launch bool
}

var errUploadWaits = errors.New("it waits for the pool's next relaunch")

// Hold is like Make, less what is held back. It never deletes the pool, and
// guards no frontend but for the changes that it lets through.
func Hold(desired *model.Pool, live *edgelbclient.Pool, failed map[string]error, h Holdback) Plan {
	trial := Trial{Through: make(map[events.Ref]bool, len(desired.Owners)), holdback: &h}
	for i := range desired.Owners {
		ref := desired.Owners[i].Ref
		trial.Through[ref] = !h.Owners[ref]
	}
	plan := Try(desired, live, failed, trial)
	if !h.Launch || !plan.Relaunch {
		return plan
	}

	if len(plan.Uploads) > 0 {
		missing := map[string]error{}
		maps.Copy(missing, failed)
		for _, upload := range plan.Uploads {
			missing[upload.Path] = errUploadWaits
		}
		plan = Try(desired, live, missing, trial)
	}
	next := *plan.Next
	next.Secrets = live.Secrets
	if len(live.Ports) == 0 {
		next.HAProxy.Frontends = withPortsOf(live.HAProxy.Frontends, next.HAProxy.Frontends)
	}
	plan.Next = &next
	plan.Relaunch = live.Relaunches(&next)
	if next.Equal(live) {
		plan.Action = ""
		plan.Next = live
	}
	return plan
}

// withPortsOf returns the next frontends in the order of the live ones, with an
// empty frontend on each port that they give up. A later plan removes that.
func withPortsOf(live, next []edgelbclient.Frontend) (all []edgelbclient.Frontend) {
	rest := slices.Clone(next)
	for i := range live {
		old := &live[i]
		at := slices.IndexFunc(rest, func(f edgelbclient.Frontend) bool { return portOf(&f) == portOf(old) })
		nameIsFree := !slices.ContainsFunc(next, func(f edgelbclient.Frontend) bool { return f.Name == old.Name })
		if at >= 0 {
			all = append(all, rest[at])
			rest = slices.Delete(rest, at, at+1)
		} else if nameIsFree {
			all = append(all, edgelbclient.Frontend{Name: old.Name, BindPort: old.BindPort, Protocol: edgelbclient.TCP})
		}
	}
	return append(all, rest...)
}

// These are about the bytes that Edge-LB stores besides the names and lines.
const (
	entryBytes   = 40
	backendBytes = 250
	serverBytes  = 200
)

// Growth estimates by how many bytes each owner's entries grow between two
// versions of a pool, either of which may be nil. It is fit only for ordering.
func Growth(names model.Names, before, after *edgelbclient.Pool) map[events.Ref]int {
	growth := map[events.Ref]int{}
	for ref, s := range sharesOf(names, before) {
		growth[ref] -= s.size()
	}
	for ref, s := range sharesOf(names, after) {
		growth[ref] += s.size()
	}
	return growth
}

// GuardGrowth is like Growth, for the lines that each owner's backends gain for
// restricted siblings. Lines that go do not count against them.
func GuardGrowth(names model.Names, before, after *edgelbclient.Pool) map[events.Ref]int {
	had := make(map[string][]string, len(before.HAProxy.Backends))
	for i := range before.HAProxy.Backends {
		had[before.HAProxy.Backends[i].Name] = before.HAProxy.Backends[i].MiscStrs
	}
	growth := map[events.Ref]int{}
	for i := range after.HAProxy.Backends {
		b := &after.HAProxy.Backends[i]
		ref, _, ours := names.BackendOwner(b.Name)
		for _, line := range siblingLinesIn(b) {
			if ours && !slices.Contains(had[b.Name], line) {
				growth[cloneRef(ref)] += len(line)
			}
		}
	}
	return growth
}

func length(texts []string) (n int) {
	for _, text := range texts {
		n += len(text)
	}
	return n
}

func (s *share) size() (size int) {
	for i := range s.entries {
		size += entryBytes + length(s.entries[i].text[:])
	}
	for _, b := range s.backends {
		size += backendBytes + len(b.Name) + length(b.MiscStrs) + serverBytes*len(b.Services)
	}
	return size
}
