package cluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// PlainPoolLabel names the pool of a node that no cloud has labelled.
const PlainPoolLabel = "pool"

// The labels by which clouds and provisioners name a node's pool, the most specific first.
var poolLabels = []string{
	"karpenter.sh/nodepool", "karpenter.sh/provisioner-name", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name",
	"cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", "agentpool", "kops.k8s.io/instancegroup",
	"doks.digitalocean.com/node-pool", "lke.linode.com/pool-id", "k8s.scaleway.com/pool-name", "hcloud/node-group",
	"ibm-cloud.kubernetes.io/worker-pool-name", "alibabacloud.com/nodepool-id", "vke.vultr.com/node-pool", "kubernetes.civo.com/civo-node-pool",
	"worker.gardener.cloud/pool", PlainPoolLabel,
}

// keyValue is a label or an annotation.
type keyValue struct{ key, value string }

var spotLabels = []keyValue{
	{"karpenter.sh/capacity-type", "spot"}, {"eks.amazonaws.com/capacityType", "SPOT"}, {"node.kubernetes.io/lifecycle", "spot"},
	{"cloud.google.com/gke-spot", "true"}, {"cloud.google.com/gke-preemptible", "true"},
	{"kubernetes.azure.com/scalesetpriority", "spot"}, {"kubernetes.azure.com/priority", "spot"},
}

// managedPools has the labels and annotations of nodes that a cloud creates and terminates, often through the cluster autoscaler.
var managedPools = []struct{ key, manager string }{
	{"eks.amazonaws.com/nodegroup", "Its EKS node group"},
	{"cloud.google.com/gke-nodepool", "Its GKE node pool"},
	{"kubernetes.azure.com/agentpool", "Its AKS node pool"},
	{"doks.digitalocean.com/node-pool", "Its DigitalOcean node pool"},
	{"doks.digitalocean.com/node-pool-id", "Its DigitalOcean node pool"},
	{"lke.linode.com/pool-id", "Its Linode node pool"},
	{"k8s.scaleway.com/pool-name", "Its Scaleway pool"},
	{"oci.oraclecloud.com/node-pool-id", "Its OKE node pool"},
	{"ibm-cloud.kubernetes.io/worker-pool-id", "Its IBM Cloud worker pool"},
	{"alibabacloud.com/nodepool-id", "Its ACK node pool"},
	{"vke.vultr.com/node-pool", "Its Vultr node pool"},
	{"kubernetes.civo.com/civo-node-pool", "Its Civo node pool"},
	{"worker.gardener.cloud/pool", "Gardener"},
	{"cluster.x-k8s.io/machine", "Cluster API"},
	{"machine.openshift.io/machine", "The Machine API"},
}

// PoolLabel is the key of the label that names the node's pool, or "".
func (n *NodeState) PoolLabel() string { return PoolLabelIn(n.Labels) }

// PoolLabelIn is PoolLabel for a node of which only the labels are left.
func PoolLabelIn(set labels.Set) string {
	for _, key := range poolLabels {
		if set[key] != "" {
			return key
		}
	}
	return ""
}

// Pool is the node's pool, or "".
func (n *NodeState) Pool() string { return n.pool }

// Spot reports whether the cloud may take the machine back.
func (n *NodeState) Spot() bool {
	return slices.ContainsFunc(spotLabels, func(label keyValue) bool { return strings.EqualFold(n.Labels[label.key], label.value) })
}
