package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// The election follows the protocol of client-go's leaderelection, over client-go's
// REST client. That package itself cannot tell two processes of one name apart,
// does not say how long a term is certain to last, and links every API group.

// DefaultDuration leaves sync.LateWrite between a leader's last write and the end
// of its Lease.
const DefaultDuration = 15 * time.Second

// Lease is what replicas contend for. A [*kube.Lease] is one.
type Lease interface {
	fmt.Stringer
	Read(ctx context.Context) (*coordinationv1.Lease, error)
	Write(ctx context.Context, next *coordinationv1.Lease) (*coordinationv1.Lease, error)
}

// ElectorConfig holds an Elector's parts. Its functions are called one at a time, and
// must not block.
type ElectorConfig struct {
	Lease Lease
	// Identity is for people. Store is from [StoreID], and Settings is a digest
	// of what replicas have to agree on.
	Identity, Store, Settings string
	// Duration is how long a Lease lasts that is not renewed.
	Duration time.Duration
	Fence    *Fence
	// Unfit returns why this replica should leave the lead to another, or nil.
	Unfit func() error
	// Reach says whether this replica gets through to Edge-LB.
	Reach func() gate.Reach
	// OnChange is told each new Role.
	OnChange func(Role)
	// OnReopen is called when the fence opens again within a term.
	OnReopen func()
	Log      zerolog.Logger
}

// Role is the part that a replica has in the election.
type Role struct {
	// Term is set while this replica leads, and ends when it no longer does.
	Term context.Context
	// Holder is the identity on the Lease, if there is one.
	Holder string
	// Fault says why this replica takes no part, or what is wrong with the holder.
	Fault string
}

// Elector is one replica's part in the election.
type Elector struct {
	config   ElectorConfig
	self     record
	sighting sighting
	role     Role
	begun    bool

	// These are set during a term. renewed is when the last renewal that
	// succeeded was sent.
	held    *coordinationv1.Lease
	renewed time.Time
	endTerm context.CancelFunc
	expiry  *time.Timer
	// obstacle is why the first renewal since then failed.
	obstacle error
}

// NewElector closes the fence, and returns an Elector that does nothing until Run.
func NewElector(config ElectorConfig) *Elector {
	config.Fence.shut()
	return &Elector{config: config, self: record{
		identity: config.Identity, store: config.Store, process: rand.Text(), settings: config.Settings, duration: config.Duration,
	}}
}

// These are the parts of a Lease's life: with the default, a standby looks every
// second, and the leader renews every 1.5. Of the 15 that a renewal gives it, it
// begins writes for 5 and waits for their answers until 10.
func (e *Elector) lookEvery() time.Duration  { return e.config.Duration / 15 }
func (e *Elector) renewEvery() time.Duration { return e.config.Duration / 10 }
func (e *Elector) writeFor() time.Duration   { return e.config.Duration / 3 }
func (e *Elector) leadFor() time.Duration    { return e.config.Duration * 2 / 3 }

// Run takes part until ctx ends, and then hands the Lease over. End ctx only
// once nothing is being written any more. OnChange is called after the first
// round at the latest.
func (e *Elector) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var pause time.Duration
		if e.held != nil {
			pause = e.renew(ctx)
		} else {
			pause = e.contend(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	e.resign(context.WithoutCancel(ctx), "")
}

func (e *Elector) setRole(s Role) {
	if !e.begun || s != e.role {
		e.begun, e.role = true, s
		e.config.OnChange(s)
	}
}

// contend looks at the Lease, and takes it if it is free.
func (e *Elector) contend(ctx context.Context) (pause time.Duration) {
	call, cancel := context.WithTimeout(ctx, e.writeFor())
	defer cancel()
	lease, err := e.config.Lease.Read(call)
	if err == nil {
		e.sighting.see(recordOf(lease), e.self, lease.ResourceVersion != "", time.Now())
		if wait := time.Until(e.mayTakeAt()); wait > 0 {
			e.setRole(Role{Holder: e.sighting.identity, Fault: e.judgeHolder()})
			e.volunteer(call, lease)
			return min(wait, e.lookEvery())
		}
		if err = e.config.Unfit(); err == nil {
			// Counting on from the highest keeps a restored Lease recognisable.
			e.self.transitions = max(e.self.transitions, e.sighting.transitions) + 1
			err = e.write(call, lease)
		}
	}
	switch {
	case err == nil:
		return e.renewEvery()
	case errors.Is(err, kube.ErrOvertaken):
		return 0
	case ctx.Err() == nil:
		e.setRole(Role{Fault: err.Error()})
	}
	return e.lookEvery()
}

func (e *Elector) judgeHolder() string {
	switch s := &e.sighting; {
	case s.alive && s.identity == e.self.identity:
		return fmt.Sprintf("another live process holds Lease %s under this one's name, %q; give each replica its own --pod-name", e.config.Lease, s.identity)
	case s.alive && s.settings != e.self.settings:
		return fmt.Sprintf("the leader, %q, runs with other settings or rules, so a failover would change the pools; give all replicas "+
			"the same release and config, or, if they are to work side by side, each its own --lease and --decisions-configmap", s.identity)
	}
	return ""
}

// write puts this replica on the Lease, and begins or extends its term.
func (e *Elector) write(ctx context.Context, over *coordinationv1.Lease) error {
	sent := time.Now()
	e.self.cutOff = e.config.Reach() == gate.CutOff
	stored, err := e.config.Lease.Write(ctx, e.self.into(over, sent))
	if err != nil {
		return err
	}
	e.sighting = sighting{record: recordOf(stored), seen: true}
	term := e.role.Term
	wasOpen := e.config.Fence.Open()
	if e.held != nil && !e.expiry.Stop() {
		e.stepDown("")
	}
	if e.held == nil {
		term, e.endTerm = context.WithCancel(context.Background())
	}
	e.held = stored
	e.renewed = sent
	e.obstacle = nil
	// A timer, so that writes in flight end even if this goroutine is held up.
	e.expiry = time.AfterFunc(time.Until(sent.Add(e.leadFor())), e.endTerm)
	e.config.Fence.set(term, sent.Add(e.writeFor()))
	if term == e.role.Term && !wasOpen {
		e.config.OnReopen()
	}
	e.setRole(Role{Term: term, Holder: e.self.identity})
	return nil
}

var errLost = errors.New("it has passed to another replica")

func (e *Elector) renew(ctx context.Context) (pause time.Duration) {
	if unfit := e.config.Unfit(); unfit != nil {
		e.resign(ctx, unfit.Error())
		return e.lookEvery()
	}
	deadline := e.renewed.Add(e.leadFor())
	if passed(deadline) {
		fault := fmt.Sprintf("Lease %s was not renewed in time", e.config.Lease)
		if e.obstacle != nil {
			fault += ": " + e.obstacle.Error()
		}
		e.stepDown(fault)
		return 0
	}
	// One request that hangs must leave time for another.
	call, cancel := context.WithTimeout(ctx, min(e.writeFor()/2, time.Until(deadline)))
	defer cancel()
	var successor string
	err := e.overOwn(call, func(lease *coordinationv1.Lease) error {
		successor = lease.Annotations[successorAnnotation]
		return e.write(call, lease)
	})
	switch {
	case err == nil && e.self.cutOff && successor != "":
		e.resign(ctx, fmt.Sprintf("Edge-LB cannot be reached from here, but from %q it can", successor))
		return e.lookEvery()
	case err == nil:
		return e.renewEvery()
	case errors.Is(err, errLost):
		e.stepDown(fmt.Sprintf("renew Lease %s: %v", e.config.Lease, err))
		return 0
	case ctx.Err() == nil:
		e.obstacle = cmp.Or(e.obstacle, err)
		e.config.Log.Warn().Err(err).Msg("cannot renew the Lease")
	}
	return min(e.lookEvery(), time.Until(deadline))
}

// overOwn has write replace the Lease, provided that it is still this term's. It
// may have been labelled, deleted, or renewed by a request that seemed to fail.
func (e *Elector) overOwn(ctx context.Context, write func(*coordinationv1.Lease) error) error {
	err := write(e.held)
	if !errors.Is(err, kube.ErrOvertaken) {
		return err
	}
	lease, err := e.config.Lease.Read(ctx)
	if err != nil {
		return err
	}
	holder := recordOf(lease)
	isOurs := holder.process == e.self.process && holder.identity == e.self.identity
	if lease.ResourceVersion != "" && !isOurs {
		return errLost
	}
	return write(lease)
}

func (e *Elector) stepDown(fault string) {
	e.config.Fence.shut()
	e.expiry.Stop()
	e.endTerm()
	e.held = nil
	e.setRole(Role{Fault: fault})
}

// handOverTime bounds how long a stop waits for the API server.
const handOverTime = 2 * time.Second

// resign ends the term, if there is one, and lets a successor begin as soon as
// no write of this replica's can take effect any more.
func (e *Elector) resign(ctx context.Context, fault string) {
	if e.held == nil {
		return
	}
	last := e.self
	e.config.Fence.shut()
	last.duration = min(e.config.Fence.doubt(), last.duration)
	if last.duration == 0 {
		last.identity = ""
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	if err := e.overOwn(ctx, func(lease *coordinationv1.Lease) error {
		_, err := e.config.Lease.Write(ctx, last.into(lease, time.Now()))
		return err
	}); err != nil && !errors.Is(err, errLost) {
		e.config.Log.Warn().Err(err).Msg("cannot hand the Lease over; a successor has to wait until it runs out")
	}
	e.stepDown(fault)
}
