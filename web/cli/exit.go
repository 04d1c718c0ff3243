package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/nodeyard/nodeyard/web/cli/client"
)

// exitCode is what a pipeline is told. As an error it is an answer that has been printed, and is no failure of the command.
type exitCode int

const (
	exitOK    exitCode = 0
	exitError exitCode = 1
	// exitStopped is for a plan or a drain that is blocked, needs consent or is frozen, with nothing changed, and for findings.
	exitStopped exitCode = 3
	// exitHarmed is for a drain that has begun, and then has failed, was cancelled or has harmed a workload.
	exitHarmed exitCode = 4
)

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// exitCodeOf tells a refusal for the cluster's state from one for the request or the caller.
func exitCodeOf(err error) exitCode {
	if code, isAnswer := errors.AsType[exitCode](err); isAnswer {
		return code
	}
	refusal, refused := errors.AsType[*client.RefusalError](err)
	if refused && (refusal.Status == http.StatusConflict || refusal.Status == http.StatusUnprocessableEntity) && refusal.Code != "cluster-refused" {
		return exitStopped
	}
	return exitError
}

// interruptedError is the failure of a command that a signal stopped before it was done. For a server, a signal is the normal end.
type interruptedError string

func (e interruptedError) Error() string { return string(e) }
