package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/edgesync/edgesync/events"
)

// shortLease keeps the wait for a dead leader short, and still leaves a loaded
// machine time to renew.
const shortLease = "--lease-duration=6s"

// team is several replicas on one cluster and one Edge-LB.
type team struct {
	*env
	replicas []*replica

	mu     sync.Mutex
	writes []sentWrite
}

// sentWrite is a write as Edge-LB saw it come and go.
type sentWrite struct {
	by       *replica
	from, to time.Time
}

// replica has a store of its own, and its own ways to both servers.
type replica struct {
	*env
	name  string
	flags []string
	// cut keeps its traffic with the API server from moving.
	cut atomic.Bool
	// cutFromEdgeLB has its requests to Edge-LB answered by a proxy that cannot get through.
	cutFromEdgeLB atomic.Bool
}

// newTeam starts no replica. The test ends with a check that no two ever wrote
// at once.
func (e *env) newTeam(names ...string) *team {
	m := &team{env: e}
	for i, name := range names {
		own := *e
		own.dataDir = e.Path(fmt.Sprint("replica-", i))
		r := &replica{env: &own, name: name}
		r.flags = []string{"--pod-name", name, "--data-dir", own.dataDir, "--edgelb-host", m.edgeLBFor(r), "--kubeconfig", r.kubeconfig()}
		m.replicas = append(m.replicas, r)
	}
	e.t.Cleanup(m.checkOneWriter)
	return m
}

func (r *replica) start(flags ...string) {
	r.t.Helper()
	r.run(slices.Concat(r.flags, []string{shortLease}, flags)...)
}

func (m *team) edgeLBFor(r *replica) (host string) {
	proxy := httputil.NewSingleHostReverseProxy(orFatal(url.Parse(m.EdgeLB.URL()))(m.t))
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.cutFromEdgeLB.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		if req.Method != http.MethodGet {
			defer func(from time.Time) {
				m.mu.Lock()
				defer m.mu.Unlock()
				m.writes = append(m.writes, sentWrite{r, from, time.Now()})
			}(time.Now())
		}
		proxy.ServeHTTP(w, req)
	}))
	m.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.Listener.Addr().String()
}

// kubeconfig returns one that leads through a relay, with the default rights.
func (r *replica) kubeconfig() string {
	listener := orFatal(new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0"))(r.t)
	config := orFatal(clientcmd.LoadFromFile(r.identityFor()))(r.t)
	var server string
	for _, c := range config.Clusters {
		server, c.Server = strings.TrimPrefix(c.Server, "https://"), "https://"+listener.Addr().String()
	}
	path := r.dataDir + ".kubeconfig"
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		r.t.Fatal(err)
	}
	ctx := r.t.Context()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(ctx, "tcp", server)
			if err != nil {
				_ = near.Close()
				continue
			}
			go r.relay(ctx, near, far)
			go r.relay(ctx, far, near)
		}
	}()
	return path
}

func (r *replica) relay(ctx context.Context, to, from net.Conn) {
	defer to.Close()
	defer context.AfterFunc(ctx, func() { _ = from.Close() })()
	_, _ = io.Copy(valve{ctx, to, &r.cut}, from)
}

type valve struct {
	ctx context.Context //nolint:containedctx // a Write takes none
	io.Writer
	shut *atomic.Bool
}

func (v valve) Write(p []byte) (int, error) {
	for v.shut.Load() && v.ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return v.Writer.Write(p)
}

// waitRole waits until a replica's /readyz has these words.
func (r *replica) waitRole(words string) {
	r.t.Helper()
	r.eventually(fmt.Sprintf("%s to say %q", r.name, words), func(ctx context.Context) error {
		status, body, err := r.daemon.Get(ctx, "/readyz")
		if err == nil && (status != http.StatusOK || !strings.Contains(body, words)) {
			return fmt.Errorf("it says %d %q", status, body)
		}
		return err
	})
}

// waitLeader returns the one among some replicas that has taken over.
func (m *team) waitLeader(among ...*replica) (leader *replica) {
	m.t.Helper()
	m.eventually("a leader", func(ctx context.Context) error {
		for _, leader = range among {
			if _, body, _ := leader.daemon.Get(ctx, "/readyz"); strings.TrimSpace(body) == "ok" {
				return nil
			}
		}
		return errors.New("there is none")
	})
	return leader
}

func (m *team) others(than *replica) []*replica {
	return slices.DeleteFunc(slices.Clone(m.replicas), func(r *replica) bool { return r == than })
}

// checkOneWriter requires that writes of different replicas never overlapped,
// and that the writer changed only to a replica whose log says that it took the
// lead after the last one's write had come.
func (m *team) checkOneWriter() {
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.SortFunc(m.writes, func(a, b sentWrite) int { return a.from.Compare(b.from) })
	for i := 1; i < len(m.writes); i++ {
		last, next := m.writes[i-1], m.writes[i]
		if last.by == next.by {
			continue
		}
		if next.from.Before(last.to) {
			m.t.Errorf("%s wrote at %s while a write of %s was under way", next.by.name, next.from, last.by.name)
		}
		if !slices.ContainsFunc(next.by.log(), func(e events.Event) bool {
			return e.Type == events.LeadTaken && e.Time.After(last.from) && e.Time.Before(next.from)
		}) {
			m.t.Errorf("%s wrote at %s, with no election since %s wrote at %s", next.by.name, next.from, last.by.name, last.from)
		}
	}
}

// churn keeps changing one site until stop is called.
func (e *env) churn(pool string, to service) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		pace := time.NewTicker(400 * time.Millisecond)
		defer pace.Stop()
		for n := 0; ctx.Err() == nil; n++ {
			busy := site("busy", pool, to)
			busy.routes[0].host = fmt.Sprintf("busy-%d.test", n)
			if err := e.Apply(context.Background(), busy.manifest()); err != nil {
				e.t.Errorf("churn: %v", err)
			}
			<-pace.C
		}
	})
	stop = func() { cancel(); running.Wait() }
	e.t.Cleanup(stop)
	return stop
}
