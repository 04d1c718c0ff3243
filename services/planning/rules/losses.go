package rules

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// PodLoss is one loss that a plan foresees for one pod.
type PodLoss struct {
	Pod *cluster.Pod
	// Object is what a consent for the loss names: the pod, or its controller.
	Object types.UID
	// Finding describes the loss, and says whether it has been accepted.
	Finding Finding
}

// Losses lists the losses of a plan, or of a maintenance's steps.
type Losses []PodLoss

// LossesOf picks the losses from a pod's Findings.
func (p Policy) LossesOf(model *cluster.Model, pod *cluster.Pod, findings []Finding) (losses Losses) {
	for _, finding := range findings {
		if finding.Loss() == "" {
			continue
		}
		loss := PodLoss{Pod: pod, Object: pod.UID, Finding: finding}
		// A replacement often lands on a node that is still to come, which would else pause a maintenance at every node.
		if p.InMaintenance && finding.Loss() == LossEmptyDir && (IsReplaced(pod) || hasDaemonSet(model, pod)) {
			loss.Object = controllerOf(model, pod)
		}
		losses = append(losses, loss)
	}
	return losses
}

// InherentLosses are those that need no plan to be found.
func (p Policy) InherentLosses(model *cluster.Model, pods []*cluster.Pod) (losses Losses) {
	for _, pod := range pods {
		losses = append(losses, p.LossesOf(model, pod, p.Decide(model, pod).Findings)...)
	}
	return losses
}

// Where returns the losses that pass a test.
func (l Losses) Where(keep func(PodLoss) bool) (kept Losses) {
	for _, loss := range l {
		if keep(loss) {
			kept = append(kept, loss)
		}
	}
	return kept
}

// Of returns the losses of one kind.
func (l Losses) Of(kind Loss) Losses {
	return l.Where(func(loss PodLoss) bool { return loss.Finding.Loss() == kind })
}

// Unaccepted returns the losses that lack consent.
func (l Losses) Unaccepted() Losses {
	return l.Where(func(loss PodLoss) bool { return !loss.Finding.Accepted })
}

// NeedingConsent returns the losses without whose consent no drain starts, whether or not it was given.
func (l Losses) NeedingConsent() Losses {
	return l.Where(func(loss PodLoss) bool { return loss.Finding.Loss().Option() != "" })
}

// Pods lists the pods, each once.
func (l Losses) Pods() (pods []*cluster.Pod) {
	listed := sets.New[types.UID]()
	for _, loss := range l {
		if !listed.Has(loss.Pod.UID) {
			pods = append(pods, loss.Pod)
		}
		listed.Insert(loss.Pod.UID)
	}
	return pods
}

// Consent accepts just these losses.
func (l Losses) Consent() (consent Consent) {
	objects := map[Loss][]types.UID{}
	for _, loss := range l {
		objects[loss.Finding.Loss()] = append(objects[loss.Finding.Loss()], loss.Object)
	}
	return consent.Plus(objects)
}

// ConsentError is the cause of a refusal for lack of consent.
type ConsentError struct {
	// What is the change that was refused, such as "Draining a".
	What string
	// Missing are the losses that the request has not accepted.
	Missing Losses
	// Options are the request's own, with the consent added that lets it pass.
	Options Options
}

func (e *ConsentError) Error() string {
	return phrase.Count(len(e.Missing), "finding") + " without consent"
}

// WithoutOptions is the refusal for a page, whose ticks stand for the options.
func (e *ConsentError) WithoutOptions() string {
	return e.What + " needs consent. Nothing was changed. " + e.Missing.describe()
}

// describe speaks once of all the pods that would be forced out.
func (l Losses) describe() string {
	var messages []string
	if forced := l.Of(LossForcedOut); len(forced) > 0 {
		finding := forced[0].Finding
		finding.Arguments = ForcedPods{Pods: forced.Pods()}
		messages = append(messages, finding.Message())
	}
	for _, loss := range l {
		if loss.Finding.Loss() != LossForcedOut {
			messages = append(messages, Headline{loss.Finding}.Message())
		}
	}
	return phrase.List(messages, " ")
}

// Bind returns the consent that a request has given: for these losses, and so for no pod that comes later.
// If the options leave one unaccepted, it returns the refusal, whose message begins with what, such as "Draining a".
func (l Losses) Bind(what string, asked Options) (Consent, error) {
	consent := l.Consent()
	accepting := asked.Accepting(consent)
	if accepting.checkUIDLists() != nil {
		return nil, fault.New(fault.Conflict, "too-many-pods", "%s needs consent for more than %d pods or workloads. Take fewer nodes at a time.", what, MaxPods)
	}
	missing := l.Unaccepted()
	if len(missing) == 0 {
		return consent, nil
	}
	options := sets.New[string]()
	for _, loss := range missing {
		options.Insert(loss.Finding.Loss().Option())
	}
	refusal := fault.New(fault.NeedsConsent, "needs-consent", "%s needs consent (%s). Nothing was changed. %s",
		what, strings.Join(sets.List(options), ", "), missing.describe())
	return nil, refusal.Because(&ConsentError{What: what, Missing: missing, Options: accepting})
}
