package nodes

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// forever is how long a pod stays that tolerates a taint without a limit.
const forever = math.MaxInt64

// PodDeletion is a pod that Kubernetes deletes because of an edit, whatever its budgets say.
type PodDeletion struct {
	*cluster.Pod
	Budgets []*cluster.Budget
	// AfterSeconds is how long it tolerates the NoExecute taint.
	AfterSeconds int64
	// DaemonSet is set if the cause is not a taint, but that the DaemonSet of this name no longer selects the node.
	DaemonSet string
	// Lost says what goes for good with the pod: its data, its work, or the pod itself.
	Lost []rules.Finding
}

// DeletionsError is the cause of the refusal of an edit that would delete pods without consent.
type DeletionsError struct {
	// Deletions are all that the edit would cause.
	Deletions []PodDeletion
}

func (e *DeletionsError) Error() string { return phrase.Count(len(e.Deletions), "pod") + " to delete" }

// FreezesOver selects the freezes in force that stop the deletions.
func (s *Service) FreezesOver(deletions []PodDeletion) freeze.Set {
	if len(deletions) == 0 {
		return nil
	}
	return s.FreezesOverPods(lo.Map(deletions, func(d PodDeletion, _ int) *cluster.Pod { return d.Pod })...)
}

// FreezesOverPods selects the freezes in force that stop the removal of some pods.
func (s *Service) FreezesOverPods(pods ...*cluster.Pod) freeze.Set {
	policy, _ := rules.Options{}.Check() // The defaults are valid.
	return s.freezes.InForce().Over(s.model, policy, pods...)
}

// CheckDeletions refuses an edit unless the consent covers each pod that it deletes, and each freeze that stops that.
func (s *Service) CheckDeletions(caller access.Caller, deletions []PodDeletion, consent rules.Consent) error {
	if _, err := s.FreezesOver(deletions).Admit(s.operations.Policy, caller, consent[rules.LossFreeze]); err != nil {
		return fault.From(err).Because(&DeletionsError{deletions})
	}
	isUncovered := func(d PodDeletion) bool { return !consent.Covers(s.model, d.Pod, rules.LossDeleted) }
	if !slices.ContainsFunc(deletions, isUncovered) {
		return nil
	}
	var keys, lost []string
	for _, deletion := range deletions {
		keys = append(keys, deletion.Key())
		for _, finding := range deletion.Lost {
			lost = append(lost, rules.Headline{Finding: finding}.Message())
		}
	}
	message := fmt.Sprintf("This has Kubernetes delete %s, which needs consent (deletePods): %s. Nothing was changed. %s",
		phrase.Count(len(keys), "pod"), phrase.List(keys, ", "), phrase.List(lost, " "))
	return fault.New(fault.NeedsConsent, "needs-consent", "%s", strings.TrimSpace(message)).Because(&DeletionsError{deletions})
}

// CheckEdit refuses an edit of the nodes that is not valid, or that deletes a pod without consent.
func (s *Service) CheckEdit(caller access.Caller, names []string, edit Edit, consent rules.Consent) error {
	if err := edit.Check(); err != nil {
		return err
	}
	deletions, err := s.PodDeletions(names, edit)
	if err != nil {
		return err
	}
	return s.CheckDeletions(caller, deletions, consent)
}

func (e Edit) mayDeletePods() bool {
	return len(e.Labels) > 0 || slices.ContainsFunc(e.AddTaints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
}

// PodDeletions lists the pods that an edit would have Kubernetes delete from the nodes. It fails while the model may lack some.
func (s *Service) PodDeletions(names []string, edit Edit) (deletions []PodDeletion, err error) {
	if !edit.mayDeletePods() {
		return nil, nil
	}
	if err := s.model.Freshness().Err(); err != nil {
		return nil, err
	}
	for _, name := range names {
		node := s.model.Node(name)
		if node == nil {
			continue
		}
		added := lo.Reject(edit.AddTaints, func(t corev1.Taint, _ int) bool {
			return t.Effect != corev1.TaintEffectNoExecute || slices.ContainsFunc(node.Spec.Taints, equalsTaint(t))
		})
		before := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: node.Labels}}
		after := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: edit.Labels.ApplyTo(node.Labels)}}
		for _, pod := range node.Pods {
			if !pod.Active() || pod.Spec.Mirror {
				continue
			}
			if s.daemonSetLeaves(pod, before, after) {
				deletions = append(deletions, PodDeletion{Pod: pod, Budgets: s.model.BudgetsOf(pod.PodMeta), DaemonSet: pod.Owner.Name})
			} else if seconds := tolerationSeconds(pod, added); seconds < forever {
				deletions = append(deletions, PodDeletion{Pod: pod, Budgets: s.model.BudgetsOf(pod.PodMeta), AfterSeconds: seconds})
			}
		}
	}
	s.addWhatIsLost(deletions)
	return deletions, nil
}

func (s *Service) addWhatIsLost(deletions []PodDeletion) {
	if len(deletions) == 0 {
		return
	}
	pods := make([]*cluster.Pod, len(deletions))
	for i, deletion := range deletions {
		pods[i] = deletion.Pod
	}
	policy, _ := rules.Options{}.Check() // The defaults are valid.
	forecast := policy.Forecast(s.model, pods)
	for i, pod := range pods {
		deletions[i].Lost = policy.DecideLosses(s.model, pod).Findings
		if !rules.IsReplaced(pod) {
			continue
		}
		if finding, _ := forecast.Of(pod); finding.Loss() != "" {
			deletions[i].Lost = append(deletions[i].Lost, finding)
		}
	}
}

// daemonSetLeaves reports whether the pod's DaemonSet selects the node before a change of labels, and not after it.
func (s *Service) daemonSetLeaves(pod *cluster.Pod, before, after *corev1.Node) bool {
	if pod.Owner == nil || pod.Owner.Kind != "DaemonSet" {
		return false
	}
	var affinity nodeaffinity.RequiredNodeAffinity
	switch daemonSet, known := s.model.WorkloadOf(pod.PodMeta); {
	case !known:
		// The pod has its template's node selector, but the controller has replaced the node affinity.
		affinity = nodeaffinity.NewRequiredNodeAffinity(pod.Spec.NodeSelector, nil)
	case daemonSet == nil:
		return false
	default:
		affinity = *daemonSet.NodeAffinity
	}
	// A term that can't be parsed matches nothing, for the controller too.
	selectedBefore, _ := affinity.Match(before)
	selectedAfter, _ := affinity.Match(after)
	return selectedBefore && !selectedAfter
}

// tolerationSeconds goes by each taint's first matching toleration, as the taint controller does.
func tolerationSeconds(pod *cluster.Pod, taints []corev1.Taint) int64 {
	seconds := int64(forever)
	for _, taint := range taints {
		at := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return schedulinghelper.TolerationsTolerateTaint(klog.Background(), []corev1.Toleration{t}, &taint, true)
		})
		if at < 0 {
			return 0
		}
		if limit := pod.Spec.Tolerations[at].TolerationSeconds; limit != nil {
			seconds = min(seconds, max(*limit, 0))
		}
	}
	return seconds
}
