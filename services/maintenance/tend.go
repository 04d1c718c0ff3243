package maintenance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fault"
)

// tend moves a node that has had its turn at most one state on, so that each state is stored before anything is done in it.
func (r *run) tend(ctx context.Context, n *Node) {
	node := r.present(n)
	if n.State != Waiting && n.State != Recovering {
		delete(r.calls, n.Name)
	}
	switch {
	case n.Holding && (n.finished() || n.State == Recovering):
		r.release(ctx, n)
	case n.finished():
	case r.m.CancelledBy != "":
		n.giveUp("The maintenance was cancelled.")
	case node == nil && n.stage() != Recovering:
		if n.move(Recovering, "The node was deleted."); len(n.Expected) == 0 && !n.Holding {
			n.move(Done, "The node was deleted.")
		}
	case n.State == Draining:
		r.followDrain(n, node)
	case n.State == Waiting:
		r.awaitWork(ctx, n, node)
	case n.State == Recovering:
		r.awaitRecovery(ctx, n, node)
	}
}

// present is nil if the node was deleted, also if another has since taken its name.
func (r *run) present(n *Node) *cluster.Node {
	if node := r.model.Node(n.Name); node != nil && node.UID == n.UID {
		return node
	}
	return nil
}

// release waits for the node's drain to end first, or that would place the hold again.
func (r *run) release(ctx context.Context, n *Node) {
	if n.Drain != "" {
		d, err := r.drains.Get(ctx, n.Drain)
		if err == nil && d.State == drain.Running {
			_ = r.drains.Stop(ctx, cmp.Or(r.m.CancelledBy, "its maintenance"), n.Drain) // The next pass asks again.
			return
		}
		if fault.Is(err, fault.Unavailable) {
			return
		}
	}
	if !r.term.Valid() {
		return
	}
	err := r.nodes.Release(ctx, n.Name, r.m.holder())
	if err == nil {
		n.Holding = false
		r.record("uncordon", n.Name, audit.Succeeded, "Its own hold was lifted.")
		return
	}
	switch n.Message = "It can't be uncordoned. " + fault.From(err).Message; {
	case fault.Is(err, fault.Unavailable):
	case n.finished():
		n.Holding = false
		r.record("uncordon", n.Name, audit.Failed, n.Message)
	default:
		r.fail(n, n.Message)
	}
}

func (r *run) followDrain(n *Node, node *cluster.Node) {
	switch d := r.drains.SummaryOf(n.Drain); {
	case d == nil && time.Since(n.Since) > time.Minute:
		r.fail(n, "Its drain is no longer on record.")
	case d == nil:
	case d.State == drain.Running:
		// A reboot counts only if it comes after the drain.
		n.BootID = node.Status.NodeInfo.BootID
	case d.State != drain.Succeeded:
		r.fail(n, "Its drain ended as "+string(d.State)+". "+d.Message)
	default:
		if n.move(Waiting, ""); r.m.AfterDrain == Confirm && r.otherControlPlaneOut(n) == "" {
			r.news = append(r.news, "needs a person: "+n.Name+" is drained. Do the work, then confirm.")
		}
	}
}

func (r *run) awaitWork(ctx context.Context, n *Node, node *cluster.Node) {
	how := r.m.AfterDrain
	rebooted := how == Reboot && node.Status.NodeInfo.BootID != n.BootID
	switch {
	case how == None || rebooted && node.Ready():
		n.move(Recovering, "")
	case !rebooted && !node.HeldBy(r.m.holder()):
		r.fail(n, "Someone uncordoned it before the work was done, so it may run pods again.")
	case !rebooted && !n.Accepted && node.Ready() && r.calls[n.Name] == nil && r.failIfUnsafe(ctx, n, node):
	case how == Confirm:
		n.Message = "Drained. Do the work, then confirm."
	case how == Webhook && !n.Accepted && r.m.State == Paused && r.calls[n.Name] == nil:
		n.Deferred, n.Message = true, "Drained. The webhook is called when the maintenance resumes."
	case n.Deferred:
		n.Deferred, n.Since = false, time.Now().UTC()
	case time.Since(n.Since) > time.Duration(r.m.ReturnSeconds)*time.Second:
		r.fail(n, fmt.Sprintf("It is not back after %s.", time.Duration(r.m.ReturnSeconds)*time.Second))
	case rebooted:
		n.Message = "Rebooted. Waiting for it to be Ready."
	case how == Reboot:
		n.Message = "Drained. Waiting for it to reboot."
	case n.Accepted:
		n.Message = "The webhook has accepted it. Waiting for its confirmation."
	default:
		r.callWebhook(ctx, n)
	}
}

// failIfUnsafe looks again at what made the node safe to work on, since the work may come days after the drain.
func (r *run) failIfUnsafe(ctx context.Context, n *Node, node *cluster.Node) bool {
	policy, _ := r.m.Options.Check() // They were valid at the start.
	if other := r.otherControlPlaneOut(n); other != "" {
		r.fail(n, "Do no work on it yet: "+other+" is cordoned or down too, and only one control-plane node may be.")
	} else if n.Drain != "" && slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return policy.Awaits(r.model, pod) }) {
		if _, err := r.drains.StillDrained(ctx, n.Drain); fault.Is(err, fault.Conflict) {
			n.Drain = "" // A retry has to drain it again.
			r.fail(n, "Do no work on it. "+err.Error())
		}
	}
	return n.State == Failed
}

func (r *run) awaitRecovery(ctx context.Context, n *Node, node *cluster.Node) {
	soak := time.Duration(r.m.SoakSeconds) * time.Second
	if n.Message = r.unrecovered(n, node); n.Message != "" {
		n.HealthySince = time.Time{}
	} else if n.HealthySince.IsZero() {
		n.HealthySince = time.Now().UTC()
	}
	switch {
	case n.Message != "":
	case time.Since(n.HealthySince) < soak:
		n.Message = fmt.Sprintf("Healthy. Soaking for %s.", soak)
	case r.config.GateURL != "" && !r.askGate(ctx, n):
	case node == nil:
		n.move(Done, "The node was deleted.")
	default:
		n.move(Done, "")
	}
	if limit := time.Duration(r.m.ReturnSeconds)*time.Second + soak; n.State == Recovering && time.Since(n.Since) > limit {
		r.fail(n, fmt.Sprintf("It has not recovered after %s. %s", limit, n.Message))
	}
}
