package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// A back-out gives the instances the config that they already run, so seeing
// them run it would not show that they can still load one. A mark, which is a
// comment in one of our backends, makes the config a new one. Plans are made
// without marks, so the next write removes a mark, and a mark causes no write.

const markPrefix = "# back-out after event "

// marked returns a copy of a pool with a mark, or the pool itself if no backend
// is of a known owner. A kept owner's backend is the last choice.
func marked(desired *model.Pool, pool *edgelbclient.Pool, refused events.Seq) *edgelbclient.Pool {
	names := model.NamesFor(desired.Settings)
	states := make(map[events.Ref]model.State, len(desired.Owners))
	for i := range desired.Owners {
		states[desired.Owners[i].Ref] = desired.Owners[i].State
	}
	for _, wanted := range []model.State{model.Active, model.Gone, model.Kept} {
		for i := range pool.HAProxy.Backends {
			ref, _, ours := names.BackendOwner(pool.HAProxy.Backends[i].Name)
			if state, known := states[ref]; ours && known && state == wanted {
				mark := names.Line(ref, markPrefix+strconv.FormatUint(uint64(refused), 10))
				return withLines(pool, i, append(slices.Clone(pool.HAProxy.Backends[i].MiscStrs), mark))
			}
		}
	}
	return pool
}

// unmarked returns a pool, which may be nil, as a plan would have written it:
// without marks, and with our own spacing in our comments.
func unmarked(names model.Names, pool *edgelbclient.Pool) *edgelbclient.Pool {
	pool = names.Respaced(pool)
	isMark := func(line string) bool {
		if !strings.HasPrefix(line, markPrefix) {
			return false
		}
		_, _, ours := names.LineOwner(line)
		return ours
	}
	for i := 0; pool != nil && i < len(pool.HAProxy.Backends); i++ {
		if b := &pool.HAProxy.Backends[i]; slices.ContainsFunc(b.MiscStrs, isMark) {
			if _, _, ours := names.BackendOwner(b.Name); ours {
				pool = withLines(pool, i, slices.DeleteFunc(slices.Clone(b.MiscStrs), isMark))
			}
		}
	}
	return pool
}

func withLines(pool *edgelbclient.Pool, backend int, lines []string) *edgelbclient.Pool {
	next := *pool
	next.HAProxy.Backends = slices.Clone(pool.HAProxy.Backends)
	next.HAProxy.Backends[backend].MiscStrs = lines
	return &next
}
