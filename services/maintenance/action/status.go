package action

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// MaxOutputBytes is how much of the end of a step's output is kept.
const MaxOutputBytes = 8 << 10

// Status is what was last seen of a step's pod.
type Status struct {
	// Phase is empty if there is no such pod.
	Phase corev1.PodPhase
	// Cause says why it has failed, or why it has not started.
	Cause string
	// NeverRan is set on a failed pod whose command is known not to have started.
	NeverRan bool
	Output   string
}

func hasEnded(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

func statusOf(pod *corev1.Pod) Status {
	status := Status{Phase: cmp.Or(pod.Status.Phase, corev1.PodPending)}
	var state corev1.ContainerState
	for _, container := range pod.Status.ContainerStatuses {
		state = container.State
	}
	// A shell exits with these if it can't find or run a command, and a container runtime with the last.
	const cannotRun, startError = 126, 128
	switch {
	case pod.Status.Reason == "DeadlineExceeded":
		status.Cause = "It ran out of time."
	case pod.Status.Reason != "":
		status.Cause = explain(pod.Status.Reason, pod.Status.Message)
		status.NeverRan = len(pod.Status.ContainerStatuses) == 0
	case state.Waiting != nil:
		status.Cause = explain(state.Waiting.Reason, state.Waiting.Message)
	case state.Terminated != nil && state.Terminated.ExitCode != 0:
		code := state.Terminated.ExitCode
		status.Cause = explain(fmt.Sprint("It exited with code ", code), state.Terminated.Message)
		status.NeverRan = code >= cannotRun && code <= startError
	}
	return status
}

func explain(reason, message string) string {
	if message != "" {
		reason += ": " + message
	}
	return phrase.Sentence(phrase.Clip(reason, 400))
}

// terminalCodes are colours, cursor movements and other control characters.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]`)

// lastOutput returns the end of a pod's log as plain text.
func lastOutput(log string) string {
	log = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(log)
	log = terminalCodes.ReplaceAllString(log, "")
	if len(log) > MaxOutputBytes {
		const notice = "… earlier output is left out\n"
		log = notice + log[len(log)-MaxOutputBytes+len(notice):]
	}
	return strings.ToValidUTF8(log, "")
}
