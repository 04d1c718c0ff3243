package web_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// farContext has the characters of an EKS cluster's name.
const (
	farContext = "arn:aws:eks:eu-west-1:1:cluster/far"
	farPrefix  = "/clusters/arn:aws:eks:eu-west-1:1:cluster%2Ffar"
)

// twin has a control plane of its own, with the nodes n0 and n1 and the namespace shop. One replica of web runs on n0.
func twin(t *testing.T, context string) *labtest.Pool {
	pool := &labtest.Pool{Lab: labtest.Own(t, lab.Options{Name: context}), T: t, Name: "shop"}
	pool.Kubectl("create", "namespace", pool.Name)
	pool.Node()
	pool.Run(pool.App("web").Deployment(1))
	pool.Node()
	return pool
}

const twinNode = "shop-n0"

func mergedKubeconfig(t testing.TB, labs ...*lab.Lab) string {
	merged := writeFile(t, "kubeconfig", "")
	labtest.Must(t, lab.MergeKubeconfigs(merged, labs...))
	return merged
}

// withContext is a lab as another context reaches it.
func withContext(t *testing.T, name string, config *rest.Config) *lab.Lab {
	l := &lab.Lab{Kubeconfig: writeFile(t, "kubeconfig", "")}
	labtest.Must(t, lab.WriteKubeconfig(l.Kubeconfig, name, config))
	return l
}

func (c client) in(prefix string) client {
	c.base += prefix
	return c
}

func (c client) awaitClusters(what string, holds func(rows []api.ClusterOverview) bool) (rows []api.ClusterOverview) {
	c.t.Helper()
	labtest.Eventually(c.t, what, func() bool {
		rows = decoded[api.List[api.ClusterOverview]](c.get("/api/v1/clusters").is(http.StatusOK)).Items
		return holds(rows)
	})
	return rows
}

func allReachable(rows []api.ClusterOverview) bool {
	return !slices.ContainsFunc(rows, func(row api.ClusterOverview) bool { return !row.Reachable || row.Blockers == nil })
}

func TestTwoClustersWithNodesOfTheSameNames(t *testing.T) {
	t.Parallel()
	near, far := twin(t, "near"), twin(t, farContext)
	heard, secret := listen(t, func(*http.Request) int { return http.StatusOK }), strings.Repeat("s", 32)
	s := serve(t, mergedKubeconfig(t, near.Lab, far.Lab), "--notify-url", heard.URL, "--embed-secret-file", writeFile(t, "secret", secret))

	// These are made while there is one cluster.
	session := s.signedIn(admin)
	_, oldLink := s.embed(`"view":"totals"`)
	oldAgent := agentTokenIn(s.as(admin))
	s.as(admin).get("/").says(".cluster", "near")
	s.as(admin).get("/clusters/near/api/v1/nodes/" + twinNode).is(http.StatusOK)
	s.Kill()
	s.args = append(s.args, "--contexts=near,"+farContext)
	s.start()
	ana, nobody := s.as(admin), s.as("")
	rows := ana.awaitClusters("both are read", allReachable)
	if len(rows) != 2 || rows[0].Name != "near" || rows[1].Name != farContext || *rows[0].ID == *rows[1].ID || *rows[1].Nodes != 2 || rows[1].Kubelets[0].Nodes != 2 {
		t.Fatalf("the clusters are %+v", rows)
	}

	t.Run("what was made before keeps working, in its own cluster alone", func(*testing.T) {
		session.get("/").says(".cluster", "near")
		session.get(farPrefix+"/").says(".cluster", farContext)
		newAgent := agentTokenIn(ana.in(farPrefix))
		newLink := decoded[api.Embed](ana.in(farPrefix).post("/api/v1/embeds", `{"view":"totals"}`).is(http.StatusCreated)).URL
		for prefix, isNear := range map[string]bool{"": true, "/clusters/near": true, farPrefix: false} {
			accepted := func(byNear bool, status int) int {
				return map[bool]int{true: status, false: http.StatusUnauthorized}[byNear == isNear]
			}
			nobody.get(prefix + oldLink).is(accepted(true, http.StatusOK))
			nobody.get(prefix + "/embed/" + path.Base(newLink)).is(accepted(false, http.StatusOK))
			s.as(oldAgent).post(prefix+"/api/v1/heartbeat", "{}").is(accepted(true, http.StatusNoContent))
			s.as(newAgent).post(prefix+"/api/v1/heartbeat", "{}").is(accepted(false, http.StatusNoContent))
			for cluster, byNear := range map[string]bool{"": true, "near": true, farContext: false} {
				signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"view": "totals", "cluster": cluster, "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(secret))
				labtest.Must(t, err)
				nobody.get(prefix + "/embed/" + signed).is(accepted(byNear, http.StatusOK))
			}
		}
		if !strings.HasPrefix(newLink, s.URL+farPrefix+"/embed/") {
			t.Errorf("a new link is %s", newLink)
		}
		ana.get("/clusters/nowhere/api/v1/nodes").isProblem(http.StatusNotFound, "cluster-not-found")
	})

	t.Run("every form names its cluster and posts to it", func(*testing.T) {
		for prefix, name := range map[string]string{"": "near", farPrefix: farContext} {
			for _, address := range []string{"/", "/nodes/" + twinNode, "/nodes/" + twinNode + "/drain", "/maintenances/new?node=" + twinNode, "/hosts/" + twinNode, "/hosts/" + twinNode + "/down", "/embeds"} {
				for _, form := range ana.get(prefix+address).says("title", name).page().Find("form").EachIter() {
					if action := form.AttrOr("action", ""); action != "/logout" && !strings.HasPrefix(action, cmp.Or(prefix, "/clusters/near")+"/") {
						t.Errorf("a form on %s posts to %q", prefix+address, action)
					}
				}
			}
		}
	})

	b := openBrowser(t)
	b.signIn(s.URL+farPrefix+"/nodes/"+twinNode, admin)
	b.sees("#switcher summary", farContext)
	b.click("#switcher summary")
	b.click("#switcher li:first-child a")
	b.until(`location.pathname == '/clusters/near/nodes/` + twinNode + `'`)
	b.visit(s.URL + "/clusters?q=web")
	b.until(`document.querySelectorAll('#matches tbody tr').length == 2`)

	// The drain in the far cluster waits for its budget while the near one is killed.
	far.Run(far.App("web").Budget(0))
	held := ana.in(farPrefix).drain(twinNode, "")
	ana.in(farPrefix).awaitFirstPod(held.ID, drain.Blocked)
	b.sees("#fleet", "1 drain")
	ana.awaitClusters("the budget is a blocker", func(rows []api.ClusterOverview) bool { return *rows[0].Blockers == 0 && *rows[1].Blockers == 1 })
	if near.ReadNode(twinNode).Spec.Unschedulable || ana.get("/api/v1/drains/"+held.ID).status != http.StatusNotFound {
		t.Error("the drain has reached the other cluster")
	}
	near.StopAPIServer()
	b.sees("#cluster-near", "Stale")
	far.DeleteBudget("web")
	ana.in(farPrefix).awaitEnd(held.ID, drain.Succeeded)
	nobody.get("/readyz").is(http.StatusOK)
	heard.await(t, "["+farContext+"] ")
	heard.await(t, farPrefix+"/drains/"+held.ID)
	ana.get(farPrefix+"/api/v1/audit?q=drain").is(http.StatusOK, `"cluster":"`+farContext+`"`)
	ana.awaitClusters("the eviction is counted", func(rows []api.ClusterOverview) bool { return *rows[0].Disruptions == 0 && *rows[1].Disruptions == 1 })
	if entries := decoded[api.List[api.AuditEntry]](ana.get("/api/v1/audit?q=drain")); entries.Total > 0 {
		t.Errorf("the other cluster's log has %+v", entries)
	}

	// The home cluster is down at the next start.
	s.Kill()
	s.start()
	session.get(farPrefix + "/nodes/" + twinNode).is(http.StatusOK)
	session.awaitText("/clusters", "#cluster-near", "Unreachable")
	session.get("/api/v1/nodes").isProblem(http.StatusServiceUnavailable, "cluster-not-joined", "Cluster near can't be reached")
	nobody.get("/clusters/near/readyz").is(http.StatusServiceUnavailable)
	labtest.Must(t, near.StartAPIServer(t.Context()))
	ana.awaitClusters("it has joined", allReachable)
	nobody.get(oldLink).is(http.StatusOK)
}

func agentTokenIn(ana client) string {
	ana.addHost(twinNode, "")
	var issued struct{ Token string }
	labtest.Must(ana.t, json.Unmarshal([]byte(ana.post("/api/v1/hosts/"+twinNode+"/token", "").body), &issued))
	return issued.Token
}

// hanging takes every request to a lab, and answers none for as long as it is set.
func hanging(t *testing.T, l *lab.Lab, hangs *atomic.Bool) *rest.Config {
	return labtest.Through(t, l.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if hangs.Load() {
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
}

func TestAHangingClusterDelaysNoOtherAndEachAsksItsOwnRBAC(t *testing.T) {
	t.Parallel()
	slow, quick := labtest.NewPool(t, labtest.Full(t)), labtest.NewPool(t, labtest.Bare(t))
	for _, pool := range []*labtest.Pool{slow, quick} {
		pool.Make(labtest.Managed(pool.App("wanted-"+pool.Name), pool.Node()))
	}
	// Names have the slow pool's prefix in both clusters.
	quick.Grant(rbacv1.UserKind, slow.Name+":ana", "", listPods, patchNodes)
	slow.Run(slow.App("wanted-" + slow.Name).Deployment(1))
	grantUser(slow, "vera", slow.Name, listPods)
	var hangs atomic.Bool
	hangs.Store(true)
	kubeconfig := mergedKubeconfig(t, withContext(t, "slow", hanging(t, slow.Lab, &hangs)), withContext(t, "quick", quick.Config))
	s := serveTenants(slow, kubeconfig, "--contexts=slow,quick", "--read-only-contexts=slow")

	ana, vera := s.signedIn(admin), s.as(viewer)
	s.as(admin).post("/clusters/quick/api/v1/nodes/"+quick.Nodes[0]+"/cordon", "").is(http.StatusOK)
	if rows := decoded[api.List[api.ClusterOverview]](ana.get("/api/v1/clusters")).Items; rows[0].Reachable || rows[0].Nodes != nil || !rows[0].ReadOnly || !rows[1].Reachable || rows[1].ReadOnly {
		t.Errorf("the clusters are %+v", rows)
	}
	ana.get("/clusters?q="+quick.Nodes[0]).says("#matches", quick.Nodes[0], "slow could not be searched")
	if page := s.as("").get("/clusters/slow/embed/x.y").is(http.StatusServiceUnavailable); strings.Contains(page.body, "127.0.0.1") || strings.Contains(page.body, "quick") {
		t.Errorf("a stranger is told:\n%s", page.body)
	}
	s.as("").get("/clusters/quick/hosts?q=a").is(http.StatusUnauthorized, `value="/clusters/quick/hosts?q=a"`)

	hangs.Store(false)
	s.as(admin).awaitClusters("it has joined", allReachable)
	s.as(admin).post("/api/v1/nodes/"+slow.Nodes[0]+"/cordon", "").is(http.StatusForbidden, "read-only")
	found := func(caller client) string {
		var counts []string
		for _, pool := range []*labtest.Pool{slow, quick} {
			matches := decoded[api.List[api.Matches]](caller.get("/api/v1/search?q=wanted-" + pool.Name)).Items
			counts = append(counts, fmt.Sprint(matches[0].WorkloadCount > 0, matches[1].WorkloadCount > 0))
		}
		return strings.Join(counts, ", ")
	}
	labtest.Eventually(t, "each finds what the cluster lets them list", func() bool { return found(ana) == "true false, false true" && found(vera) == "true false, false false" })

	hangs.Store(true)
	s.as(admin).post("/clusters/quick/api/v1/nodes/"+quick.Nodes[0]+"/uncordon", "").is(http.StatusOK)
	s.as(operator).awaitClusters("it is stale", func(rows []api.ClusterOverview) bool {
		return !rows[0].Reachable && rows[0].Blockers == nil && rows[1].Reachable
	})
	s.as("").get("/readyz").is(http.StatusOK)
}

func TestTheDemoShowsTwoClusters(t *testing.T) {
	t.Parallel()
	demo := launch(t, []string{"NODEYARD_KUBE_BIN=" + string(labtest.Binaries(t))}, "demo", "--listen=127.0.0.1:0", "--clusters=2")
	awaitOutput(t, demo, "(Starting demo-2)")
	address, token, _ := strings.Cut(awaitOutput(t, demo, `Sign in as admin: (\S+)\n`), "/login?token=")
	ana := client{t: t, base: address}.with("Authorization", "Bearer "+token)
	if rows := ana.awaitClusters("both are read", allReachable); len(rows) != 2 || rows[1].Name != "demo-2" || *rows[1].Nodes != 12 || *rows[1].Blockers == 0 {
		t.Errorf("the clusters are %+v", rows)
	}
	demo.Signal(os.Interrupt)
	demo.ExitCode()
}

func TestTwoContextsForOneClusterAreRefusedByName(t *testing.T) {
	t.Parallel()
	l := labtest.Bare(t)
	const refusal = `The contexts "a" and "b" lead to the same cluster`
	process := launch(t, nil, "--listen=127.0.0.1:0", "--contexts=*", "--kubeconfig", mergedKubeconfig(t, withContext(t, "a", l.Config), withContext(t, "b", l.Config)))
	if code := process.ExitCode(); code != 1 || !strings.Contains(process.Output(), refusal) {
		t.Errorf("it exits with %d, and says: %s", code, process.Output())
	}

	for flag, want := range map[string]string{"--action-namespace=x": "needs --action-image", "--maintenance-gate-url=http://127.0.0.1:1/?cluster=a": "Take cluster= out"} {
		process := launch(t, nil, "--listen=127.0.0.1:0", "--contexts=*", flag, "--kubeconfig", mergedKubeconfig(t, withContext(t, "a", l.Config), withContext(t, "b", l.Config)))
		if code := process.ExitCode(); code != 1 || !strings.Contains(process.Output(), want) {
			t.Errorf("with %s it exits with %d, and says: %s", flag, code, process.Output())
		}
	}

	// Behind another address, only its answer tells.
	var hangs atomic.Bool
	hangs.Store(true)
	vera := serve(t, mergedKubeconfig(t, withContext(t, "a", l.Config), withContext(t, "b", hanging(t, l, &hangs))), "--contexts=a,b").as(viewer)
	hangs.Store(false)
	vera.awaitText("/clusters", "#cluster-b", refusal)
	vera.get("/clusters/b/api/v1/nodes").isProblem(http.StatusServiceUnavailable, "cluster-not-joined", "lead to the same cluster")
}
