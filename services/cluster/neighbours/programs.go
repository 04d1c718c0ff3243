package neighbours

import "k8s.io/apimachinery/pkg/runtime/schema"

// Programs has only what a program was seen to do, or what its source or manual confirms.
var Programs = []*Program{
	Karpenter, ClusterAutoscaler, terminationHandler, gke, cloudController, Kured, descheduler, VerticalPodAutoscaler,
	longhorn, cloudNativePG, zalandoPostgres, rook, strimzi, kubeVirt, nvidiaDRA,
}

// Karpenter deletes an empty node, also a cordoned one. Its annotation doesn't keep a node from expiring.
// It taints a node that it chose before the deletion, and any other after it.
var Karpenter = &Program{
	Name: "karpenter", Title: "Karpenter",
	Source:         "1.14.1 with its kwok provider; pkg/controllers/node/termination; the AWS provider's controllers/interruption",
	NodeLabels:     []string{"karpenter.sh/nodepool", "karpenter.sh/provisioner-name"},
	Finalizer:      "karpenter.sh/termination",
	KeepAnnotation: "karpenter.sh/do-not-disrupt",
	Taints:         []Taint{{Key: "karpenter.sh/disrupted"}, {Key: "karpenter.sh/disruption"}},
	Events: []Event{
		{Reason: "SpotInterrupted", Means: RemovesNode},
		{Reason: "DisruptionTerminating", Means: RemovesNode},
		// These two also follow an ordinary consolidation.
		{Reason: "TerminatingOnInterruption", Means: RemovesNode},
		{Reason: "InstanceTerminating", Means: RemovesNode},
		{Reason: "Evicted", Reporter: "karpenter", Means: RemovesPod},
		{Reason: "Disrupted", Reporter: "karpenter", Means: RemovesPod},
		{Reason: "Nominated", Reporter: "karpenter", Means: AddsNode},
		{Reason: "FailedScheduling", Reporter: "karpenter", Means: AddsNoNode},
	},
}

// ClusterAutoscaler deletes an empty node, also a cordoned one. If that fails, one write lifts its taint and anybody's cordon.
var ClusterAutoscaler = &Program{
	Name: "cluster-autoscaler", Title: "The cluster autoscaler",
	Source:         "1.34.5 with its kwok provider; its FAQ",
	NodeLabels:     []string{"hcloud/node-group"},
	KeepAnnotation: "cluster-autoscaler.kubernetes.io/scale-down-disabled",
	Taints:         []Taint{{Key: "ToBeDeletedByClusterAutoscaler"}, {Key: "DeletionCandidateOfClusterAutoscaler", Tentative: true}},
	Events: []Event{
		{Reason: "ScaleDown", Means: RemovesNode},
		{Reason: "ScaleDownFailed", Means: CallsOffRemoval},
		{Reason: "ScaleDown", Means: RemovesPod},
		{Reason: "TriggeredScaleUp", Means: AddsNode},
		{Reason: "NotTriggerScaleUp", Means: AddsNoNode},
	},
}

// Its taints and Events are off by default.
var terminationHandler = &Program{
	Name: "aws-node-termination-handler", Title: "The AWS node termination handler",
	Source: "its chart; pkg/observability/k8s-events.go",
	Taints: []Taint{
		{Key: "aws-node-termination-handler/spot-itn"},
		{Key: "aws-node-termination-handler/asg-lifecycle-termination"},
		{Key: "aws-node-termination-handler/scheduled-maintenance"},
		{Key: "aws-node-termination-handler/rebalance-recommendation", Tentative: true},
	},
	Events: []Event{
		{Reason: "SpotInterruption", Means: RemovesNode},
		{Reason: "ASGLifecycle", Means: RemovesNode},
		{Reason: "SQSTermination", Means: RemovesNode},
	},
}

var gke = &Program{
	Name: "gke", Title: "GKE",
	Source: "its manual on host maintenance",
	Taints: []Taint{{Key: "cloud.google.com/impending-node-termination"}},
}

var cloudController = &Program{
	Name: "cloud-controller-manager", Title: "The cloud controller manager",
	Source: "k8s.io/cloud-provider, controllers/nodelifecycle",
	Events: []Event{{Reason: "DeletingNode", Means: RemovesNode}},
}

// Kured annotates a node before it has its lock, so the annotation can be there for days.
var Kured = &Program{
	Name: "kured", Title: "kured",
	Source:         "cmd/kured/main.go; kured-ds.yaml",
	DaemonSet:      "kured",
	WorkAnnotation: "weave.works/kured-reboot-in-progress",
}

// The reason of its Event is the strategy.
var descheduler = &Program{
	Name: "descheduler", Title: "The descheduler",
	Source: "0.35.1",
	Events: []Event{{Action: "Descheduled", Means: RemovesPod}},
}

// VerticalPodAutoscaler gives each new pod the present recommendation, whatever its template requests.
var VerticalPodAutoscaler = &Program{
	Name: "vertical-pod-autoscaler", Title: "The vertical pod autoscaler",
	Source:           "its docs/components.md; pkg/updater/restriction",
	ResizeAnnotation: "vpaUpdates",
	Events:           []Event{{Reason: "EvictedByVPA", Means: RemovesPod}},
}

var longhorn = &Program{
	Name: "longhorn", Title: "Longhorn",
	Source: "longhorn-manager, controller/instance_manager_controller.go",
	Owners: []Owner{
		{GroupKind: schema.GroupKind{Group: "longhorn.io", Kind: "InstanceManager"}, PerNode: true},
		{GroupKind: schema.GroupKind{Group: "longhorn.io", Kind: "BackingImageManager"}, PerNode: true},
		{GroupKind: schema.GroupKind{Group: "longhorn.io", Kind: "ShareManager"}},
	},
	Budgets: []Budget{{
		// Its replicas and its drain policy are in resources of its own.
		Label: Label{"longhorn.io/component", "instance-manager"}, Needs: Nothing,
		Does: "removes it once the node is cordoned and its volumes are detached, unless the node holds a volume's last healthy replica",
	}},
}

var cloudNativePG = &Program{
	Name: "cloudnative-pg", Title: "CloudNativePG",
	Source: "internal/controller/replicas.go",
	Budgets: []Budget{{
		Owner: schema.GroupKind{Group: "postgresql.cnpg.io", Kind: "Cluster"}, Name: "*-primary", Needs: HealthyStandby,
		Does:  "makes another instance the primary once the node is cordoned",
		Lacks: "can switch over only to a second instance that is Ready on a schedulable node, and only while no instance is unready",
	}},
}

var zalandoPostgres = &Program{
	Name: "postgres-operator", Title: "Zalando's Postgres operator",
	Source: "pkg/controller/node.go",
	Budgets: []Budget{{
		Label: Label{"spilo-role", "master"}, Needs: Standby,
		Does:  "makes a replica the master once the node is cordoned",
		Lacks: "can switch over only to a replica that is Ready on a schedulable node",
	}},
}

// RookOSD is the app label of Rook's OSDs, and the name of the budget that covers them all while Ceph is healthy.
const RookOSD = "rook-ceph-osd"

var rook = &Program{
	Name: "rook", Title: "Rook",
	Source: "design/ceph/ceph-managed-disruptionbudgets.md",
	Budgets: []Budget{
		{
			Name: RookOSD, Needs: OneFailureDomain,
			Does:  "lets the node's other OSDs go once the first is down",
			Lacks: "opens it for one failure domain at a time, and only once an OSD there has been evicted",
		},
		{
			Name: RookOSD + "-*", Needs: NoPendingOSD,
			Does:  "removes it once Ceph has recovered from the last disruption",
			Lacks: "removes it only when the OSDs that wait for their node are back",
		},
	},
}

// StrimziDrainCleaner is the name of the Deployment that watches evictions for Strimzi.
const StrimziDrainCleaner = "strimzi-drain-cleaner"

var strimzi = &Program{
	Name: "strimzi", Title: "Strimzi",
	Source: "the README of its drain-cleaner",
	Budgets: []Budget{{
		Owner: schema.GroupKind{Group: "kafka.strimzi.io", Kind: "Kafka"}, Needs: DrainCleaner,
		Does:  "moves the pod itself, once its Drain Cleaner has seen the eviction",
		Lacks: "moves the pod only with its Drain Cleaner, and no Deployment " + StrimziDrainCleaner + " is seen to run",
	}},
}

var virtualMachine = schema.GroupKind{Group: "kubevirt.io", Kind: "VirtualMachineInstance"}

// It has made no budgets since 1.6. Its webhook refuses the eviction of a machine that should migrate and can't, and any other is powered off.
var kubeVirt = &Program{
	Name: "kubevirt", Title: "KubeVirt",
	Source: "pull request 13764; pod-eviction-admitter.go",
	Owners: []Owner{{GroupKind: virtualMachine, Migrates: true}},
	Budgets: []Budget{{
		Owner: virtualMachine, Needs: SharedClaims,
		Does:  "answers the eviction with a live migration, if the machine allows one",
		Lacks: "can migrate a machine only if all of its claims are ReadWriteMany",
	}},
}

var nvidiaDRA = &Program{
	Name: "nvidia-dra-driver-gpu", Title: "NVIDIA's DRA driver",
	Source: "its chart's deviceclass-gpu.yaml",
	DRA:    DRADriver{Name: "gpu.nvidia.com", WholeType: "gpu", TwinType: "vfio"},
}
