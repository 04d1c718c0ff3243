package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestOutOfServiceNamesThePodsThatStayAndKubernetesAgrees(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("plain").Pod(), pool.App("tolerant").With(lab.TolerateAll).Pod())
	ana, path := harness.Serve(t, pool.Kubeconfig).As(harness.Admin), "/nodes/"+node
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))

	ana.AwaitText(path, "#mark-out-of-service", "will delete 1 pod past").Says("#mark-out-of-service", "leaves 1 pod here", pool.Name+"/tolerant", "evict or delete")
	ana.Submit(path+"/out-of-service", url.Values{"confirm": {node}}).Is(http.StatusSeeOther)
	labtest.Eventually(t, "the other pod is deleted", func() bool {
		pods := pool.Pods("plain")
		return len(pods) == 0 || pods[0].DeletionTimestamp != nil
	})
	if pool.Pod("tolerant").DeletionTimestamp != nil {
		t.Error("the tolerant pod was deleted")
	}
	ana.Get(path).Says("#out-of-service", "leaves 1 pod here", pool.Name+"/tolerant")
}

func TestAVolumeThatItsDriverHasDetachedIsNotAttached(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	attachment := lab.NewDisk(pool.Name, "data", "pool", pool.Name).AttachedTo(node)
	pool.Make(attachment)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	d := ana.Drain(node, "")
	ana.AwaitText("/drains/"+d.ID, "main", "Still attached")

	labtest.Must(t, pool.SetAttached(t.Context(), attachment.Name, false))
	ana.AwaitEnd(d.ID, drain.Succeeded)
	ana.Get("/drains/"+d.ID).Says("main", "The volumes are detached.")
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))
	ana.AwaitText("/nodes/"+node, "#dead-node", "0 attached volumes")
}

func TestForcingPodsOffANodeThatIsNotReadyAsksAsOutOfServiceDoes(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("db").With(lab.BoundTo(node)).Pod())
	pool.Run(pool.App("abrupt").With(lab.BoundTo(node), func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = new(int64(0)) }).Pod())
	s := harness.Serve(t, pool.Kubeconfig)
	ana, path := s.As(harness.Admin), "/nodes/"+node+"/drain"
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now()))

	ownGrace := ana.AwaitText(path, "#consents", "forces out "+pool.Name+"/abrupt.").Form("#drain-form", "force", "forceOutFor")
	page := ana.Get(path+"?gracePeriodSeconds=0").Says("#verdict", "forces out 2 pods that may still run")
	if strings.Contains(page.Text("#verdict"), "waits") {
		t.Errorf("the plan says %q", page.Text("#verdict"))
	}
	form := page.Form("#drain-form", "force", "forceOutFor")
	form.Set("typedName", node)
	ana.Submit(path, form).Is(http.StatusConflict, "still renews its lease")

	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))
	s.As(harness.Operator).Submit(path, form).Is(http.StatusForbidden)
	s.As(harness.Operator).Post("/api/v1/drains", `{"node":"`+node+`","options":{"force":true,"gracePeriodSeconds":0}}`).IsProblem(http.StatusForbidden, "forbidden", "Only an admin")
	ana.Submit(path, ownGrace).Is(http.StatusUnprocessableEntity, "typing its name")
	ownGrace.Set("typedName", node)
	ownGrace.Set("gracePeriodSeconds", "0")
	ana.Submit(path, ownGrace).Is(http.StatusUnprocessableEntity, "needs consent", pool.Name+"/db")
	ana.Post("/api/v1/maintenances", `{"nodes":["`+node+`"],"options":{"forceOutFor":["`+string(pool.Pod("db").UID)+`"]}}`).IsProblem(http.StatusBadRequest, "bad-maintenance")
	evict := "/nodes/" + node + "/evict?name=abrupt&namespace=" + pool.Name
	ana.Submit(evict, ana.Get(evict).Says("main form", "powered off").Form("main form", "force", "forceOutFor")).Is(http.StatusUnprocessableEntity, "typing its name")
	if len(pool.PodsOn(node)) != 2 {
		t.Fatal("a pod was forced out without consent")
	}

	started := ana.Submit(path, form).Is(http.StatusSeeOther).Header.Get("Location")
	ana.AwaitEnd(strings.TrimPrefix(started, "/drains/"), drain.Succeeded)
	if left := pool.PodsOn(node); len(left) > 0 {
		t.Errorf("%d pods are left", len(left))
	}
}
