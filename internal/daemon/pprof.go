package daemon

import (
	"net/http"
	"net/http/pprof"
	"runtime"
	"time"
)

// Sampling that is light enough for a daemon in production.
const (
	blockSampleEvery = 10 * time.Microsecond
	mutexSampleEvery = 10
)

// profiler returns the routes of --pprof-listen, and starts to sample blocking
// and contention. It returns nil, and costs nothing, without that address.
//
// The import of net/http/pprof also fills http.DefaultServeMux, which no
// listener may therefore serve.
func (d *daemon) profiler() http.Handler {
	if d.options.PprofListen == "" {
		return nil
	}
	runtime.SetBlockProfileRate(int(blockSampleEvery))
	runtime.SetMutexProfileFraction(mutexSampleEvery)
	mux := http.NewServeMux()
	// There is no cmdline, which may hold one of dklb's tokens.
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return mux
}
