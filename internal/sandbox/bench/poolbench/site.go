package poolbench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/store"
)

const (
	writeLatency = 50 * time.Millisecond
	// These are edgesync's defaults.
	minWriteInterval = 500 * time.Millisecond
	resyncPeriod     = 2 * time.Minute
	// waitLimit ends the wait for something that should have come long ago.
	waitLimit = 3 * time.Minute
)

// A site is an empty Edge-LB and data folder, and once started a daemon.
type site struct {
	*world.World
	daemon *world.Daemon
	flags  []string
	stored chan struct{}
}

// newSite does not hand the World the cluster: following 10,000 node ports would
// cost more than what is measured.
func newSite(o bench.Options, k *api, proxies, secretStore bool) (*site, error) {
	options := world.Options{Binary: o.Binary, DCOS: secretStore, EdgeLB: standin.Options{WriteLatency: writeLatency, StorageLimit: -1}}
	var err error
	if proxies {
		if options.EdgeLB.HAProxy, err = tools.Find(tools.HAProxy); err != nil {
			return nil, err
		}
	}
	s := &site{flags: o.Flags, stored: make(chan struct{}, 1)}
	if k != nil {
		s.flags = slices.Concat([]string{"--kubeconfig", k.Kubeconfig()}, o.Flags)
	}
	if s.World, err = world.Start(options); err != nil {
		return nil, err
	}
	s.EdgeLB.OnStored(func(standin.Write) {
		select {
		case s.stored <- struct{}{}:
		default:
		}
	})
	return s, nil
}

func (s *site) start() (err error) {
	s.daemon, err = s.StartDaemon(s.flags...)
	return err
}

// await returns once Edge-LB has stored a rule for each app, with this pattern
// for its path.
func (s *site) await(ctx context.Context, apps []app, pathReg string) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	lacking := map[string][]app{}
	for _, a := range apps {
		lacking[a.pool] = append(lacking[a.pool], a)
	}
	var exited <-chan struct{}
	if s.daemon != nil {
		exited = s.daemon.Exited()
	}
	for seen := 0; ; {
		// Only the last version of each pool is looked at.
		writes := s.EdgeLB.Writes()
		latest := map[string][]byte{}
		for _, w := range writes[seen:] {
			if !w.Applied {
				return fmt.Errorf("%s of pool %q failed: %s", w.Method, w.Pool, w.Message)
			}
			latest[w.Pool] = w.Stored
		}
		for pool, document := range latest {
			if len(lacking[pool]) == 0 || routesAll(document, lacking[pool], pathReg) {
				delete(lacking, pool)
			}
		}
		seen = len(writes)
		if len(lacking) == 0 {
			return nil
		}
		select {
		case <-s.stored:
		case <-exited:
			return errors.New("edgesync has ended:\n" + s.daemon.Logs())
		case <-ctx.Done():
			return fmt.Errorf("%d pools lack routes: %w", len(lacking), ctx.Err())
		}
	}
}

// routesAll relies on the stand-in's order of keys, which is alphabetical. Apps
// are mostly in the order of their rules, so each search starts at the last find.
func routesAll(document []byte, apps []app, pathReg string) bool {
	if bytes.Count(document, []byte("CONTAINER_IP")) < len(apps) {
		return false // some have no node port yet
	}
	rest := document
	for _, a := range apps {
		rule := fmt.Appendf(nil, `%s:80","hostReg":"^(?i)%s[.]?(:[0-9]+)?$","pathReg":%q}`, a.name(), strings.ReplaceAll(a.host(), ".", "[.]"), pathReg)
		var found bool
		_, rest, found = bytes.Cut(rest, rule)
		if !found {
			_, rest, found = bytes.Cut(document, rule)
			if !found {
				return false
			}
		}
	}
	return true
}

// writesSince returns how many writes have arrived, and when an Edge-LB that
// needs writeLatency for each, and no time besides, is done with them. So the
// stand-in's own work on a document is in nobody's time.
func (s *site) writesSince(began time.Time) (n int, done time.Time) {
	for _, r := range s.EdgeLB.Requests() {
		if r.Method != http.MethodGet && !r.Time.Before(began) {
			n++
			if r.Time.After(done) {
				done = r.Time
			}
			done = done.Add(writeLatency)
		}
	}
	return n, done
}

// timed is one piece of work, up to the end of its last write.
type timed struct {
	took   time.Duration
	writes int
	done   time.Time
}

// clock times work that gives these apps a rule with this pattern.
func (s *site) clock(ctx context.Context, apps []app, pathReg string, work func() error) (t timed, err error) {
	began := time.Now()
	if err := work(); err != nil {
		return t, err
	}
	if err := s.await(ctx, apps, pathReg); err != nil {
		return t, err
	}
	t.writes, t.done = s.writesSince(began)
	t.took = t.done.Sub(began)
	return t, nil
}

// usage is what the daemon has used since its start.
type usage struct {
	cpu time.Duration
	// peak is its largest resident size, in bytes.
	peak int64
	// files is how much of its binary and its store is resident now.
	files int64
}

// unmapped is the peak, less what the kernel can drop and read again.
func (u usage) unmapped() int64 { return u.peak - u.files }

func (s *site) usage() (u usage, err error) {
	stat, errStat := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.daemon.PID()))
	status, errStatus := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.daemon.PID()))
	// After the name, the 12th and 13th fields are times in hundredths of a second.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, files, _ := bytes.Cut(status, []byte("RssFile:"))
	var user, system int64
	if err = errors.Join(errStat, errStatus); err == nil {
		text := fmt.Sprintf("%s %s %s %s", fields[11], fields[12], bytes.Split(peak, []byte("kB"))[0], files)
		_, err = fmt.Sscan(text, &user, &system, &u.peak, &u.files)
	}
	if err != nil {
		return u, fmt.Errorf("read the daemon's use of CPU and memory: %w", err)
	}
	return usage{time.Duration(user+system) * 10 * time.Millisecond, u.peak << 10, u.files << 10}, nil
}

// awaitIdle waits until the daemon has all but stopped working.
func (s *site) awaitIdle(ctx context.Context) (usage, error) {
	for last := (usage{cpu: -time.Hour}); ; {
		u, err := s.usage()
		if err != nil || u.cpu-last.cpu <= 10*time.Millisecond {
			return u, err
		}
		last = u
		err = sleep(ctx, time.Second)
		if err != nil {
			return u, err
		}
	}
}

// records returns the daemon's whole log.
func (s *site) records() (all []store.Record, err error) {
	log, err := store.OpenReader(s.DataDir())
	if err != nil {
		return nil, err
	}
	head, err := log.Head()
	if err != nil {
		return nil, err
	}
	for record, err := range log.Records(1, head.Seq) {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
}

// listingsSince counts the requests for all V2 pools, and for all V1 pools.
func (s *site) listingsSince(began time.Time) (n int) {
	for _, r := range s.EdgeLB.Requests() {
		isListing := r.Path == "/v2/pools" || r.Path == "/config"
		if r.Method == http.MethodGet && isListing && r.Time.After(began) {
			n++
		}
	}
	return n
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
