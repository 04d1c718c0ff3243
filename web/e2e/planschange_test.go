package e2e_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func weekdayIn(days int) string {
	return strings.ToLower(time.Now().UTC().AddDate(0, 0, days).Format("Mon"))
}

func TestAFormThatIsSentAgainWithAnotherDayIsNeverDroppedInSilence(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	form := ana.Get("/maintenances/new?windowStart=22:00&windowEnd=23:00&node=" + node + "&day=" + weekdayIn(2)).Form("#maintenance-form")
	page := ana.Submit("/maintenances/new", form).Is(http.StatusSeeOther).Header.Get("Location")

	form.Set("day", weekdayIn(3))
	ana.Submit("/maintenances/new", form).Is(http.StatusConflict, "To change its time, edit it.").Says("#running-"+path.Base(page), "Follow, edit or cancel it")
	edit := ana.Get(page + "/edit").Form("#edit-maintenance")
	edit.Set("day", weekdayIn(3))
	ana.Submit(page+"/edit", edit).Is(http.StatusSeeOther)
	ana.Get("/api/v1"+page).Is(http.StatusOK, `"days":["`+weekdayIn(3)+`"]`)

	// The same work at once is no repeat, and each board leads to the other.
	urgent := ana.Maintain(naming(node))
	urgent.Await("running: waiting")
	ana.Get(page).Says("#running-"+urgent.Now().ID, "also has some of these nodes")
}

func TestAScheduledMaintenanceOwnsNoNodeYetAndCanBeEditedAndRunAgain(t *testing.T) {
	pool, urgent := harness.NewPool(t, labtest.Bare)
	dropped, added := pool.Node(), pool.Node()
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	omar := s.As(harness.Operator)
	r := omar.Maintain(naming(urgent, dropped) + `,"afterDrain":"none","reason":"Kernels","notBefore":"` + inRFC3339(7*24*time.Hour) + `"`)

	omar.Post("/api/v1/plans", `{"nodes":["`+urgent+`"]}`).Is(http.StatusOK, `"verdict":"ready"`)
	omar.AwaitEnd(omar.Drain(urgent, "").ID, drain.Succeeded)
	omar.Post("/api/v1/nodes/"+urgent+"/uncordon", "").Is(http.StatusOK)
	r.Await("running: queued queued")

	omar.Do(http.MethodPatch, r.Path, `{"notBefore":null,"maxUnavailable":0}`).IsProblem(http.StatusBadRequest, "bad-maintenance", "maxUnavailable")
	r.Await("running: queued queued", `"code":"notBefore"`)
	omar.Do(http.MethodPatch, r.Path, `{"notBefore":null,`+naming(urgent, added)+`}`).Is(http.StatusOK, `"reason":"Kernels"`)
	r.Await("succeeded: done done", `"name":"`+urgent+`"`, `"name":"`+added+`"`)
	omar.Do(http.MethodPatch, r.Path, `{"reason":"Late"}`).IsProblem(http.StatusConflict, "maintenance-state")

	b.SignIn(s.URL+strings.TrimPrefix(r.Path, "/api/v1"), harness.Operator)
	b.Click("#run-again")
	b.Sees("#steps", added)
	b.Click("#start-maintenance")
	b.Sees("#maintenance-state", "Succeeded")
	omar.Get("/api/v1/maintenances").Is(http.StatusOK, `"total":2`)
}

func TestTheControlPlaneGoesFirstOnlyInAKubeletUpgrade(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "upgrade", APIServerOnly: true}))
	var members []string
	for i := range 10 {
		if slices.Contains([]int{0, 6, 9}, i) {
			members = append(members, pool.Node(func(node *corev1.Node) { node.Labels["node-role.kubernetes.io/control-plane"] = "" }))
		} else {
			pool.Node()
		}
	}
	omar := harness.Serve(t, pool.Kubeconfig).As(harness.Operator)
	order := func(r harness.Rolling) []string {
		return lo.Map(r.Now().Nodes, func(n api.MaintainedNode, _ int) string { return n.Name })
	}

	patch := omar.Maintain(selecting(pool) + `,"notBefore":"` + inRFC3339(time.Hour) + `"`)
	if got := order(patch); !slices.Equal(got[7:], members) {
		t.Errorf("a patch has the order %q", got)
	}
	patch.Command("cancel")

	nodes := pool.WatchNodes()
	upgrade := omar.Maintain(selecting(pool) + `,"maxUnavailable":5,"expect":{"kubeletVersion":"v1.99.0"}`)
	for i, member := range members {
		upgrade.Await("running:" + strings.Repeat(" done", i) + " waiting" + strings.Repeat(" queued", 9-i))
		pool.Kubectl("patch", "node", member, "--subresource=status", "-p", `{"status":{"nodeInfo":{"kubeletVersion":"v1.99.0"}}}`)
		if most, cordoned := nodes.Seen(); most != 1 || cordoned[i] != member {
			t.Fatalf("%d nodes were out at once, in the order %q", most, cordoned)
		}
		upgrade.Command("nodes", member, "confirm")
	}
	upgrade.Await("running: done done done" + strings.Repeat(" waiting", 5) + " queued queued")
}
