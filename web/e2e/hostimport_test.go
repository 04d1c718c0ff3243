package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestAnImportShowsWhatItChangesRemovesAndIgnores(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.Post("/api/v1/hosts", fmt.Sprintf(`{"name":%q,"internalIP":"192.0.2.7","roles":["compute"],"labels":{"logs":"on"},"memory":17179869184}`, node)).Is(http.StatusCreated)
	pool.Run(pool.App("logs").With(func(spec *corev1.PodSpec) { spec.NodeSelector["logs"] = "on" }).DaemonSet())
	pool.AwaitStarted("logs", 1)
	pod := pool.Pods("logs")[0].Name
	ana.AwaitText("/nodes/"+node, "#pods", pod)
	sheet := "name,ip,roles,labels,memory,Mgmt IP\n" + node + ",,,,32Gi,198.51.100.7\n"

	ana.Post("/api/v1/hosts/import?dryRun=true", sheet).Is(http.StatusOK,
		`{"field":"internalIP","old":"192.0.2.7","new":null}`, `{"field":"label","old":"logs=on","new":null}`, `{"field":"memory","old":"16Gi","new":"32Gi"}`,
		`"name":"`+pod+`"`, `"daemonSet":"logs"`, `"ignored":[{"kind":"column","name":"Mgmt IP"`)
	preview := ana.Submit("/hosts/import?dryRun=true", url.Values{"text": {sheet}}).Is(http.StatusOK).
		Says("#imported", "192.0.2.7 → removed", "compute → removed", "logs=on → removed", "16Gi → 32Gi").
		Says("#removals", "Label logs, from "+node).Says("#ignored", "column Mgmt IP").Says("#victims", pod)
	confirm := func(page harness.Answer, ticks ...string) harness.Answer {
		form := page.Form("#import-form", ticks...)
		form.Set("text", sheet)
		form.Set("previewed", page.Page().Find("#confirm-import").AttrOr("value", ""))
		return ana.Submit("/hosts/import", form)
	}
	confirm(preview).Is(http.StatusUnprocessableEntity).Says("#victims", pod)

	ana.Do(http.MethodPatch, "/api/v1/hosts/"+node, `{"labels":{"rack":"r7"}}`).Is(http.StatusOK)
	again := confirm(preview, "deletePods").Is(http.StatusUnprocessableEntity, "changed after the preview").Says("#imported", "rack=r7 → removed")
	if pool.ReadNode(node).Labels["logs"] != "on" {
		t.Fatal("the label was removed before the import was confirmed")
	}
	confirm(again, "deletePods").Is(http.StatusSeeOther)
	labtest.Eventually(t, "the DaemonSet has removed its pod", func() bool { return len(pool.Pods("logs")) == 0 })
}

func TestAnImportShowsTheLabelsThatANewHostOverwritesOnItsNode(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.Do(http.MethodPatch, "/api/v1/nodes/"+node+"/labels", `{"rack":"r1","row":"a"}`).Is(http.StatusOK)
	ana.AwaitText("/nodes/"+node+"?tab=labels", "main", "r1")
	sheet := "name,labels\n" + node + ",rack=r7 row=a\n"
	ana.Post("/api/v1/hosts/import?dryRun=true", sheet).Is(http.StatusOK, `"nodeChanges":[{"field":"label","old":"rack=r1","new":"rack=r7"}]`)
	ana.Submit("/hosts/import?dryRun=true", url.Values{"text": {sheet}}).Is(http.StatusOK).Says("#imported", "On its Node", "rack=r1 → rack=r7")
}

func TestAFileTooLargeToKeepOnThePageIsChosenAgain(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	file := "name,note\nbox,\n" + strings.Repeat("#"+strings.Repeat("x", 50_000)+"\n", 90)
	preview := ana.SubmitFile("/hosts/import?dryRun=true", file).Is(http.StatusOK).Says("#choose-again", "Choose it again").Says("#imported", "1 new")
	digest := preview.Page().Find("#confirm-import").AttrOr("value", "")
	ana.SubmitFile("/hosts/import?previewed="+digest, file).Is(http.StatusSeeOther)
	ana.Get("/api/v1/hosts/box").Is(http.StatusOK)
}
