package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/store"
)

// maxVersions bounds how far behind the live pool a config is looked for.
const maxVersions = 32

// version is a pool as one event recorded it live.
type version struct {
	seq      events.Seq
	revision string
	at       time.Time
	sketch   sketch
	// launch is the part that the instances are started with.
	launch *edgelbclient.Pool
	// proxy is of the part from which the config is rendered.
	proxy digest
	// relaunches says that it restarted the instances of the version before.
	relaunches bool
	// observed says that somebody else wrote it, so the log may lack the one before.
	observed bool
}

// newVersion shares memory with the last of some earlier ones.
func newVersion(e *events.Event, pool *edgelbclient.Pool, earlier ...*version) *version {
	before := new(sketch)
	if len(earlier) > 0 {
		before = &versions(earlier).live().sketch
	}
	launch, err := launchPart(pool)
	if err != nil {
		launch = pool // which only takes more memory
	}
	return &version{
		seq: e.Seq, revision: strings.Clone(e.Live.Revision), at: e.Time, sketch: sketchOf(pool, before), launch: launch,
		observed: e.Type == events.PoolObserved,
		proxy:    (&edgelbclient.Pool{HAProxy: pool.HAProxy}).Digest(),
	}
}

func (v *version) count() int {
	if v.launch.Count == nil {
		return 1
	}
	return *v.launch.Count
}

// versions are those that the instances may be running, oldest first: the last
// good one, if any, and the latest since. The last is the live one.
type versions []*version

func (vs versions) live() *version { return vs[len(vs)-1] }

func (vs versions) find(seq events.Seq) *version {
	if i := slices.IndexFunc(vs, func(v *version) bool { return v.seq == seq }); i >= 0 {
		return vs[i]
	}
	return nil
}

// offer is the live version that an event recorded, redacted.
type offer struct {
	seq  events.Seq
	pool *edgelbclient.Pool
}

// follow returns the versions as of sync. It puts together only those that it
// lacks, and that are not on offer.
func (vs versions) follow(r *store.Reader, name string, sync projector.Sync, offered offer) (versions, error) {
	live := sync.Rollout.Version
	if len(vs) > 0 && vs.live().seq == live {
		return slices.DeleteFunc(vs, func(v *version) bool { return v.seq < sync.Good }), nil
	}
	// Compaction keeps these two, but may have taken them out of the index.
	seqs := []events.Seq{live}
	if sync.Good != 0 {
		seqs = append(seqs, sync.Good)
	}
	var offeredBy events.Event
	for record, err := range r.VersionsBackward(name, sync.Good+1, live) {
		if err != nil {
			return vs, fmt.Errorf("list the pool's versions: %w", err)
		}
		failed := record.Outcome != nil && record.Outcome.Result != events.Applied
		if record.Live == nil || failed {
			continue
		}
		if record.Live.Document == nil || record.Type == events.PoolRecorded || len(seqs) > maxVersions {
			break
		}
		seqs = append(seqs, record.Seq)
		if record.Seq == offered.seq {
			offeredBy = record.Event
		}
	}
	slices.Sort(seqs)

	var next versions
	for _, seq := range slices.Compact(seqs) {
		v := vs.find(seq)
		if v == nil {
			e, pool := &offeredBy, offered.pool
			if e.Seq != seq || pool == nil {
				var err error
				if e, pool, err = readVersion(r, name, seq); err != nil {
					return vs, err
				}
			}
			v = newVersion(e, pool, next...)
			v.relaunches = len(next) > 0 && next.live().launch.Relaunches(v.launch)
		}
		next = append(next, v)
	}
	return next, nil
}

func readVersion(r *store.Reader, name string, seq events.Seq) (*events.Event, *edgelbclient.Pool, error) {
	stored, err := r.Live(name, seq)
	if err != nil {
		return nil, nil, fmt.Errorf("read version %d of the pool: %w", seq, err)
	}
	pool, err := redact.Parse(stored.Text)
	if err != nil || pool == nil {
		return nil, nil, fmt.Errorf("event %d has no readable version of the pool", seq)
	}
	return &stored.Event, pool, nil
}

// identify returns the newest version that a config is known to be of, or 0.
// Where it cannot tell versions apart it takes the older, and returns the newest
// that the config may be of as well.
func (vs versions) identify(c config) (known, possible events.Seq) {
	o := c.outline()
	var best *version
	most := -1
	for _, v := range vs {
		switch weight, fits := o.fit(&v.sketch); {
		case !fits || weight < most:
			continue
		case weight > most || v.proxy == best.proxy:
			best = v
			most = weight
			known = v.seq
		}
		possible = v.seq
	}
	return known, possible
}

// missed reports whether the instances may run a version that came after base
// and that the log lacks, as a replica's does that was down while another led.
// known says that some config of theirs was identified.
func (vs versions) missed(base events.Seq, known bool, instances []answer) bool {
	if !slices.ContainsFunc(vs, func(v *version) bool { return v.observed && v.seq > base }) {
		return false
	}
	from := vs.find(base)
	if !known || from == nil {
		return true
	}
	// A config also fits a version that only lacks some of its sections.
	added := map[string]bool{}
	for _, b := range vs.live().sketch.backends {
		added["backend "+b.name] = true
	}
	for _, b := range from.sketch.backends {
		delete(added, "backend "+b.name)
	}
	for _, a := range instances {
		for heading := range a.config.outline() {
			if added[heading] {
				return true
			}
		}
	}
	return false
}
