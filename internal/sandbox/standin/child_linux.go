package standin

import "syscall"

// childAttributes make HAProxy die with this process, however that ends. Its
// own process group keeps a terminal's Ctrl-C from reaching it first.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
