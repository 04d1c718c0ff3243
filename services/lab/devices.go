package lab

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPUSlice is what a DRA driver publishes of a node: the devices gpu-0 and so on, in a pool that is named after the node.
func GPUSlice(driver, node, model string, count int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-" + driver},
		Spec:       resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1}},
	}
	for i := range count {
		attributes := map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"productName": {StringValue: &model}}
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i), Attributes: attributes})
	}
	return slice
}

// DeviceClassOf selects all devices of a driver, and has the driver's name.
func DeviceClassOf(driver string) *resourcev1.DeviceClass {
	selector := resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: "device.driver == '" + driver + "'"}}
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: driver}, Spec: resourcev1.DeviceClassSpec{Selectors: []resourcev1.DeviceSelector{selector}}}
}
