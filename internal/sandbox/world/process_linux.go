package world

import "syscall"

// childAttributes has the kernel kill a child when we end. A process group of
// its own leaves it to us to pass on a terminal's Ctrl-C.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
