// Package model describes what edgesync wants: pools, the owners in them, the
// names that mark ownership, and what each object's status should say.
package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
)

// Pool is the desired state of one pool. It is never modified once made.
type Pool struct {
	Name     string          `json:"name"`
	Settings events.Settings `json:"settings"`
	// Owners are those that belong in the pool or have something in it, oldest
	// first. Whatever bears our name and has no owner here is an orphan.
	Owners []Owner `json:"owners,omitempty"`
	// Elsewhere are the restricted Ingresses of its owners' namespaces that other
	// pools serve. Their paths must not be open here.
	Elsewhere []Owner `json:"-"`
	// Joining are the owners that are here only because their namespace serves
	// one of their hosts here. They never cause the pool to be created.
	Joining []events.Ref `json:"joining,omitempty"`
	// NodePorts gives the Service that now has each node port which the live
	// pool uses.
	NodePorts map[int]events.Ref `json:"nodePorts,omitempty"`
	// DefaultCertificate follows from the settings. DefaultCertificateFault says why
	// it is unusable, if one is asked for and it is.
	DefaultCertificate      Certificate `json:"-"`
	DefaultCertificateFault string      `json:"-"`
	// DefaultNames and DefaultKeyType are those of a usable DefaultCertificate.
	DefaultNames   []string       `json:"-"`
	DefaultKeyType events.KeyType `json:"-"`
	// Compared holds, by path, the last comparison of each of dklb's secrets.
	Compared map[string]events.StoredSecret `json:"compared,omitempty"`
	// Pin, if set, takes the place of what the owners ask for.
	Pin *events.Pin `json:"pin,omitempty"`
	// Unpinned are the objects of Pin, and the canaries of any pin, that have been
	// deleted since it was made.
	Unpinned map[events.Ref]bool `json:"-"`
	// PinnedServers has where the pins' Services are now, by the backend's name.
	// Each server names its Service. One that cannot be reached is left out.
	PinnedServers map[string][]Server `json:"pinnedServers,omitempty"`
	// PinInDoubt says that Pin may have been lifted, so all entries stay as they are.
	PinInDoubt bool `json:"pinInDoubt,omitempty"`
	// Lost, unless 0, is the last sequence at which a pool existed that has since
	// vanished under its owners. It returns as it was then, or not at all.
	Lost events.Seq `json:"lost,omitempty"`
	// LostDocument is that version, redacted. The fold has no documents, so whoever
	// plans fills it in from the log first.
	LostDocument string `json:"-"`
	// ServedUnseen are the owners whose addresses suggest that the pool, which is
	// absent, was lost before the log saw it.
	ServedUnseen []events.Ref `json:"servedUnseen,omitempty"`
	// PruneIfEmpty lets the pool be deleted, whoever made it.
	PruneIfEmpty bool `json:"pruneIfEmpty,omitempty"`
}

// Pins returns the pool's pin, if it has one, and those of its owners.
func (p *Pool) Pins() (pins []*events.Pin) {
	if p.Pin != nil {
		pins = append(pins, p.Pin)
	}
	for i := range p.Owners {
		if pin := p.Owners[i].Pin; pin != nil {
			pins = append(pins, pin)
		}
	}
	return pins
}

// State says what becomes of an owner's entries in one pool.
type State string

const (
	// Active is an owner whose spec replaces everything under its name.
	Active State = "active"
	// Kept is an owner that is invalid, paused, tainted, retained, or waiting in
	// a held removal. Its entries stay as they are, and the rest of its fields are
	// only hints.
	Kept State = "kept"
	// Gone is an owner that the log saw leave.
	Gone State = "gone"
)

// Owner is an Ingress or a Service, and what it asks of a pool.
type Owner struct {
	events.Ref
	State   State     `json:"state"`
	Created time.Time `json:"created,omitzero"`
	// Tainted says that it is Kept because Edge-LB or HAProxy refused its spec.
	Tainted bool `json:"-"`
	// Paused says that it is Kept because it asks to be.
	Paused bool `json:"-"`
	// Pin, if set, is its own, and takes the place of its spec and of the pool's pin.
	Pin *events.Pin `json:"-"`
	// UIDs are those that it has had, the present one last.
	UIDs []string `json:"uids,omitempty"`
	// UsedPorts are the ports of this pool that an Ingress asks for or ever did.
	UsedPorts []int  `json:"usedPorts,omitempty"`
	Import    Import `json:"import,omitzero"`
	// Retain says that it asks for its entries to outlive it. It is not encoded, so
	// that the versions in older logs' taints stay valid.
	Retain bool `json:"-"`
	// Leaving says that it is moving to another pool. It keeps the ports that it has
	// here, and what it has set in the pool.
	Leaving bool `json:"leaving,omitempty"`

	Spec PoolSpec `json:"spec,omitzero"`
	// NoCreate is the strategy that forbids creating the pool, if one does.
	NoCreate Creation `json:"noCreate,omitempty"`
	Barred   Barred   `json:"barred,omitzero"`

	Listeners []Listener `json:"listeners,omitempty"`
	Backends  []Backend  `json:"backends,omitempty"`
	// Traffic is nil for most owners, which ask for no feature. Read it by Features.
	Traffic *feature.Settings `json:"traffic,omitempty"`
	// Restricted says that it asks for source ranges. If they are invalid,
	// Sources is empty and the owner is Kept.
	Restricted bool    `json:"restricted,omitempty"`
	Sources    Sources `json:"sources,omitempty"`
	// Guards are other controllers' annotations that restrict access and cannot be
	// honoured. With any, the owner is Kept.
	Guards []string `json:"guards,omitempty"`

	// HTTPSIfLive is the HTTPS port that an Ingress states without spec.tls, or 0.
	HTTPSIfLive int `json:"-"`
	// Routes are in the order of the manifest.
	Routes []Route `json:"routes,omitempty"`
	// Hosts are those that the rules name; "" stands for a rule with none.
	Hosts []string `json:"hosts,omitempty"`
	// Default is the backend that an Ingress declares for unmatched requests.
	Default string `json:"default,omitempty"`
	// Redirect sends the owner's plain HTTP requests to HTTPS.
	Redirect     bool          `json:"redirect,omitempty"`
	Certificates []Certificate `json:"certificates,omitempty"`
	// ShareHosts are globs for the other namespaces that may use its hosts.
	ShareHosts []string `json:"shareHosts,omitempty"`

	// These follow from the digests and the settings, and so are not stored.
	// The maps have each certificate's host names and key type, by its Secret's name.
	CertificateNames map[string][]string       `json:"-"`
	KeyTypes         map[string]events.KeyType `json:"-"`
	Listed           Listed                    `json:"-"`
}

// Barred is what the tenant policy forbids an owner, in the cases that depend
// on the live pool. Each text is the message to report.
type Barred struct {
	// Create counts if the pool does not exist.
	Create string `json:"create,omitempty"`
	// These count if the stated value is not the pool's.
	CPUs   string `json:"cpus,omitempty"`
	Memory string `json:"memory,omitempty"`
	Size   string `json:"size,omitempty"`
	// CatchAll confines its default backend to the hosts that it names.
	CatchAll bool `json:"catchAll,omitempty"`
}

// Import names unmanaged entries that an owner takes over.
type Import struct {
	Frontends []string `json:"frontends,omitempty"`
	Backends  []string `json:"backends,omitempty"`
}

var noFeatures feature.Settings

// Features returns the features that an owner asks for, which must not be modified.
func (o *Owner) Features() *feature.Settings { return cmp.Or(o.Traffic, &noFeatures) }

// FollowsSpec reports whether an owner is active, and has no pin of its own.
func (o *Owner) FollowsSpec() bool { return o.State == Active && o.Pin == nil }

// CompareAge orders owners oldest first, then by name.
func CompareAge(a, b *Owner) int {
	if c := a.Created.Compare(b.Created); c != 0 {
		return c
	}
	return a.Compare(b.Ref)
}

// Protocol is what a listener speaks, spelt as Edge-LB does.
type Protocol string

// The protocols.
const (
	TCP   Protocol = "TCP"
	HTTP  Protocol = "HTTP"
	HTTPS Protocol = "HTTPS"
)

// Listener is an owner's claim on a port of the pool.
type Listener struct {
	// Name is for a frontend that is made for it. A TCP listener sends to the
	// backend of the same name.
	Name     string   `json:"name"`
	Protocol Protocol `json:"protocol"`
	// Port is 0 for any free port.
	Port int `json:"port"`
}

// Backend is a node port on every node of the cluster.
type Backend struct {
	Name string `json:"name"`
	// NodePort is 0 if there is nothing to send to, so that HAProxy answers 503.
	NodePort int `json:"nodePort,omitempty"`
	// Substitute says that NodePort is the default backend's.
	Substitute bool       `json:"substitute,omitempty"`
	TLS        BackendTLS `json:"tls,omitempty"`
	// HealthPort is as in a Server.
	HealthPort int             `json:"healthPort,omitempty"`
	Balance    feature.Balance `json:"balance,omitempty"`
	// Split, if it is not empty, is what the backend sends to.
	Split []Server `json:"split,omitempty"`
	// Canary is set on the Weighted variant.
	Canary *Canary `json:"canary,omitempty"`
}

// Route is one path of one host.
type Route struct {
	Host string          `json:"host,omitempty"`
	Path string          `json:"path,omitempty"`
	Type events.PathType `json:"type"`
	// Pattern is the path as a regular expression that is safe in haproxy.cfg.
	Pattern string `json:"pattern"`
	// Groups is Pattern with the path's groups, if the owner rewrites paths.
	Groups  string `json:"groups,omitempty"`
	Backend string `json:"backend"`
	// Widened marks dklb's path "/" where it is read as a prefix. It takes the
	// whole host only while no other route asks for that outright.
	Widened bool `json:"widened,omitempty"`
	// Retyped is the path as it is written, if the owner's style gives it another type.
	Retyped *events.Path `json:"-"`
	// Backtracks says why the pattern can stall HAProxy, if it can. It follows
	// from the pattern, so it is not stored.
	Backtracks string `json:"-"`
}

// Refusal is the fault of a new route that Backtracks.
func (r Route) Refusal() string {
	return fmt.Sprintf("path %q is refused: %s", Clip(r.Path), r.Backtracks)
}

// Certificate is a Secret that an Ingress wants served.
type Certificate struct {
	Secret events.Ref `json:"secret"`
	// Digest is empty if the Secret is missing or unusable.
	Digest   string    `json:"digest,omitempty"`
	NotAfter time.Time `json:"notAfter,omitzero"`
	// Default says that it is the operator's default certificate, and no Ingress's.
	Default bool `json:"-"`
}

// Certificates returns the usable certificates of the owners that count, and the
// default one.
func (p *Pool) Certificates(counts func(*Owner) bool) []Certificate {
	all := []Certificate{p.DefaultCertificate}
	for i := range p.Owners {
		if counts(&p.Owners[i]) {
			all = append(all, p.Owners[i].Certificates...)
		}
	}
	return slices.DeleteFunc(all, func(c Certificate) bool { return c.Digest == "" })
}
