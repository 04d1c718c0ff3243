package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestAJobIsWaitedForInTheBrowserAndItsFailureLeadsEveryReport(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("train").Job(0), pool.App("cache").Annotated(cluster.KarpenterDoNotDisrupt, "true").Deployment(1))
	pool.Node()
	heard := listen(t, func(*http.Request) int { return http.StatusOK })
	s := harness.Serve(t, pool.Kubeconfig, "--notify-url", heard.URL)
	ana := s.As(harness.Admin)

	planned := harness.Decoded[api.Plan](ana.Post("/api/v1/plans", `{"nodes":["`+node+`"],"options":{"protectedPods":"evict"}}`).Is(http.StatusOK, "This Job will fail"))
	if job := planned.Pods[1]; planned.Verdict != plan.Blocked || job.Replaced || !job.Protected {
		t.Errorf("the plan is %+v", planned)
	}
	ana.Submit("/nodes/"+node+"/drain", url.Values{"protectedPods": {"evict"}}).Is(http.StatusUnprocessableEntity, "This Job will fail")
	ana.Post("/api/v1/drains", `{"node":"`+node+`"}`).IsProblem(http.StatusUnprocessableEntity, "needs-consent", "never ends by itself")

	b := harness.OpenBrowser(t)
	b.SignIn(s.URL, harness.Admin)
	b.Visit(s.URL + "/nodes/" + node + "/drain")
	b.Sees("#plan", "the drain waits for it to finish")
	b.Click("#consent-protection input")
	b.Sees("#summary", "Will wait")
	b.Click("#start-drain")
	b.Sees("#protected", "Waiting for 1 protected pod")
	b.Sees("#protected", "This Job will fail")
	b.Sees("#drain-status", "1 of 2 pods gone")
	running := harness.Decoded[api.List[api.Drain]](ana.Get("/api/v1/drains?node=" + node)).Items[0]
	if running.Deadline != nil || running.WaitingSince == nil || running.Pods[1].Outcome != nil {
		t.Errorf("while it waits the drain is %+v", running)
	}
	ana.Get("/workloads?namespace="+pool.Name).Says("#workloads", "waits for train-")
	ana.Submit("/drains/"+running.ID+"/evict-protected", nil).Is(http.StatusUnprocessableEntity)
	s.As(harness.Viewer).Post("/api/v1/drains/"+running.ID+"/evict-protected", `{"pods":["`+string(running.Pods[1].UID)+`"]}`).Is(http.StatusForbidden)

	b.Click("#evict-protected input")
	b.Click("#evict-protected button")
	const headline = "Drained. 1 Job failed"
	b.Sees("#drain-state", headline)
	if ended := ana.AwaitEnd(running.ID, drain.Succeeded); *ended.Pods[1].Outcome != drain.OutcomeLost {
		t.Errorf("the Job's pod is %+v", ended.Pods[1])
	}
	ana.Get("/drains").Says("#drain-"+running.ID, headline)
	ana.Get("/workloads?namespace="+pool.Name).Says("#workloads", "Lost", "Job/train has failed")
	labtest.Eventually(t, "the audit log has the end", func() bool {
		return strings.Contains(ana.Get("/audit?q=drain-ended").Text("#audit small.warn"), headline)
	})
	heard.await(t, "] "+headline)
}

func TestADownAsksBeforeItFailsAJobAndSaysThatItDid(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("train").Job(0))
	// The guard would refuse to take the last node.
	pool.Node()
	heard := listen(t, func(*http.Request) int { return http.StatusOK })
	ana, path := harness.Serve(t, pool.Kubeconfig, "--notify-url", heard.URL).As(harness.Admin), "/hosts/"+node
	ana.AddHost(node, "")

	asked := ana.Submit(path+"/down", url.Values{"protectedPods": {"evict"}}).Is(http.StatusUnprocessableEntity, "This Job will fail")
	form := asked.Form("[data-previews]", "allowUnreplaced")
	form.Set("protectedPods", "evict")
	ana.Submit(path+"/down", form).Is(http.StatusSeeOther)
	ana.AwaitText(path, "#move.warn", "Going down: succeeded").Says("#move", "Drained. 1 Job failed.")
	heard.await(t, "Drained. 1 Job failed.")
}

func TestWorkloadsDoesNotCallAPodMovedThatIsStillThere(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("slow").Annotated(lab.StopAfter, "1h").Deployment(1))
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	d := ana.Drain(node, `"allowUnreplaced":true`)
	ana.AwaitFirstPod(d.ID, drain.Terminating)
	ana.Post("/api/v1/drains/"+d.ID+"/cancel", "").Is(http.StatusOK)
	if text := ana.Get("/workloads?namespace="+pool.Name).Says("#workloads", "Evicted, still there").Text("#workloads"); strings.Contains(text, "moved") {
		t.Errorf("the page says %s", text)
	}
}

func TestThreeWorkersRollByThemselvesUnderOneReplicaEach(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Full)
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

	r := harness.Serve(t, pool.Kubeconfig).As(harness.Operator).Maintain(`"labelSelector":"` + pool.Selector() + `","afterDrain":"none","options":{"waitForReplacements":true}`)
	r.Await("succeeded: done done done")
	pool.AwaitStarted("redis", 3)
	pool.AwaitStarted("proxy", 3)
}
