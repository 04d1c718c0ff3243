package cluster

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	podsecurity "k8s.io/pod-security-admission/api"
)

// Namespace is what selectors and admission see of a namespace.
type Namespace struct {
	Labels      labels.Set
	Terminating bool
	// PodSecurity is what its labels enforce. Without them it is privileged, since the cluster's default can't be read.
	PodSecurity podsecurity.LevelVersion
	// PodSecuritySince is the latest time at which those labels may have been set, or zero if that isn't recorded.
	PodSecuritySince time.Time
}

// Namespace returns a namespace, or nil.
func (r *relatedObjects) Namespace(name string) *Namespace { return r.namespaces.get("", name) }

// NamespaceNames lists the namespaces. If Nodeyard may not, it lists those that have a pod.
func (m *Model) NamespaceNames() []string {
	if m.Readable(Namespaces) {
		return m.namespaces.names("")
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.podsByNamespace))
}

// NamespaceLabels returns a namespace's labels, or nil.
func (r *relatedObjects) NamespaceLabels(name string) labels.Set {
	if namespace := r.Namespace(name); namespace != nil {
		return namespace.Labels
	}
	return nil
}

func newNamespace(n *corev1.Namespace) *Namespace {
	defaults := podsecurity.Policy{Enforce: podsecurity.LevelVersion{Level: podsecurity.LevelPrivileged, Version: podsecurity.LatestVersion()}}
	policy, _ := podsecurity.PolicyToEvaluate(n.Labels, defaults) // A bad label gives restricted, as it does in the API server.
	out := &Namespace{Labels: n.Labels, Terminating: n.DeletionTimestamp != nil, PodSecurity: policy.Enforce}
	for _, entry := range n.ManagedFields {
		enforces := manages(entry, podsecurity.EnforceLevelLabel) || manages(entry, podsecurity.EnforceVersionLabel)
		if enforces && entry.Time != nil && entry.Time.After(out.PodSecuritySince) {
			out.PodSecuritySince = entry.Time.Time
		}
	}
	return out
}
