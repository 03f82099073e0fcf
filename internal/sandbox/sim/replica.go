package sim

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	election "github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/daemon"
	"github.com/edgesync/edgesync/internal/sandbox/checker"
	"github.com/edgesync/edgesync/store"
)

// The daemons' timing is shorter than the default, so that a run has fewer polls.
const (
	resync       = 15 * time.Second
	restartDelay = time.Second
	storeFile    = "edgesync.db"
)

// replica is a machine with a data folder, on which a daemon is kept running.
type replica struct {
	*cluster
	name, dir string
	// audited is the checker's view of its last store, once supervise has returned.
	audited *checker.Store

	// The world's lock guards these.
	current *process
	// downUntil puts the next start off, which is on an empty store if wipe is set.
	downUntil      time.Time
	wipe, succeeds bool
}

// process is one run of a daemon. A goroutine cannot be killed, so a crash cuts
// it off from everything, and puts the store's file back as it was then.
type process struct {
	*replica
	judge *checker.Daemon
	stop  context.CancelFunc
	// serving is closed once commands can reach it.
	serving chan struct{}
	store   *store.Store
	control admin.Daemon
	// commands is how many of them are at work.
	commands sync.WaitGroup

	life  sync.Mutex
	dead  bool
	image []byte
	// closing says that it takes no more commands.
	closing bool
}

// tell calls f unless the process is dead, and reports whether it is alive.
func (p *process) tell(f func()) bool {
	p.life.Lock()
	defer p.life.Unlock()
	if !p.dead {
		f()
	}
	return !p.dead
}

// kill is kill -9.
func (p *process) kill() {
	p.tell(func() {
		p.dead = true
		// A copy is whole if no commit has come between it and the next.
		for again := []byte{}; p.image == nil || !bytes.Equal(p.image, again); {
			var err error
			p.image = again
			if again, err = os.ReadFile(filepath.Join(p.dir, storeFile)); errors.Is(err, os.ErrNotExist) {
				break
			} else if err != nil {
				p.fail(err)
				break
			}
		}
	})
	p.stop()
}

// supervise runs one process after another until ctx ends.
func (r *replica) supervise(ctx context.Context) {
	var log *checker.Store
	for ctx.Err() == nil {
		r.mu.Lock()
		down := time.Until(r.downUntil)
		wipe := r.wipe
		r.wipe = wipe && down > 0
		r.mu.Unlock()
		if down > 0 {
			_ = wait(ctx, min(down, restartDelay)) // the loop ends with ctx
			continue
		}
		if wipe || log == nil {
			log = r.judge.Store()
			r.fail(os.RemoveAll(r.dir))
		} else {
			r.fail(reopen(r.dir, log))
		}
		r.fail(r.run(ctx, log))
		_ = wait(ctx, restartDelay)
	}
	if log != nil {
		r.fail(r.audit(r.dir, log))
		r.audited = log
	}
}

func (r *replica) run(ctx context.Context, log *checker.Store) error {
	p := &process{replica: r, judge: log.Daemon(r.name), serving: make(chan struct{})}
	ctx, p.stop = context.WithCancel(ctx)
	defer p.stop()
	options, err := p.options()
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.current = p
	if r.succeeds {
		p.judge.Succeeds()
	}
	r.mu.Unlock()

	err = daemon.RunIn(ctx, daemon.Harness{
		Cluster:   &rest.Config{Host: apiServerURL, Transport: p.carrier(p.toAPIServer)},
		Instances: p.carrier(p.toInstance),
		Serve:     p.serve,
		Appended:  p.appended,
	}, options, zerolog.New(p).Level(zerolog.InfoLevel))

	r.mu.Lock()
	r.current = nil
	r.mu.Unlock()
	p.tell(func() { p.dead = true })
	if len(p.image) == 0 {
		return err
	}
	p.checker.Keeps("the store's file", p.image)
	return os.WriteFile(filepath.Join(r.dir, storeFile), p.image, 0o600)
}

func (p *process) options() (daemon.Options, error) {
	o := daemon.Options{
		Version: "simulated", DataDir: p.dir, Identity: p.name,
		Settings: events.Settings{
			Cluster: p.framework, PoolGroup: "dcos-edgelb/pools", PoolSize: 1, SecretStore: true, CompanionServices: p.scenario.Companions,
			Forwarding: &events.Forwarding{TrustedProxies: []string{"10.0.0.0/8"}},
			Rules:      events.CurrentRules,
			MoveDrain:  2 * time.Second,
		},
		DecisionsNamespace: "kube-system", DecisionsName: "edgesync", Finalizers: p.scenario.Finalizers,
		MinRelaunchInterval: time.Second,
		Resync:              resync, MinWriteInterval: 500 * time.Millisecond, SecretGrace: 3 * time.Second,
		ReloadGrace: time.Second, RemovalLimit: projector.RemovalLimit{Percent: 50, Count: 2},
	}
	if p.scenario.Policy {
		o.Settings.Policy = tenantPolicy()
	}
	o.Fence = new(election.Fence)
	if len(p.replicas) > 1 {
		o.Lease = daemon.Lease{Namespace: leaseRef.Namespace, Name: leaseRef.Name, Duration: election.DefaultDuration}
	}
	config := func(url string, carry func(exchange) (*http.Response, error)) edgelbclient.Config {
		client := o.Fence.Guard(&http.Client{Transport: p.carrier(carry)})
		return edgelbclient.Config{BaseURL: url, HTTPClient: client, Auth: edgelbclient.BearerToken(token), Timeout: 11 * time.Second}
	}
	var errEdgeLB, errSecrets error
	o.EdgeLB, errEdgeLB = edgelbclient.New(config(edgeLBURL, p.toEdgeLB))
	o.Secrets, errSecrets = edgelbclient.NewSecrets(config(dcosURL, p.toDCOS))
	return o, errors.Join(errEdgeLB, errSecrets)
}

// Write takes a line of the daemon's own log.
func (p *process) Write(line []byte) (int, error) {
	p.tell(func() { p.judge.Shows("a line that "+p.name+" logs", string(bytes.TrimSuffix(line, []byte("\n")))) })
	return len(line), nil
}

func (p *process) appended(batch []events.Event) {
	alive := p.tell(func() {
		for i := range batch {
			text, err := events.Encode(&batch[i])
			p.fail(err)
			p.judge.Logged(text)
			if batch[i].Type != events.PoolAddressed {
				p.tracef("%s logs %s", p.name, new(record(batch[i])))
			}
			p.count(logged(batch[i].Type))
			if !batch[i].LastAlive.IsZero() {
				p.count(heartbeatLogged)
			}
			if batch[i].Type == events.LeadTaken {
				p.tookOver()
			}
		}
	})
	for i := 0; alive && i < len(batch); i++ {
		p.reached(string(batch[i].Type))
	}
}

const (
	failover        = "failover to another replica"
	heartbeatLogged = "a start logs when the last run ended"
)

func (p *process) tookOver() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.led != nil && p.led != p.replica {
		p.result.Counts[failover]++
	}
	p.led = p.replica
}

func logged(t events.Type) string { return "logged " + string(t) }

func (p *process) serve(ctx context.Context, s *store.Store, d admin.Daemon) error {
	p.store, p.control = s, d
	close(p.serving)
	<-ctx.Done()
	p.life.Lock()
	p.closing = true
	p.life.Unlock()
	p.commands.Wait()
	return nil
}

// command runs f, which may use the store, if the process, which may be nil,
// takes commands.
func (p *process) command(f func() error) error {
	if p == nil {
		return admin.ErrNoDaemon
	}
	taken := false
	select {
	case <-p.serving:
		p.tell(func() {
			taken = !p.closing
			if taken {
				p.commands.Add(1)
			}
		})
	default:
	}
	if !taken {
		return admin.ErrNoDaemon
	}
	defer p.commands.Done()
	return f()
}
