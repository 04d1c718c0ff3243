package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
)

func TestAJobIsWaitedForInTheBrowserAndItsFailureLeadsEveryReport(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	pool.Run(pool.App("train").Job(0), pool.App("cache").Annotated(cluster.KarpenterDoNotDisrupt, "true").Deployment(1))
	pool.Node()
	heard := listen(t, func(*http.Request) int { return http.StatusOK })
	s := serve(t, pool.Kubeconfig, "--notify-url", heard.URL)
	ana := s.as(admin)

	planned := decoded[api.Plan](ana.post("/api/v1/plans", `{"nodes":["`+node+`"],"options":{"protectedPods":"evict"}}`).is(http.StatusOK, "This Job will fail"))
	if job := planned.Pods[1]; planned.Verdict != plan.Blocked || job.Replaced || !job.Protected {
		t.Errorf("the plan is %+v", planned)
	}
	ana.submit("/nodes/"+node+"/drain", url.Values{"protectedPods": {"evict"}}).is(http.StatusUnprocessableEntity, "This Job will fail")
	ana.post("/api/v1/drains", `{"node":"`+node+`"}`).isProblem(http.StatusUnprocessableEntity, "needs-consent", "never ends by itself")

	b := openBrowser(t)
	b.signIn(s.URL, admin)
	b.visit(s.URL + "/nodes/" + node + "/drain")
	b.sees("#plan", "the drain waits for it to finish")
	b.click("#consent-protection input")
	b.sees("#summary", "Will wait")
	b.click("#start-drain")
	b.sees("#protected", "Waiting for 1 protected pod")
	b.sees("#protected", "This Job will fail")
	b.sees("#drain-status", "1 of 2 pods gone")
	running := decoded[api.List[api.Drain]](ana.get("/api/v1/drains?node=" + node)).Items[0]
	if running.Deadline != nil || running.WaitingSince == nil || running.Pods[1].Outcome != nil {
		t.Errorf("while it waits the drain is %+v", running)
	}
	ana.get("/workloads?namespace="+pool.Name).says("#workloads", "waits for train-")
	ana.submit("/drains/"+running.ID+"/evict-protected", nil).is(http.StatusUnprocessableEntity)
	s.as(viewer).post("/api/v1/drains/"+running.ID+"/evict-protected", `{"pods":["`+string(running.Pods[1].UID)+`"]}`).is(http.StatusForbidden)

	b.click("#evict-protected input")
	b.click("#evict-protected button")
	const headline = "Drained. 1 Job failed"
	b.sees("#drain-state", headline)
	if ended := ana.awaitEnd(running.ID, drain.Succeeded); *ended.Pods[1].Outcome != drain.OutcomeLost {
		t.Errorf("the Job's pod is %+v", ended.Pods[1])
	}
	ana.get("/drains").says("#drain-"+running.ID, headline)
	ana.get("/workloads?namespace="+pool.Name).says("#workloads", "Lost", "Job/train has failed")
	labtest.Eventually(t, "the audit log has the end", func() bool {
		return strings.Contains(ana.get("/audit?q=drain-ended").text("#audit small.warn"), headline)
	})
	heard.await(t, "] "+headline)
}

func TestADownAsksBeforeItFailsAJobAndSaysThatItDid(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	pool.Run(pool.App("train").Job(0))
	heard := listen(t, func(*http.Request) int { return http.StatusOK })
	ana, path := serve(t, pool.Kubeconfig, "--notify-url", heard.URL).as(admin), "/hosts/"+node
	ana.addHost(node, "")

	asked := ana.submit(path+"/down", url.Values{"protectedPods": {"evict"}}).is(http.StatusUnprocessableEntity, "This Job will fail")
	form := asked.form("[data-previews]", "allowUnreplaced")
	form.Set("protectedPods", "evict")
	ana.submit(path+"/down", form).is(http.StatusSeeOther)
	ana.awaitText(path, "#move.warn", "Going down: succeeded").says("#move", "Drained. 1 Job failed.")
	heard.await(t, "Drained. 1 Job failed.")
}

func TestWorkloadsDoesNotCallAPodMovedThatIsStillThere(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	pool.Run(pool.App("slow").Annotated(lab.StopAfter, "1h").Deployment(1))
	ana := serve(t, pool.Kubeconfig).as(admin)
	d := ana.drain(node, `"allowUnreplaced":true`)
	ana.awaitFirstPod(d.ID, drain.Terminating)
	ana.post("/api/v1/drains/"+d.ID+"/cancel", "").is(http.StatusOK)
	if text := ana.get("/workloads?namespace="+pool.Name).says("#workloads", "Evicted, still there").text("#workloads"); strings.Contains(text, "moved") {
		t.Errorf("the page says %s", text)
	}
}

func TestThreeWorkersRollByThemselvesUnderOneReplicaEach(t *testing.T) {
	pool, _ := newPool(t, labtest.Full)
	pool.Node()
	pool.Node()
	onePerNode := func(name string) *lab.App {
		app := pool.App(name)
		return app.With(func(spec *corev1.PodSpec) {
			spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: app.Selector(), TopologyKey: corev1.LabelHostname}},
			}}
		})
	}
	// This is the shape of a highly available Redis: an ordered set with a budget, and a proxy in front.
	redis := onePerNode("redis")
	servers := redis.StatefulSet(3)
	servers.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	pinned := pool.App("pinned").With(func(spec *corev1.PodSpec) { spec.NodeSelector[corev1.LabelHostname] = pool.Nodes[1] })
	pool.Run(servers, redis.Budget(1), onePerNode("proxy").Deployment(3), pinned.Deployment(1))

	r := serve(t, pool.Kubeconfig).as(operator).maintain(`"labelSelector":"` + pool.Selector() + `","afterDrain":"none","options":{"waitForReplacements":true}`)
	r.await("succeeded: done done done")
	pool.AwaitStarted("redis", 3)
	pool.AwaitStarted("proxy", 3)
}
