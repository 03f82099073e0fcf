package daemon

import (
	"crypto/tls"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/serve/admission"
	"github.com/edgesync/edgesync/internal/serve/api"
)

// Options say what a daemon connects to and how it behaves. They are valid.
type Options struct {
	Version string
	// Settings are those that are asked for. The log has CompanionServices on
	// only while the rights allow it.
	Settings events.Settings
	DataDir  string
	// Archive, if set, is where the log is shipped to.
	Archive, SigningKeyFile string
	// NotifyURLFile, if set, has the URL at which people are told.
	NotifyURLFile string

	// Manifests, if set, is the source. Otherwise it is the cluster of
	// Kubeconfig or, without that, the one that the process runs in.
	Manifests  string
	Kubeconfig string
	// RecordOnly has no source at all. It goes with DryRun, and with no Settings.
	RecordOnly bool
	// Identity names this process in Events and on the Lease.
	Identity string
	// These name the ConfigMap that holds operators' decisions.
	DecisionsNamespace, DecisionsName string
	// Lease is what replicas elect their leader with. It has no Name if there is no
	// election.
	Lease Lease
	// Fence guards the HTTP clients of EdgeLB and Secrets. An election needs it.
	Fence *replica.Fence
	// Finalizers says whether deletions wait for the pools.
	Finalizers bool

	EdgeLB *edgelbclient.Client
	// Secrets is nil without a DC/OS service account.
	Secrets *edgelbclient.Secrets

	// Listen serves health and metrics. The other two are dklb's listeners. An
	// empty address is off.
	Listen               string
	MetricsListen        string
	DefaultBackendListen string
	// PprofListen, if set, serves Go's profiles.
	PprofListen string
	// ListenIsDefault lets the daemon do without Listen if that is taken.
	ListenIsDefault bool
	// PageHosts are the names under which the page on Listen may be asked for.
	PageHosts []string
	// Commands are served on Listen too.
	Commands  []api.Command
	Admission Admission
	// Checks are those whose breaches are logged.
	Checks []policy.Check

	Resync              time.Duration
	MinWriteInterval    time.Duration
	MinRelaunchInterval time.Duration
	SecretGrace         time.Duration
	ReloadGrace         time.Duration
	Retention           time.Duration
	RemovalLimit        projector.RemovalLimit
	// PoolsSizeLimit is how many bytes ZooKeeper allows all pools, or 0.
	PoolsSizeLimit int64
	DryRun         bool
}

// Lease names a Lease, and says how long it lasts unless it is renewed.
type Lease struct {
	Namespace, Name string
	Duration        time.Duration
}

// Admission says what to do about the admission webhook. The zero value is off.
type Admission struct {
	// Listen is empty if it is not served.
	Listen string
	// ListenIsDefault says that nobody chose the address, so that another
	// process having it is no error.
	ListenIsDefault bool
	TLS             *tls.Config
	// Registration is nil if it is not to be registered.
	Registration *admission.Registration
}
