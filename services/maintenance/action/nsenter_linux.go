package action

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// Nsenter stands in for the program of that name, which Nodeyard's image lacks. It takes only the arguments
// of an action's pod, and replaces this process with the command, in the mount namespace of process 1.
func Nsenter(args []string) error {
	if len(args) <= len(nsenterOptions) || !slices.Equal(args[:len(nsenterOptions)], nsenterOptions) {
		return errors.New("this nsenter takes only -t 1 -m -- COMMAND")
	}
	command := args[len(nsenterOptions):]
	namespace, err := os.Open("/proc/1/ns/mnt")
	if err != nil {
		return err
	}
	defer func() { _ = namespace.Close() }()
	// A thread can change its mount namespace only if it shares its root folder with no other.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("unshare: %w", err)
	}
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("setns: %w", err)
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return unix.Exec(program, command, os.Environ())
}
