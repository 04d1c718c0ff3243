package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func evictByAPI(pool *labtest.Pool, pod string) {
	pool.T.Helper()
	labtest.Must(pool.T, pool.Client.PolicyV1().Evictions(pool.Name).Evict(pool.T.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pool.Name, Name: pod}}))
}

func TestTheTimelineTellsKubernetesDisruptionsFromRollouts(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	node := pool.Machine(lab.Machine{CPU: "1"})
	urgent := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}, Value: 1000}
	pool.Make(urgent)
	tolerant := func(spec *corev1.PodSpec) {
		spec.Tolerations = []corev1.Toleration{{Key: "broken", Operator: corev1.TolerationOpExists}}
	}
	small := func(name string) *lab.App {
		return pool.App(name).With(tolerant, func(spec *corev1.PodSpec) { spec.PriorityClassName = urgent.Name })
	}
	pool.Run(small("web").Deployment(2), small("db").StatefulSet(2), small("batch").Job(0), pool.Sized("big", "700m", "").With(tolerant).Pod())
	s := harness.Serve(t, pool.Kubeconfig, "--read-only")
	vera, ownPods := s.As(harness.Viewer), "namespace="+pool.Name

	pool.Kubectl("-n", pool.Name, "rollout", "restart", "deployment/web", "statefulset/db")
	pool.Kubectl("-n", pool.Name, "rollout", "status", "deployment/web")
	pool.Kubectl("-n", pool.Name, "rollout", "status", "statefulset/db")
	pool.Kubectl("-n", pool.Name, "scale", "--replicas=1", "deployment/web", "statefulset/db")
	pool.Script(pool.Pods("batch")[0].Name, lab.Behaviour, lab.Completes)
	pool.AwaitStarted("web", 1)
	pool.AwaitStarted("db", 1)

	evicted := pool.Pods("web")[0].Name
	evictByAPI(pool, evicted)
	entry := vera.AwaitTimeline(ownPods, "evicted by eviction-api")[0]
	if *entry.Pod != evicted || *entry.Node != node || *entry.Workload != "Deployment/web" || !strings.Contains(entry.Cause.Evidence, "EvictionByEvictionAPI") {
		t.Errorf("the eviction is %+v", entry)
	}
	pool.Run(pool.Sized("important", "700m", "").With(func(spec *corev1.PodSpec) { spec.PriorityClassName = urgent.Name }).Pod())
	vera.AwaitTimeline(ownPods, "evicted by eviction-api, preempted by scheduler")
	pool.Kubectl("taint", "node", node, "broken:NoExecute")
	vera.AwaitTimeline(ownPods, "evicted by eviction-api, preempted by scheduler, evicted by taint-manager")
	pool.Kubectl("-n", pool.Name, "delete", "pod", "db-0")
	pool.Kubectl("cordon", node)
	pool.Kubectl("uncordon", node)
	vera.AwaitTimeline(ownPods+"&workload=StatefulSet/db", "deleted")
	vera.AwaitTimeline("node="+node+"&kind=tainted,cordoned,uncordoned", "tainted by kubectl-taint, cordoned by kubectl, uncordoned")

	vera.Get("/workloads/"+pool.Name+"/Deployment/web").Says(".disruptions", "Why did my pod move?", evicted, "Who asked is unknown")
	_, link := s.Embed(`"view":"workloads","namespace":"` + pool.Name + `"`)
	s.As("").Get(link).Says(".disruptions", evicted, "Cause: unknown")
	vera.Get("/nodes/"+node+"?tab=events").Says("#node-timeline", "was preempted", "Its place went to "+pool.Name+"/important.", "was cordoned")
	vera.AwaitTimeline("pod="+pool.Name+"/"+evicted, "evicted by eviction-api")
	vera.Get("/api/v1/timeline.csv?pod="+evicted).Is(http.StatusOK, "Z,evicted,"+node+",", ",Deployment/web,"+evicted+",")
	if marks := vera.Get("/nodes/" + node).Page().Find("#chart-cpu path.event").Length(); marks < 6 {
		t.Errorf("the chart has %d marks", marks)
	}
	vera.Get("/metrics").Is(http.StatusOK, `nodeyard_disruptions_total{cause="scheduler",kind="preempted"}`)
}

func TestADrainIsOneRowThatOpensOnTheLiveTimeline(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	for i := range 40 {
		pool.Make(labtest.Managed(pool.App(fmt.Sprint("web-", i)), node))
	}
	pool.AwaitStarted("", 40)
	s := harness.Serve(t, pool.Kubeconfig)
	b := harness.OpenBrowser(t)
	b.SignIn(s.URL+"/timeline?node="+node, harness.Viewer)
	b.Sees("#entries", "No entry matches")

	d := s.As(harness.Admin).AwaitEnd(s.As(harness.Admin).Drain(node, "").ID, drain.Succeeded)
	b.Sees("#entries .story", node+" was drained: 40 pods evicted.")
	b.Click("#entries summary")
	s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
	b.Sees("#entries .story", "40 pods evicted, back after")
	b.Sees("#entries details[open]", "audit log")
	b.Until(`document.querySelectorAll('#entries .story').length === 1 && document.querySelectorAll('#entries details[open] li a').length === 40`)
	b.Until(`document.querySelector('#entries a[href="/drains/` + d.ID + `"]') !== null`)
	b.Click("#strip a")
	b.Until(`location.search.includes('since=') && location.search.includes('node=') && document.querySelector('#entries li') !== null`)

	s.As(harness.Admin).Get("/timeline?kind=uncordoned&node="+node).Says("#entries", "asked for by ana")
	if text := s.As(harness.Viewer).Get("/timeline?kind=uncordoned&node=" + node).Text("#entries"); strings.Contains(text, "ana") {
		t.Errorf("a viewer reads the audit log: %s", text)
	}
}

func TestADeletedNodeKeepsItsPageAndItsSuccessorStartsAnew(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("last-pod"), node))
	s := harness.Serve(t, pool.Kubeconfig)
	vera, page := s.As(harness.Viewer), "/nodes/"+node
	b := harness.OpenBrowser(t)
	b.SignIn(s.URL+page, harness.Viewer)
	pool.Kubectl("label", "node", node, "rack=r7")
	pool.Kubectl("taint", "node", node, "ToBeDeletedByClusterAutoscaler=1:NoSchedule")
	b.Sees("#removal", "The cluster autoscaler is taking it out")
	vera.Get("/?q="+node).Says("#nodes", "About to be removed")
	pool.Make(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: node}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node},
		Reason: "ScaleDown", Message: "It was empty enough.",
	})
	vera.AwaitTimeline("node="+node, "tainted by cluster-autoscaler")

	labtest.Must(t, pool.RemoveNode(t.Context(), node))
	b.Sees("#deleted", "This node was deleted at")
	vera.Get("/api/v1"+page).IsProblem(http.StatusNotFound, "node-not-found")
	removed := vera.AwaitTimeline("node="+node, "tainted by cluster-autoscaler, nodeRemoved by cluster-autoscaler")[1]
	s.Kill()
	s.Start()
	vera.Get(page).Is(http.StatusOK).Says("#facts", "rack=r7", "Ready", "It was empty enough.").Says("#pods", "last-pod").Says("#node-timeline", "Event ScaleDown")
	vera.Get("/search?q="+node[1:]).Says("#found", node, "node, deleted")
	if last := harness.Decoded[api.DeletedNode](vera.Get("/api/v1/deleted-nodes/" + node)); last.Labels["rack"] != "r7" || len(last.Pods) != 1 || len(last.History.CPU) == 0 {
		t.Errorf("the API has %+v", last)
	}

	labtest.Must(t, pool.AddNode(t.Context(), lab.Machine{Name: node}.Node()))
	successor := vera.AwaitText(page+"?tab=events", "#node-timeline", "joined the cluster")
	if text := successor.Text("#node"); strings.Contains(text, "ScaleDown") || strings.Contains(text, "rack=r7") {
		t.Errorf("the new node's page says %s", text)
	}
	vera.Get(successor.Page().Find("#predecessor a").AttrOr("href", "")).Says("#deleted", "Another node has its name now").Says("#facts", "rack=r7")
	vera.Get(page+"?at="+url.QueryEscape(removed.Time.Format(time.RFC3339Nano))).Says("#node-heading", "Deleted")
	vera.Get("/nodes/never-there").Is(http.StatusNotFound)
}

func TestTheTimelineSurvivesAFailoverAndARestartWithoutDoubles(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	gone := pool.Node()
	for _, name := range []string{"first", "second"} {
		pool.Run(labtest.Managed(pool.App(name), node))
	}
	flags := []string{"--etcd-endpoints=" + labtest.StartEtcd(t).Endpoint, "--read-only"}
	writer := harness.Serve(t, pool.Kubeconfig, flags...)
	harness.AwaitOutput(t, writer.Process, "(now writes the timeline)")
	standby := harness.Serve(t, pool.Kubeconfig, flags...)
	vera, own := standby.As(harness.Viewer), "node="+node

	evictByAPI(pool, "first")
	pool.Kubectl("cordon", node)
	vera.AwaitTimeline(own, "evicted by eviction-api, cordoned by kubectl")
	writer.Kill()
	evictByAPI(pool, "second")
	pool.Kubectl("uncordon", node)
	const untilFailover = "evicted by eviction-api, cordoned by kubectl, evicted by eviction-api, uncordoned"
	vera.AwaitTimeline(own, untilFailover)
	vera.AwaitTimeline("kind=gap", "")

	standby.Signal(syscall.SIGTERM)
	standby.ExitCode()
	stopped := time.Now()
	labtest.Must(t, pool.Reboot(t.Context(), node, 0))
	labtest.Must(t, pool.RemoveNode(t.Context(), gone))
	standby.Start()
	if rebooted := vera.AwaitTimeline(own, untilFailover+", rebooted")[4]; !rebooted.AfterGap {
		t.Errorf("the reboot is %+v", rebooted)
	}
	if gap := vera.AwaitTimeline("kind=gap", "gap")[0]; gap.Time.After(stopped) || ptr.Deref(gap.Until, time.Time{}).Before(stopped) {
		t.Errorf("it stopped at %s, and the gap is %+v", stopped, gap)
	}
	vera.AwaitText("/nodes/"+gone, "#deleted", "while Nodeyard was not watching").Says("#facts", "pool="+pool.Name)
	vera.Get("/timeline?"+own).Says("#entries", "was not watching", "found after a gap")
}

func TestABadTimelineFilterIsRefusedByName(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	vera := harness.Serve(t, pool.Kubeconfig, "--keep-timeline=0").As(harness.Viewer)
	for query, words := range map[string]string{
		"kind=exploded": "There is no kind", "since=yesterday": "since must be a time", "until=-5m": "until must be a time",
		"workload=web": "as in Deployment/web", "since=1h&until=2h": "since must not be after until", "before=x": "before must be",
	} {
		vera.Get("/api/v1/timeline?"+query).IsProblem(http.StatusBadRequest, "bad-parameter", words)
		vera.Get("/timeline?"+query).Is(http.StatusBadRequest).Says("#timeline", strings.NewReplacer("since", "“Since”", "until", "“Until”").Replace(words))
	}
	for _, since := range []string{"90m", "2026-01-02", "2026-01-02 03:00", "2026-01-02T03:00:00.5+01:00"} {
		vera.Get("/timeline?since="+url.QueryEscape(since)).Is(http.StatusOK).Says("#timeline", "Nothing is being recorded")
	}
}
