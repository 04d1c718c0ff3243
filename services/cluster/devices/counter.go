package devices

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Counter counts the devices of one node at a time. It is for one goroutine.
type Counter struct {
	model      *cluster.Model
	unreadable []cluster.Resource
	// claims has the first claim to which each device is allocated. It is nil until a node has a slice.
	claims map[cluster.DeviceID]*cluster.ResourceClaim
}

// NewCounter reads the model as it is asked.
func NewCounter(model *cluster.Model) *Counter {
	return &Counter{model: model, unreadable: slices.DeleteFunc([]cluster.Resource{cluster.ResourceSlices, cluster.ResourceClaims}, model.Readable)}
}

// Free is how many more devices of a resource a node can give out.
func (c *Counter) Free(node *cluster.Node, name corev1.ResourceName) (free int64) {
	for k, b := range c.blocksOn(node) {
		if k.resource == name {
			free += b.usable()
		}
	}
	return free
}

type kind struct {
	resource corev1.ResourceName
	model    string
}

type holderName struct{ namespace, workload string }

// block is the devices of one kind on one node.
type block struct {
	// tainted counts only free ones.
	total, tainted int64
	held           map[holderName]int64
}

func newBlock() *block { return &block{held: map[holderName]int64{}} }

// free stops at 0, since a plugin withdraws an unhealthy device even while a pod holds it.
func (b *block) free() int64 {
	free := b.total
	for _, count := range b.held {
		free -= count
	}
	return max(free, 0)
}

func (b *block) usable() int64 { return max(b.free()-b.tainted, 0) }

// blocksOn takes the devices that a plugin and a DRA driver both offer to be the same ones.
func (c *Counter) blocksOn(node *cluster.Node) map[kind]*block {
	blocks := c.draBlocks(node)
	for name, amount := range node.Allocatable.All() {
		if !allocation.IsDevice(name) || amount == 0 && node.Capacity.Get(name) == 0 {
			continue
		}
		if blocks == nil {
			blocks = map[kind]*block{}
		}
		b := pluginBlock(blocks, kind{name, pluginModel(node, name)}, amount)
		for _, pod := range node.Pods {
			if count := pod.Spec.Requests.Get(name); count > 0 && !pod.Finished() && !pod.Spec.HasClaimFor(name) {
				b.held[holderName{pod.Namespace, pod.WorkloadOrSelf()}] += count
			}
		}
	}
	return blocks
}

// pluginBlock adds as many of a plugin's devices as DRA doesn't offer already, and returns their block.
func pluginBlock(blocks map[kind]*block, k kind, amount int64) *block {
	for _, other := range slices.SortedFunc(maps.Keys(blocks), func(a, b kind) int { return cmp.Compare(a.model, b.model) }) {
		if other.resource == k.resource {
			k = other
			amount -= blocks[other].total
		}
	}
	if blocks[k] == nil {
		blocks[k] = newBlock()
	}
	blocks[k].total += max(amount, 0)
	return blocks[k]
}

// The labels by which clouds and labellers name a node's GPUs.
var gpuModelLabels = []string{
	"amd.com/gpu.product-name", "gpu.intel.com/product", "cloud.google.com/gke-accelerator", "karpenter.k8s.aws/instance-gpu-name",
	"eks.amazonaws.com/instance-gpu-name", "karpenter.azure.com/sku-gpu-name", "k8s.amazonaws.com/accelerator",
}

func pluginModel(node *cluster.Node, name corev1.ResourceName) string {
	// NVIDIA's feature discovery labels each resource, also a MIG profile, this way.
	model := node.Labels[string(name)+".product"]
	if strings.Contains(string(name), "gpu") {
		for _, key := range gpuModelLabels {
			model = cmp.Or(model, node.Labels[key])
		}
	}
	return model
}
