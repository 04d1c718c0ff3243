package e2e_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func withCIDR(cidr string) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Annotations = map[string]string{harness.AttachDetach: "true"}
		n.Spec.PodCIDR, n.Labels["rack"], n.Spec.Taints = cidr, "r1", []corev1.Taint{{Key: "kubernetes.io/own", Effect: "PreferNoSchedule"}}
	}
}

func TestDownDeletesOnlyAfterATrueDrainAndUpBringsTheNodeBack(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	node := pool.Node(withCIDR("198.51.100.0/26"))
	harness.Guarded(pool)
	pool.Node()
	s := harness.Serve(t, harness.Killable(pool))
	ana, at := s.As(harness.Admin), "/api/v1/hosts/"+node
	ana.AddHost(node, "")

	ana.Post(at+"/up", "").IsProblem(http.StatusConflict, "nothing-to-do")
	ana.Post(at+"/down", `{"options":{"podSelector":"a=b"}}`).IsProblem(http.StatusBadRequest, "bad-option")
	ana.Post(at+"/down", `{"confirm":"`+node+`"}`).IsProblem(http.StatusConflict, "node-alive")
	ana.Post(at+"/down", `{"options":{"timeoutSeconds":1}}`).Is(http.StatusAccepted)
	ana.AwaitMove(node, hosts.TransitionFailed, "Node was not deleted", "Budget db")
	ana.Post(at+"/up", "").Is(http.StatusAccepted)
	ana.AwaitMove(node, hosts.TransitionSucceeded)
	harness.LeftClean(pool)

	ana.Get("/hosts/"+node+"/down").Is(http.StatusOK).Says("form[data-previews]", "deleted", "may register again")
	ana.Submit("/hosts/"+node+"/down", nil).Is(http.StatusSeeOther)
	ana.Post("/api/v1/maintenances", `{"nodes":["`+node+`"]}`).Is(http.StatusConflict)
	s.Kill()
	pool.DeleteBudget("db")
	s.Start()
	ana.AwaitMove(node, hosts.TransitionSucceeded, "Stop its kubelet")
	if ana.AwaitHost(node, func(h api.Host) bool { return h.Node == nil && h.Status == hosts.Offline }); harness.Exists(pool, node) {
		t.Fatal("the Node still exists")
	}
	ana.Post(at+"/down", "").IsProblem(http.StatusConflict, "nothing-to-do")

	ana.Post(at+"/up", "").Is(http.StatusAccepted)
	s.Kill()
	s.Start()
	ana.AwaitMove(node, hosts.TransitionSucceeded)
	if got := pool.ReadNode(node); got.Labels["rack"] != "r1" || got.Spec.PodCIDR != "198.51.100.0/26" || !strings.Contains(harness.TaintsOf(got), "own:PreferNoSchedule") || got.Spec.Unschedulable {
		t.Errorf("the Node is %+v with %v", got.Spec, got.Labels)
	}
	if got := pool.ReadNode(node).Annotations; got[harness.AttachDetach] != "true" || got[cluster.HoldsAnnotation] != "" {
		t.Errorf("the annotations are %v", got)
	}
	labtest.Eventually(t, "its kubelet has reported", func() bool { return ana.Node(node).Ready })
}

func TestADeadMachineNeedsTypingAndAKubeletThatCameBackKeepsWhatItHas(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	node, scaled := pool.Node(withCIDR("198.51.100.64/26")), pool.Machine(lab.Machine{Labels: labels.Set{"karpenter.sh/nodepool": "a"}})
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))
	ana, at := harness.Serve(t, pool.Kubeconfig).As(harness.Admin), "/api/v1/hosts/"+node
	ana.Post("/api/v1/hosts/adopt", `{"nodes":["`+node+`","`+scaled+`"]}`).Is(http.StatusOK)

	ana.Post("/api/v1/hosts/"+scaled+"/down", "").IsProblem(http.StatusConflict, "autoscaled", "Karpenter")
	ana.Post("/api/v1/hosts/"+scaled+"/up", "").IsProblem(http.StatusConflict, "autoscaled")
	ana.Post(at+"/down", "").IsProblem(http.StatusUnprocessableEntity, "needs-confirmation")
	ana.Post(at+"/down", `{"confirm":"`+node+`"}`).Is(http.StatusAccepted)
	ana.AwaitMove(node, hosts.TransitionSucceeded)

	thief := pool.Node(withCIDR("198.51.100.64/27"))
	pool.Make(lab.Machine{Name: node, Labels: labels.Set{corev1.LabelArchStable: "arm64"}}.Node())
	labtest.Eventually(t, "the page warns", func() bool { return ana.Get("/hosts/"+node).Text("#registered-again") != "" })
	ana.Do(http.MethodPatch, at, `{"labels":{"rack":"r2"}}`).Is(http.StatusOK)
	ana.Post(at+"/up", "").Is(http.StatusAccepted)
	ana.AwaitMove(node, hosts.TransitionSucceeded, "now belongs to "+thief)
	if got := pool.ReadNode(node); got.Labels["rack"] != "r2" || got.Labels["pool"] != pool.Name || got.Labels[corev1.LabelArchStable] != "arm64" || got.Annotations[harness.AttachDetach] != "true" || got.Spec.PodCIDR != "" || harness.TaintsOf(got) != "kubernetes.io/own:PreferNoSchedule" {
		t.Errorf("the Node is %+v with %v", got.Spec, got.Labels)
	}
}

func TestAFailedStoreWriteNeverCostsANode(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))
	etcd := labtest.StartEtcd(t)
	// The look at the lease once the down is stored is the last before the Node is saved.
	accepted, stopped := make(chan struct{}), make(chan struct{})
	var stored atomic.Bool
	s := harness.Serve(t, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.URL.Path, "/leases/") && !stored.Load() {
			if content, _ := etcd.Dump(); strings.Contains(content, `"move"`) {
				stored.Store(true)
				<-accepted
				etcd.Stop()
				close(stopped)
			}
		}
		server.ServeHTTP(w, r)
	})), "--etcd-endpoints="+etcd.Endpoint)
	ana := s.As(harness.Admin)
	ana.AddHost(node, "")

	ana.Post("/api/v1/hosts/"+node+"/down", `{"confirm":"`+node+`"}`).Is(http.StatusAccepted)
	close(accepted)
	<-stopped
	if harness.AwaitOutput(t, s.Process, "(no longer leads)"); !harness.Exists(pool, node) {
		t.Fatal("the Node was deleted though it could not be saved")
	}
	etcd.Start()
	ana.AwaitMove(node, hosts.TransitionSucceeded)
}
