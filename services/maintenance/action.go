package maintenance

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

const (
	readPodEvery = time.Second
	// The kubelet ends a script that runs out of time. It gets this long to start the pod and to say so.
	podOverhead = 2 * time.Minute
	// One commit takes 128 writes.
	maxOutputsPerCommit = 16
)

var errActionsOff = invalid("Actions are off. They need a server that was started with --action-namespace.")

// Run is where one try at a node's action stands. It is zero before the first step.
type Run struct {
	Step action.Step `json:"step"`
	// Pod is stored before it is made, together with the boot in which alone it may run. It is empty between the steps.
	Pod    string `json:"pod,omitempty"`
	BootID string `json:"bootID,omitempty"`
	// Created is set once the pod has been seen. From then on it is never made again.
	Created bool `json:"created,omitempty"`
	// Output is a checksum of the step's stored output.
	Output uint32 `json:"output,omitempty"`
}

// output is a write of a step's output. With no step, it removes the node's output of an earlier try.
type output struct {
	node string
	step action.Step
	text string
}

// wantsPod reports whether an action's pod still has something to do.
func (m *Maintenance) wantsPod(node, pod string) bool {
	n := m.node(node)
	return n != nil && n.State == Waiting && !n.WorkEnded && n.Run.Pod == pod && m.CancelledBy == ""
}

// HasRunActionOn reports whether a pod of the action has been asked for on a node.
func (m *Maintenance) HasRunActionOn(node string) bool {
	n := m.node(node)
	return n != nil && n.Run.Pod != ""
}

// findAction refuses an action that is no longer the one that was asked for. The store holds no script, so whoever can write to it can't run one.
func (m *Maintenance) findAction(config Config) (action.Action, error) {
	a, found := config.Actions.Catalog.Find(m.Action)
	switch {
	case config.Actions.Namespace == "":
		return a, errActionsOff
	case !found:
		return a, invalid("This server no longer has the action %s.", m.Action)
	case a.Digest() != m.ActionDigest:
		return a, invalid("The action %s has been edited since this maintenance started. Put it back, or start another maintenance.", m.Action)
	}
	return a, nil
}

// runsActionPod reports whether an earlier pod may still do something to the node.
func (s *step) runsActionPod(node *cluster.Node) bool {
	return node != nil && node.Ready() && slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return s.model.IsActionPod(pod) && !pod.Finished() })
}

func (n *Node) hasRebooted(node *cluster.Node) bool {
	return n.Run.Pod != "" && node.Status.NodeInfo.BootID != n.Run.BootID
}

func (s *step) awaitAction(n *Node, node *cluster.Node) {
	a, err := s.findAction(s.config)
	switch {
	case n.Run.Step == action.Reboot && n.hasRebooted(node):
		s.awaitReadyAfterReboot(n, node)
	case err != nil && (!n.Run.Created || n.Run.Step == action.Script):
		s.fail(n, err.Error())
	case n.Run.Pod == "":
		s.beginActionStep(n, node, a)
	default:
		s.followPod(n, node, a)
	}
}

// mayBeginActionStep is asked before the script, and again before the reboot.
func (s *step) mayBeginActionStep(n *Node, node *cluster.Node) bool {
	if !s.stillHeld(n, node) || !s.recheckSafety(n, node) {
		return false
	}
	if s.State == Paused {
		n.WorkHeld, n.Delayed, n.Message = true, true, "The action goes on when the maintenance resumes."
		return false
	}
	if n.WorkHeld {
		n.WorkHeld, n.Since = false, s.now
	}
	// A node that is down may come back in another boot than the one that its pod was made for.
	if !node.Ready() {
		n.Message = "Waiting for it to be Ready."
		s.failIfLate(n)
		return false
	}
	if s.runsActionPod(node) {
		n.Message = "Waiting for an earlier pod of the action to stop."
		s.failIfLate(n)
		return false
	}
	// Once the script has run, the node is finished whatever fires.
	return n.Run.Step != "" || s.alertsAllowWork(n, n.Since) && len(s.outputs) < maxOutputsPerCommit
}

func (s *step) beginActionStep(n *Node, node *cluster.Node, a action.Action) {
	if !s.mayBeginActionStep(n, node) {
		return
	}
	if n.Run.Step == "" {
		n.Run.Step, n.HasOutput = a.FirstStep(), false
		s.outputs = append(s.outputs, output{node: n.Name})
	}
	n.Run.Pod, n.Run.BootID = action.PodName(s.ID, n.Name, n.Try, n.Run.Step), node.Status.NodeInfo.BootID
	s.enter(n, Waiting, "Starting the "+string(n.Run.Step)+".")
	s.audit("action-"+string(n.Run.Step), n.Name, audit.Accepted, fmt.Sprintf("Action %s, in pod %s/%s.", s.Action, s.config.Actions.Namespace, n.Run.Pod))
}

func (s *step) followPod(n *Node, node *cluster.Node, a action.Action) {
	last := s.pods[n.Run.Pod]
	if !last.inFlight && s.now.Sub(last.asked) >= readPodEvery {
		s.requests = append(s.requests, request{syncPod, *n})
	}
	if !s.storeOutput(n, last.value.Output) {
		return
	}
	if !last.asked.IsZero() {
		s.judgePod(n, node, last, a)
	}
	if n.State != Waiting || n.WorkEnded {
		return
	}
	// A pod that has not started can still be withdrawn.
	if last.value.Phase == corev1.PodPending && !s.stillHeld(n, node) {
		return
	}
	// The script's deadline goes by the last read, since it may have succeeded while Nodeyard was away.
	if n.Run.Step == action.Reboot {
		s.failIfLate(n)
	} else if last.asked.After(n.Since.Add(a.Timeout() + podOverhead)) {
		s.fail(n, fmt.Sprintf("The script has not ended within %s. %s", a.Timeout(), n.Message))
	}
}

func (s *step) judgePod(n *Node, node *cluster.Node, last poll[action.Status], a action.Action) {
	n.Run.Created = n.Run.Created || last.value.Phase != ""
	switch {
	case fault.Is(last.err, fault.Unavailable):
		n.Message = "The action's pod can't be checked. " + fault.From(last.err).Message
	case last.err != nil:
		if fault.Is(last.err, fault.Conflict) && !n.Run.Created {
			n.Drain = "" // A retry has to drain it again.
		}
		s.fail(n, "The action can't go on. "+fault.From(last.err).Message)
	case n.Run.Step == action.Script:
		s.judgeScript(n, node, last.value, a)
	default:
		s.judgeReboot(n, last.value)
	}
}

// storeOutput reports false if the output has to wait for the next step.
func (s *step) storeOutput(n *Node, text string) (stored bool) {
	sum := crc32.ChecksumIEEE([]byte(text))
	if text == "" || sum == n.Run.Output {
		return true
	}
	if len(s.outputs) >= maxOutputsPerCommit {
		return false
	}
	s.outputs = append(s.outputs, output{n.Name, n.Run.Step, text})
	n.Run.Output, n.HasOutput = sum, true
	return true
}

func (s *step) judgeScript(n *Node, node *cluster.Node, pod action.Status, a action.Action) {
	switch {
	case pod.Phase == corev1.PodSucceeded && a.Reboot:
		n.Run = Run{Step: action.Reboot}
		s.enter(n, Waiting, "The script has succeeded.")
	case pod.Phase == corev1.PodSucceeded:
		s.endWork(n, "The script has succeeded.")
	case pod.Phase == corev1.PodFailed && n.hasRebooted(node):
		s.fail(n, "The node rebooted before the script had ended, so nothing says that it succeeded. It is not run again by itself.")
	case pod.Phase == corev1.PodFailed:
		s.fail(n, strings.TrimSpace("The script failed. "+pod.Cause))
	case pod.Phase == "" && n.Run.Created:
		s.fail(n, "The script's pod was deleted before its result was seen. It is not run again by itself.")
	case pod.Phase == corev1.PodRunning:
		n.Message = "Running the script."
	default:
		n.Message = strings.TrimSpace("Starting the script. " + pod.Cause)
	}
}

// judgeReboot goes by the pod only if that never ran. A reboot ends it in any way, and counts only by the boot ID.
func (s *step) judgeReboot(n *Node, pod action.Status) {
	switch {
	case pod.NeverRan:
		s.fail(n, "The reboot could not be asked for. "+pod.Cause)
	case pod.Phase == corev1.PodPending:
		n.Message = strings.TrimSpace("Starting the reboot. " + pod.Cause)
	case pod.Phase == corev1.PodFailed:
		n.Message = strings.TrimSpace("Waiting for it to reboot. The pod that asks for that has failed. " + pod.Cause)
	default:
		n.Message = "Waiting for it to reboot."
	}
}
