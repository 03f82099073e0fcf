//go:build !linux

package standin

import "syscall"

// childAttributes leave HAProxy in this process group. With no parent-death
// signal here, a terminal's Ctrl-C is the next best thing.
func childAttributes() *syscall.SysProcAttr { return nil }
