package harness

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// ServeTenants lets the admin do everything. The operator and the viewer have only what the test grants them.
// Users and groups get the pool's name as their prefix, so that tests can share a lab.
func ServeTenants(pool *labtest.Pool, kubeconfig string, args ...string) *Server {
	pool.T.Helper()
	GrantUser(pool, "ana", "", labtest.Allow("*", "*"))
	return Serve(pool.T, kubeconfig, append(args, "--authorization=kubernetes", "--rbac-user-prefix="+pool.Name+":", "--rbac-groups-prefix="+pool.Name+"-group:")...)
}

var (
	ListPods   = labtest.Allow("list", "pods")
	PatchNodes = labtest.Allow("patch", "nodes")
	EvictPods  = labtest.Allow("create", "pods/eviction")
)

func GrantUser(pool *labtest.Pool, user, namespace string, rules ...rbacv1.PolicyRule) (revoke func()) {
	pool.T.Helper()
	return pool.Grant(rbacv1.UserKind, pool.Name+":"+user, namespace, rules...)
}
