package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Forecast says whether anything will make the evicted pods again. That comes before where they would fit.
type Forecast struct {
	model  *cluster.Model
	policy Policy
	// evictions counts the evicted pods of each Job, whose failures add up.
	evictions map[types.UID]int
	evicted   []*cluster.Pod

	// These cache what the admission rules work out, and are made on first use.
	admitted    map[types.UID]bool
	byNamespace map[string][]*cluster.Pod
	charges     map[*cluster.Pod]quotaCharge
	quotaUses   map[quotaEntry]quotaUse
}

// Forecast prepares to look at pods that are evicted together.
func (p Policy) Forecast(model *cluster.Model, evicted []*cluster.Pod) *Forecast {
	f := &Forecast{model: model, policy: p, evicted: evicted}
	for _, pod := range evicted {
		if !pod.Active() || !pod.Owner.Is(batchv1.GroupName, "Job") {
			continue
		}
		if f.evictions == nil {
			f.evictions = map[types.UID]int{}
		}
		f.evictions[pod.Owner.UID]++
	}
	return f
}

// evicted is a pod with a controller. workload is nil if that is gone, or can't be followed.
type evicted struct {
	*cluster.Pod
	workload *cluster.Workload
	followed bool
	// admission is what the admissionRules say of its replacement.
	admission Finding
}

type forecastRule func(*Forecast, evicted) (Finding, bool)

// replacementRules are tried in order, and the first that applies gives the answer.
var replacementRules = []forecastRule{
	runOnceRule,
	terminatingNamespaceRule,
	unfollowedAdmissionRule,
	unfollowedOwnerRule,
	ownerGoneRule,
	inactiveJobRule,
	failingJobRule,
	ordinalRule,
	notAdmittedRule,
	replicaFailureRule,
	mayNotBeAdmittedRule,
	jobRule,
}

// Of gives what there is to know about a pod's replacement, if anything. The pod must have a controller: see IsReplaced.
func (f *Forecast) Of(pod *cluster.Pod) (Finding, bool) { return f.under(admissionRules, pod) }

func (f *Forecast) under(admission []forecastRule, pod *cluster.Pod) (Finding, bool) {
	subject := evicted{Pod: pod}
	subject.workload, subject.followed = f.model.WorkloadOf(pod.PodMeta)
	subject.admission = f.admission(admission, subject)
	for _, rule := range replacementRules {
		if finding, found := rule(f, subject); found {
			return finding, true
		}
	}
	return Finding{}, false
}

// PreventsReplacement reports whether the Finding says that the pod is not made again.
func (f Finding) PreventsReplacement() bool {
	return f.LosesWork() || f.Code == NotWanted || f.Code == NotAdmitted || f.Code == WaitsForOrdinal
}

// LosesWork reports whether the Finding says that evicting the pod ends its work for good.
func (f Finding) LosesWork() bool { return f.Code == JobFails || f.Code == RunLost }

// RunsOnce reports whether a pod runs to an end, and has no Job to try it again.
func RunsOnce(pod *cluster.Pod) bool {
	return RunsToEnd(pod) && !pod.Owner.Is(batchv1.GroupName, "Job")
}

func runOnceRule(_ *Forecast, pod evicted) (Finding, bool) {
	if !RunsOnce(pod.Pod) {
		return Finding{}, false
	}
	return AboutPod(pod.Pod, RunLost, Obstacle, OwnedBy{WorkloadOf(pod.Pod)}), true
}

func unfollowedOwnerRule(_ *Forecast, pod evicted) (Finding, bool) {
	if pod.followed {
		return Finding{}, false
	}
	resource, builtIn := pod.Owner.Resource()
	if builtIn {
		return AboutPod(pod.Pod, MayNotBeReplaced, Warning, UnreadableResource{resource}), true
	}
	return AboutPod(pod.Pod, OwnerUnknown, Note, OwnedBy{WorkloadOf(pod.Pod)}), true
}

// ownerGoneRule also takes an owner that is being deleted.
func ownerGoneRule(_ *Forecast, pod evicted) (Finding, bool) {
	if pod.workload != nil {
		return Finding{}, false
	}
	return AboutPod(pod.Pod, NotWanted, Warning, NoLongerWanted{WorkloadOf(pod.Pod), OwnerDeleted}), true
}

// replicaFailureRule can't tell for a quota, since the eviction frees some of that.
func replicaFailureRule(_ *Forecast, pod evicted) (Finding, bool) {
	failure := ReplicaFailure{WorkloadOf(pod.Pod), pod.workload.ReplicaFailure}
	switch {
	case failure.Message == "":
		return Finding{}, false
	case strings.Contains(failure.Message, "exceeded quota"):
		return AboutPod(pod.Pod, MayNotBeReplaced, Warning, failure), true
	}
	return AboutPod(pod.Pod, NotAdmitted, Obstacle, failure), true
}

func ordinalRule(f *Forecast, pod evicted) (Finding, bool) {
	if !pod.Owner.Is(appsv1.GroupName, "StatefulSet") {
		return Finding{}, false
	}
	if Ordinal(pod.Name) >= pod.workload.FirstOrdinal+pod.workload.Replicas {
		return AboutPod(pod.Pod, NotWanted, Warning, NoLongerWanted{WorkloadOf(pod.Pod), ScaledDown}), true
	}
	earlier, found := UnreadyPredecessor(f.model, pod.PodMeta, pod.Name)
	if !found {
		return Finding{}, false
	}
	// Evicting the unready pod too may be just what makes it Ready.
	if slices.ContainsFunc(f.evictedIn(pod.Namespace), func(other *cluster.Pod) bool { return other.Name == earlier }) {
		return MayWaitFor(pod.Pod, earlier), pod.admission.Code != NotAdmitted
	}
	return WaitsFor(pod.Pod, earlier), true
}

// WaitsFor is the Finding for a pod of an ordered StatefulSet that is not made again until an earlier one is Ready.
func WaitsFor(pod *cluster.Pod, earlier string) Finding {
	return AboutPod(pod, WaitsForOrdinal, Obstacle, Predecessor{Object{Kind: KindPod, Namespace: pod.Namespace, Name: earlier}})
}

// MayWaitFor is the Finding for one whose earlier pod leaves too, and may or may not be Ready in time.
func MayWaitFor(pod *cluster.Pod, earlier string) Finding {
	finding := WaitsFor(pod, earlier)
	finding.Code, finding.Severity = MayNotBeReplaced, Warning
	return finding
}

// Returns is the Finding for a pod that a maintenance leaves Pending until it uncordons the node.
func Returns(pod *cluster.Pod, byDesign bool) Finding {
	return AboutPod(pod, ReturnsWithNode, Warning, NeedsNode{WorkloadOf(pod), byDesign})
}

// Ordinal is the number that ends the name of a StatefulSet's pod.
func Ordinal(podName string) int {
	ordinal, _ := strconv.Atoi(podName[strings.LastIndex(podName, "-")+1:]) // Its controller names it so.
	return ordinal
}

// UnreadyPredecessor names the first pod before this one in an ordered StatefulSet that is missing or not Ready.
func UnreadyPredecessor(model *cluster.Model, pod *cluster.PodMeta, podName string) (string, bool) {
	set, _ := model.WorkloadOf(pod)
	if set == nil || !set.Ordered {
		return "", false
	}
	ready := sets.New[int]()
	for _, sibling := range model.PodsOwnedBy(set.UID) {
		if sibling.Ready && sibling.Active() {
			ready.Insert(Ordinal(sibling.Name))
		}
	}
	for ordinal := set.FirstOrdinal; ordinal < Ordinal(podName); ordinal++ {
		if !ready.Has(ordinal) {
			return fmt.Sprint(pod.Owner.Name, "-", ordinal), true
		}
	}
	return "", false
}
