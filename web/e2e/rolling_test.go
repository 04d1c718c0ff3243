package e2e_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func selecting(pool *labtest.Pool) string { return `"labelSelector":"` + pool.Selector() + `"` }

func TestTwelveNodesRollThroughRebootsAndAKill(t *testing.T) {
	t.Parallel()
	// Its own lab, since the node controller slows down when many nodes of a zone are down.
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "rolling", PodStart: 300 * time.Millisecond}))
	zones := map[string]string{}
	for i := range 12 {
		zone := fmt.Sprint("zone-", i%3)
		zones[pool.Machine(lab.Machine{Labels: labels.Set{corev1.LabelTopologyZone: zone}})] = zone
	}
	web, db, single := pool.App("web"), pool.App("db"), pool.App("single")
	pool.Run(web.Deployment(14), web.Budget(1), db.StatefulSet(3), db.Budget(1), single.Deployment(1), single.Budget(0), pool.App("agent").DaemonSet())
	s, pods, nodes := harness.Serve(t, harness.Killable(pool)), pool.Witness(), pool.WatchNodes()

	r := s.As(harness.Operator).Maintain(selecting(pool) + `,"afterDrain":"reboot","maxUnavailable":"20%","options":{"replaceFirst":true}`)
	for rebooted := sets.New[string](); len(rebooted) < 12; {
		var next string
		labtest.Eventually(t, "another node waits for its reboot", func() bool {
			m := r.Now()
			if m.State != maintenance.Running {
				t.Fatalf("the maintenance is %+v", m)
			}
			for _, node := range m.Nodes {
				if node.State == "waiting" && !rebooted.Has(node.Name) {
					next = node.Name
				}
			}
			return next != ""
		})
		if left := pool.PodsOn(next); len(left) != 1 {
			t.Fatalf("%s waits with %d pods", next, len(left))
		}
		labtest.Must(t, pool.Reboot(t.Context(), next, 200*time.Millisecond))
		if rebooted.Insert(next); len(rebooted)%5 == 0 {
			s.Kill()
			s.Start()
		}
	}
	r.Await("succeeded:" + strings.Repeat(" done", 12))

	most, order := nodes.Seen()
	if most != 2 || len(order) != 12 || !slices.IsSortedFunc(order, func(a, b string) int { return cmp.Compare(zones[a], zones[b]) }) {
		t.Errorf("%d were out at once, in the order %v", most, order)
	}
	for app, floor := range map[string]int{"web": 13, "db": 2, "single": 1} {
		if lowest := pods.LowestReady(app); lowest < floor {
			t.Errorf("%s fell to %d Ready pods", app, lowest)
		}
	}
	harness.LeftClean(pool)
}

func TestAMaintenanceRunsFromTheNodesPage(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("web").Deployment(2))
	second := pool.Node()
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)

	b.SignIn(s.URL+"/?q="+pool.Selector(), harness.Operator)
	b.Click("[data-ticks-all]")
	b.Click("#maintain-ticked")
	b.Sees("#step-"+first, "2 pods to move")
	b.Sees("#step-"+first, "with an outage")
	b.Fill("[name=reason]", "kernel 6.12")
	b.Click("#start-maintenance")
	b.Sees("#turn-"+first, "Do the work")
	if taints := harness.TaintsOf(pool.ReadNode(second)); !strings.Contains(taints, ":PreferNoSchedule") {
		t.Errorf("the node still to come has %q", taints)
	}
	b.Click("#confirm-" + first + " button")
	b.Click("#confirm-" + second + " button")
	b.Sees("#maintenance-headline", "2 nodes done. No result was expected, so none was checked.")
	harness.LeftClean(pool)
}
