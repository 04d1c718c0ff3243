package e2e_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func standsStill(why drain.Standstill) func(api.Drain) bool {
	return func(d api.Drain) bool { return lo.FromPtr(d.Standstill) == why && d.Deadline == nil }
}

func inRFC3339(d time.Duration) string { return time.Now().Add(d).Format(time.RFC3339) }

func TestOneButtonStopsAllWorkAndAfterwardsOnlyMaintenancesGoOnByThemselves(t *testing.T) {
	pool, drained := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	inWork, queued, idle := pool.Node(), pool.Node(), pool.Node()
	pool.Run(pool.App("web").With(harness.Preferring(idle)).StatefulSet(1))
	spare := pool.Node()
	chat := listen(t, func(*http.Request) int { return http.StatusOK })
	s, b := harness.Serve(t, pool.Kubeconfig, "--notify-url="+chat.URL), harness.OpenBrowser(t)
	ana, omar := s.As(harness.Admin), s.As(harness.Operator)
	ana.AddHost(idle, "")
	d, r := omar.Drain(drained, `"timeoutSeconds":600`), omar.Maintain(naming(inWork, queued))
	omar.AwaitFirstPod(d.ID, drain.Blocked)
	r.Await("running: waiting queued")

	b.SignIn(s.URL+"/capacity", harness.Operator)
	b.Click("#open-freeze")
	b.Fill("#freeze-cluster [name=reason]", "INC-7 <b>")
	b.Click("#freeze-cluster .danger")
	b.Sees("#frozen", `omar has frozen the cluster. The reason: "INC-7 <b>`)
	b.Until("location.pathname === '/capacity'")
	chat.await(t, "omar has frozen the cluster, until an admin lifts it.")
	for _, page := range []string{"/", "/nodes/" + idle, "/drains/" + d.ID, "/maintenances", "/timeline", "/hosts", "/readiness"} {
		s.As(harness.Viewer).Get(page).Says("#frozen", "INC-7")
	}

	witness := pool.Witness()
	omar.AwaitDrain(d.ID, "it stands still", standsStill(drain.Frozen))
	pool.DeleteBudget("db")
	for _, request := range [][3]string{
		{post, "/drains", `{"node":"` + idle + `"}`},
		{post, "/drains/" + d.ID + "/resume", ""},
		{post, "/maintenances", "{" + naming(idle) + "}"},
		{post, "/nodes/" + idle + "/evict", `{"namespace":"` + pool.Name + `","name":"web-0"}`},
		{post, "/hosts/" + idle + "/down", ""},
		{http.MethodPut, "/nodes/" + idle + "/taints?deletePods=true", noExecute},
	} {
		ana.Do(request[0], "/api/v1"+request[1], request[2]).IsProblem(http.StatusConflict, "frozen", "INC-7")
	}
	omar.Post("/api/v1/plans", `{"nodes":["`+idle+`"]}`).Is(http.StatusOK, `"verdict":"blocked"`, "INC-7")
	omar.Post("/api/v1/nodes/"+idle+"/cordon", "").Is(http.StatusOK)
	omar.Post("/api/v1/nodes/"+idle+"/uncordon", "").Is(http.StatusOK)
	// A person may be working on this node, so it stays cordoned until they confirm.
	r.Await("running: waiting queued")
	r.Command("nodes", inWork, "confirm")
	r.Await("running: done queued", `"code":"freeze"`)

	despite := `{"node":"` + spare + `","despiteFreeze":true}`
	omar.Post("/api/v1/drains", despite).IsProblem(http.StatusConflict, "frozen", "Only an admin")
	ana.AwaitEnd(harness.Decoded[api.Drain](ana.Post("/api/v1/drains", despite).Is(http.StatusAccepted)).ID, drain.Succeeded)

	lifted := "/api/v1/freezes/" + harness.Decoded[api.List[api.Freeze]](omar.Get("/api/v1/freezes")).Items[0].ID
	omar.Do(http.MethodDelete, lifted, "").Is(http.StatusForbidden)
	ana.Do(http.MethodDelete, lifted, "").Is(http.StatusNoContent)
	b.Until("!document.querySelector('#frozen')")
	chat.await(t, "ana has lifted it.")
	r.Await("running: done waiting")
	omar.AwaitDrain(d.ID, "it waits for a person", standsStill(drain.AwaitsResume))
	if removed := witness.Removed(); len(removed) > 0 {
		t.Fatalf("%s was removed", removed[0].Name)
	}
	b.Visit(s.URL + "/drains/" + d.ID)
	b.Click("#resume")
	omar.AwaitEnd(d.ID, drain.Succeeded)
}

func TestAScriptThatHasBegunFinishesWithItsRebootInAFreezeThatEndsByItself(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Full)
	second := pool.Node()
	ana := harness.Serve(t, pool.Kubeconfig, withAction(pool, "echo Unpacking\nsleep 3", true)...).As(harness.Admin)
	r := ana.Maintain(selecting(pool) + runsPatch)
	r.Await("running: waiting queued", "Unpacking")

	endless := harness.Decoded[api.Freeze](ana.Post("/api/v1/freezes", `{"reason":"INC-7"}`).Is(http.StatusCreated))
	r.Await("running: done queued", `"code":"freeze"`)
	if pool.Reboots(first) != 1 {
		t.Errorf("the first node has rebooted %d times", pool.Reboots(first))
	}
	harness.LeftClean(pool)

	dated := harness.Decoded[api.Freeze](ana.Post("/api/v1/freezes", `{"reason":"The sale","until":"`+inRFC3339(5*time.Second)+`"}`).Is(http.StatusCreated))
	ana.Do(http.MethodDelete, "/api/v1/freezes/"+endless.ID, "").Is(http.StatusNoContent)
	r.Await("succeeded: done done")
	if d := ana.AwaitEnd(*r.Now().Nodes[1].Drain, drain.Succeeded); d.Started.Before(*dated.Until) || pool.Reboots(second) != 1 {
		t.Errorf("the second drain has started at %s, and the freeze lasted until %s", d.Started, dated.Until)
	}
}

func TestATenantFreezesItsNamespaceAndOthersSeeNeitherItNorTheReason(t *testing.T) {
	pool, frozen := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("web").StatefulSet(1))
	free := pool.Node()
	pool.Run(pool.App("logs").DaemonSet())
	others := labtest.NewPool(t, pool.Lab)
	harness.GrantUser(pool, "vera", pool.Name, harness.ListPods, labtest.Allow("create", "poddisruptionbudgets"))
	harness.GrantUser(pool, "vera", others.Name, harness.ListPods)
	harness.GrantUser(pool, "omar", others.Name, harness.ListPods)
	harness.GrantUser(pool, "omar", "", harness.PatchNodes, harness.EvictPods)
	s := harness.ServeTenants(pool, pool.Kubeconfig)
	vera, omar := s.As(harness.Viewer), s.As(harness.Operator)
	ask := func(namespace string, length time.Duration) harness.Answer {
		return vera.Post("/api/v1/freezes", `{"namespace":"`+namespace+`","reason":"`+marker+`","until":"`+inRFC3339(length)+`"}`)
	}

	ask(others.Name, time.Hour).IsProblem(http.StatusForbidden, "rbac-denied", "poddisruptionbudgets")
	vera.Post("/api/v1/freezes", `{"reason":"All of it"}`).Is(http.StatusForbidden)
	ask(pool.Name, 8*24*time.Hour).IsProblem(http.StatusBadRequest, "bad-freeze", "7 days in 14")
	own := "/api/v1/freezes/" + harness.Decoded[api.Freeze](ask(pool.Name, time.Hour).Is(http.StatusCreated)).ID
	vera.Get("/freezes").Says("#freezes", "Namespace "+pool.Name, marker)

	refused := omar.Post("/api/v1/drains", `{"node":"`+frozen+`"}`)
	refused.IsProblem(http.StatusConflict, "frozen", "A namespace is frozen until")
	omar.Post("/api/v1/plans", `{"nodes":["`+frozen+`"]}`).Is(http.StatusOK, "A namespace is frozen until")
	r := omar.Maintain(naming(frozen, free) + `,"afterDrain":"none"`)
	r.Await("running: done queued", `"code":"freeze"`)
	if first := r.Now().Nodes[0].Name; first != free {
		t.Errorf("%s has gone first", first)
	}
	omar.Do(http.MethodDelete, own, "").Is(http.StatusForbidden)
	for _, a := range []harness.Answer{refused, omar.Get(r.Path), omar.Get("/api/v1/freezes"), omar.Get("/api/v1/audit"), omar.Get("/nodes/" + frozen + "/drain")} {
		if strings.Contains(a.Body, marker) || strings.Contains(strings.ToLower(a.Body), "namespace "+pool.Name) {
			t.Errorf("%s tells another tenant %s", a.Asked, a.Body)
		}
	}

	vera.Do(http.MethodDelete, own, "").Is(http.StatusNoContent)
	r.Await("succeeded: done done")
}

func TestPauseStopsEvictionsAndSaysWhy(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	web := pool.App("web").Annotated(lab.StartAfter, "1s")
	pool.Run(web.Deployment(8), web.Budget(1))
	spare := pool.Node()
	chat := listen(t, func(*http.Request) int { return http.StatusOK })
	omar := harness.Serve(t, pool.Kubeconfig, "--notify-url="+chat.URL).As(harness.Operator)
	r := omar.Maintain(naming(node) + `,"afterDrain":"none"`)
	labtest.Eventually(t, "a pod has moved", func() bool { return len(pool.PodsOn(spare)) > 0 })

	omar.Post(r.Path+"/pause", `{"reason":"INC-7"}`).Is(http.StatusOK, "INC-7")
	chat.await(t, "INC-7")
	id := *r.Now().Nodes[0].Drain
	omar.AwaitDrain(id, "it stands still", standsStill(drain.Paused))
	// The budget allows another eviction each time that all pods are Ready.
	pool.AwaitStarted("web", 8)
	witness := pool.Witness()
	pool.DeleteBudget("web")
	omar.AwaitEnd(omar.Drain(pool.Node(), "").ID, drain.Succeeded)
	if removed := len(witness.Removed()); removed > 0 || len(pool.PodsOn(node)) == 0 {
		t.Fatalf("%d more pods were evicted", removed)
	}
	r.Command("resume")
	r.Await("succeeded: done")
}
