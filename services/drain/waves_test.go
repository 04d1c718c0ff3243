package drain_test

import (
	"testing"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// The large pod's replacement is made only once it has stopped. By then the scheduler would have spread the small ones over both nodes.
func TestALargePodIsPlacedBeforeTheSmallOnesAreEvicted(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.Sized("large", "4", "").Annotated(lab.StopAfter, "1h").StatefulSet(1), r.Sized("a-small", "500m", "").Deployment(4))
	r.Machine(lab.Machine{CPU: "4"})
	r.Machine(lab.Machine{CPU: "4"})

	d := r.start(rules.Options{WaitForReplacements: true})
	r.awaitPod(d, "large", drain.Terminating)
	if r.asked("a-small") > 0 {
		t.Fatal("a small pod went before the large one was placed")
	}
	r.Script("large-0", lab.StopAfter, "0s")
	for _, pod := range r.ends(d, drain.Succeeded).Pods {
		if pod.Outcome() != drain.OutcomeReplaced || pod.AtRisk {
			t.Errorf("%s is %s: %+v", pod.Name, pod.Outcome(), pod)
		}
	}
}
