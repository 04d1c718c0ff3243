package nodes_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes"
)

func TestALabelEditDeletesThePodsOfDaemonSetsThatNoLongerSelectTheNode(t *testing.T) {
	selecting := func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"tier": "gold"} }
	requiring := func(key string, operator corev1.NodeSelectorOperator, values ...string) func(*corev1.PodSpec) {
		return func(spec *corev1.PodSpec) {
			term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
			spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
			}}
		}
	}
	for name, test := range map[string]struct {
		template   func(*corev1.PodSpec)
		labels     string
		unreadable bool
		deleted    bool
	}{
		"the selected label is removed":  {selecting, "tier-", false, true},
		"its value is changed":           {selecting, "tier=silver", false, true},
		"another label is set":           {selecting, "rack=r1", false, false},
		"DaemonSets can't be read":       {selecting, "tier-", true, true},
		"the affinity takes both values": {requiring("tier", corev1.NodeSelectorOpIn, "gold", "silver"), "tier=silver", false, false},
		"the affinity needs the label":   {requiring("tier", corev1.NodeSelectorOpExists), "tier-", false, true},
		"a label that it avoids is set":  {requiring("no-logs", corev1.NodeSelectorOpDoesNotExist), "no-logs=", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New()
			c.SetNode("a", func(n *corev1.Node) { n.Labels["tier"] = "gold" })
			app := lab.NewApp(clustertest.Namespace, "logs", "", "").With(test.template)
			set := app.DaemonSet()
			clustertest.PutObjects(c.Model, set)
			clustertest.PutPod(c.Model, app.Pod(), "a", clustertest.ControlledBy("apps/v1", "DaemonSet", set))
			// Only a DaemonSet acts on a selector once its pod runs.
			c.SetPod("web-0", clustertest.On("a"), func(pod *corev1.Pod) { test.template(&pod.Spec) })
			if test.unreadable {
				c.MarkForbidden(cluster.DaemonSets)
			}
			got, err := nodes.New(nil, c.Model, operation.Executor{}, nil).PodDeletions([]string{"a"}, parseEdit(t, test.labels, ""))
			labtest.Must(t, err)
			if test.deleted && (len(got) != 1 || got[0].DaemonSet != "logs") || !test.deleted && len(got) > 0 {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestWhatTheOutOfServiceTaintDoesToAPod(t *testing.T) {
	tolerating := func(key string, seconds *int64) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists, TolerationSeconds: seconds}}
		}
	}
	for name, test := range map[string]struct {
		edits   []func(*corev1.Pod)
		deleted bool
		after   int64
	}{
		"tolerates another taint": {[]func(*corev1.Pod){tolerating(corev1.TaintNodeUnreachable, nil)}, true, 0},
		"tolerates every taint":   {[]func(*corev1.Pod){tolerating("", nil)}, false, 0},
		"tolerates it a while":    {[]func(*corev1.Pod){tolerating(corev1.TaintNodeOutOfService, new(int64(60)))}, true, 60},
		"is terminating":          {[]func(*corev1.Pod){tolerating("", nil), clustertest.BeingDeleted}, true, 0},
	} {
		pod := clustertest.PutPod(cluster.NewModel(), lab.NewApp("shop", "db", "", "").Pod(), "a", test.edits...)
		if after, deleted := nodes.OutOfServiceDelay(pod); deleted != test.deleted || deleted && after != test.after {
			t.Errorf("a pod that %s: deleted is %t, after %d s", name, deleted, after)
		}
	}
}
