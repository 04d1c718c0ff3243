package lab

import "syscall"

// A group of its own keeps Ctrl-C from reaching a child before the parent has stopped.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
