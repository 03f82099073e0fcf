package daemon

import (
	"os"
	"runtime"
	"runtime/debug"
)

// TuneHeap sets the garbage collector of a process that runs a daemon, unless
// GOGC or GOMEMLIMIT does.
//
// The heap may outgrow what is live by 30%, where Go would let it double: a
// master's memory is scarcer than the time of a daemon that mostly waits. But
// the first collection comes only at 20 MB, as Go's would run a dozen times
// between the start and the first write.
func TuneHeap() {
	const atFirst, fromThen = 500, 30 // percent; the first goal is that share of 4 MB
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(atFirst)
	// An object with a pointer is collected by itself, and not in a batch.
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, fromThen)
}
