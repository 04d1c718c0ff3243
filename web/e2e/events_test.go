package e2e_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

var byVPA = lab.Report{By: "vpa-updater", Reason: "EvictedByVPA", Message: "It gets other requests."}

func TestTheTimelineNamesWhoEvictedAPodOnlyWithTheChartsPermission(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	plain := labtest.NewPool(t, pool.Lab)
	for _, name := range []string{"resized", "moved"} {
		pool.Run(labtest.Managed(pool.App(name), node))
	}
	watching, _ := install(pool, "watchEvents=true", "nodeSelector.none=such")
	byDefault, may := install(plain, "nodeSelector.none=such")
	if may("watch", "events", "-n", pool.Name) {
		t.Error("by default it may watch a tenant's Events")
	}

	labtest.Must(t, pool.Evict(t.Context(), pool.Pod("resized"), byVPA))
	vera := watching.As(harness.Viewer)
	vera.AwaitTimeline("namespace="+pool.Name, "evicted by vertical-pod-autoscaler")
	labtest.Must(t, pool.Evict(t.Context(), pool.Pod("moved"), lab.Report{By: "sigs.k8s.io.descheduler", Reason: "LowNodeUtilization", Action: "Descheduled"}))
	vera.AwaitTimeline("namespace="+pool.Name, "evicted by vertical-pod-autoscaler, evicted by descheduler")
	vera.Get("/timeline?namespace="+pool.Name).Says("#entries", byVPA.Message, "LowNodeUtilization")
	byDefault.As(harness.Viewer).AwaitTimeline("namespace="+pool.Name, "evicted by eviction-api, evicted by eviction-api")
}

func TestATenantsEventsExplainOnlyTheirOwnPodsAndStopNothing(t *testing.T) {
	pool, others, node := twoTenants(t)
	pool.Node()
	pool.Run(labtest.Managed(pool.App("stays"), node))
	harness.GrantUser(pool, "vera", pool.Name, harness.ListPods)
	s := harness.ServeTenants(pool, pool.Kubeconfig)
	ana, vera := s.As(harness.Admin), s.As(harness.Viewer)

	// The other tenant speaks of this one's pod, in the only namespace in which it can write.
	others.Make(byVPA.OfPod(others.Name, "own", pool.Pod("own").UID))
	pool.Make(byVPA.OfPod(pool.Name, "stays", pool.Pod("stays").UID))
	labtest.Must(t, others.Evict(t.Context(), others.Pod("theirs"), byVPA))
	ana.AwaitTimeline("namespace="+others.Name, "evicted by vertical-pod-autoscaler")
	evictByAPI(pool, "own")
	vera.AwaitTimeline("namespace="+pool.Name, "evicted by eviction-api")
	for _, path := range []string{"/timeline?node=" + node, "/api/v1/timeline?node=" + node, "/nodes/" + node} {
		if strings.Contains(vera.Get(path).Is(http.StatusOK).Body, byVPA.Message) {
			t.Errorf("%s has another tenant's Event", path)
		}
	}

	pool.Make(lab.Report{By: "karpenter", Reason: "FailedScheduling"}.OfPod(pool.Name, "stays", pool.Pod("stays").UID))
	ana.AwaitEnd(ana.Drain(node, "").ID, drain.Succeeded)
	vera.AwaitTimeline("namespace="+pool.Name, "evicted by eviction-api, evicted by nodeyard")
}

func TestANewEventShowsOnANodesOpenPage(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/nodes/"+node+"?tab=events", harness.Viewer)
	b.Sees("#events", "No recent events")
	pool.Make(lab.Report{By: "kubelet", Reason: "Rebooted", Message: "It has a new boot ID."}.OfNode(node))
	b.Until(`document.querySelector('#events').textContent.includes('It has a new boot ID.')`)
}

func TestTheTimelineTellsWhatAutoscalersDid(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	expiring := pool.Autoscaled(3)
	expiring.ExpireAfter, expiring.EmptyFor = 2*time.Second, harness.Day
	karpenter, nodes := pool.Karpenter(expiring, 2)
	pool.Run(pool.App("web").With(harness.Preferring(nodes[0])).Deployment(1))
	group := pool.Autoscaled(1)
	group.Name += "scaling-group"
	autoscaler, scaled := pool.ClusterAutoscaler(group, 1)
	omar := harness.Serve(t, pool.Kubeconfig).As(harness.Operator)
	labtest.Background(t, karpenter.Run)

	labtest.Must(t, karpenter.Expire(t.Context(), nodes[0]))
	evicted := omar.AwaitTimeline("namespace="+pool.Name, "evicted by karpenter")[0]
	removed := omar.AwaitTimeline("kind=nodeRemoved&node="+nodes[0], "nodeRemoved by karpenter")[0]
	if !strings.Contains(evicted.Cause.Evidence, "Forceful Termination") || !strings.Contains(removed.Cause.Evidence, "It had expired") {
		t.Errorf("the pod's entry says %q, and the node's %q", evicted.Cause.Evidence, removed.Cause.Evidence)
	}

	omar.Post("/api/v1/nodes/"+scaled[0]+"/cordon", "").Is(http.StatusOK)
	labtest.Must(t, autoscaler.BeginScaleDown(t.Context(), scaled[0]))
	omar.AwaitTimeline("kind=cordoned,tainted&node="+scaled[0], "cordoned by nodeyard, tainted by cluster-autoscaler")
	labtest.Must(t, autoscaler.FailScaleDown(t.Context(), scaled[0]))
	omar.AwaitTimeline("kind=uncordoned&node="+scaled[0], "uncordoned by cluster-autoscaler")
}
