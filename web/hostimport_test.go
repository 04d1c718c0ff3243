package web_test

import (
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestAnImportShowsWhatItChangesRemovesAndIgnores(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	ana := serve(t, pool.Kubeconfig).as(admin)
	ana.post("/api/v1/hosts", fmt.Sprintf(`{"name":%q,"internalIP":"192.0.2.7","roles":["compute"],"labels":{"logs":"on"},"memory":17179869184}`, node)).is(http.StatusCreated)
	pool.Run(pool.App("logs").With(func(spec *corev1.PodSpec) { spec.NodeSelector["logs"] = "on" }).DaemonSet())
	pool.AwaitStarted("logs", 1)
	pod := pool.Pods("logs")[0].Name
	ana.awaitText("/nodes/"+node, "#pods", pod)
	sheet := "name,ip,roles,labels,memory,Mgmt IP\n" + node + ",,,,32Gi,198.51.100.7\n"

	ana.post("/api/v1/hosts/import?dryRun=true", sheet).is(http.StatusOK,
		`{"field":"internalIP","old":"192.0.2.7","new":null}`, `{"field":"label","old":"logs=on","new":null}`, `{"field":"memory","old":"16Gi","new":"32Gi"}`,
		`"name":"`+pod+`"`, `"daemonSet":"logs"`, `"ignored":[{"kind":"column","name":"Mgmt IP"`)
	preview := ana.submit("/hosts/import?dryRun=true", url.Values{"text": {sheet}}).is(http.StatusOK).
		says("#imported", "192.0.2.7 → removed", "compute → removed", "logs=on → removed", "16Gi → 32Gi").
		says("#removals", "Label logs, from "+node).says("#ignored", "column Mgmt IP").says("#victims", pod)
	confirm := func(page answer, ticks ...string) answer {
		form := page.form("#import-form", ticks...)
		form.Set("text", sheet)
		form.Set("previewed", page.page().Find("#confirm-import").AttrOr("value", ""))
		return ana.submit("/hosts/import", form)
	}
	confirm(preview).is(http.StatusUnprocessableEntity).says("#victims", pod)

	ana.do(http.MethodPatch, "/api/v1/hosts/"+node, `{"labels":{"rack":"r7"}}`).is(http.StatusOK)
	again := confirm(preview, "deletePods").is(http.StatusUnprocessableEntity, "changed after the preview").says("#imported", "rack=r7 → removed")
	if pool.ReadNode(node).Labels["logs"] != "on" {
		t.Fatal("the label was removed before the import was confirmed")
	}
	confirm(again, "deletePods").is(http.StatusSeeOther)
	labtest.Eventually(t, "the DaemonSet has removed its pod", func() bool { return len(pool.Pods("logs")) == 0 })
}

func TestAnImportShowsTheLabelsThatANewHostOverwritesOnItsNode(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	ana := serve(t, pool.Kubeconfig).as(admin)
	ana.do(http.MethodPatch, "/api/v1/nodes/"+node+"/labels", `{"rack":"r1","row":"a"}`).is(http.StatusOK)
	ana.awaitText("/nodes/"+node, "main", "r1")
	sheet := "name,labels\n" + node + ",rack=r7 row=a\n"
	ana.post("/api/v1/hosts/import?dryRun=true", sheet).is(http.StatusOK, `"nodeChanges":[{"field":"label","old":"rack=r1","new":"rack=r7"}]`)
	ana.submit("/hosts/import?dryRun=true", url.Values{"text": {sheet}}).is(http.StatusOK).says("#imported", "On its Node", "rack=r1 → rack=r7")
}

func (c client) submitFile(path, content string) answer {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("file", "hosts")
	labtest.Must(c.t, err)
	_, err = io.WriteString(part, content)
	labtest.Must(c.t, err)
	labtest.Must(c.t, form.Close())
	return c.with("Content-Type", form.FormDataContentType()).do(http.MethodPost, path, body.String())
}

func TestAFileTooLargeToKeepOnThePageIsChosenAgain(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	ana := serve(t, pool.Kubeconfig).as(admin)
	file := "name,note\nbox,\n" + strings.Repeat("#"+strings.Repeat("x", 50_000)+"\n", 90)
	preview := ana.submitFile("/hosts/import?dryRun=true", file).is(http.StatusOK).says("#choose-again", "Choose it again").says("#imported", "1 new")
	digest := preview.page().Find("#confirm-import").AttrOr("value", "")
	ana.submitFile("/hosts/import?previewed="+digest, file).is(http.StatusSeeOther)
	ana.get("/api/v1/hosts/box").is(http.StatusOK)
}
