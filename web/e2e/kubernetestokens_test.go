package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const forAudience = "--kubernetes-token-audience=nodeyard"

// accountToken makes a service account, and returns a token of it. An empty audience is the API server's.
func accountToken(pool *labtest.Pool, name, audience string) string {
	pool.Kubectl("create", "serviceaccount", "-n", pool.Name, name)
	args := []string{"create", "token", "-n", pool.Name, name}
	if audience != "" {
		args = append(args, "--audience", audience)
	}
	return strings.TrimSpace(pool.Kubectl(args...))
}

func accountsOf(pool *labtest.Pool) string { return "system:serviceaccounts:" + pool.Name }

func TestAServiceAccountSignsInByItsGroupAndRBACNarrowsItEvenUnderRoles(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("web").Deployment(1))
	pool.Node()
	strangers := labtest.NewPool(t, pool.Lab)
	s := harness.Serve(t, pool.Kubeconfig, forAudience, "--oidc-admin-groups="+accountsOf(pool), "--authorization=roles",
		"--proxy-user-header=X-User", "--proxy-groups-header=X-Groups", "--trusted-proxies=127.0.0.1/32")
	token := accountToken(pool, "idle", "nodeyard")
	idle := s.As(token)

	s.As(accountToken(pool, "for-the-api-server", "")).Get("/api/v1/nodes").IsProblem(http.StatusUnauthorized, "bad-token", "--audience nodeyard")
	s.As(accountToken(pool, "for-another", "vault")).Get("/api/v1/nodes").IsProblem(http.StatusUnauthorized, "bad-token")
	s.As(accountToken(strangers, "any", "nodeyard")).Get("/api/v1/nodes").IsProblem(http.StatusForbidden, "no-role")
	s.As("").Submit("/login", url.Values{"token": {token}}).Is(http.StatusUnauthorized)
	s.As("").With("X-User", "mallory").With("X-Groups", accountsOf(pool)).Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusForbidden, "forbidden", "role viewer")

	if pods := idle.Node(node).Pods; len(pods) > 0 || len(s.As(harness.Viewer).Node(node).Pods) == 0 {
		t.Errorf("an account with no rights sees %+v, or a viewer of the tokens file is narrowed too", pods)
	}
	idle.Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusForbidden, "rbac-denied", "system:serviceaccount:"+pool.Name+":idle")
	harness.Run(t, s.CommandEnvironment(token), "readiness").Ends(1, "in no namespace")

	pool.Grant(rbacv1.UserKind, "system:serviceaccount:"+pool.Name+":deployer", "", harness.ListPods, harness.PatchNodes, harness.EvictPods)
	token = accountToken(pool, "deployer", "nodeyard")
	harness.Run(t, s.CommandEnvironment(token), "drain", node).Ends(0, "system:serviceaccount:"+pool.Name+":deployer asked to drain")
	s.As(token).Post("/api/v1/backup", "").IsProblem(http.StatusForbidden, "forbidden", "only for its own cluster")
}

func TestATokenOfKubernetesIsValidOnlyInItsOwnCluster(t *testing.T) {
	t.Parallel()
	home := labtest.NewPool(t, labtest.Bare(t))
	far := &labtest.Pool{Lab: labtest.Own(t, lab.Options{Name: "far", APIServerOnly: true}), T: t, Name: home.Name}
	far.Kubectl("create", "namespace", far.Name)
	node := far.Node()
	s := harness.Serve(t, harness.MergedKubeconfig(t, home.Lab, far.Lab), "--contexts=bare-lab,*", forAudience, "--oidc-viewer-groups="+accountsOf(home))
	harness.AwaitReady(t, s.URL+"/clusters/far")
	harness.AwaitReady(t, s.URL+"/clusters/bare-lab")
	// The same account exists in both.
	ofHome, ofFar := s.As(accountToken(home, "ci", "nodeyard")), s.As(accountToken(far, "ci", "nodeyard"))

	ofFar.In("/clusters/far").Get("/api/v1/nodes").Is(http.StatusOK, node)
	ofFar.Get("/api/v1/nodes").IsProblem(http.StatusUnauthorized, "bad-token")
	ofHome.Get("/api/v1/nodes").Is(http.StatusOK)
	ofHome.In("/clusters/far").Get("/api/v1/nodes").IsProblem(http.StatusUnauthorized, "bad-token")
	for _, path := range []string{"/api/v1/clusters", "/api/v1/search?q=" + node} {
		ofHome.Get(path).IsProblem(http.StatusForbidden, "forbidden", "only for its own cluster")
	}
}
