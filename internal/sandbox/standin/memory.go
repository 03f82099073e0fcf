package standin

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync"
)

// InMemory returns a Server that opens no socket and starts no process, and so
// can run under a fake clock. Each pool has one instance, which only holds a
// config. loads stands for HAProxy's verdict on that. Of the options, those for
// instances have no effect but Secrets.
func InMemory(opts Options, loads func(config string) error) *Server {
	s := newServer(opts)
	s.paper = &paperInstances{loads: loads, byPool: map[*pool]*paperInstance{}}
	return s
}

// API returns the handler of the API. It panics with [http.ErrAbortHandler] to
// drop a connection.
func (s *Server) API() http.Handler { return http.HandlerFunc(s.serve) }

// Stats returns the handler of the stats ports of a Server in memory. A
// request's Host selects the instance.
func (s *Server) Stats() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		at, _ := netip.ParseAddrPort(r.Host) // no instance has the zero address
		config := s.paper.configAt(at.Addr())
		if config == "" {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, config)
	})
}

type paperInstances struct {
	loads func(config string) error

	mu     sync.Mutex
	byPool map[*pool]*paperInstance
}

type paperInstance struct {
	addr     netip.Addr
	up       bool
	launched int
	// config is what it runs, which is nothing if it has refused all since its launch.
	config string
}

func (all *paperInstances) configAt(addr netip.Addr) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, in := range all.byPool {
		if in.addr == addr {
			return in.config
		}
	}
	return ""
}

// run is what a fleet does with a job, at once.
func (all *paperInstances) run(p *pool, j job, secrets SecretSource) outcome {
	all.mu.Lock()
	defer all.mu.Unlock()
	in := all.byPool[p]
	if in == nil {
		n := len(all.byPool) + 1
		in = &paperInstance{addr: netip.AddrFrom4([4]byte{127, 1, byte(n >> 8), byte(n)})}
		all.byPool[p] = in
	}
	o := outcome{doc: j.doc}
	o.rendered, o.err = j.render(clusterSite)
	if o.err != nil {
		return o
	}
	if !in.up || in.launched != j.launch {
		in.up, in.config = false, ""
		if _, err := (&instance{secrets: secrets}).collectFiles(j.doc); err != nil {
			o.err = fmt.Errorf("start the instance: %w", err)
			return o
		}
		in.up, in.launched = true, j.launch
	}
	o.err = all.loads(o.rendered)
	if o.err == nil {
		in.config = o.rendered
	}
	ports := map[string]int{}
	for i, l := range j.doc.listeners() {
		ports[l.name] = cmp.Or(l.bindPort, PortShift+i)
	}
	o.started = true
	o.placements = []placement{{private: in.addr, public: in.addr, ports: ports}}
	return o
}
