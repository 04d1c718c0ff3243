package web_test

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
)

func TestOutOfServiceNamesThePodsThatStayAndKubernetesAgrees(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	pool.Run(pool.App("plain").Pod(), pool.App("tolerant").With(lab.TolerateAll).Pod())
	ana, path := serve(t, pool.Kubeconfig).as(admin), "/nodes/"+node
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))

	ana.awaitText(path, "#mark-out-of-service", "will delete 1 pod past").says("#mark-out-of-service", "leaves 1 pod here", pool.Name+"/tolerant", "evict or delete")
	ana.submit(path+"/out-of-service", url.Values{"confirm": {node}}).is(http.StatusSeeOther)
	labtest.Eventually(t, "the other pod is deleted", func() bool {
		pods := pool.Pods("plain")
		return len(pods) == 0 || pods[0].DeletionTimestamp != nil
	})
	if pool.Pod("tolerant").DeletionTimestamp != nil {
		t.Error("the tolerant pod was deleted")
	}
	ana.get(path).says("#out-of-service", "leaves 1 pod here", pool.Name+"/tolerant")
}

func TestAVolumeThatItsDriverHasDetachedIsNotAttached(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	attachment := lab.NewDisk(pool.Name, "data", "pool", pool.Name).AttachedTo(node)
	pool.Make(attachment)
	ana := serve(t, pool.Kubeconfig).as(admin)
	d := ana.drain(node, "")
	ana.awaitText("/drains/"+d.ID, "main", "Still attached")

	labtest.Must(t, pool.SetAttached(t.Context(), attachment.Name, false))
	ana.awaitEnd(d.ID, drain.Succeeded)
	ana.get("/drains/"+d.ID).says("main", "The volumes are detached.")
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))
	ana.awaitText("/nodes/"+node, "#dead-node", "0 attached volumes")
}

func TestForcingPodsOffANodeThatIsNotReadyAsksAsOutOfServiceDoes(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("db").With(lab.BoundTo(node)).Pod())
	pool.Run(pool.App("abrupt").With(lab.BoundTo(node), func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = new(int64(0)) }).Pod())
	s := serve(t, pool.Kubeconfig)
	ana, path := s.as(admin), "/nodes/"+node+"/drain"
	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now()))

	ownGrace := ana.awaitText(path, "#consents", "forces out "+pool.Name+"/abrupt.").form("#drain-form", "force", "forceOutFor")
	page := ana.get(path+"?gracePeriodSeconds=0").says("#verdict", "forces out 2 pods that may still run")
	if strings.Contains(page.text("#verdict"), "waits") {
		t.Errorf("the plan says %q", page.text("#verdict"))
	}
	form := page.form("#drain-form", "force", "forceOutFor")
	form.Set("typedName", node)
	ana.submit(path, form).is(http.StatusConflict, "still renews its lease")

	labtest.Must(t, pool.PowerOff(t.Context(), node, time.Now().Add(-time.Hour)))
	s.as(operator).submit(path, form).is(http.StatusForbidden)
	s.as(operator).post("/api/v1/drains", `{"node":"`+node+`","options":{"force":true,"gracePeriodSeconds":0}}`).isProblem(http.StatusForbidden, "forbidden", "Only an admin")
	ana.submit(path, ownGrace).is(http.StatusUnprocessableEntity, "typing its name")
	ownGrace.Set("typedName", node)
	ownGrace.Set("gracePeriodSeconds", "0")
	ana.submit(path, ownGrace).is(http.StatusUnprocessableEntity, "needs consent", pool.Name+"/db")
	ana.post("/api/v1/maintenances", `{"nodes":["`+node+`"],"options":{"forceOutFor":["`+string(pool.Pod("db").UID)+`"]}}`).isProblem(http.StatusBadRequest, "bad-maintenance")
	evict := "/nodes/" + node + "/evict?name=abrupt&namespace=" + pool.Name
	ana.submit(evict, ana.get(evict).says("main form", "powered off").form("main form", "force", "forceOutFor")).is(http.StatusUnprocessableEntity, "typing its name")
	if len(pool.PodsOn(node)) != 2 {
		t.Fatal("a pod was forced out without consent")
	}

	started := ana.submit(path, form).is(http.StatusSeeOther).header.Get("Location")
	ana.awaitEnd(strings.TrimPrefix(started, "/drains/"), drain.Succeeded)
	if left := pool.PodsOn(node); len(left) > 0 {
		t.Errorf("%d pods are left", len(left))
	}
}
