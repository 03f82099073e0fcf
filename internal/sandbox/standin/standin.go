// Package standin plays Edge-LB on loopback: its V2 API with the defaults,
// validation and traps of release 1.5, and a real HAProxy for each instance.
//
// It shares no code with edgesync's client, so that it checks the client
// instead of agreeing with it. It follows Edge-LB's specifications,
// documentation and early source, and was never compared with a live one.
package standin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Version is the Edge-LB release that the stand-in reports.
const Version = "v1.5.1"

// A SecretSource returns a secret as it is delivered to the service with the
// given ID, such as "/dcos-edgelb/pools/web", or says why it is not.
type SecretSource func(path, serviceID string) ([]byte, error)

// Options configure a Server. The zero value serves the API and runs no proxy.
type Options struct {
	// HAProxy is the path of the binary, 2.6 or later. Without it a pool's
	// ports are still open, but nothing answers on them.
	HAProxy string
	// Dir is where the Server makes its working folder, which Close removes.
	// The default is the system's temporary folder.
	Dir string
	// Tasks are what backends select their servers from. See SetTasks.
	Tasks []Task
	// Hosts sends the address of an ADDRESS endpoint to a loopback "ip" or
	// "ip:port". Any other address off loopback becomes a disabled server.
	Hosts map[string]string
	// Secrets delivers a pool's secrets when its instance starts. Without it,
	// a pool that lists one cannot start its HAProxy.
	Secrets SecretSource
	// KeepUnknownFields plays a later release: fields that 1.5 lacks are stored
	// at every depth, numbers verbatim, instead of being dropped.
	KeepUnknownFields bool
	// StorageLimit is how many bytes all pools may take together, as they share
	// one ZooKeeper node of 1 MiB. Zero means that, and a negative number no limit.
	StorageLimit int
	// FollowCount gives a pool as many instances as its count asks for. Without
	// it a pool has at most one.
	FollowCount bool
	// Agents are what instances are launched on. One that asks for more stays away.
	Agents Agents

	// These have setters of the same names, which describe them.
	MetadataDelay time.Duration
	WriteLatency  time.Duration
	WriteTimeout  time.Duration
	UninstallTime time.Duration
	RenderDelay   time.Duration
	RelaunchTime  time.Duration
}

// A Server is a running stand-in. Its methods are safe for concurrent use, and
// all but Close may be called from hooks.
type Server struct {
	url       string
	dir       string
	http      *http.Server
	routes    *http.ServeMux
	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	wg        sync.WaitGroup
	writeLock chan struct{}
	respacing atomic.Bool
	// paper is nil unless the Server is in memory.
	paper *paperInstances

	mu         sync.Mutex
	opts       Options
	pools      map[string]*pool
	schedulers map[*pool]struct{} // deleted pools too, until they have stopped
	progress   chan struct{}      // closed and replaced when a scheduler finishes a step
	deleted    map[string]time.Time
	relaunches map[string]int
	requests   []Request
	writes     []*Write
	faults     []*fault
	outage     bool
	hooks      hooks

	configErrors []error
}

// Start serves the API on a free port of 127.0.0.1.
func Start(opts Options) (*Server, error) {
	var err error
	if opts.Tasks, err = checkedTasks(opts.Tasks); err != nil {
		return nil, err
	}
	if opts.Hosts, err = checkedHosts(opts.Hosts); err != nil {
		return nil, err
	}
	if opts.HAProxy, err = absoluteBinary(opts.HAProxy); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for the Edge-LB API: %w", err)
	}
	s := newServer(opts)
	if opts.HAProxy != "" {
		if s.dir, err = makeWorkDir(opts.Dir); err != nil {
			_ = listener.Close()
			return nil, err
		}
	}
	s.url = "http://" + listener.Addr().String()
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	s.wg.Go(func() { _ = s.http.Serve(listener) })
	return s, nil
}

func newServer(opts Options) *Server {
	s := &Server{
		opts:       opts,
		writeLock:  make(chan struct{}, 1),
		pools:      map[string]*pool{},
		schedulers: map[*pool]struct{}{},
		progress:   make(chan struct{}),
		deleted:    map[string]time.Time{},
		relaunches: map[string]int{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.routes = s.newRoutes()
	return s
}

// URL returns the base of the API, such as "http://127.0.0.1:41234".
func (s *Server) URL() string { return s.url }

// Close stops the API and every HAProxy, and waits for them and for hooks that
// are running. Inspection still works afterwards. It may be called again.
func (s *Server) Close() {
	// Under the lock, so that nothing joins the wait group after this.
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	if s.http != nil {
		_ = s.http.Close()
	}
	s.wg.Wait()
	if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
}

// SetMetadataDelay sets how long after a pool's creation /metadata still
// answers 504. It also applies to pools that exist.
func (s *Server) SetMetadataDelay(d time.Duration) {
	s.locked(func() { s.opts.MetadataDelay = d })
}

// SetWriteLatency sets how long each write holds the one lock that all writes
// share. POST and PUT store first and then wait; DELETE waits first.
func (s *Server) SetWriteLatency(d time.Duration) {
	s.locked(func() { s.opts.WriteLatency = d })
}

// SetWriteTimeout sets how long a write may take, the wait for the lock
// included, before it is answered with 500. Zero means Edge-LB's 10 seconds.
func (s *Server) SetWriteTimeout(d time.Duration) {
	s.locked(func() { s.opts.WriteTimeout = d })
}

// SetUninstallTime sets how long after its deletion a pool's name cannot be
// created again. Such a POST gets 409; the real status is not known.
func (s *Server) SetUninstallTime(d time.Duration) {
	s.locked(func() { s.opts.UninstallTime = d })
}

// SetRenderDelay sets how long after a change /lbconfig, and so every instance,
// still has the config from before it.
func (s *Server) SetRenderDelay(d time.Duration) {
	s.locked(func() { s.opts.RenderDelay = d; s.allChanged() })
}

// SetRelaunchTime sets how long each instance is down when its turn in a
// relaunch comes. It also applies to a relaunch under way.
func (s *Server) SetRelaunchTime(d time.Duration) {
	s.locked(func() { s.opts.RelaunchTime = d; s.allChanged() })
}

func (s *Server) allChanged() {
	for p := range s.schedulers {
		p.changed()
	}
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *Server) options() Options {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.opts
}
