//go:build linux || darwin

package store

import (
	"syscall"
)

func freeBytes(dir string) (free int64, known bool) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize), err == nil //nolint:gosec,unconvert // The types differ by system, and no disk is that large.
}
