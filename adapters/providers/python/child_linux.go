package python

import "syscall"

// childAttributes keep a terminal's Ctrl-C from the workers that a provider starts, and end even a frozen child with
// the daemon.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
