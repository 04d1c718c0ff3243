package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestANodeThatReturnsLessAbleStopsTheNightAndStaysCordoned(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	withGPUs := lab.Machine{Extended: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("4")}}
	first, second := pool.Machine(withGPUs), pool.Machine(withGPUs)
	pool.Run(pool.App("network").With(func(spec *corev1.PodSpec) { spec.PriorityClassName = "system-node-critical" }).DaemonSet())
	offerGPUs := func(count string) {
		_, err := pool.Client.CoreV1().Nodes().PatchStatus(t.Context(), first, []byte(`{"status":{"allocatable":{"nvidia.com/gpu":"`+count+`"}}}`))
		labtest.Must(t, err)
	}
	s := harness.Serve(t, pool.Kubeconfig)
	r := s.As(harness.Operator).Maintain(selecting(pool) + `,"afterDrain":"confirm","maxUnavailable":2,"returnTimeoutSeconds":9`)
	r.Await("running: waiting queued")
	network := pool.PodsOn(first)[0].Name
	offerGPUs("0")
	pool.Script(network, lab.Behaviour, lab.Unready)
	labtest.Eventually(t, "Nodeyard sees the pod unready", func() bool { return strings.Contains(r.Get("/api/v1/nodes/"+first).Body, `"ready":false`) })
	r.Command("nodes", first, "confirm")
	r.Await("paused: failed queued", "4 GPUs before, 0 now", "DaemonSet "+pool.Name+"/network is not Ready")
	if !pool.ReadNode(first).Spec.Unschedulable || pool.ReadNode(second).Spec.Unschedulable {
		t.Error("not just the first node is cordoned")
	}

	b := harness.OpenBrowser(t)
	b.SignIn(s.URL, harness.Operator)
	b.Visit(s.URL + strings.TrimPrefix(r.Path, "/api/v1"))
	b.Sees("#skip-"+first, "the next node gets the same work")
	b.Click("[popovertarget=proceed-" + first + "]")
	b.Click("#proceed-" + first + " .danger")
	labtest.Eventually(t, "it is uncordoned", func() bool { return !pool.ReadNode(first).Spec.Unschedulable })
	r.Await("paused: failed queued", "It has not recovered", "4 GPUs before, 0 now")
	offerGPUs("4")
	pool.Script(network, lab.Behaviour, "")
	r.Command("nodes", first, "retry")
	r.Await("running: done waiting", "omar went ahead past the checks before the uncordon on "+first)
}

func TestAPatchThatKillsMachinesTakesOneAndAReplacementMustHaveWhatIsExpected(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	inPool := func(node *corev1.Node) { node.Labels["karpenter.sh/nodepool"] = "killed" }
	first, second := pool.Node(inPool), pool.Node(inPool)
	pool.Node()
	r := harness.Serve(t, pool.Kubeconfig).As(harness.Operator).Maintain(`"match":{"pool":"killed"},"afterDrain":"reboot","expect":{"kernelVersion":"6.2"}`)
	r.Await("running: waiting queued")
	labtest.Must(t, pool.RemoveNode(t.Context(), first))
	unpatched := pool.Node(inPool)
	r.Await("running: recovering queued", `"code":"replacement"`, unpatched+" has joined, but its kernel")
	patched := pool.Node(inPool, withKernel("6.2"))
	r.Await("running: done waiting", `"replacedBy":"`+patched+`"`)
	labtest.Must(t, pool.RemoveNode(t.Context(), second))
	r.Await("running: done recovering")
	r.Command("cancel")
	r.Await("cancelled: done deleted", "Deleted during the work, which was not seen to succeed: "+second, "Joined since the start, and not worked on: "+unpatched, "1 node done, 1 deleted.")
}

func TestAWriteThatAnAdmissionWebhookHoldsUpPausesAndTheChatsBacklogShows(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "admission", APIServerOnly: true}))
	node := pool.Node()
	pool.Node()
	var chat *listener
	chat = listen(t, func(*http.Request) int {
		if lines := strings.Split(strings.TrimSpace(chat.all()), "\n"); strings.Contains(lines[len(lines)-1], "has started") {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	s := harness.Serve(t, pool.Kubeconfig, "--notify-url="+chat.URL)
	r := s.As(harness.Operator).Maintain(`"nodes":["` + node + `"],"returnTimeoutSeconds":6`)
	r.Await("running: waiting")
	webhooks := pool.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := webhooks.Create(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "down"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "nodes.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://" + harness.FreeAddress(t))},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
			}},
		}},
	}, metav1.CreateOptions{})
	labtest.Must(t, err)
	takesWrites := func() bool {
		_, err := pool.Client.CoreV1().Nodes().Update(t.Context(), pool.ReadNode(node), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil || !strings.Contains(err.Error(), "nodes.example.com")
	}
	labtest.Eventually(t, "the webhook is in force", func() bool { return !takesWrites() })

	r.Command("nodes", node, "confirm")
	r.Await("paused: failed", "It can't be uncordoned.", "nodes.example.com")
	chat.await(t, "is paused")
	s.As(harness.Admin).Get("/").Says("#chat-backlog", "chat message", "it answered 400")
	labtest.Eventually(t, "the metric counts the refused message", func() bool {
		return strings.Contains(s.As(harness.Viewer).Get("/metrics").Body, "nodeyard_notifications_waiting 1\n")
	})
	labtest.Must(t, webhooks.Delete(t.Context(), "down", metav1.DeleteOptions{}))
	labtest.Eventually(t, "the webhook is gone", takesWrites)
	r.Command("resume")
	r.Await("succeeded: done")
}
