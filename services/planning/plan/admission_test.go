package plan_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// prepareAdmission comes before the pods are made. It returns what changes the rules once they run.
func (g *generator) prepareAdmission() (change func()) {
	switch roll := g.random.IntN(100); {
	case roll < 8:
		return g.usePriorityClass()
	case roll < 16:
		for _, app := range g.apps {
			if g.chance(60) {
				app.With(lab.Restricted)
			}
		}
		return g.enforcePodSecurity
	case roll < 24:
		return g.setQuota
	}
	return func() {}
}

// usePriorityClass gives some apps a class of the default priority, so that none preempts.
func (g *generator) usePriorityClass() (remove func()) {
	g.Make(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: g.Name}})
	labtest.Eventually(g.T, "the model has the class", func() bool { return g.model.HasPriorityClass(g.Name) })
	for _, app := range g.apps {
		if g.chance(40) {
			app.Template.Spec.PriorityClassName = g.Name
		}
	}
	probe := g.App("probe").With(func(spec *corev1.PodSpec) { spec.PriorityClassName = g.Name })
	labtest.Eventually(g.T, "admission has the class", func() bool { return g.admits(probe) })
	return func() {
		labtest.Must(g.T, g.Client.SchedulingV1().PriorityClasses().Delete(g.T.Context(), g.Name, metav1.DeleteOptions{}))
		labtest.Eventually(g.T, "the class is gone", func() bool { return !g.model.HasPriorityClass(g.Name) && !g.admits(probe) })
	}
}

func (g *generator) enforcePodSecurity() {
	level := pick(g, "baseline", "restricted")
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":%q}}}`, level)
	_, err := g.Client.CoreV1().Namespaces().Patch(g.T.Context(), g.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	labtest.Must(g.T, err)
	probe := g.App("probe").With(func(spec *corev1.PodSpec) { spec.HostPID = true })
	labtest.Eventually(g.T, "the level is enforced", func() bool { return string(g.model.Namespace(g.Name).PodSecurity.Level) == level && !g.admits(probe) })
}

// setQuota allows from far fewer pods than there are to a few more.
func (g *generator) setQuota() {
	pods := int64(len(g.podsMatching(nil)))
	hard := max(pods+pick(g, -pods/2, -1, 0, 2), 0)
	g.Make(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: g.Name, Name: "pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(hard, resource.DecimalSI)}},
	})
	labtest.Eventually(g.T, "the quota has counted the pods", func() bool {
		quotas := g.model.QuotasIn(g.Name)
		return len(quotas) == 1 && len(quotas[0].Limits) == 1 && quotas[0].Limits[0].Used == pods
	})
}
