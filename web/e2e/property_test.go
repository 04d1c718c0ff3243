package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

var rounds = flag.Int("rounds", 8, "how many seeds the drain's property test tries")

// trial is one seed's workloads, drain and faults.
type trial struct {
	*labtest.Pool
	random *rand.Rand
	node   string
	// floors is the fewest Ready pods that each app's budget allows.
	floors map[string]int
	// hopeless is set if a budget never opens.
	hopeless bool
}

func TestNoFaultBreaksABudgetTouchesAnotherNodeOrFakesASuccess(t *testing.T) {
	t.Parallel()
	for seed := range *rounds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			pool, node := harness.NewPool(t, labtest.Full)
			trial := &trial{Pool: pool, node: node, random: rand.New(rand.NewPCG(uint64(seed), 1)), floors: map[string]int{}}
			trial.deploy()
			s, witness := harness.Serve(t, harness.Killable(pool)), pool.Witness()
			d, disturbed := trial.drainWithFaults(s)

			for app, floor := range trial.floors {
				if lowest := witness.LowestReady(app); lowest < floor {
					t.Errorf("%s fell to %d Ready pods, below its budget of %d", app, lowest, floor)
				}
			}
			for _, pod := range witness.Removed() {
				if pod.Spec.NodeName != node || pod.Labels["app"] == "agent" {
					t.Errorf("%s on %s was removed", pod.Name, pod.Spec.NodeName)
				}
			}
			left := slices.DeleteFunc(pool.PodsOn(node), func(p corev1.Pod) bool { return p.Labels["app"] == "agent" })
			t.Logf("%s with %d pods left: %s", d.State, len(left), d.Message)
			if d.State == drain.Succeeded && (len(left) > 0 || trial.hopeless) {
				t.Errorf("a false success: %+v", d)
			}
			if d.State != drain.Succeeded && !disturbed && !trial.hopeless {
				t.Errorf("a needless failure: %+v", d)
			}
		})
	}
}

func (tr *trial) deploy() {
	delay := func() string { return fmt.Sprint(tr.random.IntN(400), "ms") }
	for i := range 2 + tr.random.IntN(3) {
		app := tr.App(fmt.Sprint("app", i)).Annotated(lab.StartAfter, delay()).Annotated(lab.StopAfter, delay())
		count := 1 + tr.random.Int32N(4)
		if tr.random.IntN(2) == 0 {
			tr.Run(app.Deployment(count))
		} else {
			tr.Run(app.StatefulSet(count))
		}
		if spare := []int32{0, 1, 1, 1, 1, 2, 2, -1, -1, -1}[tr.random.IntN(10)]; spare >= 0 {
			tr.Run(app.Budget(spare))
			tr.floors[app.Name] = int(count - spare)
			tr.hopeless = tr.hopeless || spare == 0 && slices.ContainsFunc(tr.Pods(app.Name), func(p corev1.Pod) bool { return p.Spec.NodeName == tr.node })
		}
		if i > 0 {
			tr.Node()
		}
	}
	tr.Run(tr.App("agent").DaemonSet())
}

// drainWithFaults strikes after random numbers of events, and reports whether a person interfered.
func (tr *trial) drainWithFaults(s *harness.Server) (d api.Drain, disturbed bool) {
	ana := s.As(harness.Admin)
	options := []string{fmt.Sprint(`"maxParallel":`, tr.random.IntN(3)), fmt.Sprint(`"waitForReplacements":`, tr.random.IntN(2) == 0)}
	if tr.hopeless {
		options = append(options, `"timeoutSeconds":6`)
	}
	d = ana.Drain(tr.node, strings.Join(options, ","))

	uncordoned := false
	for range 1 + tr.random.IntN(2) {
		strikeAt, fault := d.Seq+tr.random.Int64N(8), tr.random.IntN(5)
		d = ana.AwaitDrain(d.ID, "it is time to strike", func(now api.Drain) bool { return now.Seq >= strikeAt || now.State != drain.Running })
		switch {
		case d.State != drain.Running:
		case fault == 0:
			ana.Post("/api/v1/drains/"+d.ID+"/cancel", "")
			disturbed = true
		case fault == 1:
			// While the server is down, so that the uncordon surely precedes its verdict.
			s.Kill()
			uncordoned, disturbed = strings.Contains(tr.ReadNode(tr.node).Annotations["nodeyard.io/cordon-holds"], "claimedUntil") || uncordoned, true
			tr.Kubectl("uncordon", tr.node)
			s.Start()
		default:
			s.Kill()
			s.Start()
		}
	}
	ana.History(d.ID)
	d = harness.Decoded[api.Drain](ana.Get("/api/v1/drains/" + d.ID).Is(http.StatusOK))
	if d.State == drain.Succeeded && (uncordoned || !disturbed && !tr.ReadNode(tr.node).Spec.Unschedulable) {
		tr.T.Errorf("it succeeded on an uncordoned node: %+v", d)
	}
	return d, disturbed
}
