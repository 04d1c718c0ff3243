package hosts

import (
	"fmt"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// transitionObservation is what the controller has found out, and done, for one step of a down or an up.
type transitionObservation struct {
	// drain is a down's drain, if it has one.
	drain *drain.Drain
	// node is the down's Node, freshly read once no drain runs. It is nil if there is none of that name.
	node *cluster.NodeState
	// frozen is set while a freeze keeps the Node from being deleted.
	frozen bool
	// err is why a read or the last action failed, or why the Node may not be deleted.
	err error
	// performed is set once the last step's action has succeeded. note is what a restore had to say.
	performed bool
	note      string
}

// transitionAction is what a step asks for, after the host has been stored.
type transitionAction string

const (
	noAction    transitionAction = ""
	deleteNode  transitionAction = "deleteNode"
	restoreNode transitionAction = "restoreNode"
)

// advanceTransition is the state machine of a down or an up. It does no I/O.
func advanceTransition(h Host, observed transitionObservation) (Host, transitionAction) {
	switch {
	case fault.Is(observed.err, fault.Unavailable):
		return h, noAction
	case observed.err != nil:
		return h.ended(TransitionFailed, fault.From(observed.err).Message), noAction
	case !h.Transition.Up:
		return advanceDown(h, observed)
	case !observed.performed:
		return h, restoreNode
	}
	message := "The host is no longer offline."
	if h.Saved != nil {
		message = strings.TrimSpace("Node " + h.Saved.Name + " has its labels and taints back, and is Ready once its kubelet runs. " + observed.note)
	}
	h.Down, h.Saved = false, nil
	return h.ended(TransitionSucceeded, message), noAction
}

func advanceDown(h Host, observed transitionObservation) (Host, transitionAction) {
	t, d := h.Transition, observed.drain
	gone := observed.node == nil || observed.node.UID != t.NodeUID
	switch {
	case t.Node == "":
		return h.takenDown("The host is offline. It had no Node."), noAction
	case d != nil && d.State == drain.Running:
		return h, noAction
	case d != nil && d.State != drain.Succeeded:
		return h.ended(TransitionFailed, fmt.Sprintf("The drain ended as %s, so the Node was not deleted. %s", d.State, d.Message)), noAction
	case observed.performed || gone && t.Deleting:
		return h.takenDown("Node " + t.Node + " is deleted, and its labels, annotations, taints and pod CIDR are kept. Stop its kubelet, or that may register it again."), noAction
	case gone:
		return h.ended(TransitionFailed, "Someone else deleted Node "+t.Node+" before it was saved."), noAction
	case observed.frozen:
		h.Transition.Message = "The Node is deleted when the freeze has ended."
		return h, noAction
	}
	// What an earlier down saved counts only while the host has not been up since.
	var earlier *nodes.Saved
	if h.Down {
		earlier = h.Saved
	}
	h.Saved = nodes.Save(observed.node, earlier)
	h.Transition.Deleting, h.Transition.Message = true, "Deleting the Node."
	return h, deleteNode
}

func (h Host) takenDown(message string) Host {
	h.Down = true
	return h.ended(TransitionSucceeded, message)
}

func (h Host) ended(outcome TransitionState, message string) Host {
	h.Transition.State, h.Transition.Message = outcome, phrase.Clip(message, 1000)
	return h
}
