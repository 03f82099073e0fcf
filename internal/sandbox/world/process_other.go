//go:build !linux

package world

import "syscall"

// childAttributes keeps a child in our process group, where at least the
// terminal's signals end it with us.
func childAttributes() *syscall.SysProcAttr { return nil }
