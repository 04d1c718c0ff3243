package drains

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestADeadNodesPodsThatGoForGoodAreNamed(t *testing.T) {
	c := clustertest.New("a")
	c.Run("web", "a")
	c.SetPod("bare", clustertest.On("a"), func(pod *corev1.Pod) {
		pod.OwnerReferences = nil
		pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	})
	var html strings.Builder
	if err := LostForGood(c.Node("a").Pods).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Nothing starts 1 pod again:</b> shop/bare.", "The emptyDir data of 1 pod is lost:</b> shop/bare."} {
		if !strings.Contains(html.String(), want) {
			t.Errorf("%q is not in %s", want, &html)
		}
	}
}
