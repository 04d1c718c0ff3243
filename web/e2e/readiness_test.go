package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func zonedNode(pool *labtest.Pool, zone string) string {
	return pool.Machine(lab.Machine{Labels: labels.Set{corev1.LabelTopologyZone: zone}})
}

func TestEachSnippetMakesItsRowGo(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	first := zonedNode(pool, "a")
	guarded, crowded, stacked := pool.App("guarded"), pool.App("crowded"), pool.App("stacked")
	pool.Run(crowded.Deployment(2), crowded.Budget(1), stacked.StatefulSet(2))
	zonedNode(pool, "a")
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}}
	zoned := pool.App("zoned")
	zoned.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: zoned.Selector(), NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor)},
	}
	sick, bare := pool.App("sick").Annotated(lab.Behaviour, lab.Unready), pool.App("bare").Annotated(cluster.AutoscalerSafeToEvict, "false").With(lab.EmptyDir)
	pool.Run(
		class, zoned.Deployment(2), guarded.Deployment(2), guarded.Budget(0), pool.App("single").Deployment(1), pool.App("cache").With(lab.EmptyDir).Deployment(1),
		pool.App("protected").Annotated(cluster.KarpenterDoNotDisrupt, "true").Deployment(1), pool.App("train").Job(0),
		pool.App("bound").With(lab.BoundTo(first)).Deployment(1), sick.StatefulSet(1), sick.Budget(1), bare.Pod(),
		pool.App("classy").With(func(spec *corev1.PodSpec) { spec.PriorityClassName = class.Name }).Deployment(1),
	)
	kept := pool.App("kept")
	needsAll := kept.Budget(0)
	needsAll.Spec.MaxUnavailable, needsAll.Spec.MinAvailable = nil, new(intstr.FromInt32(1))
	pool.Run(kept.Pod(), needsAll, pool.App("logs").With(lab.HostPath(false)).Deployment(1))
	pool.Make(bare.Budget(1))
	pool.Kubectl("delete", "priorityclass", class.Name)
	zonedNode(pool, "b")
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)

	causes := []string{
		"Deployment/guarded budgetBlocks", "StatefulSet/sick budgetBlocks", "Pod/bare budgetBlocks", "Deployment/single lastReadyReplica",
		"StatefulSet/stacked lastReadyReplica", "Deployment/crowded oneNode", "Deployment/zoned oneZone", "Deployment/cache emptyDir", "Pod/bare emptyDir",
		"Deployment/protected protected", "Pod/bare protected", "Job/train jobFails", "Deployment/bound comesBack", "Deployment/classy notAdmitted",
		"Pod/kept budgetBlocks", "Deployment/logs hostPath",
	}
	rows := vera.AwaitCauses(pool.Name, true, causes...)
	for _, cause := range causes {
		if rows[cause].Snippet == nil {
			t.Fatalf("%s has no snippet", cause)
		}
		command := strings.ReplaceAll(readiness.PatchCommand, "fix.yaml", harness.WriteFile(t, "fix.yaml", *rows[cause].Snippet))
		pool.Kubectl(strings.Fields(command)[1:]...)
	}
	vera.AwaitCauses(pool.Name, false, causes...)
	// A row must also stay away once the rollout that hid it has ended.
	for _, name := range []string{"deployment/single", "statefulset/stacked", "deployment/crowded", "deployment/zoned", "deployment/cache", "deployment/protected", "deployment/bound", "deployment/classy", "deployment/logs"} {
		pool.Kubectl("rollout", "status", "-n", pool.Name, name)
	}
	pool.Run(pool.App("last").Pod())
	rows = vera.AwaitCauses(pool.Name, true, "Pod/last unmanaged")
	for _, cause := range causes {
		if row, listed := rows[cause]; listed {
			t.Errorf("%s has come back: %s", cause, row.Message)
		}
	}
}

func TestARealRolloutIsNotListedUntilItMissesItsDeadline(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Full)
	web := pool.App("web")
	pool.Run(web.Deployment(1))
	pool.Node()
	pool.Kubectl("scale", "-n", pool.Name, "deployment/web", "--replicas=2")
	pool.AwaitStarted("web", 2)
	pool.Run(web.Budget(1))
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)
	patch := func(spec string) {
		pool.Kubectl("patch", "-n", pool.Name, "deployment/web", "-p", `{"spec":{`+spec+`}}`)
	}

	patch(fmt.Sprintf(`"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":2}},"template":{"metadata":{"annotations":{%q:%q}}}`, lab.Behaviour, lab.Unready))
	labtest.Eventually(t, "no pod is Ready", func() bool {
		pods := pool.Pods("web")
		return len(pods) == 2 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return lab.IsReady(&pod) || pod.Status.Phase != corev1.PodRunning })
	})
	pool.Run(pool.App("witness").Pod())
	if row, listed := vera.AwaitCauses(pool.Name, true, "Pod/witness unmanaged")["Deployment/web budgetBlocks"]; listed {
		t.Errorf("a rollout in progress is listed: %s", row.Message)
	}
	patch(`"progressDeadlineSeconds":1`)
	vera.AwaitCauses(pool.Name, true, "Deployment/web budgetBlocks")
}

func TestReadinessOnThePageInExportsAndInMetrics(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	node := pool.Node(func(node *corev1.Node) { node.Status.NodeInfo.KubeletVersion = "v1.30.4" })
	pool.Kubectl("label", "namespace", pool.Name, "squad="+pool.Name)
	db := pool.App("db")
	set := db.StatefulSet(1)
	set.Labels = labels.Set{"squad": pool.Name + "-storage"}
	pool.Run(set, db.Budget(0), pool.App("shell").Pod())
	pool.Node()
	s := harness.Serve(t, pool.Kubeconfig, "--owner-label=squad")
	vera, inPool := s.As(harness.Viewer), "?labelSelector="+pool.Selector()
	rows := vera.AwaitCauses(pool.Name, true, "StatefulSet/db budgetBlocks", "StatefulSet/db lastReadyReplica", "Pod/shell unmanaged")
	blocker := rows["StatefulSet/db budgetBlocks"]
	if *blocker.Owner != pool.Name+"-storage" || *rows["Pod/shell unmanaged"].Owner != pool.Name || blocker.Severity != readiness.Blocks || !slices.Equal(blocker.Nodes, []string{node}) {
		t.Errorf("the rows are %+v", rows)
	}
	_, finding, _ := strings.Cut(blocker.Message, ": ")
	vera.Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK, finding)

	for query, want := range map[string]int{
		inPool: 3, inPool + "&severity=loss": 1, inPool + "&targetVersion=v1.34.1": 4, inPool + "&targetVersion=1.38": 5,
		"?owner=" + pool.Name + "-storage": 2, "?labelSelector=" + corev1.LabelHostname + "=" + pool.Nodes[1]: 0,
	} {
		if got := harness.Decoded[api.Readiness](vera.Get("/api/v1/readiness" + query)); got.Total != want {
			t.Errorf("%s gives %+v", query, got.Items)
		}
	}
	vera.Get("/api/v1/readiness?severity=fatal").IsProblem(http.StatusBadRequest, "bad-parameter", "blocks, outage, loss, slows")
	vera.Get("/readiness?targetVersion=latest").Is(http.StatusBadRequest).Says("#readiness", "such as 1.35")
	vera.Get("/api/v1/readiness.csv"+inPool).Is(http.StatusOK, pool.Name+"-storage,"+pool.Name+",StatefulSet/db,blocks,budgetBlocks")
	vera.Get("/metrics").Is(http.StatusOK, `code="budgetBlocks",namespace="`+pool.Name+`",owner="`+pool.Name+`-storage",severity="blocks"} 1`)
	vera.Get("/workloads/"+pool.Name+"/StatefulSet/db").Says(".findings", "A PodDisruptionBudget can't open", "Single replica")
	_, embed := s.Embed(`"view":"workloads","namespace":"` + pool.Name + `"`)
	s.As("").Get(embed).Says(".findings", "maxUnavailable: 1")

	group := "#owner-" + pool.Name + "-storage"
	handOver, _ := vera.Get("/readiness" + inPool).Page().Find(group + " [download]").Attr("href")
	if name := vera.Get(handOver).Header.Get("Content-Disposition"); !strings.Contains(name, pool.Name+"-storage") {
		t.Errorf("an owner's file is %s", name)
	}
	if markdown := vera.Get(handOver).Is(http.StatusOK, "## "+pool.Name+"-storage", "```yaml\napiVersion: policy/v1"); strings.Contains(markdown.Body, "shell") {
		t.Errorf("one owner's Markdown has another's row:\n%s", markdown.Body)
	}

	b := harness.OpenBrowser(t)
	b.SignIn(s.URL, harness.Viewer)
	b.Visit(s.URL + "/readiness" + inPool + "&targetVersion=1.34")
	b.Sees("#readiness section", "Kubelet 1.30 would be 4 minor versions behind")
	b.Click("#effect-blocks summary")
	b.Sees("#effect-blocks", "minAvailable: null")

	pool.Kubectl("annotate", "--namespace", pool.Name, "statefulset/db", "accept.nodeyard.io/budgetBlocks=we know", "accept.nodeyard.io/lastReadyReplica=It is a cache")
	b.Sees("#effect-accepted", "It is a cache")
	b.Sees("#effect-blocks", "what blocks a drain can't be accepted")
	vera.Get("/nodes/"+pool.Nodes[0]+"/drain").Says("#planned-pods", "PodDisruptionBudget")
	pool.DeleteBudget("db")
	b.Until(`!document.querySelector('#effect-blocks').textContent.includes('PodDisruptionBudget')`)
}
