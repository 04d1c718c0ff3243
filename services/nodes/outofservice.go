package nodes

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

const (
	defaultLeaseDuration = 40 * time.Second
	heartbeatTimeout     = 2 * time.Second
)

var outOfServiceTaint = corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}

// OutOfServiceDelay is how many seconds a pod outlasts the out-of-service taint. Deleted is false if it stays for good.
// Kubernetes removes a terminating pod whatever it tolerates.
func OutOfServiceDelay(pod *cluster.Pod) (seconds int64, deleted bool) {
	if pod.Deletion != nil {
		return 0, true
	}
	seconds = tolerationSeconds(pod, []corev1.Taint{outOfServiceTaint})
	return seconds, seconds < forever
}

// Heartbeat is when a node's kubelet was last heard from.
type Heartbeat struct {
	At time.Time
	// Renewed is true while its lease has not lapsed.
	Renewed bool
	// Problem is set if the lease can't be read; At is then from the node's status alone.
	Problem error
}

// LastHeartbeat is for a page to show, and may be a few seconds old. Leases are
// read on demand: watching them would cost 500 events a second at 5,000 nodes.
func (s *Service) LastHeartbeat(ctx context.Context, state *cluster.NodeState) Heartbeat {
	heartbeat, _ := s.heartbeats.Get(ctx, state, func(ctx context.Context) (Heartbeat, error) { return s.readHeartbeat(ctx, state), nil })
	return heartbeat
}

func (s *Service) readHeartbeat(ctx context.Context, state *cluster.NodeState) Heartbeat {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	heartbeat := Heartbeat{At: state.Readiness.LastHeartbeatTime.Time}
	lease, err := s.conn.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, state.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return heartbeat
	case err != nil:
		heartbeat.Problem = s.conn.Explain(err, "get", "leases.coordination.k8s.io in kube-node-lease")
	case lease.Spec.RenewTime != nil:
		duration := defaultLeaseDuration
		if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
			duration = time.Duration(*seconds) * time.Second
		}
		heartbeat.At = lease.Spec.RenewTime.Time
		heartbeat.Renewed = time.Since(heartbeat.At) < duration
	}
	return heartbeat
}

// OutOfServiceRequest says that a machine is powered off.
type OutOfServiceRequest struct {
	Reason string `json:"reason"`
	// Confirm must be the node's name.
	Confirm       string          `json:"confirm"`
	DespiteFreeze freeze.Override `json:"despiteFreeze"`
}

// FreezesOverNode selects the freezes in force that stop the removal of a node's pods.
func (s *Service) FreezesOverNode(name string) freeze.Set {
	var pods []*cluster.Pod
	if node := s.model.Node(name); node != nil {
		pods = node.Pods
	}
	return s.FreezesOverPods(pods...)
}

// MarkOutOfService tells Kubernetes that a machine is powered off, which frees its pods and volumes.
func (s *Service) MarkOutOfService(ctx context.Context, caller access.Caller, name string, request OutOfServiceRequest) error {
	change := audit.Change{Action: "out-of-service", Target: name, Reason: request.Reason, Detail: request.DespiteFreeze.Note()}
	return s.operations.Do(ctx, caller, access.BypassBudget, change, func(ctx context.Context) error {
		if _, err := s.FreezesOverNode(name).Admit(s.operations.Policy, caller, request.DespiteFreeze); err != nil {
			return err
		}
		_, err := s.edit(ctx, name, func(ctx context.Context, state *cluster.NodeState) (*corev1.Node, error) {
			if request.Confirm != name {
				return nil, fault.New(fault.NeedsConsent, "needs-confirmation",
					"Confirm that %s is powered off by typing exactly its name, or sending it as \"confirm\". If it still runs, two copies of a pod could write to one volume.", name)
			}
			if err := s.CheckSilent(ctx, state); err != nil {
				return nil, err
			}
			taint := outOfServiceTaint
			taint.TimeAdded = new(metav1.Now())
			return s.setTaints(ctx, state, append(taintsWithoutOutOfService(state), taint))
		})
		return err
	})
}

// CheckSilent refuses to take a node for powered off while Kubernetes still hears from it.
func (s *Service) CheckSilent(ctx context.Context, state *cluster.NodeState) error {
	heartbeat := s.readHeartbeat(ctx, state)
	switch {
	case heartbeat.Problem != nil:
		return heartbeat.Problem
	case heartbeat.Renewed:
		return fault.New(fault.Conflict, "node-alive", "%s renewed its lease %s ago, so it is still running. Power it off and wait a minute, or drain it instead.",
			state.Name, max(time.Since(heartbeat.At), 0).Round(time.Second))
	case state.Ready():
		// The lease's time is from the kubelet's clock, which may be wrong. The Ready condition doesn't depend on it.
		return fault.New(fault.Conflict, "node-alive", "Kubernetes still counts %s as Ready. Power it off and wait a minute, or drain it instead.", state.Name)
	}
	return nil
}

// ReturnToService removes the out-of-service taint.
func (s *Service) ReturnToService(ctx context.Context, caller access.Caller, name, reason string) error {
	change := audit.Change{Action: "return-to-service", Target: name, Reason: reason}
	return s.operations.Do(ctx, caller, access.BypassBudget, change, func(ctx context.Context) error {
		_, err := s.edit(ctx, name, func(ctx context.Context, state *cluster.NodeState) (*corev1.Node, error) {
			return s.setTaints(ctx, state, taintsWithoutOutOfService(state))
		})
		return err
	})
}

func taintsWithoutOutOfService(state *cluster.NodeState) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(state.Spec.Taints), func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func (s *Service) setTaints(ctx context.Context, state *cluster.NodeState, taints []corev1.Taint) (*corev1.Node, error) {
	var patch mergePatch
	patch.Spec.Taints = &taints
	return s.patch(ctx, state, patch)
}
