package web_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
)

// rolling is one maintenance, as its owner sees it.
type rolling struct {
	client
	path string
}

func (c client) maintain(body string) rolling {
	c.t.Helper()
	return rolling{c, "/api/v1/maintenances/" + decoded[api.Maintenance](c.post("/api/v1/maintenances", "{"+body+"}").is(http.StatusAccepted)).ID}
}

func (r rolling) now() api.Maintenance {
	return decoded[api.Maintenance](r.get(r.path).is(http.StatusOK))
}

func (r rolling) command(words ...string) {
	r.t.Helper()
	r.post(r.path+"/"+strings.Join(words, "/"), "").is(http.StatusOK)
}

// await waits for a line such as "paused: done failed queued", with the words in some message.
func (r rolling) await(line string, words ...string) {
	r.t.Helper()
	var last answer
	if !labtest.Soon(func() bool {
		last = r.get(r.path)
		m := decoded[api.Maintenance](last)
		got := string(m.State) + ":"
		for _, node := range m.Nodes {
			got += " " + string(node.State)
		}
		return got == line && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(last.body, word) })
	}) {
		r.t.Fatalf("waiting for %s %q, it is %s", line, words, last.body)
	}
}

func selecting(pool *labtest.Pool) string { return `"labelSelector":"` + pool.Selector() + `"` }

// leftClean checks that no node has the queue's taint, and that only the named ones are cordoned.
func leftClean(pool *labtest.Pool, cordoned ...string) {
	pool.T.Helper()
	for _, name := range pool.Nodes {
		if node := pool.ReadNode(name); strings.Contains(taintsOf(node), "nodeyard") || node.Spec.Unschedulable != slices.Contains(cordoned, name) {
			pool.T.Errorf("%s is left with %+v", name, node.Spec)
		}
	}
}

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
	s, pods, nodes := serve(t, killable(pool)), pool.Witness(), pool.WatchNodes()

	r := s.as(operator).maintain(selecting(pool) + `,"afterDrain":"reboot","maxUnavailable":"20%","options":{"replaceFirst":true}`)
	for rebooted := sets.New[string](); len(rebooted) < 12; {
		var next string
		labtest.Eventually(t, "another node waits for its reboot", func() bool {
			m := r.now()
			if m.State != maintenance.Running {
				t.Fatalf("the maintenance is %+v", m)
			}
			for _, node := range m.Nodes {
				if node.State == maintenance.Waiting && !rebooted.Has(node.Name) {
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
			s.start()
		}
	}
	r.await("succeeded:" + strings.Repeat(" done", 12))

	most, order := nodes.Seen()
	if most != 2 || len(order) != 12 || !slices.IsSortedFunc(order, func(a, b string) int { return cmp.Compare(zones[a], zones[b]) }) {
		t.Errorf("%d were out at once, in the order %v", most, order)
	}
	for app, floor := range map[string]int{"web": 13, "db": 2, "single": 1} {
		if lowest := pods.LowestReady(app); lowest < floor {
			t.Errorf("%s fell to %d Ready pods", app, lowest)
		}
	}
	leftClean(pool)
}

func TestAMaintenanceRunsFromTheNodesPage(t *testing.T) {
	pool, first := newPool(t, labtest.Full)
	pool.Run(pool.App("web").Deployment(2))
	second := pool.Node()
	s, b := serve(t, pool.Kubeconfig), openBrowser(t)

	b.signIn(s.URL+"/?q="+pool.Selector(), operator)
	b.click("[data-ticks-all]")
	b.click("#maintain-ticked")
	b.sees("#step-"+first, "2 pods to move")
	b.fill("[name=reason]", "kernel 6.12")
	b.click("#start-maintenance")
	b.sees("#turn-"+first, "Do the work")
	if taints := taintsOf(pool.ReadNode(second)); !strings.Contains(taints, ":PreferNoSchedule") {
		t.Errorf("the node still to come has %q", taints)
	}
	b.click("#confirm-" + first + " button")
	b.click("#confirm-" + second + " button")
	b.sees("#maintenance-state", "Succeeded")
	leftClean(pool)
}
