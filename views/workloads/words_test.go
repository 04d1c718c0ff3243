package workloads

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/viewtest"
)

func TestWhatWorkloadsSaysOfADrain(t *testing.T) {
	gone := func(cause drain.Cause, replacementOn string) drain.Pod {
		return drain.Pod{State: drain.Gone, Evicted: true, Result: drain.Result{Cause: cause, Message: phrase.StoredText("So it is.")}, Replacement: &drain.Replacement{Node: replacementOn}}
	}
	removedByAnother := gone("ready", "b")
	removedByAnother.Evicted = false
	running, following, over := drain.Drain{State: drain.Running}, drain.Drain{State: drain.Succeeded, Following: true}, drain.Drain{State: drain.Succeeded}
	for _, c := range []struct {
		drain      drain.Drain
		pod        drain.Pod
		tone, says string
	}{
		{running, drain.Pod{State: drain.Pending}, "busy", "has yet to remove web-0"},
		{running, drain.Pod{State: drain.Blocked}, "warn", "can't remove web-0 now"},
		{running, drain.Pod{State: drain.Terminating}, "muted", "found web-0 terminating"},
		{over, gone("ready", "b"), "good", "A drain moved it off a"},
		{over, gone("ready", "a"), "good", "Back on its node"},
		{over, removedByAnother, "good", "which did not evict it"},
		{following, gone("starting", "b"), "muted", "Not Ready yet"},
		{following, gone("unschedulable", ""), "warn", "Pending"},
		{over, gone("unschedulable", ""), "muted", "When last seen: So it is."},
	} {
		c.pod.Namespace, c.pod.Name, c.pod.Workload, c.pod.Owner = "shop", "web-0", "Deployment/web", &cluster.Owner{}
		c.drain.Node, c.drain.Pods = "a", []drain.Pod{c.pod}
		w := &query.Workload{Namespace: "shop", Name: "Deployment/web", Drains: []*drain.Summary{c.drain.Summary()}}
		viewtest.ExpectText(t, workloadCard(w), "footer:has(."+c.tone+".mark)", c.says)
	}
}

func TestAPodOfANodeThatIsNotReadyIsNotGreen(t *testing.T) {
	c := clustertest.New("a")
	c.Run("web", "a")
	w := &query.Workload{Pods: c.Node("a").Pods}
	viewtest.ExpectText(t, workloadCard(w), ".good", "Running")
	w.DownNodes = sets.New("a")
	viewtest.ExpectText(t, workloadCard(w), ".warn", "Running")
}
