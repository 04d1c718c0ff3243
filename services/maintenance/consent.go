package maintenance

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// These bound the record. A plan that has more obstacles fails its node again, with the rest.
const (
	maxObstacles     = 200
	maxMessageLength = 1000
)

// Obstacle is a loss that keeps a node from being drained, as it was shown to the person who is asked.
type Obstacle struct {
	Object types.UID  `json:"object"`
	Loss   rules.Loss `json:"loss"`
	Code   rules.Code `json:"code"`
	// Namespace, Name and UID identify the pod.
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Message   string    `json:"message"`
}

// obstaclesOf leaves out the pods that would be forced out. Only a drain of that one node can ask for those.
func obstaclesOf(losses rules.Losses) (obstacles []Obstacle) {
	for _, loss := range losses.Unaccepted() {
		if pod, finding := loss.Pod, loss.Finding; finding.Loss() != rules.LossForcedOut && len(obstacles) < maxObstacles {
			obstacles = append(obstacles, Obstacle{
				Object: loss.Object, Loss: finding.Loss(), Code: finding.Code,
				Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Message: phrase.Clip(finding.Message(), maxMessageLength),
			})
		}
	}
	return obstacles
}

// noteObstacles does nothing unless the node has just failed.
func (n *Node) noteObstacles(losses rules.Losses) {
	if n.Failure != nil {
		n.Failure = &Failure{Step: n.Failure.Step, Obstacles: obstaclesOf(losses)}
	}
}

func (n *Node) acceptObstacles() {
	for _, obstacle := range n.Obstacles() {
		n.Consent = n.Consent.With(obstacle.Loss, obstacle.Object)
	}
}

// describeObstacles is for the audit log.
func (n *Node) describeObstacles() string {
	described := make([]string, len(n.Obstacles()))
	for i, obstacle := range n.Obstacles() {
		described[i] = fmt.Sprintf("%s of %s/%s", obstacle.Code, obstacle.Namespace, obstacle.Name)
	}
	return phrase.List(described, ", ")
}

// lossesAtStart are those that the request has accepted, or has to. A loss that follows from the state of the cluster
// may be gone by its node's turn, so it refuses no request, and is asked about then.
func (s *Service) lossesAtStart(ctx context.Context, policy rules.Policy, selected []*cluster.Node) (losses rules.Losses) {
	// A plan for each node takes far longer, and only allowUnreplaced accepts what a plan adds.
	if len(policy.Consent[rules.LossPending]) == 0 {
		for _, node := range selected {
			losses = append(losses, policy.InherentLosses(s.model, node.Pods)...)
		}
	} else {
		losses = plan.LossesOf(s.planEach(ctx, selected, policy)...).NeedingConsent()
	}
	return losses.Where(func(loss rules.PodLoss) bool { return loss.Finding.Accepted || loss.Finding.Loss().IsInherent() })
}
