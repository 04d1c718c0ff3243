//go:build !linux

package action

import "errors"

// Nsenter needs Linux.
func Nsenter([]string) error { return errors.ErrUnsupported }
