package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestAFormAsksAgainForAPodThatCameAfterItWasShown(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("first").With(lab.BoundTo(node)).Pod())
	ana := serve(t, pool.Kubeconfig).as(admin)
	ana.addHost(node, "")
	forms := map[string]url.Values{}
	for _, address := range []string{"/nodes/" + node + "/drain", "/hosts/" + node + "/down", "/maintenances/new?node=" + node} {
		path, _, _ := strings.Cut(address, "?")
		forms[path] = ana.get(address).says("#consent-unmanaged", "Remove 1 pod").says("[name=protectedPods] :first-child", "Wait").form("[data-previews]", "force")
	}

	pool.Run(pool.App("second").With(lab.BoundTo(node)).Pod())
	ana.awaitText("/nodes/"+node, "#pods", "second")
	for path, form := range forms {
		again := ana.submit(path, form).is(http.StatusUnprocessableEntity, "needs consent").says("#consent-unmanaged", "Remove 2 pods", "second")
		if again.form("[data-previews]").Has("force") {
			t.Errorf("%s keeps the tick", path)
		}
	}
	if pool.ReadNode(node).Spec.Unschedulable || len(pool.PodsOn(node)) != 2 {
		t.Fatal("a form went ahead")
	}

	path := "/nodes/" + node + "/drain"
	started := ana.submit(path, ana.get(path).form("#drain-form", "force")).is(http.StatusSeeOther).header.Get("Location")
	if d := ana.awaitEnd(strings.TrimPrefix(started, "/drains/"), drain.Succeeded); len(d.Options.ConsentFor) != 2 {
		t.Errorf("the drain has the options %s", d.Options)
	}
}

func TestAnEvictionsTickIsNotForAnotherPodOfTheSameName(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	bare := pool.App("bare").With(lab.BoundTo(node))
	pool.Run(bare.Pod())
	ana := serve(t, pool.Kubeconfig).as(admin)
	page := ana.get("/nodes/" + node + "/evict?name=bare&namespace=" + pool.Name)

	pool.DeletePod("bare")
	pool.Run(bare.Pod())
	ana.submit(page.page().Find("main form").AttrOr("action", ""), page.form("main form", "force")).is(http.StatusNotFound, "gone or been replaced")
	if pool.Pod("bare").DeletionTimestamp != nil {
		t.Error("the new pod was evicted")
	}
}

func TestALiveChangeToItsPodsClearsATick(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("first").With(lab.BoundTo(node)).Pod(), labtest.Managed(pool.App("cache").With(lab.EmptyDir), node))
	s, b := serve(t, pool.Kubeconfig), openBrowser(t)
	b.signIn(s.URL+"/nodes/"+node+"/drain", admin)
	b.sees("#planned-pods", "Needs consent")
	b.click("[name=force]")
	b.click("[name=deleteEmptyDirData]")
	b.until("!document.getElementById('planned-pods').innerText.includes('Needs consent')")

	pool.Run(pool.App("second").With(lab.BoundTo(node)).Pod())
	b.sees("#consent-unmanaged", "Remove 2 pods")
	b.sees("#planned-pods", "Needs consent")
	b.until("!document.querySelector('[name=force]').checked && document.querySelector('[name=deleteEmptyDirData]').checked")
}

func TestEvictingOnePodPromisesNoReplacementThatNothingWillMake(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	run := pool.App("run").With(lab.BoundTo(node), func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever })
	pool.Run(labtest.OwnedBy(run.Pod(), "example.com/v1", "PipelineRun", "build"))
	page := serve(t, pool.Kubeconfig).as(admin).get("/nodes/" + node + "/evict?name=run&namespace=" + pool.Name)
	if text := page.says("#replacement", "PipelineRun/build", "loses its work").text("main"); strings.Contains(text, "will start another") {
		t.Errorf("the page says %q", text)
	}
}

func TestALinkNeverConsents(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(node), lab.EmptyDir).Pod())
	ana := serve(t, pool.Kubeconfig).as(admin)
	ana.addHost(node, "")
	for _, value := range []string{"true", string(pool.Pod("bare").UID)} {
		query := fmt.Sprintf("?node=%s&namespace=%s&name=bare&disableEviction=true&hideTenants=false&force=%s&deleteEmptyDirData=%[3]s", node, pool.Name, value)
		for _, address := range []string{"/nodes/" + node + "/drain", "/nodes/" + node + "/evict", "/hosts/" + node + "/down", "/maintenances/new", "/embeds"} {
			if boxes := ana.get(address + query).page().Find("[type=checkbox][data-consent]"); boxes.Length() == 0 || boxes.Is("[checked]") {
				t.Errorf("%s has %d boxes, or one that is ticked", address, boxes.Length())
			}
		}
	}
}
