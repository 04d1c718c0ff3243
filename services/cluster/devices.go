package cluster

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// ResourceSlice is some of the devices that a DRA driver offers.
type ResourceSlice struct {
	Driver, Pool string
	// Generation is the generation of the pool. Slices of an older one are about to be deleted.
	Generation int64
	Devices    []Device
}

// Device is one entry of a ResourceSlice.
type Device struct {
	// Type is its attribute of that name, or empty.
	Name, Model, Type string
	// CounterSet is set for a device that can be partitioned, and for its partitions. They all have the same.
	CounterSet string
	Tainted    bool
}

// DeviceID names a device across the cluster.
type DeviceID struct{ Driver, Pool, Device string }

// ResourceClaim is the devices that are allocated to a claim.
type ResourceClaim struct {
	Namespace, Name string
	// Devices leaves out admin access, which keeps nobody else from a device.
	Devices []DeviceID
	// Pod is the first for which it is reserved, or empty.
	Pod types.UID
}

// ResourceSlicesOn returns a node's slices, or with "" those whose devices several nodes can reach. Don't change the result.
func (r *relatedObjects) ResourceSlicesOn(node string) []*ResourceSlice {
	return r.resourceSlices.group(node)
}

// ResourceClaims returns all claims, by namespace and name.
func (r *relatedObjects) ResourceClaims() []*ResourceClaim { return r.resourceClaims.all() }

func newResourceSlice(slice *resourcev1.ResourceSlice) *ResourceSlice {
	out := &ResourceSlice{Driver: allocation.Intern(slice.Spec.Driver), Pool: slice.Spec.Pool.Name, Generation: slice.Spec.Pool.Generation}
	for i := range slice.Spec.Devices {
		declared := &slice.Spec.Devices[i]
		device := Device{Name: declared.Name, Model: modelOf(declared, out.Driver), Type: allocation.Intern(attributeOf(declared, out.Driver, "type")), Tainted: slices.ContainsFunc(declared.Taints, keepsClaimsAway)}
		if len(declared.ConsumesCounters) > 0 {
			device.CounterSet = declared.ConsumesCounters[0].CounterSet
		}
		out.Devices = append(out.Devices, device)
	}
	return out
}

func keepsClaimsAway(taint resourcev1.DeviceTaint) bool {
	return taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
}

func attributeOf(device *resourcev1.Device, driver, name string) string {
	short, qualified := device.Attributes[resourcev1.QualifiedName(name)], device.Attributes[resourcev1.QualifiedName(driver+"/"+name)]
	return ptr.Deref(cmp.Or(short.StringValue, qualified.StringValue), "")
}

// deviceTaintRule is a DeviceTaintRule. Its selector is nil if it keeps no claim from any device.
type deviceTaintRule struct {
	selector *resourcev1.DeviceTaintSelector
}

func newDeviceTaintRule(rule *resourcev1.DeviceTaintRule) *deviceTaintRule {
	if !keepsClaimsAway(rule.Spec.Taint) {
		return &deviceTaintRule{}
	}
	return &deviceTaintRule{rule.Spec.DeviceSelector}
}

// IsTaintedByRule reports whether a DeviceTaintRule keeps claims from a device.
func (r *relatedObjects) IsTaintedByRule(device DeviceID) bool {
	is := func(wanted *string, name string) bool { return wanted == nil || *wanted == name }
	return slices.ContainsFunc(r.deviceTaintRules.group(""), func(rule *deviceTaintRule) bool {
		selector := rule.selector
		return selector != nil && is(selector.Driver, device.Driver) && is(selector.Pool, device.Pool) && is(selector.Device, device.Device)
	})
}

// modelOf tries the attributes that drivers are known to use, since Kubernetes defines none.
func modelOf(device *resourcev1.Device, driver string) string {
	text := func(name string) string { return attributeOf(device, driver, name) }
	model := cmp.Or(text("productName"), text("model"), text("product"), text("type"))
	if profile := text("profile"); profile != "" && len(device.ConsumesCounters) == 0 {
		model += " " + profile
	}
	return allocation.Intern(model)
}

func newResourceClaim(claim *resourcev1.ResourceClaim) *ResourceClaim {
	out := &ResourceClaim{Namespace: claim.Namespace, Name: claim.Name}
	for _, result := range ptr.Deref(claim.Status.Allocation, resourcev1.AllocationResult{}).Devices.Results {
		if !ptr.Deref(result.AdminAccess, false) {
			out.Devices = append(out.Devices, DeviceID{allocation.Intern(result.Driver), result.Pool, result.Device})
		}
	}
	if len(claim.Status.ReservedFor) > 0 {
		out.Pod = claim.Status.ReservedFor[0].UID
	}
	return out
}
