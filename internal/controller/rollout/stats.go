package rollout

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// maxStats bounds an instance's stats, which have a row for each server. They
// are never in memory as a whole.
const maxStats = 64 << 20

// errNoStats is the failure of an instance that answers with something else, as
// one may whose pool has a template of its own.
var errNoStats = errors.New("the answer is not HAProxy's stats")

// health is what the stats say of a server, or of a backend's best one.
type health int

const (
	unreported health = iota
	down
	// unproven is a server that gets requests, but whose last check, if it has had
	// one, failed. HAProxy starts each new server so.
	unproven
	up
)

// survey is what a pool's instances say of its backends.
type survey struct {
	backends map[string]health
	// noStats says that an instance answered, but not with stats of these backends.
	noStats bool
	// size is how many bytes were read.
	size int64
}

// survey gives each backend its best state on any instance. It stops once all
// are up, so a healthy pool costs one request.
func (k *asker) survey(ctx context.Context, addrs []netip.AddrPort, watched map[string]bool) survey {
	s := survey{backends: map[string]health{}}
	for _, addr := range addrs {
		k.slots.with(ctx, func() {
			found, size, err := k.askStats(ctx, addr, watched)
			s.size += size
			renamed := err == nil && len(found) == 0
			s.noStats = s.noStats || renamed || errors.Is(err, errNoStats)
			for name, h := range found {
				s.backends[name] = max(s.backends[name], h)
			}
		})
		if s.allUp(watched) {
			break
		}
	}
	return s
}

func (s survey) allUp(watched map[string]bool) bool {
	for name := range watched {
		if s.backends[name] != up {
			return false
		}
	}
	return true
}

func (k *asker) askStats(ctx context.Context, addr netip.AddrPort, watched map[string]bool) (_ map[string]health, size int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	resp, err := k.get(ctx, addr, "/haproxy?stats;csv")
	if err != nil {
		return nil, 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, 0, errNoStats
	}
	body := &io.LimitedReader{R: resp.Body, N: maxStats}
	found, err := readStats(body, watched)
	if body.N == 0 {
		return nil, maxStats, errNoStats
	}
	return found, maxStats - body.N, err
}

// readStats reads HAProxy's CSV. The columns that matter come before any that
// may be quoted. watched may also name a backend's servers on one port, as
// serversOn does.
func readStats(r io.Reader, watched map[string]bool) (map[string]health, error) {
	rows := bufio.NewScanner(r)
	if !rows.Scan() {
		return nil, statsError(rows.Err())
	}
	header := strings.Split(rows.Text(), ",")
	status, weight, check := slices.Index(header, "status"), slices.Index(header, "weight"), slices.Index(header, "check_status")
	if header[0] != "# pxname" || min(status, weight, check) < 0 {
		return nil, errNoStats
	}
	needed := max(status, weight, check) + 1

	found := map[string]health{}
	best := down
	var cells [][]byte
	var part []byte
	for rows.Scan() {
		cells = cells[:0]
		for cell := range bytes.SplitSeq(rows.Bytes(), []byte(",")) {
			if len(cells) == needed {
				break
			}
			cells = append(cells, cell)
		}
		if len(cells) < needed || !watched[string(cells[0])] {
			continue
		}
		// A backend's own row follows those of its servers. It says UP even if
		// there are none.
		if string(cells[1]) == "BACKEND" {
			found[string(cells[0])] = best
			best = down
			continue
		}
		server := serverHealth(cells[status], cells[weight], cells[check])
		best = max(best, server)
		port := cells[1][bytes.LastIndexByte(cells[1], '_')+1:]
		part = append(append(append(part[:0], cells[0]...), ' '), port...)
		if watched[string(part)] {
			found[string(part)] = max(found[string(part)], server)
		}
	}
	if err := rows.Err(); err != nil {
		return nil, statsError(err)
	}
	return found, nil
}

// serversOn names those of a backend's servers that have a port, with which Edge-LB
// ends each server's name.
func serversOn(backend, port string) string { return backend + " " + port }

// statsError tells an answer that is empty or has endless lines from a broken one.
func statsError(err error) error {
	if err == nil || errors.Is(err, bufio.ErrTooLong) {
		return errNoStats
	}
	return err
}

func serverHealth(status, weight, check []byte) health {
	getsRequests := bytes.HasPrefix(status, []byte("UP")) || string(status) == "no check"
	switch {
	case !getsRequests, string(weight) == "0":
		return down
	case len(check) > 0 && !bytes.Contains(check, []byte("OK")):
		return unproven
	}
	return up
}

// state is for a health that is up or down.
func (h health) state() events.HealthState {
	if h == up {
		return events.Healthy
	}
	return events.Unhealthy
}
