package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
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
)

// timeline returns the matching entries, oldest first.
func (c client) timeline(query string) []api.TimelineEntry {
	c.t.Helper()
	entries := decoded[api.List[api.TimelineEntry]](c.get("/api/v1/timeline?limit=1000&" + query).is(http.StatusOK)).Items
	slices.Reverse(entries)
	return entries
}

func describeEntries(entries []api.TimelineEntry) string {
	var parts []string
	for _, e := range entries {
		part := string(e.Kind)
		if e.Cause != nil {
			part += " by " + e.Cause.By
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// awaitTimeline waits until the matching entries have just these kinds and causes.
func (c client) awaitTimeline(query, want string) (entries []api.TimelineEntry) {
	c.t.Helper()
	if !labtest.Soon(func() bool {
		entries = c.timeline(query)
		return describeEntries(entries) == want
	}) {
		c.t.Fatalf("the timeline of %s has %q, want %q", query, describeEntries(entries), want)
	}
	return entries
}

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
	s := serve(t, pool.Kubeconfig, "--read-only")
	vera, ownPods := s.as(viewer), "namespace="+pool.Name

	pool.Kubectl("-n", pool.Name, "rollout", "restart", "deployment/web", "statefulset/db")
	pool.Kubectl("-n", pool.Name, "rollout", "status", "deployment/web")
	pool.Kubectl("-n", pool.Name, "rollout", "status", "statefulset/db")
	pool.Kubectl("-n", pool.Name, "scale", "--replicas=1", "deployment/web", "statefulset/db")
	pool.Script(pool.Pods("batch")[0].Name, lab.Behaviour, lab.Completes)
	pool.AwaitStarted("web", 1)
	pool.AwaitStarted("db", 1)

	evicted := pool.Pods("web")[0].Name
	evictByAPI(pool, evicted)
	entry := vera.awaitTimeline(ownPods, "evicted by eviction-api")[0]
	if *entry.Pod != evicted || *entry.Node != node || *entry.Workload != "Deployment/web" || !strings.Contains(entry.Cause.Evidence, "EvictionByEvictionAPI") {
		t.Errorf("the eviction is %+v", entry)
	}
	pool.Run(pool.Sized("important", "700m", "").With(func(spec *corev1.PodSpec) { spec.PriorityClassName = urgent.Name }).Pod())
	pool.Kubectl("taint", "node", node, "broken:NoExecute")
	vera.awaitTimeline(ownPods, "evicted by eviction-api, preempted by scheduler, evicted by taint-manager")
	pool.Kubectl("-n", pool.Name, "delete", "pod", "db-0")
	pool.Kubectl("cordon", node)
	pool.Kubectl("uncordon", node)
	vera.awaitTimeline(ownPods+"&workload=StatefulSet/db", "deleted")
	vera.awaitTimeline("node="+node+"&kind=tainted,cordoned,uncordoned", "tainted by kubectl-taint, cordoned by kubectl, uncordoned")

	vera.get("/workloads/"+pool.Name+"/Deployment/web").says(".disruptions", "Why did my pod move?", evicted, "Who asked is unknown")
	_, link := s.embed(`"view":"workloads","namespace":"` + pool.Name + `"`)
	s.as("").get(link).says(".disruptions", evicted, "Cause: unknown")
	page := vera.get("/nodes/"+node).says("#node-timeline", "was preempted", "was cordoned")
	if marks := page.page().Find("#chart-cpu path.event").Length(); marks < 6 {
		t.Errorf("the chart has %d marks", marks)
	}
	vera.get("/metrics").is(http.StatusOK, `nodeyard_disruptions_total{cause="scheduler",kind="preempted"}`)
}

func TestADrainIsOneRowThatOpensOnTheLiveTimeline(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	for i := range 40 {
		pool.Make(labtest.Managed(pool.App(fmt.Sprint("web-", i)), node))
	}
	pool.AwaitStarted("", 40)
	s := serve(t, pool.Kubeconfig)
	b := openBrowser(t)
	b.signIn(s.URL+"/timeline?node="+node, viewer)
	b.sees("#entries", "No entry matches")

	d := s.as(admin).awaitEnd(s.as(admin).drain(node, "").ID, drain.Succeeded)
	b.sees("#entries", "had its drain end as succeeded")
	b.sees("#entries .evicted summary", "40 pods")
	b.click("#entries .evicted summary")
	s.as(admin).post("/api/v1/nodes/"+node+"/uncordon", "").is(http.StatusOK)
	b.sees("#entries .uncordoned", "audit log")
	b.until(`document.querySelectorAll('#entries .evicted').length === 1 && document.querySelectorAll('#entries details[open] li').length === 40`)
	b.until(`document.querySelector('#entries .evicted a[href="/drains/` + d.ID + `"]') !== null`)
	b.click("#strip a")
	b.until(`location.search.includes('since=') && location.search.includes('node=') && document.querySelector('#entries li') !== null`)

	s.as(admin).get("/timeline?kind=uncordoned&node="+node).says("#entries", "asked for by ana")
	if text := s.as(viewer).get("/timeline?kind=uncordoned&node=" + node).text("#entries"); strings.Contains(text, "ana") {
		t.Errorf("a viewer reads the audit log: %s", text)
	}
}

func TestADeletedNodeKeepsItsPageAndItsSuccessorStartsAnew(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("last-pod"), node))
	s := serve(t, pool.Kubeconfig)
	vera, page := s.as(viewer), "/nodes/"+node
	b := openBrowser(t)
	b.signIn(s.URL+page, viewer)
	pool.Kubectl("label", "node", node, "rack=r7")
	pool.Kubectl("taint", "node", node, "ToBeDeletedByClusterAutoscaler=1:NoSchedule")
	b.sees("#removal", "The cluster autoscaler is taking it out")
	vera.get("/?q="+node).says("#nodes", "About to be removed")
	pool.Make(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: node}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node},
		Reason: "ScaleDown", Message: "It was empty enough.",
	})
	vera.awaitTimeline("node="+node, "tainted by cluster-autoscaler")

	labtest.Must(t, pool.RemoveNode(t.Context(), node))
	b.sees("#deleted", "This node was deleted at")
	vera.get("/api/v1"+page).isProblem(http.StatusNotFound, "node-not-found")
	removed := vera.awaitTimeline("node="+node, "tainted by cluster-autoscaler, nodeRemoved by cluster-autoscaler")[1]
	s.Kill()
	s.start()
	vera.get(page).is(http.StatusOK).says("#facts", "rack=r7", "Ready", "It was empty enough.").says("#pods", "last-pod").says("#node-timeline", "Event ScaleDown")
	if last := decoded[api.DeletedNode](vera.get("/api/v1/deleted-nodes/" + node)); last.Labels["rack"] != "r7" || len(last.Pods) != 1 || len(last.History.CPU) == 0 {
		t.Errorf("the API has %+v", last)
	}

	labtest.Must(t, pool.AddNode(t.Context(), lab.Machine{Name: node}.Node()))
	successor := vera.awaitText(page, "#node-timeline", "joined the cluster")
	if text := successor.text("#node"); strings.Contains(text, "ScaleDown") || strings.Contains(text, "rack=r7") {
		t.Errorf("the new node's page says %s", text)
	}
	vera.get(successor.page().Find("#predecessor a").AttrOr("href", "")).says("#deleted", "Another node has its name now").says("#facts", "rack=r7")
	vera.get(page+"?at="+url.QueryEscape(removed.Time.Format(time.RFC3339Nano))).says("#node-heading", "Deleted")
	vera.get("/nodes/never-there").is(http.StatusNotFound)
}

func TestTheTimelineSurvivesAFailoverAndARestartWithoutDoubles(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	gone := pool.Node()
	for _, name := range []string{"first", "second"} {
		pool.Run(labtest.Managed(pool.App(name), node))
	}
	flags := []string{"--etcd-endpoints=" + labtest.StartEtcd(t).Endpoint, "--read-only"}
	writer := serve(t, pool.Kubeconfig, flags...)
	awaitOutput(t, writer.Process, "(now writes the timeline)")
	standby := serve(t, pool.Kubeconfig, flags...)
	vera, own := standby.as(viewer), "node="+node

	evictByAPI(pool, "first")
	pool.Kubectl("cordon", node)
	vera.awaitTimeline(own, "evicted by eviction-api, cordoned by kubectl")
	writer.Kill()
	evictByAPI(pool, "second")
	pool.Kubectl("uncordon", node)
	const untilFailover = "evicted by eviction-api, cordoned by kubectl, evicted by eviction-api, uncordoned"
	vera.awaitTimeline(own, untilFailover)
	vera.awaitTimeline("kind=gap", "")

	standby.Signal(syscall.SIGTERM)
	standby.ExitCode()
	stopped := time.Now()
	labtest.Must(t, pool.Reboot(t.Context(), node, 0))
	labtest.Must(t, pool.RemoveNode(t.Context(), gone))
	standby.start()
	if rebooted := vera.awaitTimeline(own, untilFailover+", rebooted")[4]; !rebooted.AfterGap {
		t.Errorf("the reboot is %+v", rebooted)
	}
	if gap := vera.awaitTimeline("kind=gap", "gap")[0]; gap.Time.After(stopped) || ptr.Deref(gap.Until, time.Time{}).Before(stopped) {
		t.Errorf("it stopped at %s, and the gap is %+v", stopped, gap)
	}
	vera.awaitText("/nodes/"+gone, "#deleted", "while Nodeyard was not watching").says("#facts", "pool="+pool.Name)
	vera.get("/timeline?"+own).says("#entries", "was not watching", "found after a gap")
}

func TestABadTimelineFilterIsRefusedByName(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	vera := serve(t, pool.Kubeconfig, "--keep-timeline=0").as(viewer)
	for query, words := range map[string]string{
		"kind=exploded": "There is no kind", "since=yesterday": "since must be a time", "until=-5m": "until must be a time",
		"workload=web": "as in Deployment/web", "since=1h&until=2h": "since must not be after until", "before=x": "before must be",
	} {
		vera.get("/api/v1/timeline?"+query).isProblem(http.StatusBadRequest, "bad-parameter", words)
		vera.get("/timeline?"+query).is(http.StatusBadRequest).says("#timeline", strings.NewReplacer("since", "“Since”", "until", "“Until”").Replace(words))
	}
	for _, since := range []string{"90m", "2026-01-02", "2026-01-02 03:00", "2026-01-02T03:00:00.5+01:00"} {
		vera.get("/timeline?since="+url.QueryEscape(since)).is(http.StatusOK).says("#timeline", "Nothing is being recorded")
	}
}
