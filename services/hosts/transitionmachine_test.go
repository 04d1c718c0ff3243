package hosts

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
)

func TestEachStepOfADownOrAnUp(t *testing.T) {
	c := clustertest.New("a", "successor")
	node, successor := c.Node("a").NodeState, c.Node("successor").NodeState
	down := Transition{State: TransitionRunning, Node: "a", NodeUID: node.UID, Drain: "d1", Message: "Draining a."}
	deleting, up := down, Transition{Up: true, State: TransitionRunning, Message: "Starting."}
	deleting.Deleting = true
	saved := &nodes.Saved{Name: "a", Labels: labels.Set{"rack": "r1"}}
	drained := &drain.Drain{State: drain.Succeeded}
	outage := fault.New(fault.Unavailable, "cluster-unreachable", "No answer.")

	type observed = transitionObservation
	for name, test := range map[string]struct {
		host     Host
		observed observed
		// want is the state, whether the host is down, its saved rack, and the action.
		want, says string
	}{
		"a down without a Node":     {Host{Transition: Transition{State: TransitionRunning}}, observed{}, "succeeded down", "It had no Node."},
		"the drain runs":            {Host{Transition: down}, observed{drain: &drain.Drain{State: drain.Running}}, "running", "Draining a."},
		"the drain failed":          {Host{Transition: down}, observed{drain: &drain.Drain{State: drain.Failed, Message: phrase.StoredText("Timed out.")}}, "failed", "the Node was not deleted. Timed out."},
		"the drain succeeded":       {Host{Transition: down}, observed{drain: drained, node: node}, "running saved: deleteNode", "Deleting the Node."},
		"a freeze":                  {Host{Transition: down}, observed{drain: drained, node: node, frozen: true}, "running", "when the freeze has ended"},
		"a dead machine":            {Host{Transition: down}, observed{node: node}, "running saved: deleteNode", "Deleting the Node."},
		"a Node that came back":     {Host{Transition: down, Down: true, Saved: saved}, observed{node: node}, "running down saved:r1 deleteNode", ""},
		"a save of a failed down":   {Host{Transition: down, Saved: saved}, observed{node: node}, "running saved: deleteNode", ""},
		"it is no longer drained":   {Host{Transition: down}, observed{drain: drained, err: fault.New(fault.Conflict, "not-empty", "A pod has come.")}, "failed", "A pod has come."},
		"an outage":                 {Host{Transition: down}, observed{drain: drained, err: outage}, "running", "Draining a."},
		"someone else deleted it":   {Host{Transition: down}, observed{drain: drained}, "failed", "Someone else deleted Node a"},
		"it has registered again":   {Host{Transition: down}, observed{drain: drained, node: successor}, "failed", "Someone else deleted Node a"},
		"the delete succeeded":      {Host{Transition: deleting, Saved: saved}, observed{node: node, performed: true}, "succeeded down saved:r1", "Node a is deleted"},
		"a crash after the delete":  {Host{Transition: deleting, Saved: saved}, observed{drain: drained}, "succeeded down saved:r1", "Node a is deleted"},
		"a crash before the delete": {Host{Transition: deleting, Saved: saved}, observed{drain: drained, node: node}, "running saved: deleteNode", ""},
		"an up":                     {Host{Transition: up, Down: true, Saved: saved}, observed{}, "running down saved:r1 restoreNode", "Starting."},
		"an up meets an outage":     {Host{Transition: up, Down: true, Saved: saved}, observed{err: outage}, "running down saved:r1", "Starting."},
		"an up is refused":          {Host{Transition: up, Down: true, Saved: saved}, observed{err: fault.New(fault.Forbidden, "missing-permission", "No create.")}, "failed down saved:r1", "No create."},
		"the Node is back":          {Host{Transition: up, Down: true, Saved: saved}, observed{performed: true, note: "A new CIDR."}, "succeeded", "once its kubelet runs. A new CIDR."},
		"an up without a Node":      {Host{Transition: up, Down: true}, observed{performed: true}, "succeeded", "no longer offline"},
	} {
		h, action := advanceTransition(test.host, test.observed)
		got := string(h.Transition.State)
		if h.Down {
			got += " down"
		}
		if h.Saved != nil {
			got += " saved:" + h.Saved.Labels["rack"]
		}
		if got = strings.TrimSpace(got + " " + string(action)); got != test.want || !strings.Contains(h.Transition.Message, test.says) {
			t.Errorf("%s: got %q, %q; want %q, %q", name, got, h.Transition.Message, test.want, test.says)
		}
	}
}
