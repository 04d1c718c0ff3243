//go:build !linux

package lab

import "syscall"

func tiedToParent() *syscall.SysProcAttr { return nil }
