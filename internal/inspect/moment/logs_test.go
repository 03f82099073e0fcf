package moment

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
	"github.com/edgesync/edgesync/store"
)

// team scripts replicas that watch one Service and one pool. Each has a version,
// which is a node port, and the leader gives the pool that of the Service.
type team struct {
	members []*member
	leader  *member
	// now is the true time since the start.
	now           time.Duration
	service, pool int
	// seen has the versions that any replica has logged, each change once.
	seen versions
}

type versions struct{ Service, Pool []int }

type member struct {
	name string
	// skew is how far its clock is ahead.
	skew          time.Duration
	watching      bool
	service, pool int
	steps         []step
}

type step struct {
	at time.Duration
	do func(*diary.Diary)
}

// start is the time in a bubble, with room for a clock that is behind.
var start = time.Date(2000, 1, 1, 0, 1, 0, 0, time.UTC)

// newTeam starts a, b and so on, with these skews. The first leads.
func newTeam(skews ...time.Duration) *team {
	m := &team{}
	for i, skew := range skews {
		m.members = append(m.members, &member{name: string(rune('a' + i)), skew: skew, watching: true})
	}
	m.change(30001)
	m.elect(m.members[0])
	m.observe(m.members...)
	m.now += 10 * time.Second
	return m
}

func (m *team) do(r *member, do func(*diary.Diary)) {
	m.now += time.Millisecond
	r.steps = append(r.steps, step{m.now, do})
}

func (m *team) add(r *member, kind events.Type) {
	m.do(r, func(d *diary.Diary) { d.Add(events.Event{Type: kind, Reason: reasons[kind]}) })
}

var reasons = map[events.Type]string{events.ViewLost: "the watch broke", events.LeadLeft: "another leads"}

func (m *team) change(version int) {
	m.service = version
	for _, r := range m.members {
		if r.watching {
			m.see(r)
		}
	}
	m.write()
}

func (m *team) see(r *member) {
	if version := m.service; r.service != version {
		r.service = version
		m.seen.Service = slices.Compact(append(m.seen.Service, version))
		m.do(r, func(d *diary.Diary) { d.Apply(scene.NodePort("web", version)) })
	}
}

func (m *team) write() {
	if m.leader == nil || m.leader.service == m.pool {
		return
	}
	version := m.leader.service
	m.pool, m.leader.pool = version, version
	m.seen.Pool = append(m.seen.Pool, version)
	m.do(m.leader, func(d *diary.Diary) {
		d.Send("web", poolOf(version), events.Intent{})(events.Outcome{Result: events.Applied, Acknowledged: time.Now().UTC()})
	})
}

func poolOf(version int) *edgelbclient.Pool {
	return &edgelbclient.Pool{Name: "web", Role: fmt.Sprint(version)}
}

func (m *team) observe(members ...*member) {
	for _, r := range members {
		if version := m.pool; r.watching && r.pool != version {
			r.pool = version
			m.do(r, func(d *diary.Diary) { d.Edit("web", func(p *edgelbclient.Pool) { *p = *poolOf(version) }) })
		}
	}
}

func (m *team) elect(r *member) {
	m.leader = r
	m.add(r, events.LeadTaken)
	m.observe(r)
	m.write()
}

func (m *team) kill(r *member) {
	r.watching = false
	if m.leader == r {
		m.leader = nil
	}
}

func (m *team) restart(r *member) {
	r.watching = true
	m.add(r, events.DaemonStarted)
	m.see(r)
	m.add(r, events.ViewSynced)
	m.observe(r)
}

// join writes each member's log by its own clock.
func (m *team) join(t *testing.T) *Logs {
	var replicas []Replica
	for _, r := range m.members {
		dir := memoryDir(t)
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(start.Add(r.skew)))
			d := diary.New(t, dir)
			for _, s := range r.steps {
				time.Sleep(time.Until(start.Add(s.at + r.skew)))
				s.do(d)
			}
		})
		log, err := store.OpenReader(dir)
		must(t, err)
		replicas = append(replicas, Replica{r.name, log})
	}
	logs, err := Join(t.Context(), replicas...)
	must(t, err)
	return logs
}

// memoryDir spares each commit its wait for a disk, where it can.
func memoryDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "edgesync-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

var afterAll = start.Add(24 * time.Hour)

func typed(at time.Duration) string { return start.Add(at).Format(time.RFC3339Nano) }

func poolVersion(t *testing.T, log *store.Reader, seq events.Seq) (version int) {
	v, err := ReadVersion(log, "web", seq)
	must(t, err)
	_, err = fmt.Sscan(v.Pool.Redacted().Role, &version)
	must(t, err)
	return version
}

func told(t *testing.T, logs *Logs, since, until *Point) (got versions) {
	stretches, err := logs.Between(since, until)
	must(t, err)
	for _, s := range stretches {
		for record, err := range s.Log.Records(s.From, s.To) {
			must(t, err)
			switch {
			case !s.Tells(record.Seq):
			case record.Live != nil:
				got.Pool = append(got.Pool, poolVersion(t, s.Log, record.Seq))
			case record.Object != nil:
				got.Service = append(got.Service, record.Object.Service.Ports[0].NodePort)
			}
		}
	}
	return got
}

func pointAt(t *testing.T, logs *Logs, at time.Duration) Point {
	p, err := logs.Resolve(typed(at), afterAll)
	must(t, err)
	return p
}

func blindAt(t *testing.T, p Point) string {
	m, err := p.Moment()
	must(t, err)
	warning, err := m.Blind(p.Time)
	must(t, err)
	return warning
}

func TestJoinedLogsTellEachChangeOnce(t *testing.T) {
	seeded.Check(t, func(rt *rapid.T) {
		skews := rapid.SampledFrom([]time.Duration{0, -2 * time.Second, 2 * time.Second, 30 * time.Millisecond})
		m := newTeam(skews.Draw(rt, "skew"), skews.Draw(rt, "skew"), skews.Draw(rt, "skew"))
		truth := map[time.Duration]int{}
		for round := range 4 {
			m.round(rt, 31000+round)
			if slices.ContainsFunc(m.members, func(r *member) bool { return r.watching }) {
				truth[m.now-5*time.Second] = m.pool
			}
		}

		logs := m.join(t)
		if diff := cmp.Diff(m.seen, told(t, logs, nil, nil)); diff != "" {
			rt.Errorf("the changes (-logged +told):\n%s", diff)
		}
		for at, want := range truth {
			p := pointAt(t, logs, at)
			if got := poolVersion(t, p.Replica.Log, p.Seq); got != want {
				rt.Errorf("at %s, %s has version %d, want %d", at, p.Replica.Cite(p.Seq), got, want)
			}
		}
	})
}

// round makes a change, to content that comes back, and then perhaps a fault, a
// change to new content, a restart and an election.
func (m *team) round(rt *rapid.T, fresh int) {
	maybe := func(what string) bool { return rapid.Bool().Draw(rt, what) }
	anyMember := func(what string) *member { return m.members[rapid.IntRange(0, len(m.members)-1).Draw(rt, what)] }
	m.change(rapid.IntRange(30001, 30002).Draw(rt, "version"))
	m.observe(anyMember("the first to read"))

	victim := anyMember("victim")
	if m.leader != nil && maybe("the leader instead") {
		victim = m.leader
	}
	if victim.watching && maybe("stops cleanly") {
		m.add(victim, events.DaemonStopped)
	}
	m.kill(victim)
	if maybe("a long gap") {
		m.now += 3 * time.Second
	}
	if maybe("a change in the gap") {
		m.change(fresh)
	}
	if r := anyMember("restarted"); !r.watching {
		m.restart(r)
	}
	if r := anyMember("elected"); r.watching && m.leader == nil {
		m.elect(r)
	}
	m.now += time.Second
	m.observe(m.members...)
	m.now += 10 * time.Second
}

func TestLeaderAnswersUntilItsSuccessorHasCaughtUp(t *testing.T) {
	m := newTeam(0, 0, 0)
	a, b, c := m.members[0], m.members[1], m.members[2]
	m.change(30002)
	m.kill(a)
	died := m.now
	m.now += 2 * time.Second
	m.observe(b, c)
	m.now += 10 * time.Second
	m.change(30003)
	m.elect(c)
	m.now += time.Second
	m.observe(b)

	logs := m.join(t)
	for at, want := range map[time.Duration]string{
		died - time.Second: "a 30001", died + time.Second: "a 30002", died + 5*time.Second: "c 30002", m.now - time.Second: "c 30003",
	} {
		p := pointAt(t, logs, at)
		if got := fmt.Sprint(p.Replica.Name, " ", poolVersion(t, p.Replica.Log, p.Seq)); got != want || blindAt(t, p) != "" {
			t.Errorf("at %s the answer is %q, want %q; blind: %q", at, got, want, blindAt(t, p))
		}
	}
}

func TestHandEditJustAfterARestartedLeadersWriteIsToldAfterIt(t *testing.T) {
	m := newTeam(0, 0)
	a, b := m.members[0], m.members[1]
	m.kill(a)
	m.now += time.Second
	m.change(30002)
	m.add(a, events.DaemonStarted)
	m.add(a, events.LeadTaken)
	m.see(a)
	m.add(a, events.ViewSynced)
	m.leader, a.watching = a, true
	m.write()
	m.observe(b)
	m.pool = 39999
	m.observe(a, b)
	m.now += time.Minute
	m.add(b, events.DaemonStopped)
	m.add(a, events.DaemonStopped)

	if got, want := told(t, m.join(t), nil, nil).Pool, []int{30001, 30002, 39999}; !slices.Equal(got, want) {
		t.Errorf("the pool has %v, want %v", got, want)
	}
}

func TestDeposedLeaderWhoseClockIsAheadAnswersNoMore(t *testing.T) {
	m := newTeam(2*time.Second, 0)
	a, b := m.members[0], m.members[1]
	m.add(a, events.DaemonStopped)
	m.kill(a)
	m.change(30002)
	m.elect(b)

	if got := m.join(t).Latest().Name; got != "b" {
		t.Errorf("%s answers for the present", got)
	}
}

func TestChangeThatACutOffLeaderMissedIsTold(t *testing.T) {
	m := newTeam(0, 0)
	a, b := m.members[0], m.members[1]
	m.kill(a)
	m.change(30002)
	missed := m.now
	m.now += time.Minute
	m.add(a, events.LeadLeft)
	m.elect(b)
	m.now += time.Minute
	m.see(a)
	m.add(b, events.DaemonStopped)

	logs := m.join(t)
	if diff := cmp.Diff(m.seen, told(t, logs, nil, nil)); diff != "" {
		t.Errorf("(-logged +told):\n%s", diff)
	}
	if p := pointAt(t, logs, missed+time.Second); p.Replica.Name != "b" {
		t.Errorf("%s answers for a time at which only b had the change", p.Replica.Name)
	}
}

func TestTimeThatNobodyWatchedIsBlind(t *testing.T) {
	m := newTeam(0, 0)
	a, b := m.members[0], m.members[1]
	m.kill(b)
	m.add(a, events.DaemonStopped)
	m.kill(a)
	m.now += time.Minute
	m.restart(b)
	m.now += time.Hour
	m.restart(a)

	p := pointAt(t, m.join(t), 30*time.Second)
	span := fmt.Sprintf("from %s until %s", LocalClock(start.Add(10*time.Second)), LocalClock(start.Add(70*time.Second)))
	if p.Replica.Name != "a" || !strings.Contains(blindAt(t, p), span) {
		t.Errorf("%s answers with the warning %q, want a with %q", p.Replica.Name, blindAt(t, p), span)
	}
}

func TestCompactedChangesAreNotToldByAReplicaThatListsThem(t *testing.T) {
	m := newTeam(0, 0)
	a, b := m.members[0], m.members[1]
	b.steps, b.service, b.pool = nil, 0, 0
	b.skew = 15 * time.Second // it starts late
	m.add(a, events.ViewSynced)
	m.do(a, func(d *diary.Diary) { compactAll(t, d) })
	m.restart(b)
	m.kill(a)
	m.now += time.Minute
	m.add(a, events.DaemonStopped)
	m.change(30002)
	m.elect(b)

	want := versions{Service: []int{30002}, Pool: []int{30002}}
	if diff := cmp.Diff(want, told(t, m.join(t), nil, nil)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func compactAll(t *testing.T, d *diary.Diary) {
	head, err := d.Head()
	must(t, err)
	cut, err := journal.Cut(t.Context(), d.Reader, head.Seq)
	must(t, err)
	_, err = d.Compact(t.Context(), cut)
	must(t, err)
}

func TestRangesAndSequencesAmongSeveralLogs(t *testing.T) {
	m := newTeam(0, -2*time.Second)
	m.change(30002)
	m.kill(m.members[0])
	m.change(30003)
	m.elect(m.members[1])
	m.now += 10 * time.Second
	m.change(30004)
	logs := m.join(t)

	for _, c := range []struct {
		since, until string
		want         []int
	}{
		{typed(5 * time.Second), typed(15 * time.Second), []int{30002, 30003}},
		{typed(-time.Hour), "a:7", []int{30001}},
		{"a:8", "now", []int{30002, 30003, 30004}}, // by b's clock, 30003 came before it
		{"a:8", "b:11", []int{30002, 30003}},
	} {
		since, err := logs.ResolveStart(c.since, afterAll)
		must(t, err)
		until, err := logs.Resolve(c.until, afterAll)
		must(t, err)
		if got := told(t, logs, &since, &until).Pool; !slices.Equal(got, c.want) {
			t.Errorf("from %s to %s the pool has %v, want %v", c.since, c.until, got, c.want)
		}
	}
	for text, want := range map[string]string{
		"7": "give a time, or one of a:7, b:7", "z:7": "one of a:7, b:7", "a:999": "replica a: ", "soon": "write a sequence number",
	} {
		if _, err := logs.Resolve(text, afterAll); !errors.Is(err, ErrBadMoment) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
