package drain

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

// Restart is the rollout that replaces a single replica. Its time is stored
// before it is sent, so a resumed drain sends the same and nothing rolls twice.
type Restart struct {
	Deployment string    `json:"deployment"`
	UID        types.UID `json:"uid"`
	At         time.Time `json:"at"`
	Sent       bool      `json:"sent,omitempty"`
	// Before is the annotation that the restart replaces, or empty.
	Before string `json:"before,omitempty"`
	// Generation is the Deployment's once it was sent.
	Generation int64 `json:"generation,omitempty"`
}

func (p *Pod) restarts() bool { return p.Restart.Deployment != "" }

// restartRollout looks at the Deployment again: it may have been paused or changed since the drain began.
func (s *Service) restartRollout(ctx context.Context, pod *cluster.Pod, restart Restart) (generation int64, err error) {
	if deployment := s.model.DeploymentOf(pod.PodMeta); deployment != nil && deployment.SurgeBlocker != "" {
		return 0, fault.New(fault.Conflict, "cannot-replace-first", "It can no longer be replaced first, because %s.", deployment.SurgeBlocker)
	}
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`,
		restart.UID, cluster.RestartAnnotation, restart.At.Format(time.RFC3339Nano))
	patched, err := s.conn.Client.AppsV1().Deployments(pod.Namespace).Patch(ctx, restart.Deployment, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "nodeyard"})
	if err != nil {
		return 0, s.conn.Explain(err, "patch", "deployments")
	}
	return patched.Generation, nil
}

// restartWasUndone holds if the Deployment has been written since, and its template is again the one that made the pod.
func (s *step) restartWasUndone(entry *Pod, pod *cluster.Pod) bool {
	if entry.Restart.Generation == 0 || entry.NonRetryable {
		return false
	}
	deployment := s.observed.model.DeploymentOf(pod.PodMeta)
	return deployment != nil && deployment.Generation >= entry.Restart.Generation && deployment.RestartedAt == entry.Restart.Before
}

// restartObstacle is nil if the restart was accepted.
func restartObstacle(err error) *obstacle {
	switch {
	case err == nil:
		return nil
	case fault.Is(err, fault.Unavailable):
		return &obstacle{message: phrase.Join(quote(err.Error()), msgTryingAgain), retryAfter: controller.MaxDelay}
	}
	return &obstacle{message: quote(err.Error()), nextStep: msgFixRestart, nonRetryable: true}
}
