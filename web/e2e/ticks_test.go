package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestAFormAsksAgainForAPodThatCameAfterItWasShown(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("first").With(lab.BoundTo(node)).Pod())
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.AddHost(node, "")
	forms := map[string]url.Values{}
	for _, address := range []string{"/nodes/" + node + "/drain", "/hosts/" + node + "/down", "/maintenances/new?node=" + node} {
		path, _, _ := strings.Cut(address, "?")
		forms[path] = ana.Get(address).Says("#consent-unmanaged", "Remove 1 pod").Says("[name=protectedPods] :first-child", "Wait").Form("[data-previews]", "force")
	}

	pool.Run(pool.App("second").With(lab.BoundTo(node)).Pod())
	ana.AwaitText("/nodes/"+node, "#pods", "second")
	for path, form := range forms {
		again := ana.Submit(path, form).Is(http.StatusUnprocessableEntity, "needs consent").Says("#consent-unmanaged", "Remove 2 pods", "second")
		if again.Form("[data-previews]").Has("force") {
			t.Errorf("%s keeps the tick", path)
		}
	}
	if pool.ReadNode(node).Spec.Unschedulable || len(pool.PodsOn(node)) != 2 {
		t.Fatal("a form went ahead")
	}

	path := "/nodes/" + node + "/drain"
	started := ana.Submit(path, ana.Get(path).Form("#drain-form", "force")).Is(http.StatusSeeOther).Header.Get("Location")
	if d := ana.AwaitEnd(strings.TrimPrefix(started, "/drains/"), drain.Succeeded); len(d.Options.ConsentFor) != 2 {
		t.Errorf("the drain has the options %s", d.Options)
	}
}

func TestAnEvictionsTickIsNotForAnotherPodOfTheSameName(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	bare := pool.App("bare").With(lab.BoundTo(node))
	pool.Run(bare.Pod())
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	page := ana.Get("/nodes/" + node + "/evict?name=bare&namespace=" + pool.Name)

	pool.DeletePod("bare")
	pool.Run(bare.Pod())
	ana.Submit(page.Page().Find("main form").AttrOr("action", ""), page.Form("main form", "force")).Is(http.StatusNotFound, "gone or been replaced")
	if pool.Pod("bare").DeletionTimestamp != nil {
		t.Error("the new pod was evicted")
	}
}

func TestALiveChangeToItsPodsClearsATick(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("first").With(lab.BoundTo(node)).Pod(), labtest.Managed(pool.App("cache").With(lab.EmptyDir), node))
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/nodes/"+node+"/drain", harness.Admin)
	b.Sees("#planned-pods", "Needs consent")
	b.Click("[name=force]")
	b.Click("[name=deleteEmptyDirData]")
	b.Until("!document.getElementById('planned-pods').innerText.includes('Needs consent')")

	pool.Run(pool.App("second").With(lab.BoundTo(node)).Pod())
	b.Sees("#consent-unmanaged", "Remove 2 pods")
	b.Sees("#planned-pods", "Needs consent")
	b.Until("!document.querySelector('[name=force]').checked && document.querySelector('[name=deleteEmptyDirData]').checked")
}

func TestEvictingOnePodPromisesNoReplacementThatNothingWillMake(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	run := pool.App("run").With(lab.BoundTo(node), func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever })
	pool.Run(labtest.OwnedBy(run.Pod(), "example.com/v1", "PipelineRun", "build"))
	page := harness.Serve(t, pool.Kubeconfig).As(harness.Admin).Get("/nodes/" + node + "/evict?name=run&namespace=" + pool.Name)
	if text := page.Says("#replacement", "PipelineRun/build", "loses its work").Text("main"); strings.Contains(text, "will start another") {
		t.Errorf("the page says %q", text)
	}
}

func TestALinkNeverConsents(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(node), lab.EmptyDir).Pod())
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.AddHost(node, "")
	for _, value := range []string{"true", string(pool.Pod("bare").UID)} {
		query := fmt.Sprintf("?node=%s&namespace=%s&name=bare&disableEviction=true&hideTenants=false&force=%s&deleteEmptyDirData=%[3]s", node, pool.Name, value)
		for _, address := range []string{"/nodes/" + node + "/drain", "/nodes/" + node + "/evict", "/hosts/" + node + "/down", "/maintenances/new", "/embeds"} {
			if boxes := ana.Get(address + query).Page().Find("[type=checkbox][data-consent]"); boxes.Length() == 0 || boxes.Is("[checked]") {
				t.Errorf("%s has %d boxes, or one that is ticked", address, boxes.Length())
			}
		}
	}
}
