package main

import (
	"os"
	"runtime/debug"
)

// collectSeldom is for a command that reads the whole log. That makes garbage
// fast and keeps little, so some memory buys much time. GOGC still rules.
func collectSeldom() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}
