package rbac

import (
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// Action is a request to Kubernetes. With no name it is for all objects, and with no namespace for all namespaces.
type Action authorizationv1.ResourceAttributes

// ListPods is what it takes to see a namespace's pods.
func ListPods(namespace string) Action {
	return Action{Verb: "list", Resource: "pods", Namespace: namespace}
}

// OnNode is a verb on a node.
func OnNode(verb, name string) Action { return Action{Verb: verb, Resource: "nodes", Name: name} }

// EvictPod is a pod's eviction.
func EvictPod(namespace, name string) Action {
	return Action{Verb: "create", Resource: "pods", Subresource: "eviction", Namespace: namespace, Name: name}
}

// DeletePod is a pod's removal past its budgets.
func DeletePod(namespace, name string) Action {
	return Action{Verb: "delete", Resource: "pods", Namespace: namespace, Name: name}
}

// PatchDeployment is the restart of a rollout.
func PatchDeployment(namespace, name string) Action {
	return Action{Verb: "patch", Group: appsv1.GroupName, Resource: "deployments", Namespace: namespace, Name: name}
}

// CreateBudget is what it takes to keep a namespace's pods from being evicted.
func CreateBudget(namespace string) Action {
	return Action{Verb: "create", Group: policyv1.GroupName, Resource: "poddisruptionbudgets", Namespace: namespace}
}

// Create is the making of a core object.
func Create(resource, namespace string) Action {
	return Action{Verb: "create", Resource: resource, Namespace: namespace}
}

// Everywhere is the same action on all objects of its kind.
func (a Action) Everywhere() Action {
	a.Namespace, a.Name = "", ""
	return a
}

// String is the action as an RBAC rule names it.
func (a Action) String() string {
	text := a.Verb + " " + a.Resource
	if a.Subresource != "" {
		text += "/" + a.Subresource
	}
	if a.Namespace != "" {
		text += " in namespace " + a.Namespace
	}
	return text
}
