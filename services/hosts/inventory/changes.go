package inventory

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Field is a part of a spec that can change. Each role and each label is one.
type Field string

// The fields.
const (
	InternalIPField Field = "internalIP"
	ExternalIPField Field = "externalIP"
	RoleField       Field = "role"
	LabelField      Field = "label"
	CPUField        Field = "cpu"
	MemoryField     Field = "memory"
)

// Change is one difference between two specs, written as in a sheet. Old is empty for what is added, and New for what is removed.
type Change struct {
	Field    Field
	Old, New string
}

// Removes reports whether the value goes, and no other takes its place.
func (c Change) Removes() bool { return c.New == "" }

// Changes lists what differs, in the order of the fields.
func Changes(before, after Spec) (changes []Change) {
	compare := func(field Field, was, is string) {
		if was != is {
			changes = append(changes, Change{field, was, is})
		}
	}
	compare(InternalIPField, before.InternalIP, after.InternalIP)
	compare(ExternalIPField, before.ExternalIP, after.ExternalIP)
	for _, role := range Roles {
		compare(RoleField, before.roleText(role), after.roleText(role))
	}
	for _, key := range slices.Sorted(maps.Keys(labels.Merge(before.Labels, after.Labels))) {
		compare(LabelField, before.labelText(key), after.labelText(key))
	}
	compare(CPUField, before.cpuText(), after.cpuText())
	compare(MemoryField, before.memoryText(), after.memoryText())
	return changes
}

func (s Spec) roleText(role Role) string {
	if !s.Has(role) {
		return ""
	}
	return string(role)
}

func (s Spec) labelText(key string) string {
	if !s.Labels.Has(key) {
		return ""
	}
	return key + "=" + s.Labels[key]
}
