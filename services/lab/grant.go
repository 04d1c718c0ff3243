package lab

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Grant is a ClusterRole and its binding, both of one name. With no namespace the binding is for the whole cluster.
func Grant(name string, subject rbacv1.Subject, namespace string, rules ...rbacv1.PolicyRule) []runtime.Object {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
	meta, ref, subjects := metav1.ObjectMeta{Namespace: namespace, Name: name}, rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, []rbacv1.Subject{subject}
	if namespace == "" {
		return []runtime.Object{role, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
	}
	return []runtime.Object{role, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
}
