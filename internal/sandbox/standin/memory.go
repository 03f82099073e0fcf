package standin

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"path/filepath"
	"sync"
)

// InMemory returns a Server that opens no socket and starts no process, and so
// can run under a fake clock. Each pool has one instance, which only holds a
// config. loads stands for HAProxy's verdict on that. Of the options, those for
// instances have no effect but Secrets and Agents.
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
	// config is what it runs, or "".
	config string
	// onVolume is the last job that it loaded, which outlasts a relaunch.
	onVolume job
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
func (all *paperInstances) run(p *pool, j job, opts Options) outcome {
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
		files, err := (&instance{secrets: opts.Secrets}).collectFiles(j.doc)
		if err = cmp.Or(opts.Agents.offer(j.doc), err); err != nil {
			o.err = fmt.Errorf("start the instance: %w", err)
			return o
		}
		in.up, in.launched = true, j.launch
		if old := in.onVolume; old.doc != nil && hasSecretsOf(old.doc, files) {
			in.config = old.rendered
		}
	}
	o.err = all.loads(o.rendered)
	if o.err == nil {
		in.config = o.rendered
		in.onVolume = job{doc: j.doc, rendered: o.rendered}
	}
	ports := map[string]int{}
	for i, l := range j.doc.listeners() {
		ports[l.name] = cmp.Or(l.bindPort, PortShift+i)
	}
	o.started = true
	o.placements = []placement{{private: in.addr, public: in.addr, ports: ports}}
	return o
}

func hasSecretsOf(doc *document, files map[string][]byte) bool {
	for _, s := range doc.Secrets {
		if _, has := files[filepath.Join(secretsDir, s.File)]; !has {
			return false
		}
	}
	return true
}
