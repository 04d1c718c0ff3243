package e2e_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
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

// withContext is a lab as another context reaches it.
func withContext(t *testing.T, name string, config *rest.Config) *lab.Lab {
	l := &lab.Lab{Kubeconfig: harness.WriteFile(t, "kubeconfig", "")}
	labtest.Must(t, lab.WriteKubeconfig(l.Kubeconfig, name, config))
	return l
}

func TestTwoClustersWithNodesOfTheSameNames(t *testing.T) {
	t.Parallel()
	near, far := twin(t, "near"), twin(t, farContext)
	heard, secret := listen(t, func(*http.Request) int { return http.StatusOK }), strings.Repeat("s", 32)
	s := harness.Serve(t, harness.MergedKubeconfig(t, near.Lab, far.Lab), "--notify-url", heard.URL, "--embed-secret-file", harness.WriteFile(t, "secret", secret))

	// These are made while there is one cluster.
	session := s.SignedIn(harness.Admin)
	_, oldLink := s.Embed(`"view":"totals"`)
	oldAgent := agentTokenIn(s.As(harness.Admin))
	s.As(harness.Admin).Get("/").Says(".cluster", "near")
	s.As(harness.Admin).Get("/clusters/near/api/v1/nodes/" + twinNode).Is(http.StatusOK)
	s.Kill()
	s.Args = append(s.Args, "--contexts=near,"+farContext)
	s.Start()
	ana, nobody := s.As(harness.Admin), s.As("")
	rows := ana.AwaitClusters("both are read", harness.AllReachable)
	if len(rows) != 2 || rows[0].Name != "near" || rows[1].Name != farContext || *rows[0].ID == *rows[1].ID || *rows[1].Nodes != 2 || rows[1].Kubelets[0].Nodes != 2 {
		t.Fatalf("the clusters are %+v", rows)
	}

	t.Run("what was made before keeps working, in its own cluster alone", func(*testing.T) {
		session.Get("/").Says(".cluster", "near")
		session.Get(farPrefix+"/").Says(".cluster", farContext)
		newAgent := agentTokenIn(ana.In(farPrefix))
		newLink := harness.Decoded[api.Embed](ana.In(farPrefix).Post("/api/v1/embeds", `{"view":"totals"}`).Is(http.StatusCreated)).URL
		for prefix, isNear := range map[string]bool{"": true, "/clusters/near": true, farPrefix: false} {
			accepted := func(byNear bool, status int) int {
				return map[bool]int{true: status, false: http.StatusUnauthorized}[byNear == isNear]
			}
			nobody.Get(prefix + oldLink).Is(accepted(true, http.StatusOK))
			nobody.Get(prefix + "/embed/" + path.Base(newLink)).Is(accepted(false, http.StatusOK))
			s.As(oldAgent).Post(prefix+"/api/v1/heartbeat", "{}").Is(accepted(true, http.StatusNoContent))
			s.As(newAgent).Post(prefix+"/api/v1/heartbeat", "{}").Is(accepted(false, http.StatusNoContent))
			for cluster, byNear := range map[string]bool{"": true, "near": true, farContext: false} {
				signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"view": "totals", "cluster": cluster, "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(secret))
				labtest.Must(t, err)
				nobody.Get(prefix + "/embed/" + signed).Is(accepted(byNear, http.StatusOK))
			}
		}
		if !strings.HasPrefix(newLink, s.URL+farPrefix+"/embed/") {
			t.Errorf("a new link is %s", newLink)
		}
		ana.Get("/clusters/nowhere/api/v1/nodes").IsProblem(http.StatusNotFound, "cluster-not-found")
	})

	t.Run("every form names its cluster and posts to it", func(*testing.T) {
		for prefix, name := range map[string]string{"": "near", farPrefix: farContext} {
			for _, address := range []string{"/", "/nodes/" + twinNode, "/nodes/" + twinNode + "/drain", "/maintenances/new?node=" + twinNode, "/hosts/" + twinNode, "/hosts/" + twinNode + "/down", "/embeds"} {
				for _, form := range ana.Get(prefix+address).Says("title", name).Page().Find("form").EachIter() {
					if action := form.AttrOr("action", ""); action != "/logout" && !strings.HasPrefix(action, cmp.Or(prefix, "/clusters/near")+"/") {
						t.Errorf("a form on %s posts to %q", prefix+address, action)
					}
				}
			}
		}
	})

	b := harness.OpenBrowser(t)
	b.SignIn(s.URL+farPrefix+"/nodes/"+twinNode, harness.Admin)
	b.Sees("#switcher summary", farContext)
	b.Click("#switcher summary")
	b.Click("#switcher li:first-child a")
	b.Until(`location.pathname == '/clusters/near/nodes/` + twinNode + `'`)
	b.Visit(s.URL + "/clusters?q=web")
	b.Until(`document.querySelectorAll('#matches tbody tr').length == 2`)

	// The drain in the far cluster waits for its budget while the near one is killed.
	far.Run(far.App("web").Budget(0))
	held := ana.In(farPrefix).Drain(twinNode, "")
	ana.In(farPrefix).AwaitFirstPod(held.ID, drain.Blocked)
	b.Sees("#fleet", "1 drain")
	ana.AwaitClusters("the budget is a blocker", func(rows []api.ClusterOverview) bool { return *rows[0].Blockers == 0 && *rows[1].Blockers == 1 })
	if near.ReadNode(twinNode).Spec.Unschedulable || ana.Get("/api/v1/drains/"+held.ID).Status != http.StatusNotFound {
		t.Error("the drain has reached the other cluster")
	}
	near.StopAPIServer()
	b.Sees("#cluster-near", "Stale")
	far.DeleteBudget("web")
	ana.In(farPrefix).AwaitEnd(held.ID, drain.Succeeded)
	nobody.Get("/readyz").Is(http.StatusOK)
	heard.await(t, "["+farContext+"] ")
	heard.await(t, farPrefix+"/drains/"+held.ID)
	ana.Get(farPrefix+"/api/v1/audit?q=drain").Is(http.StatusOK, `"cluster":"`+farContext+`"`)
	ana.AwaitClusters("the eviction is counted", func(rows []api.ClusterOverview) bool { return *rows[0].Disruptions == 0 && *rows[1].Disruptions == 1 })
	if entries := harness.Decoded[api.List[api.AuditEntry]](ana.Get("/api/v1/audit?q=drain")); entries.Total > 0 {
		t.Errorf("the other cluster's log has %+v", entries)
	}

	// The home cluster is down at the next start.
	s.Kill()
	s.Start()
	session.Get(farPrefix + "/nodes/" + twinNode).Is(http.StatusOK)
	session.AwaitText("/clusters", "#cluster-near", "Unreachable")
	session.Get("/api/v1/nodes").IsProblem(http.StatusServiceUnavailable, "cluster-not-joined", "Cluster near can't be reached")
	nobody.Get("/clusters/near/readyz").Is(http.StatusServiceUnavailable)
	labtest.Must(t, near.StartAPIServer(t.Context()))
	ana.AwaitClusters("it has joined", harness.AllReachable)
	nobody.Get(oldLink).Is(http.StatusOK)
}

func agentTokenIn(ana harness.Client) string {
	ana.AddHost(twinNode, "")
	var issued struct{ Token string }
	labtest.Must(ana.T, json.Unmarshal([]byte(ana.Post("/api/v1/hosts/"+twinNode+"/token", "").Body), &issued))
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
	quick.Grant(rbacv1.UserKind, slow.Name+":ana", "", harness.ListPods, harness.PatchNodes)
	slow.Run(slow.App("wanted-" + slow.Name).Deployment(1))
	harness.GrantUser(slow, "vera", slow.Name, harness.ListPods)
	var hangs atomic.Bool
	hangs.Store(true)
	kubeconfig := harness.MergedKubeconfig(t, withContext(t, "slow", hanging(t, slow.Lab, &hangs)), withContext(t, "quick", quick.Config))
	s := harness.ServeTenants(slow, kubeconfig, "--contexts=slow,quick", "--read-only-contexts=slow")

	ana, vera := s.SignedIn(harness.Admin), s.As(harness.Viewer)
	s.As(harness.Admin).Post("/clusters/quick/api/v1/nodes/"+quick.Nodes[0]+"/cordon", "").Is(http.StatusOK)
	if rows := harness.Decoded[api.List[api.ClusterOverview]](ana.Get("/api/v1/clusters")).Items; rows[0].Reachable || rows[0].Nodes != nil || !rows[0].ReadOnly || !rows[1].Reachable || rows[1].ReadOnly {
		t.Errorf("the clusters are %+v", rows)
	}
	ana.Get("/clusters?q="+quick.Nodes[0]).Says("#matches", quick.Nodes[0], "slow could not be searched")
	if page := s.As("").Get("/clusters/slow/embed/x.y").Is(http.StatusServiceUnavailable); strings.Contains(page.Body, "127.0.0.1") || strings.Contains(page.Body, "quick") {
		t.Errorf("a stranger is told:\n%s", page.Body)
	}
	s.As("").Get("/clusters/quick/hosts?q=a").Is(http.StatusUnauthorized, `value="/clusters/quick/hosts?q=a"`)

	hangs.Store(false)
	s.As(harness.Admin).AwaitClusters("it has joined", harness.AllReachable)
	s.As(harness.Admin).Post("/api/v1/nodes/"+slow.Nodes[0]+"/cordon", "").Is(http.StatusForbidden, "read-only")
	found := func(caller harness.Client) string {
		var counts []string
		for _, pool := range []*labtest.Pool{slow, quick} {
			matches := harness.Decoded[api.List[api.Matches]](caller.Get("/api/v1/search?q=wanted-" + pool.Name)).Items
			counts = append(counts, fmt.Sprint(matches[0].WorkloadCount > 0, matches[1].WorkloadCount > 0))
		}
		return strings.Join(counts, ", ")
	}
	labtest.Eventually(t, "each finds what the cluster lets them list", func() bool { return found(ana) == "true false, false true" && found(vera) == "true false, false false" })

	hangs.Store(true)
	s.As(harness.Admin).Post("/clusters/quick/api/v1/nodes/"+quick.Nodes[0]+"/uncordon", "").Is(http.StatusOK)
	s.As(harness.Operator).AwaitClusters("it is stale", func(rows []api.ClusterOverview) bool {
		return !rows[0].Reachable && rows[0].Blockers == nil && rows[1].Reachable
	})
	s.As("").Get("/readyz").Is(http.StatusOK)
}

func TestTheDemoShowsTwoClusters(t *testing.T) {
	t.Parallel()
	demo := harness.Launch(t, []string{"NODEYARD_KUBE_BIN=" + string(labtest.Binaries(t))}, "demo", "--listen=127.0.0.1:0", "--clusters=2")
	harness.AwaitOutput(t, demo, "(Starting demo-2)")
	address, token, _ := strings.Cut(harness.AwaitOutput(t, demo, `Sign in as admin: (\S+)\n`), "/login?token=")
	ana := harness.Client{T: t, Base: address}.With("Authorization", "Bearer "+token)
	if rows := ana.AwaitClusters("both are read", harness.AllReachable); len(rows) != 2 || rows[1].Name != "demo-2" || *rows[1].Nodes != 14 || *rows[1].Blockers == 0 {
		t.Errorf("the clusters are %+v", rows)
	}
	demo.Signal(os.Interrupt)
	demo.ExitCode()
}

func TestTwoContextsForOneClusterAreRefusedByName(t *testing.T) {
	t.Parallel()
	l := labtest.Bare(t)
	const refusal = `The contexts "a" and "b" lead to the same cluster`
	process := harness.Launch(t, nil, "--listen=127.0.0.1:0", "--contexts=*", "--kubeconfig", harness.MergedKubeconfig(t, withContext(t, "a", l.Config), withContext(t, "b", l.Config)))
	if code := process.ExitCode(); code != 1 || !strings.Contains(process.Output(), refusal) {
		t.Errorf("it exits with %d, and says: %s", code, process.Output())
	}

	for flag, want := range map[string]string{"--action-namespace=x": "needs --action-image", "--maintenance-gate-url=http://127.0.0.1:1/?cluster=a": "Take cluster= out"} {
		process := harness.Launch(t, nil, "--listen=127.0.0.1:0", "--contexts=*", flag, "--kubeconfig", harness.MergedKubeconfig(t, withContext(t, "a", l.Config), withContext(t, "b", l.Config)))
		if code := process.ExitCode(); code != 1 || !strings.Contains(process.Output(), want) {
			t.Errorf("with %s it exits with %d, and says: %s", flag, code, process.Output())
		}
	}

	// Behind another address, only its answer tells.
	var hangs atomic.Bool
	hangs.Store(true)
	vera := harness.Serve(t, harness.MergedKubeconfig(t, withContext(t, "a", l.Config), withContext(t, "b", hanging(t, l, &hangs))), "--contexts=a,b").As(harness.Viewer)
	hangs.Store(false)
	vera.AwaitText("/clusters", "#cluster-b", refusal)
	vera.Get("/clusters/b/api/v1/nodes").IsProblem(http.StatusServiceUnavailable, "cluster-not-joined", "lead to the same cluster")
}
