package plan_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (s fixture) podQuota(used, hard int64) {
	pods := func(count int64) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(count, resource.DecimalSI)}
	}
	s.put(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "team"}, Status: corev1.ResourceQuotaStatus{Used: pods(used), Hard: pods(hard)}})
}

func TestWhoGetsTheRoomInAQuota(t *testing.T) {
	other := func() *lab.App { return lab.NewApp("shop", "api", "100m", "") }
	replicas := func(s fixture) { s.run(small(), "a", "a") }
	lacking := func(s fixture) {
		set := s.run(other(), "b")
		set.Spec.Replicas = new(int32(2))
		s.put(set)
		replicas(s)
	}
	for name, c := range map[string]struct {
		setUp       func(fixture)
		used, hard  int64
		want, words string
	}{
		"there is room for all":          {setUp: replicas, used: 2, hard: 2, want: "yes yes"},
		"one ReplicaSet is one short":    {setUp: replicas, used: 2, hard: 1, want: "yes not-made", words: "too little for all the replacements."},
		"another controller lacks a pod": {setUp: lacking, used: 3, hard: 3, want: "yes unknown", words: "the pods that are missing already"},
		"the same, with room to spare":   {setUp: lacking, used: 3, hard: 4, want: "yes yes"},
		"two ReplicaSets are one short": {used: 3, hard: 2, want: "unknown yes unknown", setUp: func(s fixture) {
			s.run(other(), "a")
			replicas(s)
		}},
		"a pod that is not admitted leaves its share": {used: 3, hard: 2, want: "not-made yes yes", setUp: func(s fixture) {
			s.run(other().With(func(spec *corev1.PodSpec) { spec.PriorityClassName = "deleted" }), "a")
			replicas(s)
		}},
		"a Job that fails leaves the shares of all its pods": {used: 4, hard: 2, want: "not-made yes yes", setUp: func(s fixture) {
			s.runJob(other(), 0, "a", "b")
			replicas(s)
		}},
		"an ordered set is one short": {used: 3, hard: 2, want: "yes yes not-made", setUp: func(s fixture) { s.runOrdered(small(), "a", "a", "a") }},
		"an ordered set on two nodes": {used: 2, hard: 1, want: "unknown unknown", setUp: func(s fixture) { s.runOrdered(small(), "a", "c") }},
		"a parallel set is one short": {used: 2, hard: 1, want: "unknown unknown", setUp: func(s fixture) {
			set := s.runOrdered(small(), "a", "a")
			set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
			s.put(set)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.node(lab.Machine{Name: "c"})
			c.setUp(s)
			s.podQuota(c.used, c.hard)
			p := s.plan("a c", evictingJobs)
			last := p.Pods[len(p.Pods)-1].Explanation()
			if got := answers(p); got != c.want || !strings.Contains(last, c.words) {
				t.Errorf("got %s, want %s; the last says: %s", got, c.want, last)
			}
		})
	}
}

// A large pod needs all of node b or c. If the quota is exceeded, its replacement is admitted only once the small ones are gone too.
func TestAPodThatWaitsForQuotaDoesNotGoFirst(t *testing.T) {
	for hard, want := range map[int64]int{4: 1, 3: 0} {
		s := newFixture(t)
		s.node(lab.Machine{Name: "b", CPU: "4"})
		s.node(lab.Machine{Name: "c", CPU: "4"})
		s.run(large(), "a")
		s.run(small(), "a", "a")
		clustertest.PutPod(s.Model, lab.NewApp("shop", "bare", "", "").Pod(), "a")
		s.podQuota(4, hard)
		if pod := s.plannedPod("a", "large-0"); pod.Wave != want || pod.Has(rules.MayNotBeReplaced) {
			t.Errorf("with a quota of %d, got wave %d, want %d: %s", hard, pod.Wave, want, pod.Explanation())
		}
	}
}
