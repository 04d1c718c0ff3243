package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

// runEdited puts a pod on node a, whose ReplicaSet has been changed since and now has another template. Scaling is such a change too.
func (f fixture) runEdited(running, template *lab.App) {
	set, _ := clustertest.PutReplicaSet(f.Model, running.Pod(), "a")
	set.Generation, set.Spec.Template = 2, template.Template
	f.put(set)
}

func tolerating(key string, effect corev1.TaintEffect) specEdit {
	return func(spec *corev1.PodSpec) {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
	}
}

func TestATemplateThatMayHaveBeenEditedLeavesOpenOnlyWhatDiffers(t *testing.T) {
	oneGPU := corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	limitsGPU := func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Limits = oneGPU }
	requestsGPU := func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Requests = oneGPU }
	inZone1 := func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{zone: "1"} }
	for name, c := range map[string]struct {
		setUp func(fixture)
		want  []answer
	}{
		"a limit alone is a request":            {func(f fixture) { f.runEdited(web(limitsGPU, requestsGPU), web(limitsGPU)) }, []answer{nowhere}},
		"admission may not add a request again": {func(f fixture) { f.runEdited(web(requestsGPU), web()) }, []answer{unknown(NoNodeLeft)}},
		"admission may add a selector again":    {func(f fixture) { f.runEdited(web(inZone1), web()) }, []answer{unknown(NoNodeLeft)}},
		"admission may add a toleration again": {func(f fixture) {
			f.node("b", "2", func(node *corev1.Node) {
				node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
			})
			f.runEdited(web(tolerating("dedicated", corev1.TaintEffectNoSchedule)), web())
		}, []answer{unknown(NoNodeLeft)}},
		"the default tolerations leave the search its proof": {func(f fixture) {
			f.run(app("db", "3"), "a")
			follower := func(edits ...specEdit) *lab.App { return app("web", "2", affinityTo("db", host)).With(edits...) }
			f.runEdited(follower(tolerating(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute)), follower())
		}, []answer{yes, nowhere}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			c.setUp(f)
			f.expectAnswers(t, c.want...)
		})
	}
}
