package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// footprint is what a daemon at rest holds on to.
type footprint struct {
	goroutines, files, series int
	// These are in KiB. The heap is what a collection leaves. resident counts the
	// pages of the program and of the store too, and anonymous does not.
	heap, anonymous, resident, store int
}

func (r *replica) footprint(ctx context.Context, profile string) (f footprint, err error) {
	address := regexp.MustCompile(`"name":"pprof".*"address":"([^"]+)"|"address":"([^"]+)".*"name":"pprof"`).FindStringSubmatch(r.daemon.Logs())
	if address == nil {
		return f, errors.New("the profiles have no listener")
	}
	// The second collection empties the pools of buffers.
	for range 2 {
		if err := download(ctx, "http://"+address[1]+address[2]+"/debug/pprof/heap?gc=1", profile); err != nil {
			return f, err
		}
	}
	_, metrics, err := r.daemon.Get(ctx, "/metrics")
	if err != nil {
		return f, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.daemon.PID()))
	number := func(text, name string) int {
		_, rest, _ := strings.Cut(text, "\n"+name)
		var value float64
		if _, bad := fmt.Sscan(rest, &value); bad != nil {
			err = errors.Join(err, fmt.Errorf("read %s: %w", name, bad))
		}
		return int(value)
	}
	f = footprint{
		goroutines: number(metrics, "go_goroutines "), files: number(metrics, "process_open_fds "),
		series:    strings.Count(metrics, `"churn-`) + strings.Count(metrics, "/churn-"),
		heap:      number(metrics, "go_memstats_heap_alloc_bytes ") >> 10,
		anonymous: number(string(status), "RssAnon:"),
		resident:  number(metrics, "process_resident_memory_bytes ") >> 10, store: number(metrics, "edgesync_store_size_bytes ") >> 10,
	}
	return f, err
}

func download(ctx context.Context, url, path string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o600)
}

// turnover makes objects, pools and certificates under names that never recur.
type turnover struct {
	*env
	rounds, owners, pools int
	alive                 [][]object
}

// round makes a few objects, and deletes those that were made ten rounds ago.
func (c *turnover) round() {
	c.t.Helper()
	name := "churn-" + strconv.Itoa(c.rounds)
	web := service{name: name}
	invalid := site(name+"-invalid", "edge", web)
	invalid.config = "sise: 2"
	made := []object{web, site(name, "edge", web), invalid}
	c.owners += 2
	if c.rounds%5 == 0 {
		secret := newSecret(c.t, name, name+"-tls.test")
		made = append(made, secret, secured(site(name+"-tls", name, web), secret), service{name: name + "-tcp", port: 5432, pool: name})
		c.owners, c.pools = c.owners+2, c.pools+1
	}
	c.apply(made...)
	c.rounds++
	c.alive = append(c.alive, made)
	if len(c.alive) > 10 {
		c.remove(c.alive[0]...)
		c.alive = c.alive[1:]
	}
}

// drain sees the newest pool serve, and then takes away all that rounds made.
func (c *turnover) drain() {
	c.t.Helper()
	newest := service{name: "churn-" + strconv.Itoa((c.rounds-1)/5*5)}
	c.waitAnswer(newest.name, "https://"+newest.name+"-tls.test/", newest.label())
	for _, made := range c.alive {
		c.remove(made...)
	}
	c.alive = nil
	c.waitPools("edge")
	c.eventually("the objects and their certificates to go", func(context.Context) error {
		if paths := c.DCOS.SecretPaths(); len(paths) > 0 || strings.Contains(c.pool("edge"), "churn-") {
			return fmt.Errorf("the secret store has %q, and the pool is %s", paths, c.pool("edge"))
		}
		return nil
	})
}

// EDGESYNC_TEST_CHURN is how long the churn lasts, in five periods. With
// -artifacts, a heap profile from the end of each is kept.
func TestChurnLeavesMemoryGoroutinesAndFilesFlat(t *testing.T) {
	t.Parallel()
	// A deleted owner's tombstone is the one thing that stays, up to a bound. The spare
	// heap covers the objects that the fold keeps for its next 4,096 events, and the
	// reporter's timers.
	const tombstoneKiB, spareKiB, spareGoroutines, spareFiles = 2, 2048, 6, 4
	periods, length, pace, interval := 2, time.Duration(0), time.Millisecond, "200ms"
	if given := os.Getenv("EDGESYNC_TEST_CHURN"); given != "" {
		periods, length, pace, interval = 5, orFatal(time.ParseDuration(given))(t)/5, time.Second, "2s"
	}
	// A long run leaves more Events than are worth deleting from a shared server.
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, ownCluster: length > 0, dcos: true})
	m, web := e.newTeam("leader", "standby"), service{name: "web"}
	e.apply(web, site("store", "edge", web))
	for _, r := range m.replicas {
		r.start("--pprof-listen=127.0.0.1:0", "--lease-duration=1m", "--secret-grace=1s", "--min-write-interval="+interval,
			fmt.Sprint("--resync-period=", max(length/16, 2*time.Second)))
		m.waitLeader(m.replicas[0])
	}
	e.daemon = m.replicas[0].daemon

	c, profiles, tick := &turnover{env: e}, t.ArtifactDir(), time.NewTicker(pace)
	defer tick.Stop()
	first, firstOwners := map[*replica]footprint{}, 0
	for period := range periods {
		for end, least := time.Now().Add(length), c.rounds+15; time.Now().Before(end) || c.rounds < least; <-tick.C {
			c.round()
			if c.rounds%15 == 0 {
				for _, r := range m.replicas {
					r.output("status")
					r.must(func(ctx context.Context) error { _, _, err := r.daemon.Get(ctx, "/"); return err })
				}
			}
		}
		c.drain()
		if period == 0 {
			firstOwners = c.owners
		}
		for _, r := range m.replicas {
			var now footprint
			r.eventually(r.name+" to let go of what is gone", func(ctx context.Context) (err error) {
				if now, err = r.footprint(ctx, filepath.Join(profiles, fmt.Sprintf("%s-%d.pprof", r.name, period))); err != nil {
					return err
				}
				if period == 0 {
					first[r] = now
				}
				if was := first[r]; now.series > 0 || now.goroutines > was.goroutines+spareGoroutines || now.files > was.files+spareFiles ||
					now.heap > was.heap+spareKiB+tombstoneKiB*(c.owners-firstOwners) {
					return fmt.Errorf("it has %+v, and had %+v after the first period", now, was)
				}
				return nil
			})
			t.Logf("after %d owners and %d pools, the %s has %+v", c.owners, c.pools, r.name, now)
		}
	}
	e.checkAnswer("edge", "http://store.test/", web.label())
	for _, r := range m.replicas {
		r.verifiedHead()
	}
}
