package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// sample is what one round of asking has shown.
type sample struct {
	// failure says why Edge-LB gave no config or no addresses.
	failure string
	// unlisted says that Edge-LB gave the config, but knows of no instance. Those
	// that it listed last have then been asked.
	unlisted  bool
	rendered  config
	instances []answer
}

// judge turns one pool's samples into verdicts. It has no clock and no I/O.
type judge struct {
	grace time.Duration

	// shown has the version of each config that Edge-LB has rendered of late.
	shown map[digest]events.Seq
	// rendered is the last of them.
	rendered lasting
	// behind has the instances that are silent or differ from that.
	behind map[netip.AddrPort]lasting
	// unreportedSince is since when Edge-LB has failed, and shortSince since when it
	// has listed too few instances.
	unreportedSince, shortSince time.Time
	relaunch                    relaunch
	// started says that there has been a sample.
	started bool
	// refused is the version that was last recorded as tainted.
	refused events.Seq
	past    wait.Past
}

// lasting is a config, or the zero digest for silence, and since when it has
// been seen.
type lasting struct {
	digest digest
	since  time.Time
}

func (l lasting) seen(d digest, now time.Time) lasting {
	if l.digest != d || l.since.IsZero() {
		return lasting{d, now}
	}
	return l
}

// verdict is what to record, if anything.
type verdict struct {
	// Rollout has no State if there is nothing to say yet.
	events.Rollout
	// final says that waiting would bring no other.
	final bool
}

// tally sorts the instances of a sample.
type tally struct {
	// Those that are moving have been behind for less than the grace.
	running, stuck, silent, moving int
	// stuckFor is the shortest time for which one has been stuck.
	stuckFor time.Duration
	// reason describes the first that is stuck or silent.
	reason string
}

// forgetDurations forgets how long things have lasted, since nobody has been watching.
func (j *judge) forgetDurations() {
	j.behind = nil
	j.rendered = lasting{}
	j.shortSince = time.Time{}
}

func (j *judge) judge(now time.Time, sync projector.Sync, vs versions, s sample) verdict {
	live := vs.live()
	j.noteRelaunches(now, sync, vs)
	relaunchOver := j.relaunchOver(now, sync, vs)
	r := events.Rollout{Revision: live.revision, Version: live.seq, Instances: max(live.count(), len(s.instances))}
	conclude := func(state events.RolloutState, reason string, args ...any) verdict {
		aboutInstances := s.failure == "" || s.unlisted
		if aboutInstances && state != events.Tainted {
			j.relaunch.degraded = state != events.InSync
		}
		r.State = state
		r.Reason = fmt.Sprintf(reason, args...)
		return verdict{r, true}
	}
	if live.count() < 1 {
		return conclude(events.Unreachable, "the pool's count is 0, so it has no instances")
	}

	if v, away := j.judgeRelaunch(now, live, s, r); away {
		j.forgetDurations()
		j.unreportedSince = time.Time{}
		return v
	}
	if j.lasts(&j.unreportedSince, s.failure != "", now) && relaunchOver {
		j.forgetDurations()
		return conclude(events.Unreachable, "%s", s.failure)
	} else if s.failure != "" {
		j.forgetDurations() // the instances get their config from Edge-LB too
		return verdict{}
	}

	shown := j.noteRendered(now, vs, s.rendered)
	if j.refused != 0 && j.refused != live.seq {
		// What follows a refusal has a grace of its own, once it is rendered.
		j.behind = nil
		if shown > j.refused {
			j.refused = 0
		}
	}
	t := j.count(now, s)
	r.Running, r.Refusing = t.running, t.stuck
	complete := len(s.instances) >= live.count()
	short := j.lasts(&j.shortSince, !complete, now)
	steady := now.Sub(j.rendered.since)

	switch {
	case complete && t.running == len(s.instances) && shown == live.seq:
		return conclude(events.InSync, "")
	case !relaunchOver:
		// Instances are expected to lag.
	case shown != live.seq && min(steady, now.Sub(j.past.Of(live.at, now))) >= j.grace:
		r.Running, r.Refusing = 0, 0
		return conclude(events.Partial, "Edge-LB has not rendered this revision into a HAProxy config; see the log of its API server")
	case complete && t.stuck == len(s.instances):
		// The newest config may be the cure, so it gets time for a reload, unless
		// they come too fast for that.
		mayStillLoad := shown != live.seq || steady < j.grace/3
		if mayStillLoad && t.stuckFor < 2*j.grace {
			break
		}
		if sync.Good == 0 {
			return conclude(events.Partial, "no instance runs the config that Edge-LB has rendered, and none was ever seen to, "+
				"so nothing is backed out; see the instances' logs")
		}
		// To go back further would take routes from the instances that have them.
		_, newest := j.versionsRun(vs, s, true)
		if vs.missed(max(sync.Good, newest), newest != 0, s.instances) {
			return conclude(events.Partial, "every instance keeps an older HAProxy config, of a version that this log lacks, "+
				"so nothing is backed out; see the instances' logs")
		}
		r.StuckAt = max(sync.Good, newest)
		return conclude(events.Tainted, "every instance refuses the HAProxy config and keeps an older one")
	case t.moving > 0, shown != live.seq, !complete && !short:
		// It is too early to say.
	case t.running+t.stuck == 0:
		return conclude(events.Unreachable, "%s", cmp.Or(t.reason, "Edge-LB lists no usable address of an instance"))
	default:
		return conclude(events.Partial, "%s", cmp.Or(t.reason, fmt.Sprintf("Edge-LB lists %d of the pool's %d instances", len(s.instances), live.count())))
	}

	// With writes coming faster than reloads, the live version is never the one
	// that runs.
	if complete {
		oldest, _ := j.versionsRun(vs, s, sync.Good != 0)
		if v := vs.find(oldest); v != nil && v.seq > sync.Good {
			n := len(s.instances)
			j.relaunch.degraded = false
			return verdict{Rollout: events.Rollout{Revision: v.revision, Version: v.seq, State: events.InSync, Instances: n, Running: n}}
		}
	}
	return verdict{}
}

// lasts reports whether something has been so for the whole grace.
func (j *judge) lasts(since *time.Time, so bool, now time.Time) bool {
	if !so {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
	return so && now.Sub(*since) >= j.grace
}

// noteRendered returns the version that Edge-LB has rendered, or 0.
func (j *judge) noteRendered(now time.Time, vs versions, c config) events.Seq {
	j.rendered = j.rendered.seen(c.digest, now)
	if j.shown[c.digest] == vs.live().seq {
		return vs.live().seq
	}
	shown, possible := vs.identify(c)
	// Where its text does not tell, as with a template of the pool's own, Edge-LB
	// is trusted to have rendered a version within the grace.
	for _, v := range vs {
		isPossible := possible == 0 || v.seq <= possible
		if isPossible && now.Sub(j.past.Of(v.at, now)) >= j.grace {
			shown = max(shown, v.seq)
		}
	}

	maps.DeleteFunc(j.shown, func(_ digest, seq events.Seq) bool { return vs.find(seq) == nil })
	if j.shown == nil || len(j.shown) > 4*maxVersions { // tasks come and go too
		j.shown = map[digest]events.Seq{}
	}
	j.shown[c.digest] = shown
	return shown
}

func (j *judge) count(now time.Time, s sample) (t tally) {
	behind := map[netip.AddrPort]lasting{}
	for _, a := range s.instances {
		if a.failure == "" && a.config.digest == s.rendered.digest {
			t.running++
			continue
		}
		behind[a.addr] = j.behind[a.addr].seen(a.config.digest, now)
		switch lasted := now.Sub(behind[a.addr].since); {
		case lasted < j.grace:
			t.moving++
		case a.failure != "":
			t.silent++
			t.reason = cmp.Or(t.reason, fmt.Sprintf("instance %s %s", a.addr, a.failure))
		default:
			t.stuck++
			t.stuckFor = min(cmp.Or(t.stuckFor, lasted), lasted)
			t.reason = cmp.Or(t.reason, fmt.Sprintf("instance %s keeps an older HAProxy config; see its log", a.addr))
		}
	}
	j.behind = behind
	return t
}

// versionsRun returns the oldest version that an instance runs, or 0 if that is
// not known of each, and the newest that one is known to run. Unless byText, only
// configs that Edge-LB was seen to render count.
func (j *judge) versionsRun(vs versions, s sample, byText bool) (oldest, newest events.Seq) {
	oldest = vs.live().seq
	read := map[digest]bool{}
	for _, a := range s.instances {
		if a.failure != "" {
			oldest = 0
			continue
		}
		if read[a.config.digest] {
			continue
		}
		read[a.config.digest] = true
		seq := j.shown[a.config.digest]
		if seq == 0 && byText {
			seq, _ = vs.identify(a.config)
		}
		oldest = min(oldest, seq)
		newest = max(newest, seq)
	}
	return oldest, newest
}
