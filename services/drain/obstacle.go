package drain

import (
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const maxRetryAfter = 30 * time.Second

// obstacle is why a pod was not removed. It has no message if the model is about to show the reason.
type obstacle struct {
	message, nextStep phrase.Message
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
		return &obstacle{message: msgRefused.With(phrase.Private(text)), nextStep: msgCheckWebhook}
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return &obstacle{}
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return s.budgetObstacle(pod, err)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return &obstacle{
			message:  msgNamespaceTerminating.With(phrase.Private(pod.Namespace)),
			nextStep: msgCheckNamespace,
		}
	case strings.Contains(text, "more than one PodDisruptionBudget"):
		overlap := rules.Overlap(pod, s.model.BudgetsOf(pod.PodMeta))
		return &obstacle{message: quote(overlap.Message()), nextStep: quote(overlap.Advice()), nonRetryable: true}
	case cluster.LacksPermission(err):
		return &obstacle{message: quote(s.missingPermission(request.evictionVersion == "", pod.Namespace).Message), nextStep: msgGrant, nonRetryable: true}
	case apierrors.IsTooManyRequests(err):
		seconds, _ := apierrors.SuggestsClientDelay(err)
		return &obstacle{message: phrase.Join(msgThrottled, msgTryingAgain), retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter)}
	case answered:
		return &obstacle{message: phrase.Join(msgAnswered.With(phrase.Private(text)), msgTryingAgain)}
	}
	return &obstacle{message: phrase.Join(msgNoAnswer, msgTryingAgain)}
}

func (s *Service) budgetObstacle(pod *cluster.Pod, err error) *obstacle {
	// The API server found one budget, so an overlap in the model is out of date.
	if finding, found := rules.DiagnoseRefusal(s.model, pod, s.model.BudgetsOf(pod.PodMeta)); found && finding.Code != rules.BudgetOverlap {
		return &obstacle{message: quote(finding.Message()), nextStep: quote(finding.Advice()), byBudget: true}
	}
	cause, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	return &obstacle{message: quote(cause.Message + "."), nextStep: quote(rules.ClosedBudgetAdvice), byBudget: true}
}

// quote is for the words of a Finding, an error or another program, which can name any pod.
func quote(text string) phrase.Message {
	if text == "" {
		return phrase.Message{}
	}
	return msgQuote.With(phrase.Private(phrase.Clip(text, maxMessageLength)))
}
