package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

// Each row asks whether node b can take the replacement of a pod on node a.
func TestFilters(t *testing.T) {
	editB := func(edit func(*corev1.Node)) func(fixture) { return func(f fixture) { f.node("b", "2", edit) } }
	tainted := func(effect corev1.TaintEffect) func(fixture) {
		return editB(func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: effect}} })
	}
	onB := func(other *lab.App, edits ...func(*corev1.Pod)) func(fixture) {
		return func(f fixture) { clustertest.PutPod(f.Model, other.Pod(), "b", edits...) }
	}
	elsewhere := func(other *lab.App, inZone string) func(fixture) {
		return func(f fixture) {
			f.node("c", inZone)
			f.run(other, "c")
		}
	}
	selecting := func(inZone string) specEdit {
		return func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{zone: inZone} }
	}
	notReady := editB(func(node *corev1.Node) { node.Status.Conditions = nil })
	cordoned := editB(func(node *corev1.Node) { node.Spec.Unschedulable = true })
	ignoreTaints := corev1.NodeInclusionPolicyIgnore

	for name, c := range map[string]struct {
		app   *lab.App
		setUp func(fixture)
		want  Rejection
		// passesAtBest is set if the optimistic assumption lifts the rejection.
		passesAtBest bool
	}{
		"nothing in the way":   {app: web()},
		"not ready":            {app: web(), setUp: notReady, want: Rejection{Filter: NodeNotReady}},
		"not ready, tolerated": {web(lab.TolerateAll), notReady, Rejection{Filter: NodeNotReady}, true},
		"cordoned":             {app: web(), setUp: cordoned, want: Rejection{Filter: NodeUnschedulable}},
		"cordoned, tolerated":  {web(lab.TolerateAll), cordoned, Rejection{Filter: NodeUnschedulable}, true},

		"taint":           {app: web(), setUp: tainted(corev1.TaintEffectNoSchedule), want: Rejection{Taint, "gpu"}},
		"tolerated taint": {app: web(lab.TolerateAll), setUp: tainted(corev1.TaintEffectNoExecute)},
		"preferred taint": {app: web(), setUp: tainted(corev1.TaintEffectPreferNoSchedule)},

		"node selector matches": {app: web(selecting("2"))},
		"node selector":         {app: web(selecting("1")), want: Rejection{Filter: NodeAffinity}},
		"node affinity": {app: web(func(spec *corev1.PodSpec) {
			spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: lab.NodesWith(zone, "1")}}
		}), want: Rejection{Filter: NodeAffinity}},

		"volume in the zone":     {app: web(lab.Claiming("data")), setUp: func(f fixture) { f.disk(zone, "2") }},
		"volume in another zone": {app: web(lab.Claiming("data")), setUp: func(f fixture) { f.disk(zone, "1") }, want: Rejection{Filter: VolumeAffinity}},

		"host port":                 {app: web(hostPort("", "")), setUp: onB(app("dns", "", hostPort("TCP", "10.0.0.1"))), want: Rejection{Filter: HostPort}},
		"host port, other protocol": {app: web(hostPort("TCP", "")), setUp: onB(app("dns", "", hostPort("UDP", "")))},
		"host port, other address":  {app: web(hostPort("", "10.0.0.2")), setUp: onB(app("dns", "", hostPort("", "10.0.0.1")))},
		"host port, terminating":    {web(hostPort("", "")), onB(app("dns", "", hostPort("", "")), clustertest.BeingDeleted), Rejection{Filter: HostPort}, true},

		"exactly enough CPU":    {app: web(), setUp: onB(app("db", "3"))},
		"too little CPU":        {app: web(), setUp: onB(app("db", "3001m")), want: Rejection{Resources, "cpu"}},
		"CPU about to be freed": {web(), onB(app("db", "4"), clustertest.BeingDeleted), Rejection{Resources, "cpu"}, true},
		"too little memory":     {app: lab.NewApp("shop", "web", "", "9Gi"), want: Rejection{Resources, "memory"}},
		"extended resource": {app: web(func(spec *corev1.PodSpec) {
			spec.Containers[0].Resources.Requests["example.com/gpu"] = resource.MustParse("1")
		}), want: Rejection{Resources, "example.com/gpu"}},
		"no pod slot": {
			app: web(), want: Rejection{Resources, "pods"},
			setUp: editB(func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("0") }),
		},

		"own anti-affinity":          {app: web(antiAffinityTo("db", zone)), setUp: elsewhere(app("db", ""), "2"), want: Rejection{Filter: PodAntiAffinity}},
		"anti-affinity, other host":  {app: web(antiAffinityTo("db", host)), setUp: elsewhere(app("db", ""), "2")},
		"another's anti-affinity":    {app: web(), setUp: onB(app("db", "", antiAffinityTo("web", host))), want: Rejection{Filter: PodAntiAffinity}},
		"anti-affinity, other space": {app: web(antiAffinityTo("db", host)), setUp: onB(lab.NewApp("bank", "db", "", ""))},

		"affinity met":            {app: web(affinityTo("db", zone)), setUp: elsewhere(app("db", ""), "2")},
		"affinity unmet":          {app: web(affinityTo("db", zone)), setUp: elsewhere(app("db", ""), "3"), want: Rejection{Filter: PodAffinity}},
		"first with own affinity": {app: web(affinityTo("web", zone))},

		"spread within the skew":      {app: web(spreadOver(zone, ignoreTaints))},
		"spread, drained zone counts": {app: web(spreadOver(zone, ignoreTaints)), setUp: onB(web()), want: Rejection{Filter: TopologySpread}},
		"spread, honoring taints":     {app: web(spreadOver(zone, corev1.NodeInclusionPolicyHonor)), setUp: onB(web())},
		"spread, label missing":       {app: web(spreadOver("rack", ignoreTaints)), want: Rejection{Filter: TopologySpread}},
		"spread, too few domains": {app: web(spreadOver(zone, corev1.NodeInclusionPolicyHonor), func(spec *corev1.PodSpec) {
			spec.TopologySpreadConstraints[0].MinDomains = new(int32(2))
		}), setUp: onB(web()), want: Rejection{Filter: TopologySpread}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.run(c.app, "a")
			if c.setUp != nil {
				c.setUp(f)
			}
			snapshot := NewSnapshot(f.Model)
			simulation := drain(snapshot, "a")
			want := map[assumption]Rejection{pessimistic: c.want, optimistic: c.want}
			if c.passesAtBest {
				want[optimistic] = Rejection{}
			}
			for assume, rejection := range want {
				filter := simulation.newFilter(simulation.groups[0], assume)
				if got := filter.reject(snapshot.nodeNamed("b")); got != rejection {
					t.Errorf("optimistic is %t: got %+v, want %+v", assume, got, rejection)
				}
				if got := filter.reject(snapshot.nodeNamed("a")); got.Filter != NodeRemoved {
					t.Errorf("the removed node gave %+v", got)
				}
			}
		})
	}
}
