package sim

import (
	"time"

	"github.com/edgesync/edgesync/events"
)

// fault is something that a step lays in a daemon's way. It counts as having
// occurred only when a daemon meets it.
type fault string

const (
	partition    fault = "leader cut off from the API server"
	apiOutage    fault = "API server down"
	failedList   fault = "list fails"
	slowList     fault = "list is answered late"
	failedReport fault = "write to Kubernetes fails"

	edgeLBOutage      fault = "Edge-LB down"
	failedRead        fault = "read of pools fails"
	slowPoolList      fault = "list of pools is answered late"
	failedWrite       fault = "write fails"
	writeTimesOut     fault = "write times out"
	storedButFailed   fault = "write is stored but fails"
	storedButTimesOut fault = "write is stored but times out"
	lateWrite         fault = "write fails and is stored later"
	editInWindow      fault = "hand edit between read and write"
	secretStoreOutage fault = "secret store down"
)

// A durable step is an append, which is named by each of its events' types, or
// one of these.
const (
	beforePoolWrite = "sending a pool"
	afterPoolWrite  = "storing a pool"
	afterWriteOf    = "writing "
)

func crashAfter[T string | events.Type](step T) fault { return "crash after " + fault(step) }

// trap is a fault that is waiting.
type trap struct {
	// It is met so many more times, and by all that come until that moment.
	times int
	until time.Time
	// victim is the only replica that meets it, if it is set.
	victim *replica
}

func (c *cluster) lay(f fault, t trap) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.traps[f] = &t
}

// suffers reports whether the process meets a fault now.
func (p *process) suffers(f fault) bool {
	p.mu.Lock()
	t := p.traps[f]
	met := t != nil && (t.victim == nil || t.victim == p.replica) && (t.times > 0 || time.Now().Before(t.until))
	if met {
		t.times--
	}
	first := met && t.times >= -1
	p.mu.Unlock()
	if first {
		p.count(string(f))
		p.tracef("%s meets: %s", p.name, f)
	}
	return met
}

// reached says that a durable step is done, and kills the process if it is to
// crash there.
func (p *process) reached(step string) {
	if p.tell(func() {}) && p.suffers(crashAfter(step)) {
		p.kill()
	}
}
