package devices

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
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
		resource, driver := c.resourceOf(node, slice.Driver), neighbours.FindDRADriver(slice.Driver)
		for _, device := range slice.Devices {
			id := cluster.DeviceID{Driver: slice.Driver, Pool: slice.Pool, Device: device.Name}
			listed := physical{kind{resource, device.Model}, device.Tainted || c.model.IsTaintedByRule(id), c.claimOf(id)}
			if isOfOtherType(driver, device) {
				listed.resource = corev1.ResourceName(slice.Driver + "/" + device.Type)
			}
			key := physicalID{DeviceID: id}
			if device.CounterSet != "" {
				key = physicalID{pool, device.CounterSet}
			}
			isIdleTwin := isOfOtherType(driver, device) && device.Type == driver.TwinType && listed.claim == nil
			if !isIdleTwin {
				devices[key] = devices[key].with(listed)
			}
		}
	}
	return devices
}

// isOfOtherType reports whether a device is none of those that pods get by the driver's resource name, such as a static partition.
// One that shares counters with a whole device is counted as a part of that.
func isOfOtherType(driver neighbours.DRADriver, device cluster.Device) bool {
	return driver.WholeType != "" && device.Type != "" && device.Type != driver.WholeType && device.CounterSet == ""
}

// with adds another listing of the same device.
func (p physical) with(listed physical) physical {
	return physical{kind{listed.resource, cmp.Or(p.model, listed.model)}, p.tainted || listed.tainted, cmp.Or(p.claim, listed.claim)}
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
