package e2e_test

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const (
	keepFromKarpenter         = "karpenter.sh/do-not-disrupt"
	keepFromClusterAutoscaler = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// marksOf lists what a node has that neighbours read.
func marksOf(node *corev1.Node) string {
	var marks []string
	for _, key := range []string{keepFromKarpenter, keepFromClusterAutoscaler, corev1.LabelNodeExcludeBalancers} {
		if value := node.Annotations[key] + node.Labels[key]; value != "" {
			marks = append(marks, path.Base(key)+"="+value)
		}
	}
	return strings.Join(marks, " ")
}

func awaitMarks(pool *labtest.Pool, node, want string) {
	pool.T.Helper()
	if !labtest.Soon(func() bool { return marksOf(pool.ReadNode(node)) == want }) {
		pool.T.Fatalf("%s has the marks %q, want %q", node, marksOf(pool.ReadNode(node)), want)
	}
}

func awaitRemoval(pool *labtest.Pool, node string) {
	pool.T.Helper()
	labtest.Eventually(pool.T, node+" is removed", func() bool { return !harness.Exists(pool, node) })
}

type simulatedAutoscaler interface {
	Launch(context.Context) (string, error)
	Run(context.Context)
}

// outlastsAnEmptyNode shows that a node is kept: the autoscaler removes one that has been empty for a shorter time.
func outlastsAnEmptyNode(pool *labtest.Pool, autoscaler simulatedAutoscaler, kept string) {
	pool.T.Helper()
	later, err := autoscaler.Launch(pool.T.Context())
	labtest.Must(pool.T, err)
	awaitRemoval(pool, later)
	if !harness.Exists(pool, kept) || pool.ReadNode(kept).DeletionTimestamp != nil {
		pool.T.Fatalf("%s was not kept", kept)
	}
}

func TestAutoscalersLeaveANodeUntilItsWorkIsDoneAlsoThroughAKill(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*labtest.Pool) (simulatedAutoscaler, []string){
		"Karpenter":              func(p *labtest.Pool) (simulatedAutoscaler, []string) { return p.Karpenter(p.Autoscaled(3), 1) },
		"the cluster autoscaler": func(p *labtest.Pool) (simulatedAutoscaler, []string) { return p.ClusterAutoscaler(p.Autoscaled(3), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := labtest.NewPool(t, labtest.Full(t))
			autoscaler, nodes := start(pool)
			node := nodes[0]
			pool.Run(pool.App("web").Deployment(1))
			pool.Node()
			labtest.Background(t, autoscaler.Run)
			s := harness.Serve(t, harness.Killable(pool))
			r := s.As(harness.Operator).Maintain(`"nodes":["` + node + `"]`)
			r.Await("running: waiting")
			r.Get("/nodes/"+node).Says("main", "kept from autoscalers")

			s.Kill()
			outlastsAnEmptyNode(pool, autoscaler, node)
			s.Start()
			r.Command("nodes", node, "confirm")
			r.Await("succeeded: done")
			awaitRemoval(pool, node)
		})
	}
}

func TestADrainKeepsTheNodeToWhichAPodReturns(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	karpenter, nodes := pool.Karpenter(pool.Autoscaled(3), 1)
	node := nodes[0]
	disk := lab.NewDisk(pool.Name, "data", corev1.LabelHostname, node)
	pool.Make(disk.Volume, disk.Claim)
	pool.Run(pool.App("db").With(lab.Claiming("data")).StatefulSet(1))
	pool.Node()
	labtest.Background(t, karpenter.Run)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK, "Karpenter is asked to keep "+node)
	ana.Post("/api/v1/maintenances", `{"nodes":["`+node+`"],"afterDrain":"replace"}`).IsProblem(http.StatusBadRequest, "bad-maintenance", "has a local volume")

	d := ana.AwaitEnd(ana.Drain(node, "").ID, drain.Succeeded)
	outlastsAnEmptyNode(pool, karpenter, node)
	ana.AwaitText("/drains/"+d.ID, "main", "with the node")

	pool.Kubectl("delete", "node", node)
	labtest.Eventually(t, "the outcome follows the node", func() bool { return strings.Contains(ana.Get("/api/v1/drains/"+d.ID).Body, `"outcome":"pending"`) })
}

func TestACordonsDialogKeepsANodeAndOnlyOurOwnMarksGoWithTheHold(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	expiring := pool.Autoscaled(3)
	expiring.ExpireAfter = 30 * harness.Day
	_, nodes := pool.Karpenter(expiring, 1)
	node := nodes[0]
	pool.Kubectl("annotate", "node", node, keepFromKarpenter+"=true", keepFromClusterAutoscaler+"=false")
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	const theirs, kept = "do-not-disrupt=true scale-down-disabled=false", "do-not-disrupt=true scale-down-disabled=true"

	b.SignIn(s.URL+"/nodes/"+node, harness.Operator)
	b.Click("[popovertarget=cordon-" + node + "]")
	b.Sees("#cordon-"+node, "Nothing stops its expiry on")
	b.Click("#cordon-" + node + " [name=keepNode]")
	b.Click("#cordon-" + node + " .primary")
	b.Sees("main", "kept from autoscalers")
	awaitMarks(pool, node, kept)

	s.Kill()
	pool.Kubectl("uncordon", node)
	s.Start()
	awaitMarks(pool, node, theirs)
	omar := s.As(harness.Operator)
	omar.Post("/api/v1/nodes/"+node+"/cordon", `{"keepNode":true}`).Is(http.StatusOK, `"keepNode":true`)
	awaitMarks(pool, node, kept)
	omar.Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
	awaitMarks(pool, node, theirs)
}

func TestEveryMarkComesBeforeTheFirstEvictionAndLoadBalancersGetTheirTime(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("web").Deployment(2))
	pool.Node()
	var mu sync.Mutex
	atEvictions := sets.New[string]()
	watched := labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			mu.Lock()
			atEvictions.Insert(marksOf(pool.ReadNode(node)))
			mu.Unlock()
		}
		server.ServeHTTP(w, r)
	})
	omar := harness.Serve(t, labtest.Kubeconfig(t, watched)).As(harness.Operator)

	r := omar.Maintain(`"nodes":["` + node + `"],"excludeFromLoadBalancersSeconds":3600`)
	r.Await("running: draining", `"code":"loadBalancers"`, "to let go of it before the work")
	mu.Lock()
	defer mu.Unlock()
	if want := "do-not-disrupt=true scale-down-disabled=true exclude-from-external-load-balancers=true"; !slices.Equal(sets.List(atEvictions), []string{want}) {
		t.Errorf("at its evictions the node had %q", sets.List(atEvictions))
	}
	r.Command("cancel")
	omar.Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
	awaitMarks(pool, node, "")

	omar.Maintain(`"nodes":["` + node + `"],"afterDrain":"none","excludeFromLoadBalancersSeconds":1`).Await("succeeded: done")
	awaitMarks(pool, node, "")
}

func TestThePlanOfAPackedOnlyWorkerOffersToWaitForANewNode(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "only-worker"}))
	karpenter, nodes := pool.Karpenter(pool.Autoscaled(2), 1)
	node := nodes[0]
	pool.Run(pool.Sized("web", "1", "1Gi").Deployment(3))
	labtest.Background(t, karpenter.Run)
	witness, s, b := pool.Witness(), harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	omar, request := s.As(harness.Operator), `{"nodes":["`+node+`"]`
	omar.Post("/api/v1/maintenances", request+"}").IsProblem(http.StatusConflict, "last-node", "waitForNewNodes")
	omar.Post("/api/v1/maintenances?dryRun=true", request+`,"options":{"waitForNewNodes":true}}`).Is(http.StatusOK, `"verdict":"waits"`)

	b.SignIn(s.URL+"/nodes/"+node+"/drain", harness.Operator)
	b.Sees("#plan", "Karpenter may add")
	b.Click("#wait-for-new-nodes")
	b.Until(`location.search.includes('waitForNewNodes') && document.querySelector('#start-drain') !== null`)
	b.Click("#start-drain")
	b.Sees("main", "Drained.")
	if lowest := witness.LowestReady("web"); lowest == 0 {
		t.Error("no replica was Ready for a time")
	}
	awaitRemoval(pool, node)
}

func TestADrainRisksOnePodOnAPoolAtItsLimitAndQuotesTheAutoscaler(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	karpenter, nodes := pool.Karpenter(pool.Autoscaled(1), 1)
	pool.Run(pool.Sized("web", "1", "1Gi").Deployment(2))
	labtest.Background(t, karpenter.Run)
	witness := pool.Witness()
	s, _ := install(pool, "writes.enabled=true", "watchEvents=true", "nodeSelector.none=such")
	omar := s.As(harness.Operator)

	d := omar.AwaitEnd(omar.Drain(nodes[0], `"waitForNewNodes":true`).ID, drain.Failed)
	if !strings.Contains(d.Message, "exceed limits for nodepool") || len(witness.Removed()) != 1 || witness.LowestReady("web") != 1 {
		t.Errorf("it has removed %d pods, and says: %s", len(witness.Removed()), d.Message)
	}

	retry := omar.Drain(nodes[0], `"waitForNewNodes":true`)
	omar.AwaitDrain(retry.ID, "it waits for a node", func(d api.Drain) bool { return strings.Contains(d.Message, "Waiting for a new node") })
	karpenter.Change(func(pool *lab.AutoscaledPool) { pool.Limit = 2 })
	omar.AwaitEnd(retry.ID, drain.Succeeded)
	if witness.LowestReady("web") != 1 {
		t.Error("the retry has taken the last replica")
	}
}

func TestANodeThatAnAutoscalerTakesMidwayCountsAsOut(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	karpenter, nodes := pool.Karpenter(pool.Autoscaled(3), 3)
	omar := harness.Serve(t, pool.Kubeconfig).As(harness.Operator)
	r := omar.Maintain(selecting(pool))
	r.Await("running: waiting queued queued")

	labtest.Must(t, karpenter.Disrupt(t.Context(), nodes[2], "Underutilized"))
	omar.AwaitText("/nodes/"+nodes[2]+"/drain", "main", "Karpenter is already removing "+nodes[2])
	r.Command("nodes", nodes[0], "confirm")
	r.Await("running: done queued queued", `"code":"autoscaler"`, "counts as out: "+nodes[2])
	labtest.Must(t, karpenter.Terminate(t.Context(), nodes[2]))
	r.Await("running: done waiting deleted", "Karpenter has removed the node")
}
