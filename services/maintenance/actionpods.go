package maintenance

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	cleanUpDebounce = time.Second
	cleanUpEvery    = 30 * time.Second
	// A pod that no record tells of may be another Nodeyard's, which gets this long to read it.
	keepUnknownPodsFor = 15 * time.Minute
)

var errPodNotWanted = fault.New(fault.Unavailable, "pod-not-wanted", "The maintenance has moved on.")

func (m *Maintenance) task(n *Node, a action.Action) action.Task {
	return action.Task{Action: a, Step: n.Work.Run.Step, Pod: n.Work.Run.Pod, Maintenance: m.ID, Node: n.Name, BootID: n.Work.Run.BootID}
}

// syncPod reads the pod of a node's present step. One that has never been seen it makes, after a fresh look at the node and the record.
func (s *Service) syncPod(ctx context.Context, term controller.Term, m *Maintenance, n Node, earlierOutput string) (action.Status, error) {
	a, unusable := m.findAction(s.config)
	if s.actions == nil {
		return action.Status{}, unusable
	}
	status, err := s.actions.Read(ctx, n.Work.Run.Pod, earlierOutput)
	if err != nil || status.Phase != "" || n.Work.Run.Created {
		return status, err
	}
	if unusable != nil {
		return status, unusable
	}
	if err := s.checkRights(ctx, m.requester(), m, n.Name); err != nil {
		return status, err
	}
	if err := s.checkStillSafe(ctx, m, n); err != nil {
		return status, err
	}
	stored, err := s.Get(ctx, m.ID)
	if err != nil {
		return status, err
	}
	if !stored.wantsPod(n.Name, n.Work.Run.Pod) || stored.node(n.Name).Work.Run.Created || !term.Valid() {
		return status, errPodNotWanted
	}
	// A script that has begun gets its reboot.
	if n.Work.Run.Step == a.FirstStep() && s.isFrozen(m) {
		return status, errFrozen
	}
	if err := s.actions.Start(ctx, m.task(&n, a)); err != nil {
		return status, err
	}
	return action.Status{Phase: corev1.PodPending}, nil
}

// checkAction tries the action's first pod, without running it.
func (s *Service) checkAction(ctx context.Context, m *Maintenance) error {
	if m.AfterDrain != RunAction {
		return nil
	}
	a, err := m.findAction(s.config)
	if err != nil {
		return err
	}
	n := m.Nodes[0]
	n.Work.Run = Run{Step: a.FirstStep(), Pod: action.PodName(m.ID, n.Name, 0, a.FirstStep())}
	return s.actions.DryRun(ctx, m.task(&n, a))
}

// PodCleaner deletes the pods of actions that no maintenance wants, however that came about. It is for the elected replica.
func (s *Service) PodCleaner() controller.Controller {
	return controller.Controller{
		Name: "action pods", Watch: []*background.Signal{s.Changes()}, Debounce: cleanUpDebounce, Resync: cleanUpEvery,
		Keys: func() []string {
			if s.actions == nil {
				return nil
			}
			return []string{"all"}
		},
		NewReconciler: func(work *controller.Work) controller.Reconciler { return &podCleaner{Service: s, work: work} },
	}
}

type podCleaner struct {
	*Service
	work *controller.Work
	// unknownSince is when each pod of a check, and each finished pod of an unknown maintenance, was first seen.
	unknownSince map[types.UID]time.Time
}

// Reconcile reads each record after the pods, so that it knows of every pod that it has listed.
func (c *podCleaner) Reconcile(ctx context.Context, _ string) (time.Duration, error) {
	pods, err := c.actions.List(ctx)
	if err != nil {
		return 0, err
	}
	now, unknownSince := c.work.Clock.Now(), map[types.UID]time.Time{}
	var failures []error
	for _, pod := range pods {
		wanted, isKnown := c.isWanted(ctx, pod)
		if !isKnown {
			unknownSince[pod.UID] = cmp.Or(c.unknownSince[pod.UID], now)
			wanted = now.Sub(unknownSince[pod.UID]) < keepUnknownPodsFor
		}
		if !wanted && c.work.Term.Valid() {
			failures = append(failures, c.actions.Delete(ctx, pod))
		}
	}
	c.unknownSince = unknownSince
	return 0, errors.Join(failures...)
}

// isWanted is not known for a check, whose pod is stored nowhere, nor for a finished pod of an unknown maintenance.
func (c *podCleaner) isWanted(ctx context.Context, pod action.Pod) (wanted, isKnown bool) {
	if pod.Maintenance == "" {
		return false, false
	}
	// This replica's copy may lag, so only the store can say that a pod is not wanted.
	if copied, found := c.records.Digest(pod.Maintenance); found && copied.wantsPod(pod.Node, pod.Name) {
		return true, true
	}
	m, err := c.Get(ctx, pod.Maintenance)
	if fault.Is(err, fault.NotFound) && pod.Finished {
		return false, false
	}
	return err != nil || m.wantsPod(pod.Node, pod.Name), true
}
