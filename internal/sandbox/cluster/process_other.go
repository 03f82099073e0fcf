//go:build !linux

package cluster

import "syscall"

// childAttributes leaves a child in our process group: with no parent-death
// signal, that is how a terminal's Ctrl-C or hang-up reaches it.
func childAttributes() *syscall.SysProcAttr { return nil }
