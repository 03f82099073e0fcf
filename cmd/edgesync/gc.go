package main

import (
	"os"
	"runtime/debug"
)

// relaxGC makes the garbage collector run less often, unless GOGC is set. A
// command that reads the whole log allocates much and keeps little, so this
// saves much time for little memory.
func relaxGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}
