package standin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
)

// These are relative to an instance's folder.
const (
	configFile   = "haproxy.cfg"
	stateFile    = "server-state"
	secretsDir   = "secrets"
	envFileDir   = "envfile"
	autoCertFile = "autocert.pem"
)

// An instance is one load balancer of a pool: an agent's two addresses, the
// files that it was launched with, and its HAProxy. Only the pool's scheduler
// uses it.
type instance struct {
	binary  string // empty if no proxy is run
	parent  string
	hosts   map[string]string
	secrets SecretSource
	agents  Agents

	private, public *nodes.Lease
	table           *portTable
	getconfig       *configServer // nil if no proxy is run
	quirk           Quirk
	// downSince is when its turn in a relaunch came, and behindSince when it
	// first put a reload off.
	downSince, behindSince time.Time
	// onVolume is the last config that it loaded, which outlasts a relaunch.
	onVolume job

	up       bool
	launched int // the job's launch number, while up
	dir      string
	loaded   job            // what it runs
	config   string         // that, as rendered for this machine
	ports    map[string]int // the ports that it listens on
	worker   *worker
	draining []*worker
}

// A placement is where an instance can be reached.
type placement struct {
	private, public netip.Addr
	ports           map[string]int // by listener
	worker          *worker        // nil if none is running
}

func makeWorkDir(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "edgelb-standin-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", fmt.Errorf("make the stand-in's folder: %w", err)
	}
	return dir, nil
}

// launch starts the instance afresh, unless it is up and the job asks only for
// a reload. Secrets are read here and nowhere else.
func (in *instance) launch(j job) error {
	if in.up && in.launched == j.launch && !in.crashed() {
		return nil
	}
	in.kill()
	err := in.agents.offer(j.doc)
	if err == nil {
		err = in.reserveAddresses()
	}
	if err == nil {
		err = in.deliverFiles(j.doc)
	}
	if err != nil {
		in.stop()
		return err
	}
	in.up, in.launched = true, j.launch
	return nil
}

func (in *instance) reserveAddresses() error {
	if in.table != nil {
		return nil
	}
	private, err := nodes.NewLease()
	if err != nil {
		return err
	}
	public, err := nodes.NewLease()
	if err != nil {
		private.Release()
		return err
	}
	if in.binary != "" {
		if in.getconfig, err = startConfigServer(private.IP()); err != nil {
			private.Release()
			public.Release()
			return err
		}
	}
	in.private = private
	in.public = public
	in.table = newPortTable(private.IP(), public.IP())
	return nil
}

func (in *instance) deliverFiles(doc *document) error {
	if in.binary == "" && in.secrets == nil {
		return nil
	}
	files, err := in.collectFiles(doc)
	if err != nil || in.binary == "" {
		return err
	}
	if in.dir, err = os.MkdirTemp(in.parent, "instance-"); err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(in.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (in *instance) collectFiles(doc *document) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, s := range doc.Secrets {
		if in.secrets == nil {
			return nil, fmt.Errorf("read secret %q: there is no secret store", s.Secret)
		}
		value, err := in.secrets(s.Secret, doc.serviceID())
		if err != nil {
			return nil, fmt.Errorf("read secret %q: %w", s.Secret, err)
		}
		files[filepath.Join(secretsDir, s.File)] = value
	}
	for name, value := range doc.EnvironmentVariables {
		if strings.HasPrefix(name, "ELB_FILE_") && !strings.Contains(name, "/") {
			files[filepath.Join(envFileDir, name)] = []byte(value)
		}
	}
	if doc.AutoCertificate {
		bundle, err := nodes.SelfSigned("autocert.localhost")
		if err != nil {
			return nil, err
		}
		files[autoCertFile] = bundle
	}
	return files, nil
}

// load makes the instance serve a job. On an error it serves what it did before,
// which after a relaunch has to load with the new files.
func (in *instance) load(ctx context.Context, j job) (placement, error) {
	at, err := in.bindAndReload(ctx, j)
	if err != nil && in.ports == nil && in.onVolume.doc != nil {
		if old, oldErr := in.bindAndReload(ctx, in.onVolume); oldErr == nil {
			at = old
		}
	}
	return at, err
}

func (in *instance) bindAndReload(ctx context.Context, j job) (placement, error) {
	ports, err := in.table.assign(j.doc.listeners())
	if err == nil {
		err = in.reload(ctx, j, ports)
	} else {
		ports = in.ports
	}
	in.table.keepOnly(in.ports)
	return in.placement(ports), err
}

func (in *instance) placement(ports map[string]int) placement {
	return placement{private: in.private.IP(), public: in.public.IP(), ports: ports, worker: in.worker}
}

func (in *instance) reload(ctx context.Context, j job, ports map[string]int) error {
	at, sockets := in.site(j.doc, ports)
	config, err := j.render(at)
	if err != nil {
		return err
	}
	if in.ports != nil && config == in.config && maps.Equal(ports, in.ports) {
		in.runs(j)
		return nil
	}
	if in.quirk.Refuse && j.rendered != in.loaded.rendered {
		return errors.New("the instance is set to refuse every new config")
	}
	if err := errors.Join(vetStaysLocal(config), vetAsOldHAProxy(config)); err != nil {
		return err
	}
	if in.binary != "" {
		if err := os.WriteFile(filepath.Join(in.dir, configFile), []byte(config), 0o600); err != nil {
			return err
		}
		if err := in.saveServerState(ctx); err != nil {
			return err
		}
		next, err := startWorker(ctx, in.binary, in.dir, in.private.IP(), sockets)
		if err != nil {
			return err
		}
		if old := in.worker; old != nil {
			old.retire(ctx)
			in.draining = append(slices.DeleteFunc(in.draining, (*worker).gone), old)
		}
		in.worker = next
	}
	in.config, in.ports = config, ports
	in.runs(j)
	return nil
}

func (in *instance) runs(j job) {
	in.loaded = j
	in.onVolume = j
	if in.getconfig != nil {
		in.getconfig.text.Store(&j.rendered)
	}
}

// site adapts a config to this machine, and returns the sockets that it names.
func (in *instance) site(doc *document, ports map[string]int) (site, []*os.File) {
	var sockets []*os.File
	binds := map[string][]string{}
	for _, l := range doc.listeners() {
		for _, socket := range in.table.sockets[ports[l.name]] {
			binds[l.name] = append(binds[l.name], fmt.Sprintf("fd@%d", firstListenerFD+len(sockets)))
			sockets = append(sockets, socket)
		}
	}
	var stats []string
	if in.quirk.Unreachable {
		stats = append(stats, "tcp-request connection reject")
	}
	if in.getconfig != nil {
		stats = append(stats, "server getconfig "+in.getconfig.addr)
	}
	return site{
		stats: stats,
		global: []string{
			// One thread closes all listeners in one step, which retire needs.
			"nbthread 1",
			"maxconn 4000",
			"no strict-limits",
			"server-state-file " + stateFile,
			fmt.Sprintf("stats socket fd@%d level operator", controlFD),
		},
		defaults: []string{
			// Up to 2.0 a stopping HAProxy left idle connections open. Closing
			// them would race with a client's next request.
			"option idle-close-on-response",
			"load-server-state-from-file global",
			"default-server inter 2s downinter 250ms rise 1 fall 3",
		},
		bind:   func(l listener) string { return strings.Join(binds[l.name], ",") },
		target: in.target,
	}, sockets
}

func (in *instance) target(s server) string {
	host := s.host
	if mapped, ok := in.hosts[host]; ok {
		if strings.Contains(mapped, ":") {
			return mapped
		}
		host = mapped
	}
	if !isLoopbackIP(host) {
		// No pool gets port 1, should an endpoint's own text enable the server.
		return fmt.Sprintf("%s:1 disabled", in.private.IP())
	}
	return fmt.Sprintf("%s:%d", host, s.port)
}

func (in *instance) crashed() bool { return in.worker != nil && in.worker.gone() }

// kill ends every HAProxy of the instance with its connections, and forgets its
// files. The ports stay open for a successor.
func (in *instance) kill() {
	if in.worker != nil {
		in.worker.kill()
	}
	for _, w := range in.draining {
		w.kill()
	}
	if in.dir != "" {
		_ = os.RemoveAll(in.dir)
	}
	in.up = false
	in.dir = ""
	in.config = ""
	in.ports = nil
	in.worker = nil
	in.draining = nil
	in.loaded = job{}
	in.behindSince = time.Time{}
}

// stop also closes the ports. The instance keeps its addresses.
func (in *instance) stop() {
	in.kill()
	if in.table != nil {
		in.table.keepOnly(nil)
	}
}

func (in *instance) close() {
	in.stop()
	if in.getconfig != nil {
		in.getconfig.close()
	}
	if in.table != nil {
		in.private.Release()
		in.public.Release()
	}
}
