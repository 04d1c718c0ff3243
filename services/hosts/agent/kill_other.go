//go:build !unix

package agent

import (
	"os/exec"
)

func killWithChildren(*exec.Cmd) {}
