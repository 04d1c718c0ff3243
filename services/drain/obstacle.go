package drain

import (
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	maxRetryAfter = 30 * time.Second
	tryingAgain   = " Trying again."
)

// obstacle is why a pod was not removed. It has no message if the model is about to show the reason.
type obstacle struct {
	message, nextStep string
	// nonRetryable means that waiting won't help.
	nonRetryable bool
	byBudget     bool
	retryAfter   time.Duration
}

// removalObstacle reads the API server's answer to an eviction or a delete. It is nil if that was accepted.
func (s *Service) removalObstacle(request removal, err error) *obstacle {
	if err == nil {
		return nil
	}
	pod, text := request.pod, err.Error()
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	// A webhook can answer with any code, so it comes first.
	case strings.Contains(text, "admission webhook") || strings.Contains(text, "calling webhook") || strings.Contains(text, "ValidatingAdmissionPolicy"):
		return &obstacle{message: "Refused: " + text, nextStep: "Its operator may move the pod itself. If not, see that webhook or policy."}
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return &obstacle{}
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return s.budgetObstacle(pod, err)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return &obstacle{
			message:  "Namespace " + pod.Namespace + " is terminating, which removes the pod. Waiting for that.",
			nextStep: "If it stays, see the conditions of the namespace.",
		}
	case strings.Contains(text, "more than one PodDisruptionBudget"):
		overlap := rules.Overlap(pod, s.model.BudgetsOf(pod.PodMeta))
		return &obstacle{message: overlap.Message(), nextStep: overlap.Advice(), nonRetryable: true}
	case cluster.LacksPermission(err):
		return &obstacle{message: s.missingPermission(request.evictionVersion == "", pod.Namespace).Message, nextStep: "Grant it, and retry.", nonRetryable: true}
	case apierrors.IsTooManyRequests(err):
		seconds, _ := apierrors.SuggestsClientDelay(err)
		return &obstacle{message: "The API server is throttling requests." + tryingAgain, retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter)}
	case answered:
		return &obstacle{message: "The API server answered: " + text + "." + tryingAgain}
	}
	return &obstacle{message: "The API server did not answer." + tryingAgain}
}

func (s *Service) budgetObstacle(pod *cluster.Pod, err error) *obstacle {
	// The API server found one budget, so an overlap in the model is out of date.
	if finding, found := rules.DiagnoseRefusal(s.model, pod, s.model.BudgetsOf(pod.PodMeta)); found && finding.Code != rules.BudgetOverlap {
		return &obstacle{message: finding.Message(), nextStep: finding.Advice(), byBudget: true}
	}
	cause, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	return &obstacle{message: cause.Message + ".", nextStep: rules.ClosedBudgetAdvice, byBudget: true}
}
