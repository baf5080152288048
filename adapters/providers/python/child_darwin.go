package python

import "syscall"

// childAttributes keep a terminal's Ctrl-C from the workers that a provider starts. The child ends when its
// descriptor closes.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
