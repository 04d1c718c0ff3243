package maintenance

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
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

var errActionsOff = notSetUp("", "--action-namespace", "Actions are off. Whoever runs Nodeyard can give them a namespace to run in.")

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
	return n != nil && n.Is(Waiting) && n.Work.Stage != WorkEnded && n.Work.Run.Pod == pod && m.CancelledBy == ""
}

// HasRunActionOn reports whether a pod of the action has been asked for on a node.
func (m *Maintenance) HasRunActionOn(node string) bool {
	n := m.node(node)
	return n != nil && n.Work.Run.Pod != ""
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
	return node != nil && node.Ready() && slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return s.observed.model.IsActionPod(pod) && !pod.Finished() })
}

func (n *Node) hasRebooted(node *cluster.Node) bool {
	return n.Work.Run.Pod != "" && node.Status.NodeInfo.BootID != n.Work.Run.BootID
}

func (s *step) awaitAction(n *Node, node *cluster.Node) {
	a, err := s.state.findAction(s.observed.config)
	switch {
	case n.Work.Run.Step == action.Reboot && n.hasRebooted(node):
		s.awaitReadyAfterReboot(n, node)
	case err != nil && (!n.Work.Run.Created || n.Work.Run.Step == action.Script):
		s.fail(n, msgObjection.With(phrase.Text(err.Error())))
	case n.Work.Run.Pod == "":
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
	if s.state.State == Paused {
		s.holdForPause(n, msgActionHeld)
		return false
	}
	// A node that is down may come back in another boot than the one that its pod was made for.
	if !node.Ready() {
		s.awaitOrFail(n, msgAwaitsReady)
		return false
	}
	if s.runsActionPod(node) {
		s.awaitOrFail(n, msgAwaitsEarlierPod)
		return false
	}
	// Once the script has run, the node is finished whatever fires.
	return n.Work.Run.Step != "" || s.alertsAllowWork(n, n.Since) && len(s.actions.outputs) < maxOutputsPerCommit
}

func (s *step) beginActionStep(n *Node, node *cluster.Node, a action.Action) {
	if !s.mayBeginActionStep(n, node) {
		return
	}
	if n.Work.Run.Step == "" {
		n.Work.Run.Step, n.Work.HasOutput = a.FirstStep(), false
		s.actions.outputs = append(s.actions.outputs, output{node: n.Name})
	}
	n.Work.Run.Pod, n.Work.Run.BootID = action.PodName(s.state.ID, n.Name, n.Work.Try, n.Work.Run.Step), node.Status.NodeInfo.BootID
	s.enter(n, Waiting, starting(n.Work.Run.Step))
	s.audit("action-"+string(n.Work.Run.Step), n.Name, audit.Accepted, fmt.Sprintf("Action %s, in pod %s/%s.", s.state.Action, s.observed.config.Actions.Namespace, n.Work.Run.Pod))
}

func starting(step action.Step) phrase.Message { return msgStarting.With(phrase.Text(string(step))) }

func (s *step) followPod(n *Node, node *cluster.Node, a action.Action) {
	last := s.observed.pods[n.Work.Run.Pod]
	if !last.inFlight && s.now.Sub(last.asked) >= readPodEvery {
		s.actions.requests = append(s.actions.requests, request{syncPod, *n})
	}
	if !s.storeOutput(n, last.value.Output) {
		return
	}
	if !last.asked.IsZero() {
		s.judgePod(n, node, last, a)
	}
	if !n.Is(Waiting) || n.Work.Stage == WorkEnded {
		return
	}
	// A pod that has not started can still be withdrawn.
	if last.value.Phase == corev1.PodPending && !s.stillHeld(n, node) {
		return
	}
	// The script's deadline goes by the last read, since it may have succeeded while Nodeyard was away.
	if n.Work.Run.Step == action.Reboot {
		s.awaitOrFail(n, n.Message)
	} else if limit := n.Since.Add(a.Timeout() + podOverhead); s.isPast(limit) && last.asked.After(limit) {
		s.fail(n, msgScriptTimedOut.With(phrase.Duration(a.Timeout())), n.Message)
	}
}

func (s *step) judgePod(n *Node, node *cluster.Node, last poll[action.Status], a action.Action) {
	n.Work.Run.Created = n.Work.Run.Created || last.value.Phase != ""
	switch {
	case fault.Is(last.err, fault.Unavailable):
		n.Message = phrase.Join(msgPodUnreadable, quoteError(last.err))
	case last.err != nil:
		if fault.Is(last.err, fault.Conflict) && !n.Work.Run.Created {
			n.Drain = "" // A retry has to drain the node again.
		}
		s.fail(n, msgActionStopped, quoteError(last.err))
	case n.Work.Run.Step == action.Script:
		s.judgeScript(n, node, last.value, a)
	default:
		s.judgeReboot(n, last.value)
	}
}

// storeOutput reports false if the output has to wait for the next step.
func (s *step) storeOutput(n *Node, text string) (stored bool) {
	sum := crc32.ChecksumIEEE([]byte(text))
	if text == "" || sum == n.Work.Run.Output {
		return true
	}
	if len(s.actions.outputs) >= maxOutputsPerCommit {
		return false
	}
	s.actions.outputs = append(s.actions.outputs, output{n.Name, n.Work.Run.Step, text})
	n.Work.Run.Output, n.Work.HasOutput = sum, true
	return true
}

func (s *step) judgeScript(n *Node, node *cluster.Node, pod action.Status, a action.Action) {
	switch {
	case pod.Phase == corev1.PodSucceeded && a.Reboot:
		n.Work.Run = Run{Step: action.Reboot}
		s.enter(n, Waiting, msgScriptSucceeded)
	case pod.Phase == corev1.PodSucceeded:
		s.endWork(n, msgScriptSucceeded)
	case pod.Phase == corev1.PodFailed && n.hasRebooted(node):
		s.fail(n, msgRebootedMidScript)
	case pod.Phase == corev1.PodFailed:
		s.fail(n, msgScriptFailed, quote(pod.Cause))
	case pod.Phase == "" && n.Work.Run.Created:
		s.fail(n, msgScriptPodDeleted)
	case pod.Phase == corev1.PodRunning:
		n.Message = msgRunningScript
	default:
		n.Message = phrase.Join(starting(action.Script), quote(pod.Cause))
	}
}

// judgeReboot goes by the pod only if that never ran. A reboot ends it in any way, and counts only by the boot ID.
func (s *step) judgeReboot(n *Node, pod action.Status) {
	switch {
	case pod.NeverRan:
		s.fail(n, msgRebootNotAsked, quote(pod.Cause))
	case pod.Phase == corev1.PodPending:
		n.Message = phrase.Join(starting(action.Reboot), quote(pod.Cause))
	case pod.Phase == corev1.PodFailed:
		n.Message = phrase.Join(msgAwaitsReboot, msgRebootPodFailed, quote(pod.Cause))
	default:
		n.Message = msgAwaitsReboot
	}
}
