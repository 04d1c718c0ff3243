package devices

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// physicalID is the same for a device and its partitions, of which only some can be in use at once.
type physicalID struct {
	cluster.DeviceID
	counterSet string
}

type physical struct {
	kind
	tainted bool
	claim   *cluster.ResourceClaim
}

// draBlocks counts a node's slices, or with nil those of no one node. It is nil if there are none.
func (c *Counter) draBlocks(node *cluster.Node) map[kind]*block {
	var name string
	if node != nil {
		name = node.Name
	}
	offered := c.model.ResourceSlicesOn(name)
	if len(offered) == 0 || len(c.unreadable) > 0 {
		return nil
	}
	blocks := map[kind]*block{}
	for _, device := range c.physicalDevices(node, offered) {
		if blocks[device.kind] == nil {
			blocks[device.kind] = newBlock()
		}
		b := blocks[device.kind]
		b.total++
		if device.claim != nil {
			b.held[c.holderOf(device.claim)]++
		} else if device.tainted {
			b.tainted++
		}
	}
	return blocks
}

func (c *Counter) physicalDevices(node *cluster.Node, offered []*cluster.ResourceSlice) map[physicalID]physical {
	generations := map[cluster.DeviceID]int64{}
	for _, slice := range offered {
		pool := cluster.DeviceID{Driver: slice.Driver, Pool: slice.Pool}
		generations[pool] = max(generations[pool], slice.Generation)
	}
	devices := map[physicalID]physical{}
	for _, slice := range offered {
		pool := cluster.DeviceID{Driver: slice.Driver, Pool: slice.Pool}
		if slice.Generation < generations[pool] {
			continue
		}
		resource := c.resourceOf(node, slice.Driver)
		for _, device := range slice.Devices {
			id := cluster.DeviceID{Driver: slice.Driver, Pool: slice.Pool, Device: device.Name}
			key := physicalID{DeviceID: id}
			if device.CounterSet != "" {
				key = physicalID{pool, device.CounterSet}
			}
			known := devices[key]
			devices[key] = physical{kind{resource, cmp.Or(known.model, device.Model)}, known.tainted || device.Tainted, cmp.Or(known.claim, c.claimOf(id))}
		}
	}
	return devices
}

// resourceOf relies on vendors naming the driver gpu.example.com where their plugin offers example.com/gpu.
func (c *Counter) resourceOf(node *cluster.Node, driver string) corev1.ResourceName {
	if name := c.model.ExtendedResourceOf(driver); name != "" {
		return name
	}
	device, vendor, _ := strings.Cut(driver, ".")
	if ofPlugin := corev1.ResourceName(vendor + "/" + device); node != nil && node.Allocatable.Get(ofPlugin) > 0 {
		return ofPlugin
	}
	return corev1.ResourceName(driver)
}

func (c *Counter) claimOf(device cluster.DeviceID) *cluster.ResourceClaim {
	if c.claims == nil {
		c.claims = map[cluster.DeviceID]*cluster.ResourceClaim{}
		for _, claim := range c.model.ResourceClaims() {
			for _, id := range claim.Devices {
				c.claims[id] = cmp.Or(c.claims[id], claim)
			}
		}
	}
	return c.claims[device]
}

func (c *Counter) holderOf(claim *cluster.ResourceClaim) holderName {
	if pod := c.model.Pod(claim.Pod); pod != nil {
		return holderName{pod.Namespace, pod.WorkloadOrSelf()}
	}
	return holderName{claim.Namespace, claimPrefix + claim.Name}
}
