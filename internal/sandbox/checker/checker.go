// Package checker judges a history of edgesync at work by its guarantees.
//
// It imports nothing of the product. It is told what the clusters hold, what
// each daemon asks and is answered, and what each one logs, and has its own
// reading of the log's JSON, of the pool document and of the Ingress rules.
package checker

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// Rule is a guarantee, by its number, or one of two further promises.
type Rule int

// The guarantees.
const (
	LogFirst Rule = iota + 1
	PureFold
	FreshView
	UnmanagedUntouched
	RemovalNeedsEvidence
	BadObjectAlone
	TextStaysText
	NoNeedlessWrite
	NoSecrets
	PastUnchanged
	NamespaceKeeps
	GuardNeverDropped
	TrueOrUnsure
)

// The further promises.
const (
	// Routing is that requests go where the objects say.
	Routing Rule = -1
	// OneWriter is that only the holder of the Lease writes.
	OneWriter Rule = -2
)

func (r Rule) String() string {
	switch r {
	case Routing:
		return "routing"
	case OneWriter:
		return "one writer"
	}
	return fmt.Sprintf("guarantee %d", int(r))
}

// Violation is a rule that was broken.
type Violation struct {
	Rule Rule
	Text string
}

func (v *Violation) Error() string { return v.Rule.String() + ": " + v.Text }

func broken(rule Rule, format string, args ...any) *Violation {
	return &Violation{rule, fmt.Sprintf(format, args...)}
}

// Checker follows one Edge-LB and the clusters that share it. Its methods, and
// those of what it hands out, are safe for concurrent use.
type Checker struct {
	mu    sync.Mutex
	first *Violation
	// pools has the documents that Edge-LB holds now, and versions every one that
	// it has held.
	pools    map[string]*pool
	versions map[string][]held
	parsed   map[string]*pool
	// revisions has the versions that any log has recorded, by their revisions.
	revisions map[string]*pool
	// certificates is the DC/OS secret store.
	certificates map[string]string
	secrets      []string
	lastWrite    time.Time
}

// New returns a Checker that looks out for secrets in all that a daemon shows.
func New(secrets ...string) *Checker {
	return &Checker{
		pools: map[string]*pool{}, versions: map[string][]held{}, parsed: map[string]*pool{}, revisions: map[string]*pool{},
		certificates: map[string]string{}, secrets: secrets,
	}
}

// Violation returns the first rule that was broken, or nil.
func (c *Checker) Violation() *Violation {
	defer c.lock()()
	return c.first
}

// LastWrite returns when a daemon last sent a write.
func (c *Checker) LastWrite() time.Time {
	defer c.lock()()
	return c.lastWrite
}

func (c *Checker) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}

func (c *Checker) note(found ...*Violation) {
	for _, v := range found {
		if c.first == nil {
			c.first = v
		}
	}
}

// PoolIs says what Edge-LB holds under a name from now on, which is nothing for
// an empty document.
func (c *Checker) PoolIs(name string, document []byte) {
	defer c.lock()()
	c.setPool(name, c.parse(string(document)), nil)
}

// held is a document, or nil for none, that Edge-LB held from some moment on.
type held struct {
	*pool
	since time.Time
	// write is nil for a change by hand.
	write *Write
}

func (c *Checker) setPool(name string, p *pool, by *Write) {
	c.pools[name] = p
	c.versions[name] = append(c.versions[name], held{p, time.Now(), by})
	if p == nil {
		delete(c.pools, name)
	}
}

// CertificateIs says what the secret store holds at a path from now on.
func (c *Checker) CertificateIs(path string, value []byte) {
	defer c.lock()()
	c.certificates[path] = string(value)
}

// Cluster is one Kubernetes cluster, as it really is.
type Cluster struct {
	*Checker
	// prefix starts the names of its entries.
	prefix   string
	history  map[Ref][]version
	events   map[event]bool
	uploads  map[string]bool
	restored time.Time
	// sharedHost is one that the tenant policy gives to every namespace, or "".
	sharedHost string
	// leader holds the Lease, if elected says that there is one.
	leader  string
	elected bool
}

// version is an object, or nil for its absence, from some moment on.
type version struct {
	*Object
	since    time.Time
	resource int
}

type event struct{ uid, reason string }

// Cluster adds a cluster with that framework name.
func (c *Checker) Cluster(name string) *Cluster {
	return &Cluster{
		Checker: c, prefix: strings.ReplaceAll(name, "/", ".") + ":",
		history: map[Ref][]version{}, events: map[event]bool{}, uploads: map[string]bool{},
	}
}

// ObjectIs says what an object is from a resource version on. Nil is gone.
func (c *Cluster) ObjectIs(ref Ref, resourceVersion int, object *Object) {
	defer c.lock()()
	c.history[ref] = append(c.history[ref], version{object, time.Now(), resourceVersion})
}

// Restored says that etcd has gone back to an older state.
func (c *Cluster) Restored() {
	defer c.lock()()
	c.restored = time.Now()
}

// LeaseIs says who holds the Lease from now on.
func (c *Cluster) LeaseIs(holder string) {
	defer c.lock()()
	c.leader, c.elected = holder, true
}

// Event says that an object has got a Kubernetes Event.
func (c *Cluster) Event(uid, reason, message string) {
	defer c.lock()()
	c.events[event{uid, reason}] = true
	c.note(c.checkShown("an Event", message))
}

func (c *Cluster) object(ref Ref) *Object {
	if versions := c.history[ref]; len(versions) > 0 {
		return versions[len(versions)-1].Object
	}
	return nil
}
