package poolbench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// churn has waves of Ingresses published and deleted, each under a name of its
// own. The first waves fill whatever is bounded.
func churn(ctx context.Context, o bench.Options) ([]bench.Row, error) {
	const size, warmUp, measured = 1000, 4, 10
	o.Flags = slices.Concat([]string{"--pprof-listen", "127.0.0.1:0"}, o.Flags)
	r, err := newRig(ctx, o, false)
	if err != nil {
		return nil, err
	}
	defer r.close()
	lasting := appsOn(1, size, 1)
	apps := appsOn(1, 0, size)
	if err := errors.Join(r.api.create(ctx, lasting), r.api.createServices(ctx, apps)); err != nil {
		return nil, err
	}
	if _, err := r.coldStart(ctx, lasting); err != nil {
		return nil, err
	}
	var heaps []int64
	wave := 0
	for _, waves := range []int{warmUp, measured} {
		o.Say("%s short-lived Ingresses", bench.Count(waves*size))
		for range waves {
			wave++
			for i := range apps {
				apps[i].wave = wave
			}
			if err := r.publishAndDelete(ctx, apps); err != nil {
				return nil, err
			}
		}
		heap, err := r.site.heapAtRest(ctx)
		if err != nil {
			return nil, err
		}
		heaps = append(heaps, heap)
	}
	const flat = 1.1
	ratio := float64(heaps[1]) / float64(heaps[0])
	inKB := func(bytes int64) string { return bench.Count(int(bytes/1000)) + " KB" }
	return []bench.Row{{
		Work:     "Heap after 10,000 more short-lived Ingresses and a compaction, against that before",
		Measured: inKB(heaps[1]), Floor: inKB(heaps[0]), Ratio: ratio, Target: fmt.Sprintf("%g× or less", flat), Met: ratio <= flat,
	}}, nil
}

func (r *rig) publishAndDelete(ctx context.Context, apps []app) error {
	if _, err := r.site.clock(ctx, apps, anyPath, func() error { return inParallel(ctx, clients, apps, r.api.createIngress) }); err != nil {
		return err
	}
	if err := r.api.deleteIngresses(ctx, apps); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	return world.Await(ctx, func() error {
		if document, _ := r.site.EdgeLB.Pool(apps[0].pool); bytes.Contains(document, []byte(waveMark)) {
			return errors.New("the pool still has deleted Ingresses")
		}
		return nil
	})
}

var heapLine = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)$`)

// heapAtRest compacts the log, and returns the bytes that the idle daemon can reach.
func (s *site) heapAtRest(ctx context.Context) (int64, error) {
	if _, err := s.awaitIdle(ctx); err != nil {
		return 0, err
	}
	out, err := s.Command(ctx, "compact", "--before", "now", "--data-dir", s.DataDir())
	if err != nil {
		return 0, err
	}
	if out.Code != 0 {
		return 0, fmt.Errorf("edgesync compact: %s", out.Stderr)
	}
	base, err := s.daemon.ListenerURL("pprof")
	if err != nil {
		return 0, err
	}
	// It takes a second collection to empty the sync.Pools.
	var profile []byte
	for range 2 {
		if _, profile, err = call(ctx, http.MethodGet, base+"/debug/pprof/heap?gc=1&debug=1", nil); err != nil {
			return 0, err
		}
	}
	found := heapLine.FindSubmatch(profile)
	if found == nil {
		return 0, errors.New("the daemon's heap profile has no HeapAlloc")
	}
	return strconv.ParseInt(string(found[1]), 10, 64)
}
