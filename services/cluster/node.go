package cluster

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

const (
	roleLabelPrefix = "node-role.kubernetes.io/"
	legacyRoleLabel = "kubernetes.io/role"
)

// NodeState is a Node object and what follows from it alone. It is immutable.
type NodeState struct {
	// Node lacks its image list and managed fields, and its resources, which are below.
	*corev1.Node
	// Key is the name, as a map key that is quick to hash.
	Key   unique.Handle[string]
	Roles []string
	Zone  string
	// SearchText is what a search looks through, in lower case: its name, zone, pool, roles and addresses.
	SearchText string
	// SearchFacts has its versions, OS, architecture and instance type in lower case, each after a line break.
	SearchFacts string
	// Kubelet is its version, or nil.
	Kubelet   *version.Version
	Readiness corev1.NodeCondition
	// Problems are its other conditions for which ReportsProblem holds.
	Problems []corev1.NodeCondition
	Holds    []Hold
	// TaintsManager is the field manager that last wrote its taints, or empty if that is not certain.
	TaintsManager string
	Allocatable   allocation.Amounts
	Capacity      allocation.Amounts

	// The list of nodes reads these of every node, so they are copied here to save a pointer lookup.
	ready, cordoned    bool
	controlPlane       ControlPlaneRoles
	architecture, pool string
	remover            *neighbours.Program

	hasOwnHolds bool
	ownMarks    []Mark
}

// Node is a node's state, with its pods and their sums. It is immutable.
type Node struct {
	*NodeState
	// Pods are sorted by namespace and name, and include finished ones.
	Pods []*Pod
	// PodMetas has each of Pods' metadata, or nil for a finished pod. A scan of all pods reads only these.
	PodMetas []*PodMeta
	// PodCount, Requests and Limits leave finished pods out.
	PodCount int
	Requests allocation.Amounts
	Limits   allocation.Amounts
	// These two leave finished pods out.
	PodsWithRequiredAntiAffinity, DaemonSetPods []*Pod
	// TerminatingRequests is the part of Requests that terminating pods hold.
	TerminatingRequests allocation.Amounts
	TerminatingCount    int
}

// Ready reports whether the kubelet says that the node is healthy.
func (n *NodeState) Ready() bool { return n.ready }

// Unhealthy reports whether the node is not Ready, or reports a problem.
func (n *NodeState) Unhealthy() bool { return !n.ready || len(n.Problems) > 0 }

// Cordoned reports whether the node is marked unschedulable.
func (n *NodeState) Cordoned() bool { return n.cordoned }

// OutOfService reports whether the node has been declared powered off.
func (n *NodeState) OutOfService() bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

// Address returns the node's first address of a type, or "".
func (n *NodeState) Address(kind corev1.NodeAddressType) string {
	for _, address := range n.Status.Addresses {
		if address.Type == kind {
			return address.Address
		}
	}
	return ""
}

// NewNodeState reads a full Node object, which it leaves unchanged.
func NewNodeState(node *corev1.Node) *NodeState {
	n := &NodeState{
		Node: trimNode(node), Key: unique.Make(node.Name), Roles: rolesOf(node), TaintsManager: taintsManagerOf(node),
		Zone:         allocation.Intern(cmp.Or(node.Labels[corev1.LabelTopologyZone], node.Labels[corev1.LabelFailureDomainBetaZone])),
		architecture: allocation.Intern(cmp.Or(node.Status.NodeInfo.Architecture, node.Labels[corev1.LabelArchStable])),
		Readiness:    readinessOf(node),
		Allocatable:  allocation.FromList(node.Status.Allocatable),
		Capacity:     allocation.FromList(node.Status.Capacity),
		cordoned:     node.Spec.Unschedulable,
	}
	recorded := recordedHolds(node)
	n.Holds, n.hasOwnHolds = holdsOf(node, recorded)
	n.ownMarks, n.remover = ownMarksOf(node, recorded), removerOf(n)
	n.Kubelet, _ = version.ParseGeneric(node.Status.NodeInfo.KubeletVersion) // Nil stands for unknown.
	n.ready = n.Readiness.Status == corev1.ConditionTrue
	for _, c := range node.Status.Conditions {
		// A silent kubelet's conditions are all unknown, which says no more than Ready does.
		if c.Type != corev1.NodeReady && c.Status != corev1.ConditionUnknown && ReportsProblem(c) {
			n.Problems = append(n.Problems, c)
		}
	}
	n.pool = n.Labels[n.PoolLabel()]
	n.controlPlane = ControlPlaneRolesOf(node.Labels)
	words := append([]string{n.Name, n.Zone, n.pool}, n.Roles...)
	for _, address := range node.Status.Addresses {
		words = append(words, address.Address)
	}
	n.SearchText = strings.ToLower(strings.Join(words, " "))
	info := &node.Status.NodeInfo
	facts := []string{"", info.KernelVersion, info.KubeletVersion, strings.TrimPrefix(info.KubeletVersion, "v"), info.OSImage, n.architecture, node.Labels[corev1.LabelInstanceTypeStable]}
	n.SearchFacts = allocation.Intern(strings.ToLower(strings.Join(facts, "\n")))
	return n
}

func trimNode(node *corev1.Node) *corev1.Node {
	trimmed := *node
	trimmed.TypeMeta = metav1.TypeMeta{}
	trimmed.ManagedFields = nil
	trimmed.Status.Images = nil
	trimmed.Status.Allocatable, trimmed.Status.Capacity = nil, nil
	return &trimmed
}

// taintsManagerOf relies on the list being one field, which whoever changes it takes over.
func taintsManagerOf(node *corev1.Node) (manager string) {
	for _, entry := range node.ManagedFields {
		if len(node.Spec.Taints) == 0 || !manages(entry, "taints") {
			continue
		}
		if manager != "" {
			return ""
		}
		manager = allocation.Intern(entry.Manager)
	}
	return manager
}

func readinessOf(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Message: "Its kubelet has not reported yet."}
}

func rolesOf(node *corev1.Node) []string {
	roles := []string{}
	for key, value := range node.Labels {
		if role, found := strings.CutPrefix(key, roleLabelPrefix); found && role != "" {
			roles = append(roles, allocation.Intern(role))
		} else if key == legacyRoleLabel && value != "" {
			roles = append(roles, value)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// newNode sums afresh: a node has few pods, and a running total could drift.
func newNode(state *NodeState, pods []*Pod) *Node {
	n := &Node{NodeState: state, Pods: pods, PodMetas: make([]*PodMeta, len(pods))}
	for i, pod := range pods {
		if pod.Finished() {
			continue
		}
		n.PodCount++
		n.PodMetas[i] = pod.PodMeta
		n.Requests.Accumulate(pod.Spec.Requests)
		n.Limits.Accumulate(pod.Spec.Limits)
		if pod.Deletion != nil {
			n.TerminatingCount++
			n.TerminatingRequests.Accumulate(pod.Spec.Requests)
		}
		if pod.Owner.Is(appsv1.GroupName, "DaemonSet") {
			n.DaemonSetPods = append(n.DaemonSetPods, pod)
		}
		if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil && len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
			n.PodsWithRequiredAntiAffinity = append(n.PodsWithRequiredAntiAffinity, pod)
		}
	}
	return n
}

// UnreadyStaticPods lists the pods that the kubelet runs from files, and that should be Ready and are not.
func (n *Node) UnreadyStaticPods() (unready []*Pod) {
	for _, pod := range n.Pods {
		if pod.Spec.Mirror && !pod.Ready && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			unready = append(unready, pod)
		}
	}
	return unready
}

// WithPodsIn returns a copy that lists only the pods of some namespaces. Its sums stay those of all pods.
func (n *Node) WithPodsIn(namespaces func(string) bool) *Node {
	narrowed := newNode(n.NodeState, PodsIn(n.Pods, namespaces))
	narrowed.PodCount, narrowed.Requests, narrowed.Limits = n.PodCount, n.Requests, n.Limits
	narrowed.TerminatingCount, narrowed.TerminatingRequests = n.TerminatingCount, n.TerminatingRequests
	return narrowed
}

// PodsIn returns the pods of some namespaces, in a new slice.
func PodsIn(pods []*Pod, namespaces func(string) bool) (kept []*Pod) {
	for _, pod := range pods {
		if namespaces(pod.Namespace) {
			kept = append(kept, pod)
		}
	}
	return kept
}

// Architecture is the node's CPU architecture, or "".
func (n *NodeState) Architecture() string { return n.architecture }

// Pressures titles the kubelet's conditions that are bad when true.
var Pressures = map[corev1.NodeConditionType]string{
	corev1.NodeMemoryPressure: "Memory pressure", corev1.NodeDiskPressure: "Disk pressure",
	corev1.NodePIDPressure: "PID pressure", corev1.NodeNetworkUnavailable: "No network",
}

// ReportsProblem reports whether a condition says that something is wrong with the node. Most do so by being true, as the
// kubelet's pressures and the node problem detector's. Those that are named for health, as EKS's KernelReady, do so by not being true.
func ReportsProblem(c corev1.NodeCondition) bool {
	isNamedForHealth := slices.ContainsFunc([]string{"Ready", "Healthy", "IsVoter"}, func(end string) bool { return strings.HasSuffix(string(c.Type), end) })
	announcesWork := slices.ContainsFunc(LifecycleConditions, func(known LifecycleCondition) bool { return known.Type == c.Type })
	// GKE's problem detector reports any tuned kernel setting, which most of its nodes have.
	isRemark := c.Type == "SysctlChanged"
	return !announcesWork && !isRemark && isNamedForHealth != (c.Status == corev1.ConditionTrue)
}

// ProblemTitle names one of a node's Problems.
func ProblemTitle(c corev1.NodeCondition) string {
	if c.Status == corev1.ConditionFalse {
		return "Not " + string(c.Type)
	}
	return cmp.Or(Pressures[c.Type], string(c.Type))
}

// LifecycleCondition is one by which an admin's tools announce work on a node.
type LifecycleCondition struct {
	Type  corev1.NodeConditionType
	Title string
}

// LifecycleConditions are in the order in which they come about.
var LifecycleConditions = []LifecycleCondition{
	{corev1.NodeMaintenancePlanned, "Maintenance planned"}, {corev1.NodeMaintenanceInProgress, "In maintenance"},
	{corev1.NodeDrainInProgress, "Drain in progress"}, {corev1.NodeDrained, "Drained"},
}

// MaxKubeletSkew is how many minor versions a kubelet may be behind its API server.
func MaxKubeletSkew(kubeletMinor uint) uint {
	if kubeletMinor < 25 {
		return 2
	}
	return 3
}

// PodKeys lists the pods as namespace/name.
func PodKeys(pods []*Pod) []string {
	keys := make([]string, len(pods))
	for i, pod := range pods {
		keys[i] = pod.Key()
	}
	return keys
}
